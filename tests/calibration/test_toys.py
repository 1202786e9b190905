"""Toys for any test, and the χ² law that is fitted to them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn import pipeline as stock
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sk2st
from sk2st import Chi2Fit, EnergyTest, MMDTest, MultiTestAggregator, NPLMTest, Toys
from tests.estimators import build, each_test
from tests.rates import assert_level, assert_power, assert_valid


def normal(n, rng):
    return rng.normal(size=(n, 2))


def tied(n, rng):
    return np.maximum(np.round(normal(n, rng)), 0)


class Spy:
    """A sampler that keeps what it drew, also through `clone`."""

    def __init__(self, sampler):
        self.sampler, self.drawn = sampler, []

    def __call__(self, n, rng):
        self.drawn.append(self.sampler(n, rng))
        return self.drawn[-1]

    def __deepcopy__(self, memo):
        return self


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    return normal(200, rng), normal(40, rng)


@each_test
def test_every_test_runs_on_toys(cls, samples):
    X, Y = samples
    test = build(cls, calibration=Toys(normal), n_resamples=19).fit(X, 0.3 * Y + 3)
    assert test.pvalue_ <= 0.05
    assert "toys" in test.summary()


@pytest.mark.parametrize(
    "test",
    [
        EnergyTest(),
        NPLMTest(),
        sk2st.make_pipeline(StandardScaler(), PCA(1), NPLMTest()),
        MultiTestAggregator([MMDTest(), NPLMTest()]),
    ],
    ids=["energy", "nplm", "pipeline", "scan"],
)
def test_toys_are_valid_on_ties_against_a_biased_reference(test):
    # Toys compare Y with the sampler, so they are exact even if X is not from it.
    rng = np.random.default_rng(0)
    X, pilot, *data = tied(60, rng) * [1, 2], *(tied(15, rng) for _ in range(9))
    last = test[-1] if isinstance(test, stock.Pipeline) else test

    def pvalue(index):
        toys = iter([pilot, *data[:index], *data[index + 1 :]])
        last.set_params(calibration=Toys(lambda n, rng: next(toys)), n_resamples=7, random_state=0)
        return test.fit(X, Y=data[index]).pvalue_

    assert_valid([*map(pvalue, range(8))])


def test_level_of_a_rate_against_a_biased_reference():
    X = tied(60, np.random.default_rng(0)) * [1, 2]

    def pvalue(rng, seed):
        test = NPLMTest(n_expected=15, calibration=Toys(tied), n_resamples=4, random_state=seed)
        return test.fit(X, Y=tied(rng.poisson(15), rng)).pvalue_

    assert_level(pvalue, level=0.2)


def test_power_of_a_test_that_learns_from_labels():
    def pvalue(rng, seed):
        test = sk2st.ClassifierTest(
            LogisticRegression(), calibration=Toys(normal), n_resamples=4, random_state=seed
        )
        return test.fit(normal(40, rng), normal(30, rng) + 2).pvalue_

    assert_power(pvalue, 0.99, trials=5, level=0.2)


@pytest.mark.parametrize(
    "test",
    [EnergyTest(), NPLMTest(3.0, n_components=500, alpha=1e-4, n_expected=40)],
    ids=["energy", "nplm"],
)
def test_the_null_is_the_statistic_of_each_toy(test, samples):
    # Under toys Y gives no centres; with so wide a kernel the others span the same functions.
    (X, Y), spy = samples, Spy(normal)
    test.set_params(calibration=Toys(spy), n_resamples=8, random_state=0).fit(X, Y)
    found = [test.statistic_, *test.null_distribution_]
    test.set_params(n_resamples=0)
    expected = [test.fit(X, data).statistic_ for data in [Y, *spy.drawn[1:]]]
    np.testing.assert_allclose(found, expected, rtol=0.01)


def test_nothing_is_learned_from_the_data(samples):
    X, Y = samples
    test = sk2st.make_pipeline(
        StandardScaler(), MMDTest(calibration=Toys(normal), n_resamples=9, random_state=0)
    )
    null = test.fit(X, Y).null_distribution_
    np.testing.assert_array_equal(test.fit(X, 10 * Y).null_distribution_, null)


def test_sizes_are_poisson_with_n_expected(samples):
    spy = Spy(normal)
    NPLMTest(n_expected=25, calibration=Toys(spy), n_resamples=399, random_state=0).fit(*samples)
    sizes = np.array([len(toy) for toy in spy.drawn])
    assert sizes.mean() == pytest.approx(25, abs=3.3 * 5 / 20)
    assert 1e-3 < stats.chi2.sf(400 * sizes.var() / 25, 399) < 1 - 1e-3


def test_toys_are_never_too_small_to_test(samples):
    spy = Spy(normal)
    NPLMTest(n_expected=0.5, calibration=Toys(spy), n_resamples=199, random_state=0).fit(*samples)
    sizes = np.array([len(toy) for toy in spy.drawn])
    share = stats.poisson.pmf(2, 0.5) / stats.poisson.sf(1, 0.5)
    assert sizes.min() == 2
    assert stats.binomtest((sizes == 2).sum(), 200, share).pvalue > 1e-3


def test_members_of_a_scan_share_their_toys(samples):
    spy = Spy(normal)
    scan = MultiTestAggregator(
        [MMDTest(), NPLMTest()], {"bandwidth": [1, 2]}, calibration=Toys(spy), n_resamples=19
    )
    assert len(scan.fit(*samples).results_["local_pvalue"]) == 4
    assert len(spy.drawn) == 20


def test_workers_do_not_change_the_null(samples):
    one, two = (
        NPLMTest(calibration=Toys(normal), n_resamples=150, random_state=0, n_jobs=n).fit(*samples)
        for n in (1, 2)
    )
    np.testing.assert_array_equal(one.null_distribution_, two.null_distribution_)


@pytest.mark.parametrize("law", [stats.norm(), stats.Normal()], ids=["frozen", "variable"])
def test_scipy_distributions_are_samplers(law):
    X, Y = np.random.default_rng(0).normal(size=(2, 100))
    test = NPLMTest(calibration=Toys(law), n_resamples=99, random_state=0)
    assert test.fit(X, Y).pvalue_ > 0.01
    assert test.fit(X, Y + 1).pvalue_ == 0.01


def test_frames_are_matched_by_name_and_pass_through_the_steps():
    def frame(n, rng, shares=(0.5, 0.5)):
        return pd.DataFrame({"kind": rng.choice(["a", "b"], n, p=shares), "x": rng.normal(size=n)})

    rng = np.random.default_rng(0)
    X, Y = frame(200, rng), frame(80, rng, (0.95, 0.05))
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["kind"]), remainder="passthrough"
    )
    nulls = []
    for sampler in frame, lambda n, rng: frame(n, rng)[["x", "kind"]]:
        test = EnergyTest(calibration=Toys(sampler), n_resamples=19, random_state=0)
        assert sk2st.make_pipeline(encoder, test).fit(X, Y).pvalue_ == 0.05
        nulls.append(test.null_distribution_)
    np.testing.assert_array_equal(*nulls)


def test_sparse_rows_and_labels_give_the_same_result(samples):
    test = NPLMTest(calibration=Toys(normal), n_resamples=9, random_state=0)
    expected = test.fit(*samples).null_distribution_
    Z, y = sk2st.pool(*samples)
    np.testing.assert_array_equal(test.fit(sparse.csr_array(Z), y).null_distribution_, expected)


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (lambda n, rng: normal(n + 1, rng), "asked for 40, it gave 41"),
        (stats.norm(), "cannot take the place of Y"),
        (lambda n, rng: normal(n, rng) * np.nan, "NaN"),
        (np.zeros((40, 2)), r"sampler\(n, rng\)"),
    ],
)
def test_bad_samplers(samples, sampler, message):
    with pytest.raises((ValueError, TypeError), match=message):
        EnergyTest(calibration=Toys(sampler)).fit(*samples)


@pytest.mark.parametrize("design", ["groups", "strata"])
def test_other_designs_are_refused(samples, design):
    values = np.arange(240) // 2 + 1 if design == "groups" else np.arange(240) % 5 + 1
    with pytest.raises(ValueError, match=f"Toys does not support {design}"):
        EnergyTest(calibration=Toys(normal)).fit(*samples, **{design: values})


def test_a_stock_pipeline_is_refused(samples):
    pipeline = stock.make_pipeline(StandardScaler(), EnergyTest(calibration=Toys(normal)))
    with pytest.raises(ValueError, match=r"sk2st\.make_pipeline"):
        pipeline.fit(*sk2st.pool(*samples))


class TestTail:
    @pytest.fixture
    def fit(self):
        rng = np.random.default_rng(0)
        X, Y = rng.exponential(size=10_000), rng.exponential(size=500)

        def fit(scale, test=None, tail="chi2", shift=0):
            test = test or NPLMTest(2.0, alpha=1e-5)
            test.set_params(calibration=Toys(stats.expon(), tail=tail), n_resamples=199)
            return test.set_params(random_state=0).fit(X, Y * scale + shift)

        return fit

    def test_far_values_follow_the_fitted_law(self, fit):
        test = fit(1.5)
        dof = test.null_distribution_.mean()
        assert test.log_pvalue_ == pytest.approx(stats.chi2.logsf(test.statistic_, dof))
        assert test.pvalue_interval_[0] < test.pvalue_ < test.pvalue_interval_[1] < 1e-6
        assert f"chi2 law with {dof:.3g} degrees of freedom (fit check p = " in test.summary()
        assert -np.inf < fit(0.1, shift=7).log_pvalue_ < np.log(np.finfo(float).tiny)

    def test_ordinary_values_are_ranked(self, fit):
        assert fit(1).pvalue_ == fit(1, tail=None).pvalue_ > 0.05

    def test_a_scan_pays_for_its_members(self, fit):
        scan = fit(1.5, MultiTestAggregator(NPLMTest(alpha=1e-5), {"bandwidth": [2, 4]}))
        assert scan.pvalue_ == pytest.approx(
            2 * scan.results_["local_pvalue"].min(), rel=1e-9, abs=0
        )
        assert scan.pvalue_ < 1e-6

    def test_a_law_that_does_not_fit_is_not_used(self, samples):
        test = EnergyTest(calibration=Toys(normal, tail="chi2"), n_resamples=99, random_state=0)
        with pytest.warns(UserWarning, match="does not fit the toys"):
            test.fit(samples[0], samples[1] + 3)
        assert test.pvalue_ == 0.01
        assert "is not used" in test.summary()

    @pytest.mark.parametrize(("tail", "message"), [("chi2", "at least 99"), ("t", "tail must")])
    def test_bad_requests(self, samples, tail, message):
        with pytest.raises(ValueError, match=message):
            EnergyTest(calibration=Toys(normal, tail=tail), n_resamples=19).fit(*samples)

    def test_the_check_passes_the_true_law(self):
        assert_level(lambda rng, _: Chi2Fit.from_values(rng.chisquare(4.5, 300)).pvalue)

    def test_the_check_sees_a_heavy_tail_under_a_good_bulk(self):
        values = stats.chi2.ppf((np.arange(1000) + 0.5) / 1000, 5)
        values[-3:] *= 2
        assert stats.kstest(values, stats.chi2(values.mean()).cdf).pvalue > 0.5
        assert Chi2Fit.from_values(values).pvalue < 0.01


def test_toys_must_be_fresh():
    X, Y = np.random.default_rng(0).normal(size=(2, 200, 2))
    samplers = {
        "rows of the reference": lambda n, rng: rng.choice(X, n),
        "same toy twice": lambda n, rng: np.random.default_rng(1).normal(size=(n, 2)),
        r"sampler\(n, rng\) failed": lambda n: X[:n],
    }
    for message, sampler in samplers.items():
        with pytest.raises((ValueError, TypeError), match=message):
            MMDTest(calibration=Toys(sampler), random_state=0).fit(X, Y[:100])
