"""Poisson sizes, weighted sources, significances and limits."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import expon, kstest, norm, poisson

from sk2st import ChiSquareTest, EnergyTest, NPLMTest, RateNuisance, ShapeNuisance, power
from sk2st.power._trials import Experiment
from tests.rates import FALSE_ALARM
from tests.search import bump, observe, simulate

X, WEIGHTS = simulate(np.random.default_rng(0), 8000)


def test_a_test_of_the_rate_gets_poisson_sizes():
    test = ChiSquareTest(bins=[-1, 99], n_expected=100, n_resamples=99)
    rate = power.estimate_power(test, expon(), expon(), (3000, 113), n_trials=150, random_state=0)
    # One bin rejects from about 121 rows, which a fixed size of 113 would never reach.
    assert rate.interval[0] < poisson.sf(120, 113) < rate.interval[1]
    with pytest.raises(ValueError, match="use required_events"):
        power.required_rows(test, expon(), expon())


@pytest.mark.parametrize("source", [(X, WEIGHTS), lambda n, rng: simulate(rng, n)])
def test_a_weighted_source_gives_a_weighted_x_and_an_unweighted_y(source):
    rows, Y, weights = Experiment.read(source, None, (2000, 800)).draw(
        np.random.default_rng(0), False
    )
    np.testing.assert_allclose(abs(weights), np.exp(np.ravel(rows) * (1 / 1.3 - 1)))
    assert kstest(np.ravel(Y), "expon").pvalue > FALSE_ALARM
    assert len(np.union1d(rows, Y)) == 2800
    run = {"n_trials": 10, "random_state": 0}
    test = EnergyTest(n_resamples=19)
    assert power.estimate_power(test, source, expon(scale=1.6), 300, **run).rate == 1


def test_significance_of_a_count_follows_asimovs_formula():
    # With one value, NPLM can only count. It is two-sided, and X adds 2.5% to the variance.
    test, ones = NPLMTest(n_expected=200, n_resamples=999), lambda n, rng: np.ones(n)
    run = {"n_trials": 200, "random_state": 0}
    result = power.median_significance(test, np.ones(8000), ones, 30, **run)
    expected = norm.isf(2 * norm.sf(np.sqrt(2 * (230 * np.log(230 / 200) - 30) / 1.025)))
    assert result.median == pytest.approx(expected, abs=0.3)
    assert result.band[0] < result.median < result.band[1]


def test_the_required_events_give_that_significance():
    test = NPLMTest(n_expected=300, n_resamples=499)
    run = {"sample_weight": WEIGHTS[:3000], "n_trials": 40}
    events = power.required_events(test, X[:3000], bump, random_state=0, **run).value
    result = power.median_significance(test, X[:3000], bump, events, random_state=1, **run)
    assert result.median == pytest.approx(5, abs=0.9)
    assert not result.is_at_floor


@pytest.mark.parametrize(
    ("background", "count", "uncertainty"), [(3, 0, 0), (100, 110, 0), (100, 90, 0.1)]
)
def test_the_limit_on_a_count_is_poissons(background, count, uncertainty):
    means = background * (1 + uncertainty) ** norm.ppf(np.arange(0.5, 500) / 500)

    def cls(signal):
        return poisson.cdf(count, means + signal).mean() / poisson.cdf(count, means).mean()

    nuisances = [RateNuisance(uncertainty)] if uncertainty else None
    Y = np.random.default_rng(0).exponential(size=count)
    options = {"sample_weight": WEIGHTS, "nuisances": nuisances, "random_state": 0}
    limit = power.upper_limit(X, Y, expon(), n_expected=background, **options)
    assert limit.observed == pytest.approx(brentq(lambda s: cls(s) - 0.05, 0, 99), rel=0.05)


def test_the_limit_on_a_bump_uses_its_shape_and_pays_for_a_nuisance_like_it():
    options = {"n_expected": 2000, "sample_weight": WEIGHTS, "n_toys": 4000, "random_state": 0}
    Y, like_it = observe(np.random.default_rng(0), 2000, 60), np.exp(0.5 * (abs(X - 3) < 0.3))
    limit = power.upper_limit(X, Y, bump, **options)
    assert 60 < limit.observed < 100
    # A count of all 2000 events could exclude no fewer than 88.
    assert limit.band[0] < limit.expected < limit.band[1] < 35
    shape = ShapeNuisance(up_weight=WEIGHTS * like_it, down_weight=WEIGHTS / like_it)
    assert (
        power.upper_limit(X, Y, bump, nuisances=[shape], **options).expected > 1.2 * limit.expected
    )
