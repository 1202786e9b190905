"""The tests of one column, and the sliced test, against scipy, POT and plain formulas."""

import numpy as np
import ot
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats

import sk2st
from sk2st import (
    AndersonDarlingTest,
    ChiSquareTest,
    CramerVonMisesTest,
    KolmogorovSmirnovTest,
    MoranTest,
    SlicedTest,
    WassersteinTest,
)
from tests.rates import assert_level, assert_power

ECDF = [KolmogorovSmirnovTest, CramerVonMisesTest, AndersonDarlingTest, WassersteinTest]
SIX = [*ECDF, MoranTest, ChiSquareTest]
each_of_six = pytest.mark.parametrize("cls", SIX)
each_weighted = pytest.mark.parametrize("cls", [*ECDF, ChiSquareTest, SlicedTest])


def statistic(test, X, Y, **design):
    return test.set_params(n_resamples=0, random_state=0).fit(X, Y=Y, **design).statistic_


def draw(tied=False, sizes=(83, 50)):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=sizes[0]), rng.normal(0.3, 1.4, size=sizes[1])
    return (np.round(2 * x), np.round(2 * y)) if tied else (x, y)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("sizes", [(83, 50), (2, 2), (3, 2), (4, 2), (5, 2)])
def test_ks_and_wasserstein_equal_scipy(tied, sizes):
    x, y = draw(tied, sizes)
    assert statistic(KolmogorovSmirnovTest(), x, y) == pytest.approx(stats.ks_2samp(x, y)[0])
    assert statistic(WassersteinTest(), x, y) == pytest.approx(stats.wasserstein_distance(x, y))
    assert statistic(WassersteinTest(), x, y) == pytest.approx(ot.wasserstein_1d(x, y, p=1))


def test_cramer_von_mises_equals_scipy_without_ties_and_its_integral_with_them():
    x, y = draw()
    expected = stats.cramervonmises_2samp(x, y).statistic
    assert statistic(CramerVonMisesTest(), x, y) == pytest.approx(expected)
    x, y = draw(tied=True)
    z = np.r_[x, y][:, None]
    gaps = (x <= z).mean(axis=1) - (y <= z).mean(axis=1)
    expected = len(x) * len(y) / len(z) * np.mean(gaps**2)
    assert statistic(CramerVonMisesTest(), x, y) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("tied", [False, True])
def test_anderson_darling_is_scipys_before_standardising(tied):
    def pair(x, y):
        theirs = stats.anderson_ksamp([x, y], midrank=False).statistic
        return statistic(AndersonDarlingTest(), x, y) - 1, theirs

    # scipy's divisor depends on the sizes alone, so other data of these sizes reveal it.
    deviation = np.divide(*pair(np.arange(83.0), np.arange(50) + 0.5))
    ours, theirs = pair(*draw(tied))
    assert ours / deviation == pytest.approx(theirs)
    assert deviation == pytest.approx(np.sqrt(2 * (np.pi**2 - 9) / 3), rel=0.02)


@pytest.mark.parametrize("tied", [False, True])
def test_moran_equals_its_formula(tied):
    x, y = draw(tied, (300, 120))
    z, ranks = np.r_[x, y], []
    for value, k in zip(*np.unique(y, return_counts=True), strict=True):
        ranks += [*(z < value).sum() + np.arange(1, k + 1) * ((z == value).sum() + 1) / (k + 1)]
    spacings = np.diff([0, *ranks, len(z) + 1]) / (len(z) + 1)
    assert statistic(MoranTest(), x, y) == pytest.approx(-np.log(spacings).sum())


def test_chi_square_equals_scipy_with_empty_and_outer_bins():
    x, y = draw()
    edges = [-1, -0.5, 0, 1e-9, 1, x.max()]
    table = np.array(
        [[(v < -1).sum(), *np.histogram(v, edges)[0], (v > edges[-1]).sum()] for v in (x, y)]
    )
    table = table[:, table.any(axis=0)]
    assert table.shape == (2, 6)
    for name, power in ("pearson", 1), ("saturated", 0):
        expected = stats.chi2_contingency(table, lambda_=power).statistic
        assert statistic(ChiSquareTest(name, bins=edges), x, y) == pytest.approx(expected)
    neyman = ((table - stats.contingency.expected_freq(table)) ** 2 / np.maximum(table, 1)).sum()
    assert statistic(ChiSquareTest("neyman", bins=edges), x, y) == pytest.approx(neyman)


