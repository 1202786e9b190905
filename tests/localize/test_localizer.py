"""The localizer's estimates, regions and p-values."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.integrate import quad
from scipy.spatial.distance import cdist
from scipy.stats import entropy, norm
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import ExtraTreeRegressor

from sk2st import DiscrepancyLocalizer, Permutation, Splitting, Toys, pool
from sk2st.datasets import make_digit_mixtures, make_ellipses
from sk2st.geometry._duplicates import Sites
from sk2st.localize import _estimates
from tests.rates import NULLS, assert_level, assert_power, null_samples


def localize(X, Y, random_state=0, **params):
    design = {name: params.pop(name, None) for name in ("groups", "strata", "sample_weight")}
    params = {"n_resamples": 99, "random_state": random_state, **params}
    return DiscrepancyLocalizer(**params).fit(X, Y=Y, **design)


def any_region(where):
    """Return 0 if there is a region and 1 if not, to be counted like a p-value."""
    return float(len(where.regions_["label"]) == 0)


def bits(y, x):
    return 1 - entropy([y, x], base=2)


@pytest.fixture(scope="module")
def moved():
    """Samples that differ in Y's first 60 rows, which are far away in the second column."""
    X, Y = np.random.default_rng(0).normal(size=(2, 500, 3))
    Y[:60, 1] += 20
    return X, Y


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
@pytest.mark.parametrize("k", [9, 300])
def test_discrepancy_equals_its_formula(metric, k):
    rng = np.random.default_rng(0)
    X, Y, new = rng.normal(size=(300, 3)), rng.normal(1, size=(90, 3)), rng.normal(size=(40, 3))
    Z, y = pool(X, Y)
    where = localize(X, Y, n_neighbors=k, metric=metric, n_resamples=0)
    for points, signed in (Z, where.signed_discrepancy_), (new, where.signed_discrepancy(new)):
        count = y[np.argsort(cdist(points, Z, metric))[:, :k]].sum(axis=1)
        of_y, of_x = count / 90, (k - count) / 300
        np.testing.assert_allclose(signed, np.sign(of_y - of_x) * bits(of_y, of_x), atol=1e-12)
    halves = where.discrepancy_[:300].mean(), where.discrepancy_[300:].mean()
    assert where.js_divergence_ == pytest.approx(np.mean(halves))


def test_copies_count_whole_or_in_part():
    x, y = np.repeat([0.0, 1, 10], [300, 1, 99]), np.repeat([0.0, 1, 10], [100, 2, 298])
    where = localize(x, y, n_neighbors=7)
    # Three rows at 1, and four places for the rows at 0, of which a quarter are Y's.
    expected = [-bits(1, 3), -bits(2 + 1, 1 + 3), bits(298, 99)]
    np.testing.assert_allclose(where.signed_discrepancy([0, 1, 10]), expected)


@pytest.mark.parametrize("ratio", [1, 5])
def test_divergence_converges_to_the_integral(ratio):
    def integrand(z):
        x, y = norm.pdf(z), norm.pdf(z, 1.5)
        return (x + y) / 2 * bits(y, x)

    rng, truth, errors = np.random.default_rng(0), quad(integrand, -10, 10)[0], []
    for n in 200, 10_000:
        where = localize(rng.normal(size=n * ratio), rng.normal(1.5, size=n), n_resamples=0)
        errors.append(abs(where.js_divergence_corrected_ - truth))
    # Three standard errors of the mean of δ, at each size.
    assert errors[0] < 0.1
    assert errors[1] < 0.015
    assert abs(where.js_divergence_ - truth) < 0.04


def test_the_summary_gives_no_negative_divergence():
    rows = np.random.default_rng(0).normal(size=(300, 2))
    # Each row's nearest neighbour is in the other sample, so δ̂ is lower than under permutation.
    where = localize(rows, rows + 1e-3)
    assert where.js_divergence_corrected_ < -0.001
    assert "divergence = 0.000 bits" in where.summary()


