import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import expon
from sklearn.preprocessing import StandardScaler

from sk2st import (
    DiscrepancyLocalizer,
    GoodnessOfFitTest,
    RandomProjectionForest,
    datasets,
    make_pipeline,
)
from sk2st.datasets import make_crenels
from sk2st.geometry._neighbors import nearest_by_product
from sk2st.localize._columns import EitherView
from sk2st.plot import DiscrepancyMapDisplay, SpectrumDisplay
from tests.rates import assert_level, null_samples


def test_a_bump_in_three_of_forty_columns_is_found():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(2, 2000, 40))
    Y[:200, [4, 17, 30]] = rng.normal(0.5, 0.15, (200, 3))
    where = DiscrepancyLocalizer(n_resamples=99, random_state=0).fit(X, Y)
    inside = where.labels_ >= 0
    assert where.searched_columns_ == [4, 17, 30]
    assert inside[2000:2200].sum() > max(150, 0.6 * inside.sum())
    assert (where.predict(Y[:200] + 1e-3) == 0).mean() > 0.75


def test_the_second_view_holds_the_level(monkeypatch):
    views = []
    monkeypatch.setattr(EitherView, "strongest", lambda self: views.append(self) or self.views[1])

    def pvalue(rng, seed):
        Z = rng.normal(size=(400, 8)).round(1)
        Z[rng.random(400) < 0.3, :2] *= 0.05
        return DiscrepancyLocalizer(n_resamples=19, random_state=seed).fit(Z[:300], Z[300:]).pvalue_

    assert_level(pvalue, level=0.2)
    assert len(views) > 75


def test_many_long_rows_are_merged_into_sites(monkeypatch):
    monkeypatch.setattr("sk2st.localize._estimates.EXACT_ROWS", 5000)
    monkeypatch.setattr("sk2st.localize._estimates._SITES_OF_LONG_ROWS", 256)
    X, Y = np.random.default_rng(0).normal(size=(2, 5000, 30))
    Y[:300] = 1 + 0.5 * Y[:300]
    where = DiscrepancyLocalizer(n_resamples=99, random_state=0).fit(X, Y)
    assert len(np.unique(where.discrepancy_)) < 330
    assert (where.labels_[5000:5300] == 0).sum() > max(250, 0.7 * (where.labels_ == 0).sum())


def test_bundles_on_coarse_sites_hold_the_level(monkeypatch):
    monkeypatch.setattr("sk2st.localize._estimates.EXACT_ROWS", 100)
    monkeypatch.setattr("sk2st.localize._estimates._SITES_OF_LONG_ROWS", 24)

    def pvalue(rng, seed):
        Z = rng.poisson(0.15, (1700, 12))
        where = DiscrepancyLocalizer(n_resamples=19, random_state=seed).fit(Z[:1300], Z[1300:])
        assert where._state.is_coarse
        return where.pvalue_

    assert_level(pvalue, level=0.2)


def test_the_product_finds_the_nearest_row():
    data, queries = np.split(1e6 + np.random.default_rng(0).normal(size=(900, 20)), [200])
    nearest, distances = nearest_by_product(data, 1, queries=queries)
    np.testing.assert_array_equal(nearest[:, 0], cdist(queries, data).argmin(axis=1))
    np.testing.assert_allclose(distances[:, 0], cdist(queries, data).min(axis=1), rtol=1e-4)


def test_the_forest_s_cells_serve_every_labelling():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(2, 200, 3)).round(1)
    local = DiscrepancyLocalizer(regressor=RandomProjectionForest(), n_resamples=9).fit(X, Y)._state
    labels = rng.integers(2, size=(400, 1), dtype=np.uint8)
    refitted = local.regressor.fit(local.sample.rows.values, labels[:, 0])
    np.testing.assert_allclose(local.smoother(labels)[:, 0], refitted.predict(local.sites.values))


def test_the_forest_holds_the_level():
    def pvalue(rng, seed):
        where = DiscrepancyLocalizer(
            regressor=RandomProjectionForest(4), n_resamples=19, random_state=seed
        )
        return where.fit(*null_samples("tied and unbalanced", rng)).pvalue_

    assert_level(pvalue, level=0.2)


