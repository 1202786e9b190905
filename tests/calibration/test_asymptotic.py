"""Limiting laws against tables, scipy and permutations."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_ndtr

from sk2st import (
    AndersonDarlingTest,
    ChiSquareTest,
    CramerVonMisesTest,
    KolmogorovSmirnovTest,
    MoranTest,
    MultiTestAggregator,
    SlicedTest,
    WassersteinTest,
)
from sk2st.calibration._laws import log_chi2, log_chi2_mixture, log_kolmogorov
from sk2st.univariate._anderson_darling import AndersonDarling
from sk2st.univariate._cramer_von_mises import CramerVonMises
from tests.rates import assert_level

each_law = pytest.mark.parametrize(
    "cls", [KolmogorovSmirnovTest, CramerVonMisesTest, AndersonDarlingTest, ChiSquareTest]
)
X, Y = np.random.default_rng(0).normal(size=(2, 1000))


def test_tails_equal_closed_forms_at_any_depth():
    x = np.array([1e-3, 0.5, 3, 50, 2000, 1e7])
    for law in log_chi2(x, 1), log_chi2_mixture(3 * x, np.array([3.0])):
        np.testing.assert_allclose(law, np.log(2) + log_ndtr(-np.sqrt(x)), rtol=1e-7)
    # Two pairs of equal eigenvalues make a sum of two exponential variables.
    expected = -x / 4 + np.log(2 - np.exp(-x / 4))
    np.testing.assert_allclose(log_chi2_mixture(x, np.array([2.0, 2, 1, 1])), expected, 1e-7, 1e-12)
    np.testing.assert_allclose(log_kolmogorov(x[:3]), stats.kstwobign.logsf(x[:3]))
    np.testing.assert_allclose(log_kolmogorov(x[3:]), np.log(2) - 2 * x[3:] ** 2)


def test_the_usual_critical_values():
    levels = [0.1, 0.05, 0.01]
    for law, points in (
        (CramerVonMises, [0.3473, 0.4614, 0.7435]),
        (AndersonDarling, [1.933, 2.492, 3.878]),
    ):
        assert np.exp(law.continuous_limit(np.array(points), 100)) == pytest.approx(levels, 1e-3)
        assert (
            np.diff(law.continuous_limit(np.r_[0, np.geomspace(1e-3, 1e6, 99)], 100)) <= 0
        ).all()


def test_pvalues_equal_scipys():
    cvm = CramerVonMisesTest(calibration="asymptotic").fit(X, Y + 0.2)
    assert cvm.pvalue_ == pytest.approx(stats.cramervonmises_2samp(X, Y + 0.2).pvalue, rel=0.01)
    assert cvm.null_distribution_.size == 0
    assert "asymptotic law" in cvm.summary()
    table = [[300, 200, 250], [220, 210, 170]]
    x, y = (np.repeat([0, 1, 2], counts) for counts in table)
    for name, power in ("pearson", 1), ("saturated", 0), ("neyman", -2):
        pvalue = ChiSquareTest(name, calibration="asymptotic").fit(x, y).pvalue_
        assert pvalue == pytest.approx(stats.chi2_contingency(table, lambda_=power).pvalue)


@each_law
def test_significance_keeps_growing(cls):
    pairs = (np.random.default_rng(0).normal(size=(2, n)) for n in (100, 1000, 10_000, 100_000))
    zscores = [cls(calibration="asymptotic").fit(x, y + 5).zscore_ for x, y in pairs]
    assert zscores[0] > 5
    assert (np.diff(zscores) > 0).all()
    assert 100 < zscores[-1] < np.inf


@pytest.mark.parametrize("cls", [CramerVonMisesTest, AndersonDarlingTest, ChiSquareTest])
@pytest.mark.parametrize("step", [1e-9, 0.1, 1])
def test_laws_match_permutations_with_and_without_ties(cls, step):
    x, y = (np.round(np.clip(v, -1.4, 1.4) / step) for v in (X, Y[:400] + 0.15))
    low, high = cls(n_resamples=9999, random_state=0).fit(x, y).pvalue_interval_
    assert 0.9 * low < cls(calibration="asymptotic").fit(x, y).pvalue_ < 1.1 * high


@each_law
def test_level_on_tied_unbalanced_columns(cls):
    def pvalue(rng, seed):
        Z = rng.poisson(0.4, size=(900, 2)).clip(0, 2)
        return cls(calibration="asymptotic").fit(Z[:750], Z[750:]).pvalue_

    assert_level(pvalue)


@each_law
def test_a_skewed_count_is_not_taken_for_normal(cls):
    x, y = np.arange(20_000) < 500, np.arange(240) < 24
    exact = stats.hypergeom.sf(23, 20_240, 524, 240)
    assert stats.chi2_contingency([[500, 19_500], [24, 216]], correction=False).pvalue < exact / 1e3
    assert cls(calibration="asymptotic").fit(x, y).pvalue_ > exact


@each_law
def test_columns_are_paid_for(cls):
    test = cls(calibration="asymptotic").fit(np.c_[X, X, 0 * X], np.c_[Y, Y + 0.3, 0 * Y])
    alone = cls(calibration="asymptotic").fit(X, Y + 0.3).pvalue_
    assert test.pvalue_ == pytest.approx(3 * alone)
    assert test.feature_pvalues_[1:] == pytest.approx([3 * alone, 1])


def test_members_and_slices_pay_the_union_bound():
    alone = AndersonDarlingTest(calibration="asymptotic").fit(X, Y + 0.3).pvalue_
    sliced = SlicedTest(AndersonDarlingTest(), 7, combine="max", calibration="asymptotic")
    assert sliced.fit(X, Y + 0.3).pvalue_ == pytest.approx(7 * alone)
    scan = MultiTestAggregator([AndersonDarlingTest(), ChiSquareTest()], calibration="asymptotic")
    assert scan.fit(X, Y + 0.3).pvalue_ == pytest.approx(2 * alone)


@each_law
@pytest.mark.parametrize("name", ["sample_weight", "groups", "strata"])
def test_designs_are_refused(cls, name):
    values = 1 + np.arange(2000) // 10 % (3 if name == "strata" else 200)
    with pytest.raises(ValueError, match=f"does not support {name}"):
        cls(calibration="asymptotic").fit(X, Y, **{name: values})


@each_law
def test_few_rows_are_refused(cls):
    with pytest.raises(ValueError, match="needs at least"):
        cls(calibration="asymptotic").fit(X, Y[:10])


@pytest.mark.parametrize("cls", [CramerVonMisesTest, AndersonDarlingTest, ChiSquareTest])
def test_rare_values_are_refused(cls):
    with pytest.raises(ValueError, match="needs at least 5"):
        cls(calibration="asymptotic").fit(X > 2.3, Y[:100] > 2.3)


@pytest.mark.parametrize("cls", [WassersteinTest, MoranTest, SlicedTest])
def test_no_law(cls):
    with pytest.raises(ValueError, match="does not support calibration"):
        cls(calibration="asymptotic").fit(X, Y)
