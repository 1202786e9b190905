"""The ECDF and sliced tests beside scipy and POT, then every test of one column at three sizes.

An argument sets the rows a side of the comparisons, for a quick run.
"""

import sys
from functools import partial

import numpy as np
import ot
from scipy import stats

import sk2st
from tests.benchmarks.timing import report, seconds

RESAMPLES = 999
TESTS = [
    sk2st.KolmogorovSmirnovTest,
    sk2st.CramerVonMisesTest,
    sk2st.AndersonDarlingTest,
    sk2st.WassersteinTest,
    sk2st.MoranTest,
    sk2st.ChiSquareTest,
]


def ours(cls, X, Y):
    return seconds(partial(cls(n_resamples=RESAMPLES, random_state=0).fit, X, Y))


def scipy_ks(x, y):
    def statistic(a, b, axis):
        return stats.ks_2samp(a, b, method="asymp", axis=axis).statistic

    options = {"n_resamples": RESAMPLES, "batch": 100, "alternative": "greater", "rng": 0}
    return stats.permutation_test((x, y), statistic, vectorized=True, **options)


def scipy_anderson_darling(x, y):
    method = stats.PermutationMethod(n_resamples=RESAMPLES, rng=0)
    return stats.anderson_ksamp([x, y], variant="midrank", method=method)


def main(n=10_000):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(2, n, 10))
    x, y = X[:, 0].copy(), Y[:, 0].copy()
    peer = seconds(partial(scipy_ks, x, y), 1)
    report("Kolmogorov-Smirnov", ours(sk2st.KolmogorovSmirnovTest, x, y), peer, 15)
    peer = seconds(partial(scipy_anderson_darling, x, y), 1)
    report("Anderson-Darling", ours(sk2st.AndersonDarlingTest, x, y), peer, 30)
    once = seconds(partial(ot.sliced_wasserstein_distance, X, Y, n_projections=100, p=1, seed=0))
    title = "sliced Wasserstein (POT: one evaluation times 1000)"
    report(title, ours(sk2st.SlicedTest, X, Y), once * (RESAMPLES + 1), 150)

    shapes = [(100, 1), (10 * n, 1), (100, n // 5)]
    print("Seconds at (rows a side, columns) =", *shapes)
    for cls in TESTS:
        times = [ours(cls, *rng.normal(size=(2, *shape))) for shape in shapes]
        print(f"{cls.__name__:24}", *(f"{time:9.3g}" for time in times))
    print(f"SlicedTest, 100 rows a side: {ours(sk2st.SlicedTest, X[:100], Y[:100]):.3g} s")
    fit = sk2st.GoodnessOfFitTest(sk2st.AndersonDarlingTest(), stats.norm(), random_state=0).fit
    print(f"GoodnessOfFitTest, 100 rows: {seconds(partial(fit, x[:100])):.3g} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