@pytest.mark.parametrize("regressor", [None, RandomProjectionForest()])
def test_the_crenels_are_two_regions(regressor):
    X, Y, angles = make_crenels(random_state=0, return_angles=True)
    where = DiscrepancyLocalizer(regressor=regressor, n_resamples=99, random_state=0).fit(X, Y)
    centres = [np.round(np.median(angles[rows]) / 80 - 45 / 80) for rows in where.regions_["rows"]]
    assert sorted(centres) == [0, 1]


def test_the_forest_gives_the_other_published_examples():
    def fit(X, Y, **params):
        params = {"regressor": RandomProjectionForest(), "n_resamples": 39, **params}
        return DiscrepancyLocalizer(random_state=0, **params).fit(X, Y)

    tips = fit(*datasets.make_ellipses(random_state=0)).regions_["description"]
    assert sorted(tips) == ["x0 high", "x0 low", "x1 high", "x1 low"]
    ridges = fit(*datasets.make_gaussian_mixtures(random_state=0), level=0.05)
    assert len(ridges.with_thresholds(min_discrepancy=0.25, min_persistence=0.95)._regions) == 2
    assert len(ridges.with_thresholds(min_discrepancy=0.6, min_persistence=0.4)._regions) == 4
    X, Y, digits = datasets.make_digit_mixtures(return_digits=True, random_state=0)
    assert {np.bincount(digits[rows]).argmax() for rows in fit(X, Y).regions_["rows"]} == {3, 8}
    blocks = [*map(datasets.image_blocks, datasets.make_image_pair())]
    counted = fit(*blocks, regressor=None, n_resamples=0).signed_discrepancy_
    assert np.corrcoef(fit(*blocks, n_resamples=0).signed_discrepancy_, counted)[0, 1] > 0.8


def test_behind_a_scaler_bounds_and_the_spectrum_are_in_the_user_s_units():
    rng = np.random.default_rng(0)
    X, Y = (pd.DataFrame(own, columns=["a", "b"]) for own in rng.normal(500, 20, (2, 600, 2)))
    Y.loc[:80, "b"] += 200
    where = make_pipeline(StandardScaler(), DiscrepancyLocalizer(n_resamples=39)).fit(X, Y)
    inside = pd.concat([X, Y]).iloc[where[-1].regions_["rows"][0]]
    assert where[-1].regions_["bounds"][0]["b"] == (inside["b"].min(), inside["b"].max())
    display = SpectrumDisplay.from_estimator(where)
    assert (display.column, display.edges[-1]) == ("b", Y["b"].max())
    plt.close("all")


def test_a_large_new_cluster_brings_few_regions_in_the_bulk():
    def has_patch(rng, seed):
        X, Y = rng.normal(size=(500, 4)), rng.normal(size=(650, 4))
        Y[:150] += 6
        sizes = DiscrepancyLocalizer(n_resamples=39, random_state=seed).fit(X, Y).regions_["n_x"]
        return ((sizes > 0) & (sizes < 200)).any()

    # At a rate of 0.1, more than 10 of 40 has a chance of 0.0015.
    assert sum(has_patch(np.random.default_rng(seed), seed) for seed in range(40)) <= 10


def test_the_mds_map_keeps_the_distances_of_a_plane():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(700, 2)) @ rng.normal(size=(2, 6))
    where = DiscrepancyLocalizer(n_resamples=0).fit(Z[:350], Z[350:])
    coordinates = DiscrepancyMapDisplay.from_estimator(where, "mds").coordinates
    np.testing.assert_allclose(pdist(coordinates), pdist(Z), atol=1e-3)
    plt.close("all")


def test_it_localizes_against_a_model():
    rng = np.random.default_rng(0)
    X = np.r_[rng.exponential(size=1000), rng.normal(3, 0.1, 80)]
    test = GoodnessOfFitTest(DiscrepancyLocalizer(), expon(), n_resamples=99, random_state=0).fit(X)
    low, high = test.test_.regions_["bounds"][0][0]
    assert 2.5 < low < 3 < high < 3.5