def test_quantile_bins():
    x, y = draw(sizes=(120, 80))
    edges = np.quantile(np.r_[x, y], np.linspace(0, 1, 6))
    expected = stats.chi2_contingency([np.histogram(v, edges)[0] for v in (x, y)], lambda_=-2)
    assert statistic(ChiSquareTest("neyman", bins=5), x, y) == pytest.approx(expected.statistic)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_mostly_zero_column_keeps_two_bins(sign):
    x, y = np.zeros(500), np.r_[np.zeros(470), sign * np.arange(1, 31)]
    assert ChiSquareTest(random_state=0).fit(x, y).pvalue_ == 0.001


@pytest.mark.parametrize(
    "wrap",
    [
        lambda values, _: values,
        lambda values, _: np.array(values, dtype=object),
        lambda values, order: pd.Series(pd.Categorical(values, categories=order)),
        lambda values, order: pl.DataFrame({"c": pl.Series(values, dtype=pl.Enum(order))}),
    ],
)
def test_categories_are_matched_by_value(wrap):
    x, y = [*"aaaabbbc"] * 5, [*"abbccccd"] * 4
    expected = stats.chi2_contingency([[20, 15, 5, 0], [4, 8, 16, 4]]).statistic
    X, Y = wrap(x, [*"abc"]), wrap(y, [*"dcba"])
    assert statistic(ChiSquareTest(bins=2), X, Y) == pytest.approx(expected)


def test_numeric_categories_and_mixed_frames():
    rng = np.random.default_rng(0)
    x, y = rng.integers(30, size=(2, 400))
    expected = stats.chi2_contingency([np.bincount(x), np.bincount(y)]).statistic
    assert statistic(ChiSquareTest(bins="categories"), x, y) == pytest.approx(expected)
    X, Y = (pd.DataFrame({"code": v, "text": v.astype(str)}) for v in (x, y))
    both = ChiSquareTest(n_resamples=0).fit(X, Y).feature_statistics_
    assert both == pytest.approx([statistic(ChiSquareTest(), x, y), expected])
    Y.loc[3, "text"] = None
    with pytest.raises(ValueError, match="Y contains NaN in column 'text'"):
        ChiSquareTest().fit(X, Y)


@pytest.mark.parametrize("calibration", ["permutation", "asymptotic"])
def test_five_equal_categories_hold_the_level(calibration):
    def pvalue(rng, seed):
        x, y = rng.choice([*"abcde"], size=(2, 500))
        test = ChiSquareTest(calibration=calibration, n_resamples=39, random_state=seed)
        return test.fit(x, y).pvalue_

    assert_level(pvalue)


@each_of_six
def test_a_batch_equals_its_labellings_one_by_one(cls):
    rng = np.random.default_rng(0)
    Z = np.c_[rng.normal(size=61), rng.integers(4, size=61)]
    labels = (rng.random((61, 37)) < np.linspace(0.2, 0.8, 37)).astype(np.uint8)
    rows = sk2st.Rows(Z)
    values = cls()._bind(cls()._learn(rows, rng), rows)(labels)
    alone = [cls(n_resamples=0).fit(Z, y).feature_statistics_ for y in labels.T]
    np.testing.assert_allclose(values, alone)


def test_enumeration_equals_scipys_exact_pvalues():
    x, y = draw(sizes=(7, 5))
    assert KolmogorovSmirnovTest().fit(x, y).pvalue_ == pytest.approx(stats.ks_2samp(x, y).pvalue)
    exact = stats.cramervonmises_2samp(x, y, method="exact").pvalue
    assert CramerVonMisesTest().fit(x, y).pvalue_ == pytest.approx(exact)


@pytest.mark.parametrize("cls", [*SIX, SlicedTest])
def test_rounding_breaks_no_tie(cls):
    assert cls().fit([0.1, 0.2, 0.3], [0.3, 0.2, 0.1]).pvalue_ == 1


