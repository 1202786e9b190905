"""The default portfolio's power at level 0.05 when it permutes units, and when it permutes rows.

python -m tests.studies.units [problems]

Each problem of tests/generator.py that is large enough for units is drawn at two strengths, and
both ways see the same rows.
"""

import sys
from unittest.mock import patch

import numpy as np

from sk2st import MultiTestAggregator
from tests.generator import problem


def rejects(X, Y, seed):
    return MultiTestAggregator(n_resamples=199, random_state=seed).fit(X, Y=Y).pvalue_ <= 0.05


if __name__ == "__main__":
    found = []
    # Those that the weights were fitted to come before these.
    for index in range(1000, 1000 + (int(sys.argv[1]) if sys.argv[1:] else 300)):
        for trial, strength in enumerate([0.7, 1.2]):
            X, Y = problem(index).draw(np.random.default_rng([index, trial]), strength)
            if len(Y) >= 400:
                by_unit = rejects(X, Y, index)
                with patch("sk2st.design._units.MAX_UNITS", 0):
                    found.append((by_unit, rejects(X, Y, index)))
    by_unit, by_row = np.array(found, float).T
    error = (by_unit - by_row).std() / len(found) ** 0.5
    print(f"{len(found)} draws: units {by_unit.mean():.3f}, rows {by_row.mean():.3f} ± {error:.3f}")