def test_unequal_sizes_alone_are_no_difference():
    rng = np.random.default_rng(0)
    where = localize(rng.normal(size=(500, 2)), rng.normal(size=(5000, 2)))
    assert (where.labels_ == -1).all()
    assert abs(where.js_divergence_corrected_) < 0.025
    assert where.js_divergence_ < 0.1


@pytest.mark.parametrize("kind", NULLS)
def test_regions_hold_the_level(kind):
    assert_level(lambda rng, seed: any_region(localize(*null_samples(kind, rng), seed)))


def test_toys_hold_the_level_on_tied_and_unbalanced_rows():
    def sampler(n, rng):
        return null_samples("tied and unbalanced", rng)[0][:n]

    def region(rng, seed):
        X, Y = null_samples("tied and unbalanced", rng)
        return any_region(localize(X, Y, seed, calibration=Toys(sampler), n_resamples=4, level=0.2))

    assert_level(region, level=0.2)


def test_strata_explain_away_their_own_imbalance():
    strata = np.repeat([0, 1, 2, 0, 1, 2], [160, 40, 100, 40, 160, 100])

    def fit(shift):
        Z = np.random.default_rng(0).normal(size=(600, 2)) + 20 * strata[:, None]
        Z[-40:] += shift
        return localize(Z[:300], Z[300:], strata=strata)

    assert "No region" in fit(0).summary()
    assert set(fit(8).regions_["rows"][0]) >= set(range(560, 600))


def test_series_in_blocks_hold_the_level():
    def region(rng, seed):
        x, y = (np.convolve(e, 0.8 ** np.arange(30), "valid") for e in rng.normal(size=(2, 229)))
        blocks = Permutation(block_size=25)
        return any_region(localize(x, y, seed, calibration=blocks, n_resamples=19))

    assert_level(region)


def test_few_labellings_are_enumerated():
    z = np.array([0.0, 0.1, 0.25, 0.45, 5, 5.2, 5.3, 5.7])
    settings = {"n_neighbors": 3, "min_discrepancy": 0.5, "min_persistence": 1}
    where = localize(z[:4], z[4:], **settings)
    statistics = [
        localize(np.delete(z, chosen), z[list(chosen)], **settings).statistic_
        for chosen in combinations(range(8), 4)
    ]
    np.testing.assert_allclose(
        np.sort([where.statistic_, *where.null_distribution_]), np.sort(statistics)
    )
    assert where.pvalue_ == where.regions_["pvalue"][0] == 2 / 70


def test_paired_patients_give_their_floor():
    patient, rng = np.repeat(np.arange(4), 30), np.random.default_rng(0)
    X, Y = rng.normal(size=(2, 120, 2))
    where = localize(X, Y + 5, groups=(patient, patient), strata=(patient, patient))
    assert "all 16" in where.summary()
    assert where.pvalue_ > 0.05
    assert "No region" in where.summary()


def test_moved_rows_are_the_top_region(moved):
    frames = (pd.DataFrame(sample, columns=["CD3", "pS6", "CD20"]) for sample in moved)
    where = localize(*frames)
    top = {name: column[0] for name, column in where.regions_.items()}
    assert top.pop("rows").tolist() == list(range(500, 560))
    assert top.pop("bounds")["pS6"] == (moved[1][:60, 1].min(), moved[1][:60, 1].max())
    low, high = top.pop("excess_interval")
    assert 40 < low < 60 < high < 80
    assert top == {
        "label": 0, "n_x": 0, "n_y": 60, "direction": 1, "persistence": 1, "pvalue": 0.01,
        "adjusted_pvalue": 0.01, "mass": pytest.approx(0.06), "contribution": pytest.approx(0.06),
        "columns": ["pS6"], "description": "pS6 high", "observed": pytest.approx(60),
        "expected": 0, "excess": pytest.approx(60),
    }  # fmt: skip
    assert "pS6 high" in where.summary()
    assert (where.discrepancy_[500:560] == 1).all()


def test_a_small_tight_blob_is_found():
    def found(rng, seed):
        X, Y = rng.normal(size=(2, 1000, 2))
        Y[:30] = rng.normal(1, 0.05, size=(30, 2))
        return float(np.mean(localize(X, Y, seed).labels_[1000:1030] == 0) < 0.8)

    assert_power(found, 0.9, trials=20)


