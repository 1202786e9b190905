"""Event weights."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sk2st import (
    AndersonDarlingTest,
    BaseTwoSampleTest,
    ChiSquareTest,
    EnergyTest,
    KolmogorovSmirnovTest,
    MMDTest,
    MultiTestAggregator,
    Rows,
    Statistic,
)
from sk2st.calibration._cells import lent_weights, surviving_shares
from sk2st.design._schemes import Tilted
from tests.compatibility import listed
from tests.estimators import TESTS as EVERY_TEST
from tests.estimators import build, over
from tests.rates import assert_level, assert_power

TESTS = [KolmogorovSmirnovTest(), MMDTest(), EnergyTest(n_components=16), MultiTestAggregator()]
each_test = pytest.mark.parametrize("test", TESTS, ids=lambda test: type(test).__name__)


class Sum(Statistic):
    batch_size = 4096

    def __init__(self, values):
        self.values = values

    def __call__(self, labels):
        raise NotImplementedError

    def of_contrasts(self, contrasts):
        return contrasts.T @ self.values


@dataclass(eq=False, repr=False)
class DirectedTest(BaseTwoSampleTest):
    n_expected: float | None

    def _bind(self, state, rows):
        return Sum(rows.values)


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


def test_tilted_labels_have_their_chances_and_one_size():
    chances = np.linspace(0.05, 0.55, 100)
    labels = Tilted(None, chances).draw(0, range(20_000))
    assert np.mean(labels.sum(axis=0) == 30) > 0.99
    errors = (labels.mean(axis=1) - chances) / np.sqrt(chances * (1 - chances) / 20_000)
    assert abs(errors[:95]).max() < 4


@over([cls for cls in EVERY_TEST if listed(cls.__name__, "sample_weight")])
def test_results_tend_to_the_unweighted_ones(cls):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(150, 2)), rng.normal(0.15, size=(40, 2))
    plain = build(cls).fit(X, Y)
    weighted = build(cls).fit(X, Y, sample_weight=1 + 1e-9 * rng.normal(size=190))
    assert weighted.statistic_ == pytest.approx(plain.statistic_, rel=1e-3)
    # The training of a network can magnify rounding in a draw or two.
    nulls = weighted.null_distribution_, plain.null_distribution_
    assert np.isclose(*nulls, 1e-3, 1e-5).mean() > 0.9


def test_negative_weights_cancel_where_they_are():
    rng = np.random.default_rng(0)
    rows = rng.uniform(size=(20_000, 6))
    weights = np.where(rng.random(20_000) < 0.3 * (rows[:, 4] > 0.5), -1.0, 1.0)
    positive = surviving_shares(Rows(rows), weights, np.zeros(20_000, np.uint8))
    assert positive.min() >= 0
    for half in rows[:, 4] > 0.5, rows[:, 4] <= 0.5:
        assert positive[half].sum() == pytest.approx(weights[half].sum(), rel=0.005)


def test_lent_weights_follow_a_trend_past_the_last_row():
    values, labels = np.r_[np.linspace(0, 1, 200), 0.5, 1.2], np.repeat(np.uint8([0, 1]), [200, 2])
    lent = lent_weights(Rows(values[:, None]), np.where(labels, 1, np.exp(3 * values)), labels)
    np.testing.assert_allclose(lent[200:], np.exp([1.5, 3.6]), rtol=0.01)


@pytest.mark.parametrize("n_expected", [None, 40])
def test_splitting_agrees_with_many_plain_draws(n_expected):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=200), rng.normal(1.4, size=40)

    def pvalue(**run):
        test = DirectedTest(n_expected, random_state=0, **run)
        return test.fit(X, Y, sample_weight=(np.exp(X / 2), None))

    plain, split = pvalue(n_resamples=99_999), pvalue(n_resamples=99, calibration="splitting")
    assert 5e-5 < plain.pvalue_ < 5e-3
    assert split.result_.kind == "splitting"
    assert split.pvalue_ == pytest.approx(plain.pvalue_, rel=0.5)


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


def test_level_of_small_counts_with_negative_weights():
    assert_level(runner(ChiSquareTest(bins=100), negative_weights), 300)


def test_distribution_functions_count_negative_weights_as_given():
    X, Y, (weights, _) = negative_weights(np.random.default_rng(0))
    gaps = np.r_[-weights / weights.sum(), np.full(300, 1 / 300)][np.argsort(np.r_[X, Y])].cumsum()
    test = KolmogorovSmirnovTest(n_resamples=9).fit(X, Y, sample_weight=(weights, None))
    assert test.statistic_ == pytest.approx(abs(gaps).max())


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
