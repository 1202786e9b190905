"""One sample against a model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

import sk2st
from sk2st import (
    AndersonDarlingTest,
    ChiSquareTest,
    CramerVonMisesTest,
    EnergyTest,
    GoodnessOfFitTest,
    KolmogorovSmirnovTest,
    MoranTest,
    WassersteinTest,
)
from tests.rates import assert_level, assert_power

SIX = [
    KolmogorovSmirnovTest,
    CramerVonMisesTest,
    AndersonDarlingTest,
    WassersteinTest,
    MoranTest,
    ChiSquareTest,
]
X = np.random.default_rng(0).normal(0.1, 1.1, size=200)
NORMAL = stats.norm()


def fit(test, model, data=X, **params):
    return GoodnessOfFitTest(test, model, **{"random_state": 0, **params}).fit(data)


def normal_sampler(mean=0.0, deviation=1.0):
    return lambda n, rng: rng.normal(mean, deviation, size=n)


@pytest.mark.parametrize("model", [NORMAL, stats.Normal()])
def test_one_sample_statistics_and_laws_equal_scipys(model):
    ks, cvm = stats.ks_1samp(X, NORMAL.cdf, method="asymp"), stats.cramervonmises(X, "norm")
    for test, peer in (KolmogorovSmirnovTest(), ks), (CramerVonMisesTest(), cvm):
        ours = fit(test, model, calibration="asymptotic")
        assert ours.statistic_ == pytest.approx(peer.statistic)
        assert ours.pvalue_ == pytest.approx(peer.pvalue, rel=0.01)
    known = {"loc": 0, "scale": 1}
    peer = stats.goodness_of_fit(stats.norm, X, known_params=known, n_mc_samples=1)
    assert fit(AndersonDarlingTest(), model).statistic_ == pytest.approx(peer.statistic)
    quantiles = NORMAL.ppf((np.arange(200) + 0.5) / 200)
    distance = stats.wasserstein_distance(X, quantiles)
    assert fit(WassersteinTest(), model).statistic_ == pytest.approx(distance)
    spacings = np.diff([0, *NORMAL.cdf(np.sort(X)), 1])
    assert fit(MoranTest(), model).statistic_ == pytest.approx(-np.log(spacings).sum())


@pytest.mark.parametrize("model", [NORMAL, stats.Normal()])
@pytest.mark.parametrize("outlier", [-100, -10, 10, 100])
def test_far_tails_keep_their_digits(model, outlier):
    data, known = np.append(X, outlier), {"loc": 0, "scale": 1}
    peer = stats.goodness_of_fit(stats.norm, data, known_params=known, n_mc_samples=1)
    assert fit(AndersonDarlingTest(), model, data).statistic_ == pytest.approx(peer.statistic)
    spacings = np.diff([0, *NORMAL.cdf(np.sort(X)), 1])
    moran = -np.log(spacings).sum() - NORMAL.logsf(abs(outlier))
    assert fit(MoranTest(), model, data).statistic_ == pytest.approx(moran)
    pearson = fit(ChiSquareTest(bins=[-9, 0, 9]), model, data).statistic_
    assert pearson == pytest.approx(1 / (len(data) * NORMAL.sf(9)))


def test_the_fitted_normal_equals_scipys_given_its_estimate():
    peer = stats.goodness_of_fit(stats.norm, X, n_mc_samples=1)
    test = fit(
        AndersonDarlingTest(n_resamples=0), stats.norm, estimate=lambda x: (x.mean(), x.std(ddof=1))
    )
    assert test.statistic_ == pytest.approx(peer.statistic)


@pytest.mark.parametrize("cls", [*SIX, EnergyTest])
@pytest.mark.parametrize(
    ("model", "twin"),
    [
        (stats.truncate(stats.Normal(), -1, 2), stats.truncnorm(-1, 2)),
        (abs(stats.Normal()), stats.halfnorm()),
        (stats.exp(stats.Normal()), stats.lognorm(1)),
        (stats.Normal() ** 2, stats.chi2(1)),
        (stats.order_statistic(stats.Uniform(a=0, b=1), r=2, n=4), stats.beta(2, 3)),
    ],
    ids=["truncate", "abs", "exp", "square", "order_statistic"],
)
def test_transformed_random_variables_equal_their_frozen_twins(cls, model, twin):
    data = twin.rvs(40, random_state=0)
    ours, peer = (fit(cls(n_resamples=19), law, data) for law in (model, twin))
    assert cls is EnergyTest or ours.statistic_ == pytest.approx(peer.statistic_)
    assert fit(cls(n_resamples=19), model, data + 10).pvalue_ == 0.05


@pytest.mark.parametrize("cls", SIX)
@pytest.mark.parametrize("calibration", ["asymptotic", "permutation"])
def test_a_distribution_function_that_leaves_the_unit_interval_is_refused(cls, calibration):
    model = stats.vonmises(2, loc=2.5)
    angles = model.rvs(300, random_state=0)
    for data in angles, angles % (2 * np.pi) / 2:
        with pytest.raises(ValueError, match=r"cdf leaves \[0, 1\]"):
            fit(cls(calibration=calibration), model, data)


def test_centred_angles_are_accepted():
    model = stats.vonmises(2)
    angles = model.rvs(300, random_state=0)
    peer = stats.ks_1samp(angles, model.cdf, method="asymp")
    ours = fit(KolmogorovSmirnovTest(calibration="asymptotic"), model, angles)
    assert ours.pvalue_ == pytest.approx(peer.pvalue)


@pytest.mark.parametrize("model", [NORMAL, normal_sampler()], ids=["toys", "reference"])
def test_a_setting_wins_even_if_it_is_the_usual_default(model, capsys):
    inner = KolmogorovSmirnovTest(calibration="asymptotic", n_resamples=19, verbose=1)
    test = fit(inner, model, calibration="permutation", n_resamples=999, verbose=0)
    assert len(test.null_distribution_) == 999
    assert not capsys.readouterr().err


@pytest.mark.parametrize("cls", [CramerVonMisesTest, AndersonDarlingTest, MoranTest])
def test_toys_agree_with_the_law(cls):
    low, high = fit(cls(), NORMAL, n_resamples=4999).pvalue_interval_
    assert 0.95 * low < fit(cls(calibration="asymptotic"), NORMAL).pvalue_ < 1.05 * high


@pytest.mark.parametrize("cls", [cls for cls in SIX if cls is not WassersteinTest])
def test_significance_keeps_growing(cls):
    data = (np.random.default_rng(0).normal(5, size=n) for n in (100, 1000, 100_000))
    zscores = [fit(cls(), NORMAL, x, calibration="asymptotic").zscore_ for x in data]
    assert 5 < zscores[0] < zscores[1] < zscores[2] < np.inf


@pytest.mark.parametrize(("name", "power"), [("pearson", 1), ("neyman", -2), ("saturated", 0)])
def test_expected_counts_equal_scipy(name, power):
    counts, expected = [290, 330, 380], np.array([300, 300, 400])
    peer = stats.power_divergence(counts, expected, lambda_=power)
    for bins, model, data in [
        ([0, 1, 2, 3], expected, np.repeat([0.0, 1.5, 3.0], counts)),
        (10, {"a": 0.3, "b": 0.3, "c": 0.4}, np.repeat([*"abc"], counts)),
        (10, pd.Series([4, 3, 3], [*"cab"]), pd.Series(np.repeat([*"abc"], counts))),
    ]:
        ours = fit(ChiSquareTest(name, bins=bins), model, data, calibration="asymptotic")
        assert (ours.statistic_, ours.pvalue_) == pytest.approx(tuple(peer))


@pytest.mark.parametrize("model", [stats.binom(3, 0.5), stats.Binomial(n=3, p=0.5)])
@pytest.mark.parametrize("bins", [20, [0, 1, 2, 3, 4], [-0.5, 0.5, 1.5, 2.5, 3.5]])
def test_discrete_distributions_are_binned_exactly(model, bins):
    ours = fit(ChiSquareTest(bins=bins), model, np.repeat([0, 1, 2, 3], [12, 25, 35, 8]))
    assert ours.statistic_ == pytest.approx(stats.chisquare([12, 25, 35, 8], [10, 30, 30, 10])[0])


def test_the_fitted_null_is_lilliefors():
    test = fit(AndersonDarlingTest(), stats.norm, n_resamples=399)
    assert test.parameters_ == pytest.approx((X.mean(), X.std()))
    # The 5% point of A² is 0.75 with both parameters fitted, and 2.49 with none.
    assert np.quantile(test.null_distribution_, 0.95) == pytest.approx(0.75, abs=0.12)
    assert "fitted again" in test.summary()


@pytest.mark.parametrize(
    ("test", "model", "truth"),
    [
        *[(cls(), NORMAL, NORMAL) for cls in SIX],
        (KolmogorovSmirnovTest(), stats.poisson(0.5, loc=-1), stats.poisson(0.5, loc=-1)),
        (ChiSquareTest(), stats.poisson(0.5, loc=-1), stats.poisson(0.5, loc=-1)),
        (EnergyTest(), normal_sampler(), NORMAL),
    ],
    ids=lambda value: type(value).__name__,
)
def test_fixed_models_hold_the_level_and_reject_a_shift(test, model, truth):
    def pvalue(rng, seed, shift=0):
        data = truth.rvs(30, random_state=rng) + shift
        return fit(test, model, data, n_resamples=19, random_state=seed).pvalue_

    assert_level(pvalue, level=0.2)
    assert_power(lambda rng, seed: pvalue(rng, seed, 2), 0.95, trials=10)


@pytest.mark.parametrize(
    ("test", "model", "estimate"),
    [
        (KolmogorovSmirnovTest(), stats.Normal, lambda x: {"mu": x.mean(), "sigma": x.std()}),
        (WassersteinTest(), normal_sampler, lambda x: (x.mean(), x.std())),
    ],
    ids=["distribution", "sampler"],
)
def test_fitted_models_hold_the_level_and_keep_power(test, model, estimate):
    def pvalue(seed, data):
        return fit(test, model, data, estimate=estimate, n_resamples=19, random_state=seed).pvalue_

    assert_level(lambda rng, seed: pvalue(seed, rng.normal(3, 5, 30)), level=0.2)
    assert_power(lambda rng, seed: pvalue(seed, rng.exponential(size=100)), 0.9, trials=10)


def test_several_columns_with_any_test():
    rng = np.random.default_rng(0)
    skewed, null = rng.exponential(size=(100, 2)), rng.normal(size=(100, 2))
    pipeline = sk2st.make_pipeline(StandardScaler(), EnergyTest())
    assert fit(pipeline, stats.multivariate_normal, skewed, n_resamples=19).pvalue_ == 0.05
    model = stats.multivariate_normal([0, 0])
    assert fit(pipeline, model, skewed).test_[-1].pvalue_ == 0.001
    columns = fit(
        AndersonDarlingTest(), model, pd.DataFrame(null + np.array([0, 1]), columns=["a", "b"])
    )
    assert "b: statistic" in columns.summary()


@pytest.mark.parametrize("cls", SIX)
def test_values_that_the_model_rules_out_reject(cls):
    test = ChiSquareTest(bins=[0, 0.5, 1]) if cls is ChiSquareTest else cls()
    assert fit(test, stats.uniform(), X).pvalue_ == 0.001


def test_a_few_ties_do_not_upset_moran():
    data = np.r_[X[:-2], X[:2]]
    tied, plain = (fit(MoranTest(), NORMAL, x, n_resamples=0).statistic_ for x in (data, X))
    assert tied == pytest.approx(plain, abs=5)


@pytest.mark.parametrize("model", [NORMAL, stats.poisson(2)])
def test_settings_results_and_pickle(model):
    inner = KolmogorovSmirnovTest(n_resamples=1500, random_state=3)
    test = pickle.loads(pickle.dumps(GoodnessOfFitTest(inner, model).fit(X)))
    assert len(test.null_distribution_) == 1500
    again = clone(test).set_params(n_jobs=2).fit(X)
    np.testing.assert_array_equal(again.null_distribution_, test.null_distribution_)
    assert np.isfinite(test.score())
    assert f"p = {test.pvalue_:.3g}" in test.summary()
    assert not hasattr(inner, "pvalue_")
    assert not hasattr(test.set_params(n_resamples=0).fit(X), "pvalue_")


@pytest.mark.parametrize(
    ("test", "model", "data", "message"),
    [
        (MoranTest(), NORMAL, np.c_[X, X], "describes one column"),
        (MoranTest(), NORMAL, [0.0, np.nan], "NaN"),
        (MoranTest(), stats.norm, [0.0, 1, np.nan], "NaN|non-finite"),
        (MoranTest(), NORMAL, [0.0], "at least 2"),
        (MoranTest(), NORMAL.cdf, X, "distribution itself"),
        (MoranTest(), "norm", X, "distribution itself"),
        (MoranTest(), stats.norm(0, -1), X, "valid numbers"),
        (MoranTest(), stats.poisson, X, "estimate="),
        (MoranTest(), stats.Normal, X, "estimate="),
        (MoranTest(), stats.Normal(mu=[0, 1]), X, "single, valid numbers"),
        (MoranTest(), X, X, "only ChiSquareTest"),
        (MoranTest(), lambda n, rng: X, X[:9], "asked for 45 rows"),
        (MoranTest(calibration="asymptotic"), stats.norm, X, "once parameters are fitted"),
        (MoranTest(calibration="splitting"), NORMAL, X, "calibrated by toys"),
        (ChiSquareTest(), [1, 2], X, "one more edge"),
        (ChiSquareTest(bins=[0, 1, 2]), [1, 2], X, "outside the bins"),
        (ChiSquareTest(bins=[-9, 0, 9]), [1, -2], X, "not negative"),
        (ChiSquareTest(), {"a": 1}, ["a", "b"], "holds 'b'"),
        (ChiSquareTest(calibration="asymptotic"), NORMAL, X[:20], "needs at least 5"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors(test, model, data, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(test, model, data)


def test_a_fitted_family_still_sees_the_rate():
    x = np.random.default_rng(0).normal(size=300)
    test = sk2st.NPLMTest(n_expected=150)
    assert (
        sk2st.GoodnessOfFitTest(test, stats.norm, n_resamples=19, random_state=0).fit(x).pvalue_
        == 0.05
    )
