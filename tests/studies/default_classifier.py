"""The default classifier beside three stock ones, on problems that it was not tuned on.

python -m tests.studies.default_classifier [trials]

Each problem is a table of skewed, correlated, discrete or real columns. A share of Y's rows is
changed, which falls as the root of the rows so that no size is trivial.
"""

import sys
import time
from functools import partial

import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sk2st import ClassifierTest
from tests.rates import power
from tests.tables import table

DIGITS = load_digits().data


def factors(n, d, rng):
    """Return columns of unit variance that share one factor."""
    return 0.6 * rng.normal(size=(n, 1)) + 0.8 * rng.normal(size=(n, d))


def prices(n, d, changed, rng):
    Z = np.exp(factors(n, d, rng))
    Z[changed, :2] *= 2.2
    return Z


def counts(n, d, changed, rng):
    rates = np.full((n, d), 3.0)
    rates[changed, :2] *= rng.gamma(1, 1, (changed.sum(), 2))
    return rng.poisson(rates).astype(float)


def flags(n, d, changed, rng):
    Z = (rng.random((n, d)) < 0.4).astype(float)
    Z[changed, 2] = Z[changed, 0] != Z[changed, 1]
    return Z


def capped(n, d, changed, rng):
    Z = rng.standard_t(3, (n, d))
    Z[changed, 0] = np.minimum(Z[changed, 0], 0.2)
    return Z


def curve(n, d, changed, rng):
    Z = rng.uniform(-1, 1, (n, d))
    Z[:, 1] = np.sin(3 * Z[:, 0] + 0.9 * changed) + rng.normal(0, 0.3, n)
    return Z


def drift(n, d, changed, rng):
    Z = factors(n, d, rng) + rng.laplace(0, 0.5, (n, d))
    Z[changed] += 1.3 * (-1.0) ** np.arange(d) / np.sqrt(d)
    return Z


def digits(n, d, changed, rng):
    Z = DIGITS[rng.integers(len(DIGITS), size=n)][:, 26 - d // 2 : 26 + d // 2]
    Z[changed] *= 0.8
    return Z + rng.normal(0, 1, Z.shape)


PROBLEMS = {
    "log-normal, two columns raised": prices,
    "counts, two overdispersed": counts,
    "flags, one the parity of two": flags,
    "heavy tails, one column capped": capped,
    "a curve out of phase": curve,
    "correlated, all shifted": drift,
    "pixels of digits, dimmed": digits,
}
SHAPES = [(100, 4), (100, 40), (1000, 4), (1000, 40)]
TESTS = {
    "default": ClassifierTest(),
    "default, 5 folds": ClassifierTest(cv=5),
    "boosting": ClassifierTest(HistGradientBoostingClassifier()),
    "forest": ClassifierTest(RandomForestClassifier()),
    "logistic": ClassifierTest(make_pipeline(StandardScaler(), LogisticRegression())),
}


def draw(problem, n, d, rng):
    changed = np.r_[np.zeros(n, bool), rng.random(n) < 8 / np.sqrt(n)]
    return np.split(problem(2 * n, d, changed, rng), 2)


def column(test, n, d, trials):
    """Return the power on each problem, its mean, and the CPU seconds of one test."""
    start = time.process_time()
    rates = [power(test, partial(draw, problem, n, d), trials) for problem in PROBLEMS.values()]
    seconds = (time.process_time() - start) / (trials * len(rates))
    return [*(f"{rate:.2f}" for rate in [*rates, np.mean(rates)]), f"{seconds:.2g}"]


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 40
    for n, d in SHAPES:
        rows = zip(*(column(test, n, d, trials) for test in TESTS.values()), strict=True)
        titles = [*PROBLEMS, "mean", "CPU seconds a test"]
        table(f"{n} rows a side, {d} columns", TESTS, zip(titles, rows, strict=True))
