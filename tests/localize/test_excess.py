"""Regions under event weights and an expected count, and the excess in each."""

import numpy as np
import pytest

from sk2st import DiscrepancyLocalizer, Splitting
from tests.rates import assert_level
from tests.search import simulate


def localize(X, Y, weights=None, seed=0, **params):
    where = DiscrepancyLocalizer(**{"n_resamples": 39, "random_state": seed, **params})
    return where.fit(X, Y=Y, sample_weight=None if weights is None else (weights, None))


@pytest.mark.parametrize("n_expected", [None, 200])
def test_counts_are_sums_of_signed_weights(n_expected):
    rng = np.random.default_rng(0)
    X, weights = simulate(rng, 3000)
    Y = np.r_[rng.exponential(size=200), rng.normal(3, 0.1, 50)]
    where = localize(X, Y, weights, n_expected=n_expected)
    top = {name: column[0] for name, column in where.regions_.items()}
    inside = where.labels_[:3000] == 0
    expected = (n_expected or 250) * weights[inside].sum() / weights.sum()
    assert top["expected"] == pytest.approx(expected)
    assert top["excess"] == pytest.approx(top["n_y"] - expected)
    assert 0 < top["excess_interval"][0] < 50 < top["excess_interval"][1]
    assert 2.5 < top["bounds"][0][0] < 3 < top["bounds"][0][1] < 3.5
    assert where.predict([3.0, 1.0]).tolist() == [0, -1]
    assert "95% interval" in where.summary()


def test_a_deficit_has_a_negative_interval():
    X, Y = np.random.default_rng(0).uniform(size=(2, 1000))
    regions = localize(X, Y[abs(Y - 0.5) > 0.05], n_expected=1000).regions_
    low, high = regions["excess_interval"][0]
    assert low < -1000 * np.ptp(regions["bounds"][0][0]) < high < 0


def test_a_doubled_yield_shows_only_with_n_expected():
    X, Y = np.random.default_rng(0).normal(size=(2, 1000, 2))
    assert not len(localize(X, Y[:400]).regions_["label"])
    assert set(localize(X, Y[:400], n_expected=200).regions_["direction"]) == {1}


def test_strata_predict_their_own_rows():
    rng = np.random.default_rng(0)
    strata = np.r_[np.arange(600) < 400, np.arange(600) < 200]
    Z, y = rng.normal(size=(1200, 1)), np.arange(1200) // 600
    Z[-80:] = rng.normal(1, 0.05, (80, 1))
    where = DiscrepancyLocalizer(n_resamples=39, random_state=0).fit(Z, y, strata=strata)
    inside = (where.labels_ == 0) & (y == 0)
    assert where.regions_["expected"][0] == pytest.approx(np.where(strata, 0.5, 2)[inside].sum())


@pytest.mark.parametrize(("weighted", "n_expected"), [(True, None), (True, 40), (False, 40)])
def test_level_on_ties(weighted, n_expected):
    def pvalue(rng, seed):
        X, weights = simulate(rng, 300) if weighted else (rng.exponential(size=300), None)
        Y = rng.exponential(size=rng.poisson(40))
        return localize(X.round(1), Y.round(1), weights, seed, n_expected=n_expected).pvalue_

    assert_level(pvalue, 150)


def test_a_second_region_also_passes_the_floor_under_splitting():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(200, 2)), rng.normal(size=(90, 2))
    Y[:30], Y[30:50] = rng.normal(9, 0.1, (30, 2)), rng.normal(-9, 0.1, (20, 2))
    splitting = Splitting(128, n_sweeps=4, min_pvalue=1e-6)
    where = localize(X, Y, rng.uniform(1, 2, 200), calibration=splitting, n_resamples=99)
    assert (where.regions_["pvalue"][where.regions_["direction"] > 0] < 1e-3).sum() == 2
