"""Event weights."""

from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import kstest, poisson

from sk2st import (
    AndersonDarlingTest,
    EnergyTest,
    KolmogorovSmirnovTest,
    MMDTest,
    MultiTestAggregator,
)
from sk2st.design._draws import poisson_counts
from tests.rates import assert_level, assert_power

TESTS = [KolmogorovSmirnovTest(), MMDTest(), EnergyTest(n_components=16), MultiTestAggregator()]
each_test = pytest.mark.parametrize("test", TESTS, ids=lambda test: type(test).__name__)


def reweighted(rng, shift=0.0, n=300):
    """N(0, 1) weighted by exp(x/2) is N(0.5, 1)."""
    X, Y = rng.normal(size=(2, n))
    return X, Y + 0.5 + shift, (np.exp(X / 2), None)


def runner(test, problem, n_resamples=19):
    def pvalue(rng, seed):
        X, Y, weights = problem(rng)
        test.set_params(n_resamples=n_resamples, random_state=seed)
        return test.fit(X, Y=Y, sample_weight=weights).pvalue_

    return pvalue


@pytest.mark.parametrize("rate", [0.0, 0.02, 1.0, 40.0])
def test_poisson_counts(rate):
    counts = poisson_counts(np.full(50, rate), 0, "test", range(400)).ravel()
    jitter = np.random.default_rng(0).random(len(counts)) * poisson.pmf(counts, rate)
    assert kstest(poisson.cdf(counts, rate) - jitter, "uniform").pvalue > 1e-3


def test_weighted_energy_equals_the_naive_formula():
    X, Y, (weights, _) = reweighted(np.random.default_rng(0), 0.3)
    Z, contrast = np.r_[X, Y][:, None], np.r_[-weights / weights.sum(), np.full(300, 1 / 300)]
    test = EnergyTest().fit(X, Y, sample_weight=(weights, None))
    assert test.statistic_ == pytest.approx(-contrast @ cdist(Z, Z) @ contrast, rel=1e-4)


@each_test
def test_only_relative_weights_matter(test):
    X, Y, (weights, _) = reweighted(np.random.default_rng(0))
    test.set_params(n_resamples=99, random_state=0)
    plain, scaled = (test.fit(X, Y, sample_weight=(k * weights, None)).pvalue_ for k in (1, 100))
    assert plain == scaled
    even = test.fit(X, Y, sample_weight=np.repeat([0.1, 7], 300)).null_distribution_
    np.testing.assert_array_equal(even, test.fit(X, Y).null_distribution_)


@each_test
def test_power(test):
    assert_power(runner(test, lambda rng: reweighted(rng, 0.45), 39), 0.8, 30)


def negative_weights(rng):
    return *rng.normal(size=(2, 300)), (rng.choice([-1, 1], 300, p=[0.15, 0.85]), None)


def rare_value(rng):
    """The small sample may lack it."""
    return rng.random(300) < 0.02, rng.random(60) < 0.02, (rng.uniform(0.5, 1.5, 300), None)


@pytest.mark.parametrize("problem", [partial(reweighted, n=120), negative_weights, rare_value])
@pytest.mark.parametrize("test", [*TESTS, AndersonDarlingTest()], ids=repr)
def test_level(test, problem):
    assert_level(runner(test, problem))


def test_level_with_groups():
    groups = np.repeat(np.arange(160), 2)

    def pvalue(rng, seed):
        Z = rng.normal(size=160)[groups] + 0.2 * rng.normal(size=320)
        test, weights = MMDTest(n_resamples=19, random_state=seed), rng.uniform(0.2, 2, 320)
        return test.fit(Z[:160], Z[160:], sample_weight=weights, groups=groups).pvalue_

    assert_level(pvalue)


def test_what_cannot_be_calibrated_raises():
    X, Y, weights = reweighted(np.random.default_rng(0))
    with pytest.raises(ValueError, match="effective size of"):
        MMDTest().fit(X, Y, sample_weight=(np.exp(3 * X), None))
    with pytest.raises(ValueError, match="together with strata"):
        MMDTest().fit(X, Y, sample_weight=weights, strata=np.arange(600) % 2)