def test_a_large_blob_is_one_region():
    def found_whole(rng, seed):
        X, Y = rng.normal(size=(2, 1000, 2))
        Y = np.vstack([Y, rng.normal(1, 0.05, size=(100, 2))])
        where = localize(X, Y, seed)
        assert np.mean(where.labels_[2000:] == 0) > 0.9
        return float(len(where.regions_["label"]) != 1)

    assert_power(found_whole, 0.95, trials=60)


def test_a_region_must_hold_the_excess_that_it_claims():
    # In many columns, every row's neighbours come from the narrower sample.
    X, Y = np.random.default_rng(0).normal(size=(2, 200, 300))
    where = localize(X, 1.5 * Y)
    assert where.pvalue_ == 0.01
    assert (where.labels_ == -1).all()


def test_an_outlier_hides_no_column_from_the_description(moved):
    X, Y = (np.hstack([sample, np.zeros((500, 20))]) for sample in moved)
    X[0, 1] = 1e200
    assert localize(X, Y).regions_["description"][0] == "x1 high"


def test_a_slight_change_in_a_common_value_is_found():
    rng = np.random.default_rng(0)
    x, y = (rng.normal(size=4000) * (rng.random(4000) < share) for share in (0.2, 0.26))
    where = localize(x, y)
    assert where.predict([0.0])[0] >= 0
    assert np.asarray(where.transform([0.0]))[0, 0] < 0.01


def test_the_table_agrees_with_the_rows():
    X, Y = make_ellipses(600, random_state=0)
    where = localize(X, Y[:200])
    regions, is_y = where.regions_, np.arange(800) >= 600
    weights = np.where(is_y, 1 / 400, 1 / 1200)
    assert sorted(regions["description"]) == ["x0 high", "x0 low", "x1 high", "x1 low"]
    assert (np.diff(regions["contribution"]) <= 0).all()
    assert (regions["pvalue"] >= where.pvalue_).all()
    for label, rows in enumerate(regions["rows"]):
        np.testing.assert_array_equal(rows, np.flatnonzero(where.labels_ == label))
        assert (regions["n_x"][label], regions["n_y"][label]) == (sum(~is_y[rows]), sum(is_y[rows]))
        assert regions["mass"][label] == pytest.approx(weights[rows].sum())
        assert regions["contribution"][label] == pytest.approx(
            weights[rows] @ where.discrepancy_[rows]
        )
        assert (np.sign(where.signed_discrepancy_[rows]) == regions["direction"][label]).all()
        births, deaths = where.persistence_diagram_[where.peak_labels_ == label].T
        assert regions["persistence"][label] == (births - deaths).max()
    heights = where.discrepancy_[where.peak_rows_]
    np.testing.assert_array_equal(heights, where.persistence_diagram_[:, 0])
    assert where.agreement()["description"][0] == "x0 central, x1 central"


def test_digits_give_threes_and_eights():
    X, Y, digits = make_digit_mixtures(return_digits=True, random_state=0)
    where = localize(X, Y)
    found = [np.bincount(digits[rows]) for rows in where.regions_["rows"]]
    assert sorted(counts.argmax() for counts in found) == [3, 8]
    assert all(counts.max() > max(0.95 * counts.sum(), 0.7 * 170) for counts in found)
    assert np.bincount(digits[where.agreement()["rows"][0]]).argmax() == 6


def test_a_stray_row_does_not_join_two_populations():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(2, 600, 4))
    Y[:100, 0] += 30
    Y[100:200, :2] += 30
    Y[200] = [30, 15, 0, 0]
    assert localize(X, Y, min_persistence=1.0).regions_["n_y"][0] == 201
    assert sorted(localize(X, Y).regions_["n_y"][:2]) == [100, 101]


