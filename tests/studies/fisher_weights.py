"""The kernel Fisher test on weighted rows: ``python -m tests.studies.fisher_weights [trials]``.

X is N(0, 1) weighted by exp(cx), which makes it N(c, 1). Y is N(c, s²). Each has 300 rows.
"""

import sys

import numpy as np

from sk2st import KernelFisherTest
from sk2st.power import RejectionRate


def pvalue(c, s, seed):
    X, Y = np.random.default_rng(seed).normal(size=(2, 300))
    weights = np.exp(c * X), np.ones(300)
    if weights[0].sum() ** 2 < 50 * np.square(weights[0]).sum():
        return np.nan  # Refused: the effective size is too small.
    test = KernelFisherTest(n_components=20, n_resamples=39, random_state=seed)
    return test.fit(X, c + s * Y, sample_weight=weights).pvalue_


def main(n_trials=1000):
    for c, s in [(0.5, 1), (1, 1), (0.5, 1.3), (1, 1.3)]:
        pvalues = np.array([pvalue(c, s, seed) for seed in range(n_trials // (1 if s == 1 else 5))])
        print(f"c = {c}, s = {s}:", RejectionRate(pvalues[~np.isnan(pvalues)]), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
