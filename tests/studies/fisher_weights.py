"""The kernel Fisher test on weighted rows: ``python -m tests.studies.fisher_weights [trials]``.

X is N(0, 1) weighted by exp(cx), which makes it N(c, 1). Y is N(c, s²).
"""

import sys

import numpy as np

from sk2st import KernelFisherTest
from sk2st.power import RejectionRate


def pvalue(n, c, s, seed):
    X, Y = np.random.default_rng(seed).normal(size=(2, n))
    weights = np.exp(c * X), np.ones(n)
    if weights[0].sum() ** 2 < 50 * np.square(weights[0]).sum():
        return np.nan  # Refused: the effective size is too small.
    test = KernelFisherTest(n_components=20, n_resamples=99, bandwidth=1.2, random_state=seed)
    return test.fit(X, c + s * Y, sample_weight=weights).pvalue_


def main(n_trials=1000):
    print("| rows a side | c | level at 0.05 | at 0.01 | power at s = 1.3 |")
    print("| --- " * 5 + "|")
    for n, c in [(300, 0.5), (300, 1), (1000, 1)]:
        null, wider = (
            np.array([pvalue(n, c, s, seed) for seed in range(count)])
            for s, count in [(1, n_trials), (1.3, n_trials // 5)]
        )
        null, wider = (RejectionRate(pvalues[~np.isnan(pvalues)]) for pvalues in (null, wider))
        print(f"| {n} | {c} | {null.rate:.3f} | {null.at(0.01).rate:.3f} | {wider.rate:.2f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