@pytest.mark.parametrize("cls", [*SIX, SlicedTest])
@pytest.mark.parametrize(("scale", "offset"), [(1e-20, 0), (1e20, 0), (1, 1e9)])
def test_units_do_not_matter(cls, scale, offset):
    X, Y = np.random.default_rng(0).integers(1000, size=(2, 60, 2)).astype(float)
    plain = cls(n_resamples=99, random_state=0).fit(X, Y).pvalue_
    assert (
        cls(n_resamples=99, random_state=0).fit(X * scale + offset, Y * scale + offset).pvalue_
        == plain
    )


def test_many_small_integers_do_not_overflow():
    x, y = np.random.default_rng(0).integers(200, size=(2, 100_000), dtype=np.uint8)
    y += 50
    assert statistic(KolmogorovSmirnovTest(), x, y) == pytest.approx(stats.ks_2samp(x, y)[0])
    assert statistic(WassersteinTest(), x, y) == pytest.approx(stats.wasserstein_distance(x, y))


@each_of_six
def test_the_column_that_differs_is_named(cls):
    X, Y = (
        pd.DataFrame(v, columns=[*"abcdefghij"])
        for v in np.random.default_rng(0).normal(size=(2, 200, 10))
    )
    Y["d"] += 2
    X["a"] = Y["a"] = 0.0
    X["j"], Y["j"] = 0.0, 1.0
    test = cls(random_state=0).fit(X, Y)
    assert test.feature_names_in_[test.feature_pvalues_ <= 0.01].tolist() == ["d", "j"]
    assert test.feature_pvalues_[0] == 1
    assert test.feature_pvalues_.min() == test.pvalue_
    assert (test.feature_pvalues_ >= test.feature_local_pvalues_).all()
    assert test.feature_statistics_[3] == pytest.approx(statistic(cls(), X["d"], Y["d"]))
    assert "  d: statistic" in test.summary()


@each_of_six
def test_nan_names_its_place(cls):
    X, Y = np.zeros((2, 10, 3))
    Y[4, 2] = np.nan
    with pytest.raises(ValueError, match="Y contains NaN in column 2"):
        cls().fit(X, Y)


def ripples(rng, n):
    return (rng.integers(40, size=n) + 0.3 * rng.random(n)) / 40


@pytest.mark.parametrize(
    ("test", "reference", "data"),
    [
        (KolmogorovSmirnovTest(), stats.norm(), stats.norm(0.5)),
        (CramerVonMisesTest(), stats.norm(), stats.norm(0.5)),
        (AndersonDarlingTest(), stats.norm(), stats.norm(0, 1.6)),
        (WassersteinTest(), stats.norm(), stats.norm(0, 1.6)),
        (ChiSquareTest("pearson"), stats.norm(), stats.norm(0, 1.6)),
        (ChiSquareTest("neyman"), stats.norm(), stats.norm(0, 0.5)),
        (ChiSquareTest("saturated"), stats.norm(), stats.norm(0, 1.6)),
        (MoranTest(), stats.uniform(), None),
    ],
)
def test_power(test, reference, data):
    def pvalue(rng, seed):
        y = ripples(rng, 150) if data is None else data.rvs(150, random_state=rng)
        x = reference.rvs(600, random_state=rng)
        return test.set_params(n_resamples=99, random_state=seed).fit(x, y).pvalue_

    assert_power(pvalue, 0.9)


def test_sliced_wasserstein_equals_pot():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(70, 4)), rng.normal(0.3, size=(45, 4))
    for combine, peer in (
        ("mean", ot.sliced_wasserstein_distance),
        ("max", ot.max_sliced_wasserstein_distance),
    ):
        test = SlicedTest(combine=combine, n_resamples=0, random_state=0).fit(X, Y)
        assert test.statistic_ == pytest.approx(peer(X, Y, projections=test.directions_.T, p=1))
        assert np.linalg.norm(test.directions_, axis=1) == pytest.approx(1)
        assert statistic(test, sparse.csr_array(X), Y) == pytest.approx(statistic(test, X, Y))


@each_of_six
def test_slices_keep_equal_rows_tied_and_see_a_correlation(cls):
    rng = np.random.default_rng(0)
    X, Y = rng.integers(2, size=(2, 601, 3)) * 0.1
    Y[:, 1] = Y[:, 0]
    test = SlicedTest(cls(), 13, n_resamples=99, random_state=0).fit(X, Y)
    along = [statistic(cls(), (X * u).sum(axis=1), (Y * u).sum(axis=1)) for u in test.directions_]
    assert test.projection_statistics_ == pytest.approx(along)
    assert test.pvalue_ == 0.01


