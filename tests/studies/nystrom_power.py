"""Nyström MMD against the powers of Chatalic et al. (2025).

Run ``python -m tests.studies.nystrom_power [trials]``. Both samples are 2500 rows of a 3-D
Gaussian; all correlations are 0.5 in X and r in Y. There are 70 landmarks.
"""

import sys
from functools import partial

import numpy as np

from sk2st import MMDTest
from sk2st.power import estimate_power

PUBLISHED = {0.5: 0.05, 0.57: 0.168, 0.60: 0.412, 0.63: 0.885}


def correlated(r, n, rng):
    return np.sqrt(r) * rng.normal(size=(n, 1)) + np.sqrt(1 - r) * rng.normal(size=(n, 3))


def main(n_trials=400):
    test = MMDTest(n_components=70, unbiased=False, n_resamples=199)
    print("| r | published | measured | 95% interval |\n| --- | --- | --- | --- |")
    for r, published in PUBLISHED.items():
        sources = partial(correlated, 0.5), partial(correlated, r)
        power = estimate_power(test, *sources, 2500, n_trials=n_trials, random_state=0)
        low, high = power.interval
        print(f"| {r} | {published} | {power.rate:.3f} | {low:.3f} to {high:.3f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
