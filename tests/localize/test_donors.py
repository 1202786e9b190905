import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import ttest_ind, ttest_rel
from sklearn.preprocessing import StandardScaler

from sk2st import DiscrepancyLocalizer, MMDTest, make_pipeline
from sk2st.plot import GroupShareDisplay, RegionHeatmapDisplay
from tests.donors import study, uneven
from tests.rates import assert_level


def fit(X, Y, groups, **params):
    return DiscrepancyLocalizer(**{"random_state": 0} | params).fit(X, Y=Y, groups=groups)


@pytest.mark.parametrize("kind", ["population", "edge"])
def test_the_changed_cells_are_the_region(kind):
    X, Y, groups, changed = study(np.random.default_rng(0), 5, kind)
    where = fit(X, Y, groups)
    rows = where.regions_["rows"][0]
    assert changed[rows].mean() > 0.7
    assert where.regions_["direction"][0] == 1
    np.testing.assert_array_equal(where.predict(np.r_[X, Y]), where.labels_)


@pytest.mark.parametrize("paired", [False, True])
def test_counts_and_fold_changes_are_those_of_the_donors(paired):
    X, Y, groups, _ = study(np.random.default_rng(1), 12, paired=paired)
    where, ids = fit(X, Y, groups), np.concatenate(groups)
    arm = np.arange(len(ids)) >= len(X)
    table = pd.crosstab([ids, arm], where.labels_)
    np.testing.assert_array_equal(where.counts_, table.drop(columns=-1))
    np.testing.assert_array_equal(where.groups_["group"], table.index.get_level_values(0))
    np.testing.assert_array_equal(where.groups_["n_rows"], table.sum(axis=1))
    shares = (table[0] / table.sum(axis=1)).to_numpy()
    x, y = (shares[where.groups_["sample"] == k] for k in (0, 1))
    change, (low, high) = (
        where.regions_["log2_fold_change"][0],
        where.regions_["fold_change_interval"][0],
    )
    assert change == pytest.approx(np.log2(y.mean() / x.mean()), abs=0.03)
    plain = (ttest_rel if paired else ttest_ind)(y / y.mean(), x / x.mean()).confidence_interval()
    assert high - change >= 0.98 * plain.high / np.log(2)
    assert 0 <= low < change < high < change + 1
    assert where.regions_["n_agreeing"][0] >= 14
    assert "groups that agree" in where.summary()


@pytest.mark.parametrize(
    ("calibration", "design"),
    [
        ("permutation", ((10, 40), (4, 12), 0.4, True)),
        ("moderated", ((3, 100), (3, 100), 0.4, False)),
        ("moderated", ((5, 120), (3, 40), 0.4, True)),
    ],
)
def test_regions_hold_the_level(calibration, design):
    def pvalue(rng, seed):
        params = {"calibration": calibration, "n_resamples": 39, "random_state": seed}
        return fit(*uneven(rng, *design), **params).pvalue_

    assert_level(pvalue, level=0.2)


def test_four_pairs_need_the_moderated_calibration():
    X, Y, groups, changed = study(np.random.default_rng(0), 10, n_donors=(4, 4), paired=True)
    assert not len(fit(X, Y, groups).regions_["rows"])
    assert changed[fit(X, Y, groups, calibration="moderated").regions_["rows"][0]].mean() > 0.7
    with pytest.raises(ValueError, match='does not support calibration="moderated"'):
        MMDTest(calibration="moderated").fit(X[:200], Y[:200])


def test_more_of_one_population_is_not_less_of_the_others():
    X, Y, groups, changed = study(np.random.default_rng(0), 60)
    assert [changed[rows].mean() > 0.7 for rows in fit(X, Y, groups).regions_["rows"]] == [True]


def test_other_metrics_sparse_rows_and_fixed_thresholds():
    X, Y, groups, changed = study(np.random.default_rng(0), 12, depth=(100, 100))
    for where in (
        fit(X, Y, groups, metric="cosine"),
        fit(sparse.csr_array(X), sparse.csr_array(Y), groups),
        fit(X, Y, groups).with_thresholds(min_discrepancy=0.3),
    ):
        assert changed[where.regions_["rows"][0]].mean() > 0.7
    with pytest.raises(ValueError, match="subsample the deeper groups"):
        fit(*uneven(np.random.default_rng(0), (9, 60), (4, 15), 0, False), min_discrepancy=0.3)


def test_the_displays_keep_the_markers_names_through_a_scaler():
    X, Y, groups, _ = study(np.random.default_rng(0), 12, paired=True, depth=(150, 150))
    X, Y = (pd.DataFrame(own, columns=["$\\CD3$", *"bcdef"]) for own in (X, Y))
    model = make_pipeline(StandardScaler(), DiscrepancyLocalizer(random_state=0))
    where = model.fit(X, Y, groups=groups)[-1]
    assert (where.regions_["columns"][0][0], len(where.labels_)) == ("$\\CD3$", len(X) + len(Y))
    heat, shares = (
        RegionHeatmapDisplay.from_estimator(model),
        GroupShareDisplay.from_estimator(model),
    )
    Z = pd.concat([X, Y])
    expected = (Z[where.labels_ == 0].mean() - Z.mean()) / Z.std(ddof=0)
    np.testing.assert_allclose(heat.means[0], expected)
    assert len(shares.ax_.lines) == 8 * len(where.regions_["label"])
    for display in heat, shares:
        display.figure_.canvas.draw()
    plt.close("all")


def test_a_marker_that_moves_in_every_cell_is_named_by_any_seed():
    rng, donor = np.random.default_rng(0), np.arange(2000) // 500
    kinds = 4 * rng.normal(size=(5, 12))
    X, Y = (rng.normal(kinds[rng.integers(5, size=2000)] * (np.arange(12) > 0)) for _ in "XY")
    Y[:, 0] += rng.normal(1.5, 0.2, 4)[donor]
    for seed in range(4):
        where = DiscrepancyLocalizer(calibration="moderated", n_resamples=199, random_state=seed)
        regions = where.fit(X, Y, groups=(donor, donor)).regions_
        assert regions["columns"][0][0] == 0
        assert regions["mass"].sum() > 0.2
