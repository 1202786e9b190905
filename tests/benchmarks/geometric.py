"""The Fréchet, neighbour, kernel Fisher and cross-entropy tests, and splitting.

Run ``python -m tests.benchmarks.geometric [scale]``; a scale under 1 shrinks the large cases.
"""

import sys
from functools import partial

import numpy as np
from scipy.linalg import sqrtm
from sklearn.preprocessing import FunctionTransformer

from sk2st import (
    CrossEntropyTest,
    FrechetTest,
    KernelFisherTest,
    KolmogorovSmirnovTest,
    NearestNeighborTest,
)
from tests.benchmarks.timing import seconds


def samples(n_rows, n_features):
    return np.random.default_rng(0).normal(size=(2, max(int(n_rows) // 2, 50), n_features))


def textbook_frechet(X, Y):
    A, B = np.cov(X.T), np.cov(Y.T)
    return np.sum((X.mean(axis=0) - Y.mean(axis=0)) ** 2) + np.trace(A + B - 2 * sqrtm(A @ B).real)


def main(scale=1.0):
    first_two = FunctionTransformer(lambda Z: Z[:, :2])
    tests = [FrechetTest(), NearestNeighborTest(), KernelFisherTest(), CrossEntropyTest(first_two)]
    for test in tests:
        for n_rows, repeats in [(100, 5), (100_000 * scale, 1)]:
            time = seconds(partial(test.fit, *samples(n_rows, 5)), repeats)
            print(f"{type(test).__name__}, {n_rows:,.0f} × 5, 999 permutations: {time:.3g} s")
    for n_rows, d in [(100, int(2000 * scale)), (200_000 * scale, 10), (5000 * scale, 100)]:
        X, Y = samples(n_rows, d)
        ours = seconds(partial(FrechetTest().fit, X, Y), 1)
        once = seconds(partial(textbook_frechet, X, Y), 1)
        print(
            f"Fréchet, {2 * len(X):,} × {d}: 1000 labellings {ours:.3g} s; one by scipy's sqrtm "
            f"{once:.3g} s, {1000 * once / ours:.3g}x"
        )
    X = np.linspace(0, 1, int(10_000 * scale))
    test = KolmogorovSmirnovTest(calibration="splitting", random_state=0)
    time = seconds(partial(test.fit, X, X + 3.97 / np.sqrt(len(X))), 1)
    print(f"Splitting, KS, {len(X):,} a side, to Z = {test.zscore_:.2f}: {time:.3g} s")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
