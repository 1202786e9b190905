"""Problems for the parts of a report, and quick ways to one part alone."""

import numpy as np
import pandas as pd
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.stats import norm

from sk2st.report._analysis import Analysis
from sk2st.report._effect import Classifier
from sk2st.report._equivalence import measure_gap
from sk2st.report._odds import Inputs
from sk2st.report._tables import read_tables


def read(X, Y, seed, **design):
    return read_tables(X, Y, [], None, seed, design)[0]


def classifier(sample, seed):
    return Classifier(Inputs.of(sample, np.arange(len(sample))), seed)


def effect(X, Y, seed=0, **design):
    return classifier(read(X, Y, seed, **design), seed).effect


def gap(X, Y, tolerance, seed=0, level=0.05, **design):
    sample = read(X, Y, seed, **design)
    return measure_gap(sample, tolerance, level, classifier(sample, seed))


def pvalue_given(X, Y, seed, n_resamples=199, **design):
    """Return that of ``compare``, given the columns whose names start with g."""
    analysis = Analysis(0.05, None, None, "permutation", n_resamples, seed, None, 0)
    given = [name for name in X if name.startswith("g")]
    return analysis._test_others(given, read(X, Y, seed, **design))[1].pvalue.value


def bits_of_shift(shift):
    """Return the Jensen-Shannon divergence of two unit normal laws, by integration."""

    def integrand(x):
        return norm.pdf(x) * np.log2(2 / (1 + np.exp(shift * x - shift**2 / 2)))

    return quad(integrand, -12, 12)[0]


def shifted(rng, bits, n_columns, kind="dense", n_rows=2000):
    """Return normal samples that are so many bits apart."""
    X, Y = rng.normal(size=(2, n_rows, n_columns))
    direction = np.eye(n_columns)[-1] if kind == "sparse" else rng.normal(size=n_columns)
    Y += direction * brentq(lambda s: bits_of_shift(s) - bits, 0.01, 8) / np.linalg.norm(direction)
    lags = abs(np.subtract.outer(range(n_columns), range(n_columns)))
    mixing = np.linalg.cholesky((0.5 * (kind == "correlated")) ** lags).T
    return X @ mixing, Y @ mixing


def _linear(rng, n, side):
    g = rng.normal(side, size=n)
    return {"g": g, "v": 2 * g + rng.normal(size=n), "noise": rng.normal(size=n)}


def _curved(rng, n, side):
    g = rng.normal(side, size=n)
    return {"g": g, "v": g**2 + 2 * np.sin(2 * g) + 0.3 * rng.normal(size=n)}


def _skewed(rng, n, side):
    g = rng.lognormal(0.6 * side, 1 + 0.2 * side, n)
    return {"g": g, "v": np.log(g) + np.sqrt(g) * rng.standard_t(3, n) / 4}


def _interacting(rng, n, side):
    a, b = rng.normal(0.4 * side, size=(2, n))
    b = 0.6 * side * a + b
    return {"g1": a, "g2": b, "v": np.tanh(a) * b + abs(a - b) + 0.5 * rng.normal(size=n)}


def _ten_given(rng, n, side):
    G = rng.normal(0.25 * side, size=(10, n))
    v = G.sum(axis=0) + G[0] * G[1] + G[2] ** 2 + rng.normal(size=n)
    return {f"g{j}": own for j, own in enumerate(G)} | {"v": v}


def _mixed(rng, n, side):
    site = (rng.random(n) ** (1 + side) * 6).astype(int)
    age = rng.normal(45 + 2 * site + 6 * side, 10).round()
    return {
        "g_site": np.array([*"abcdef"])[site],
        "g_age": np.where(rng.random(n) < 0.05 + 0.1 * side, np.nan, age),
        "fee": np.array([5.0, 7, 7, 20, 3, 9])[site],
        "kind": np.where(rng.random(n) < 0.1 + 0.1 * site, "new", "old"),
        "visits": rng.poisson(1 + site),
    }


def _tied(rng, n, side):
    g = rng.poisson(2 + side, n)
    return {"g": g, "v": rng.poisson(0.1 + 0.2 * g), "rare": rng.random(n) < 0.01 * (1 + g)}


#: In each, only the mix of the columns whose names start with g changes.
MIXES = {
    law.__name__[1:].replace("_", " "): law
    for law in (_linear, _curved, _skewed, _interacting, _ten_given, _mixed, _tied)
}


def mixes(name, rng, n_x, n_y):
    return [pd.DataFrame(MIXES[name](rng, n, side)) for side, n in enumerate((n_x, n_y))]