@pytest.mark.parametrize(
    ("test", "error", "message"),
    [
        (ChiSquareTest("yates"), ValueError, "statistic must be one of"),
        (ChiSquareTest(bins=1), ValueError, "bins"),
        (ChiSquareTest(bins=2.5), ValueError, "bins must be"),
        (ChiSquareTest(bins=[1, 0]), ValueError, "increasing order"),
        (SlicedTest(sk2st.MMDTest()), TypeError, "one-dimensional test"),
        (SlicedTest(combine="sum"), ValueError, "combine must be"),
        (SlicedTest(n_projections=0), ValueError, "n_projections"),
        (SlicedTest(MoranTest(calibration="bootstrap")), ValueError, "on SlicedTest instead"),
        (SlicedTest(n_projections=3_000_000), ValueError, "Lower n_projections"),
    ],
    ids=repr,
)
def test_bad_parameters(test, error, message):
    with pytest.raises(error, match=message):
        test.fit(*draw())


@pytest.mark.parametrize("tied", [False, True])
def test_weighted_distances_equal_those_of_repeated_rows(tied):
    x, y = draw(tied)
    weights = np.arange(83) % 3, np.arange(50) % 4
    repeated = np.repeat(x, weights[0]), np.repeat(y, weights[1])
    for cls in KolmogorovSmirnovTest, WassersteinTest:
        weighted = statistic(cls(), x, y, sample_weight=weights)
        assert weighted == pytest.approx(statistic(cls(), *repeated))


@each_weighted
@pytest.mark.parametrize("tied", [False, True])
def test_nearly_equal_weights_give_the_plain_statistic(cls, tied):
    x, y = draw(tied)
    weights = 7 + 1e-9 * np.arange(133)
    assert statistic(cls(), x, y, sample_weight=weights) == pytest.approx(statistic(cls(), x, y))


def reweighted(rng, negative):
    """Return a reference whose weights make it N(0.5, 1)."""
    x = rng.normal(size=400)
    return x, np.exp(x / 2) * (np.where(rng.random(400) < 0.15, -1, 1) if negative else 1)


@each_weighted
@pytest.mark.parametrize("negative", [False, True])
def test_weights_hold_the_level_and_keep_power(cls, negative):
    def pvalue(rng, seed, mean=0.5, factor=1):
        (x, weights), y = reweighted(rng, negative), rng.normal(mean, size=200)
        test = SlicedTest(n_projections=2) if cls is SlicedTest else cls()
        test.set_params(n_resamples=19, random_state=seed)
        return test.fit(x, y, sample_weight=(factor * weights, None)).pvalue_

    assert_level(pvalue)
    assert_power(lambda rng, seed: pvalue(rng, seed, mean=-0.2), 0.9, trials=15)
    assert pvalue(np.random.default_rng(0), 0) == pvalue(np.random.default_rng(0), 0, factor=100)


@pytest.mark.parametrize("test", [MoranTest(), ChiSquareTest("neyman"), SlicedTest(MoranTest())])
def test_what_cannot_be_weighted_raises(test):
    with pytest.raises(ValueError, match="does not support sample_weight"):
        test.fit(*draw(), sample_weight=np.arange(1, 134))


def test_the_table_of_results_pays_for_the_columns():
    X, Y = np.random.default_rng(0).normal(size=(2, 500, 3))
    Y[:, 1] += 0.3
    frames = (pd.DataFrame(A, columns=["a", "b", "c"]) for A in (X, Y))
    test = KolmogorovSmirnovTest(calibration="asymptotic").fit(*frames)
    table, distances = pd.DataFrame(test.results_), stats.ks_2samp(X, Y).statistic
    local = stats.kstwobign.sf(np.sqrt(250) * distances)
    assert table["column"].tolist() == ["a", "b", "c"]
    np.testing.assert_allclose(table["statistic"], distances)
    np.testing.assert_allclose(table["local_pvalue"], local)
    assert table["adjusted_pvalue"][1] == pytest.approx(3 * local[1])
    np.testing.assert_array_equal(table["adjusted_pvalue"], test.feature_pvalues_)