@pytest.mark.parametrize("decimals", [0, 10])
def test_new_points_and_fitted_rows_get_the_same_answers(moved, decimals):
    X, Y = np.round(moved, decimals)
    Z, localizer = pool(X, Y)[0], DiscrepancyLocalizer(n_resamples=99, random_state=0)
    np.testing.assert_array_equal(localizer.fit_predict(X, Y), localizer.predict(Z))
    where = pickle.loads(pickle.dumps(localizer))
    np.testing.assert_array_equal(localizer.fit_transform(X, Y), where.transform(Z))
    new = np.add(Z[::7], [0.5, 0.5, 0])
    np.testing.assert_array_equal(where.predict(new) == 0, new[:, 1] > 10)
    np.testing.assert_array_equal(where.transform(new[::-1])[::-1], where.transform(new))


def test_new_thresholds_need_no_search(moved, monkeypatch):
    thresholds = {"min_discrepancy": 0.25, "min_persistence": 0.2}
    where, expected = localize(*moved), localize(*moved, **thresholds)
    before = where.labels_.copy()
    monkeypatch.delattr(Sites, "nearest")
    other = where.with_thresholds(**thresholds)
    np.testing.assert_equal(other.regions_, expected.regions_)
    np.testing.assert_array_equal(where.labels_, before)
    assert other.get_params() == expected.get_params()
    assert other.regions_["pvalue"].max() > 0.05
    assert other.with_thresholds(level=0.05).regions_["pvalue"].max() <= 0.05
    with pytest.raises(ValueError, match="A threshold must be one of"):
        where.with_thresholds(n_neighbors=3)


@pytest.mark.parametrize(
    "params",
    [
        {"regressor": ExtraTreeRegressor(min_samples_leaf=20, max_features=None)},
        {"balance": "multiplex", "n_repeats": 3},
    ],
    ids=["regressor", "multiplexer"],
)
def test_other_estimates_find_the_region_reproducibly(moved, params):
    first, second = (localize(moved[0], moved[1][:200], n_resamples=19, **params) for _ in range(2))
    assert first.predict([[0, 20, 0]]) == 0
    assert (first.labels_[500:560] == 0).mean() > 0.9
    np.testing.assert_array_equal(first.null_distribution_, second.null_distribution_)


def test_a_neighbour_regressor_equals_the_built_in_count(moved):
    X, Y = moved[0][:150], moved[1][:100]
    settings = {"n_neighbors": 9, "min_discrepancy": 0.2, "n_resamples": 19}
    ours, theirs = (localize(X, Y, regressor=r, **settings) for r in (None, KNeighborsRegressor(9)))
    np.testing.assert_allclose(ours.null_distribution_, theirs.null_distribution_, rtol=1e-6)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)


@pytest.mark.parametrize(
    "change",
    [sparse.csr_matrix, lambda Z: Z + 1e9, lambda Z: Z * 1e-20, lambda Z: Z * 1e20],
    ids=["sparse", "offset", "tiny", "huge"],
)
def test_form_and_units_change_nothing(moved, change):
    X, Y = (np.hstack([sample, np.zeros((500, 20))]) for sample in moved)
    plain, changed = localize(X, Y), localize(change(X), change(Y))
    np.testing.assert_array_equal(changed.labels_, plain.labels_)
    np.testing.assert_array_equal(
        changed.predict(change(Y[:99] + 0.1)), plain.predict(Y[:99] + 0.1)
    )
    assert changed.regions_["description"] == plain.regions_["description"]


def test_one_seed_gives_one_result_for_any_workers(moved):
    one, two = (localize(*moved, n_jobs=n_jobs, n_resamples=599) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.null_distribution_, two.null_distribution_)


def test_a_copy_has_no_discrepancy(moved):
    where = localize(moved[0], moved[0].copy())
    assert where.discrepancy_.max() == 0
    assert where.pvalue_ == 1
    assert where.persistence_diagram_.shape == (0, 2)
    assert where.agreement()["mass"] == pytest.approx([1])


def test_sizes_shrink_to_fit():
    where = localize([0.0, 1], [2.0, 3, 4])
    assert (where.n_neighbors_, where.n_graph_neighbors_) == (2, 2)
    assert np.asarray(localize([0.0, 1, 2], [3.0, 4, 5]).transform([[-1]])) == 1


def test_a_constant_column_that_differs_is_two_regions():
    where = localize(np.zeros((30, 1)), np.ones((40, 1)))
    assert sorted(where.regions_["description"]) == ["x0 high", "x0 low"]
    assert where.js_divergence_corrected_ == pytest.approx(1)


