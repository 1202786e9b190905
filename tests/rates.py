"""Seeded level and power checks with stated binomial bounds.

A level check is only as strong as its trials. The chance that it catches a test which rejects 10%
of true nulls at level 0.05 is:

    trials   40   100   150   200   300   400   600 (the default)
    caught   4%   12%   24%   35%   60%   77%   94%

So fewer trials guard against gross faults alone. What is exact needs no trials: check it by
enumeration, with `assert_valid`.
"""

from itertools import combinations

import numpy as np
from scipy.stats import binom

#: A correct test fails one of these checks with at most this probability.
FALSE_ALARM = 1e-3


def rejections(pvalue, trials, level=0.05):
    """Count the seeds below ``trials`` for which ``pvalue(rng, seed)`` is at most ``level``."""
    return sum(pvalue(np.random.default_rng([1, seed]), seed) <= level for seed in range(trials))


def power(test, draw, trials):
    """Return the share of the samples ``draw(rng)`` that a test rejects, with 199 resamples."""

    def pvalue(rng, seed):
        return test.set_params(n_resamples=199, random_state=seed).fit(*draw(rng)).pvalue_

    return rejections(pvalue, trials) / trials


def default_trials(level):
    """Return enough trials to catch twice the level with probability at least 0.93."""
    return round(30 / level)


def assert_level(pvalue, trials=None, level=0.05):
    """Require no more rejections than the 99.9% point of Binomial(trials, level)."""
    trials = trials or default_trials(level)
    count, bound = rejections(pvalue, trials, level), binom.isf(FALSE_ALARM, trials, level)
    assert count <= bound, (
        f"{count} rejections in {trials} null trials; at most {bound:.0f} allowed"
    )


def assert_power(pvalue, power, trials=40, level=0.05):
    """Require no fewer rejections than the 0.1% point of Binomial(trials, power)."""
    count, bound = rejections(pvalue, trials, level), binom.ppf(FALSE_ALARM, trials, power)
    assert count >= bound, f"{count} rejections in {trials} trials; at least {bound:.0f} needed"


def labellings(n, k):
    """Return every way to give k of n rows the label 1."""
    return np.array([np.isin(range(n), ones) for ones in combinations(range(n), k)], int)


def assert_valid(pvalues):
    """Require that, of equally likely p-values, a share of at most t is at most t, for every t."""
    pvalues = np.array(pvalues)
    excess = (pvalues <= pvalues[:, None]).mean(axis=1) - pvalues
    assert excess.max() <= 1e-12, f"too many small p-values, at {pvalues[excess.argmax()]:.3f}"
    assert pvalues.min() < 1, "every labelling ties, so these rows check nothing"


def null_samples(kind, rng, n_features=2):
    """Two samples from one law. Pooling stacks X above Y, which is where ties go wrong."""
    n_x, n_y = (120, 20) if "unbalanced" in kind else (50, 50)
    Z = rng.normal(size=(n_x + n_y, n_features))
    if "tied" in kind:
        Z = np.where(Z > 0.3, np.round(Z), 0)
    return Z[:n_x], Z[n_x:]


NULLS = ["continuous", "tied", "unbalanced", "tied and unbalanced"]