def test_without_permutations_there_are_regions_but_no_pvalues(moved):
    where = localize(*moved, n_resamples=0)
    assert where.regions_["n_y"][0] == 60
    assert "pvalue" not in where.regions_
    assert "No p-value" in where.summary()
    with pytest.raises(AttributeError, match="n_resamples=0"):
        _ = where.pvalue_


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_neighbors": 0}, "n_neighbors must be .* a positive integer"),
        ({"n_graph_neighbors": 2.5}, "n_graph_neighbors must be"),
        ({"min_discrepancy": 1.5}, "min_discrepancy must be .* from 0 to 1"),
        ({"min_persistence": np.nan}, "min_persistence must be"),
        ({"level": 0.05, "n_resamples": 0}, "level needs p-values"),
        ({"balance": "both"}, "balance must be one of"),
        ({"regressor": LogisticRegression()}, "must be a scikit-learn regressor"),
        ({"regressor": "tree"}, "must be a scikit-learn regressor"),
        ({"calibration": "asymptotic"}, "DiscrepancyLocalizer does not support calibration"),
        (
            {"sample_weight": np.arange(1.0, 1001), "balance": "multiplex"},
            "does not support sample_weight",
        ),
    ],
)
def test_bad_parameters(moved, params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        localize(*moved, **params)


@pytest.mark.parametrize("calibration", ["splitting", Splitting(128, min_pvalue=1e-4)])
def test_splitting_takes_the_global_pvalue_below_the_floor(calibration):
    X, Y = np.random.default_rng(0).normal(size=(2, 15, 2))
    where, plain = (localize(X, Y + 20, calibration=c) for c in (calibration, "permutation"))
    assert where.pvalue_ < 1e-3
    assert "by splitting" in where.summary()
    assert where.regions_["pvalue"].min() == where.pvalue_
    assert plain.summary().isascii()


@pytest.mark.parametrize("swapped", [False, True])
def test_a_rare_sample_is_localized_on_merged_sites(swapped):
    Z = np.random.default_rng(0).normal(size=(40_020, 3))
    Z[-10:] += 10
    X, Y = (Z[-20:], Z[:-20]) if swapped else (Z[:-20], Z[-20:])
    where, pooled = localize(X, Y), np.vstack([X, Y])
    assert [*np.flatnonzero(pooled[:, 0] > 6)] in [[*rows] for rows in where.regions_["rows"]]
    assert len(np.unique(where.discrepancy_)) < 3000
    np.testing.assert_array_equal(where.predict(pooled), where.labels_)
    np.testing.assert_array_equal(where.signed_discrepancy(pooled), where.signed_discrepancy_)


def test_merged_sites_hold_the_level(monkeypatch):
    monkeypatch.setattr(_estimates, "_FEWEST_SITES", 64)

    def pvalue(rng, seed):
        Z = rng.normal(size=(400, 2))
        where = localize(Z[:-8], Z[-8:], seed, n_resamples=19)
        assert where._state.sites.merged
        return where.pvalue_

    assert_level(pvalue)


def test_too_many_neighbours_are_refused():
    with pytest.raises(ValueError, match="Lower n_neighbors"):
        localize(np.arange(15_000.0), np.arange(15_000) + 0.5, n_neighbors=20_000)


def test_nan_is_named(moved):
    with pytest.raises(ValueError, match="Y contains NaN in column 1"):
        localize(moved[0], np.where(moved[1] > 20, np.nan, moved[1]))


def test_a_gross_difference_is_found_in_lopsided_strata():
    strata = np.repeat([0, 1, 1, 0], [900, 100, 900, 100])

    def pvalue(rng, seed):
        Z = rng.normal(size=(2000, 2)) + np.outer(strata, [6, 0])
        Z[1000:1150, 1] += 8
        where = DiscrepancyLocalizer(n_resamples=39, random_state=seed)
        return where.fit(Z[:1000], Z[1000:], strata=strata).pvalue_

    assert_power(pvalue, 0.8, 10)
