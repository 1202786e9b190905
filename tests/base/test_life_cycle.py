"""What holds for every estimator that gives a p-value."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.base import clone
from sklearn.preprocessing import FunctionTransformer

import sk2st
from sk2st import EnergyTest, KolmogorovSmirnovTest, MMDTest, MultiTestAggregator, Rows, Statistic
from tests.estimators import build, each_estimator

X, Y = np.random.default_rng(0).normal(size=(2, 60, 3))


def interrupt(rows):
    raise KeyboardInterrupt


@each_estimator
@pytest.mark.parametrize("failure", ["input", "step", "interrupt"])
def test_a_refit_that_fails_leaves_no_result(cls, failure):
    pipeline = sk2st.make_pipeline(FunctionTransformer(), test := build(cls)).fit(X, Y)
    assert pipeline.pvalue_ == test.pvalue_
    steps = {"input": None, "step": np.linalg.inv, "interrupt": interrupt}
    pipeline.set_params(functiontransformer__func=steps[failure])
    with pytest.raises((ValueError, np.linalg.LinAlgError, KeyboardInterrupt)):
        pipeline.fit(X, Y[:, :2] if failure == "input" else Y)
    assert not any(hasattr(each, "pvalue_") for each in (pipeline, test))


def test_goodness_of_fit_forgets_too():
    test = sk2st.GoodnessOfFitTest(KolmogorovSmirnovTest(), norm()).fit(X[:, 0])
    with pytest.raises(ValueError, match="one column"):
        test.fit(X)
    assert not hasattr(test, "pvalue_")


@pytest.mark.parametrize("cls", [KolmogorovSmirnovTest, sk2st.ChiSquareTest])
def test_the_statistic_of_several_columns_is_one_number(cls):
    settings = [{"n_resamples": count} for count in (0, 99, 999)] + [{"calibration": "asymptotic"}]
    tests = [cls(**params).fit(X, Y + 0.3) for params in settings]
    assert {test.statistic_ for test in tests} == {tests[0].feature_statistics_.max()}


@pytest.mark.parametrize(
    "calibration",
    [
        "permutation",
        "asymptotic",
        "bootstrap",
        "splitting",
        sk2st.Permutation(block_size=3),
        sk2st.Toys(lambda n, rng: rng.normal(size=(n, 3))),
    ],
    ids=["permutation", "asymptotic", "bootstrap", "splitting", "blocks", "toys"],
)
@pytest.mark.parametrize("wrap", [lambda test: test, sk2st.make_pipeline])
def test_the_score_of_the_same_rows_is_one_number(calibration, wrap):
    test = wrap(KolmogorovSmirnovTest(calibration=calibration, n_resamples=99, random_state=0))
    assert test.fit(X, Y + 0.7).score() == pytest.approx(test.score(X, Y + 0.7))


@pytest.mark.parametrize("collect", [list, dict])
def test_set_params_reaches_named_members(collect):
    scan = MultiTestAggregator(collect([("mmd", MMDTest()), ("other", EnergyTest())]))
    scan = clone(scan).set_params(mmd__bandwidth=2.0, other=KolmogorovSmirnovTest(), n_resamples=19)
    assert scan.get_params()["mmd__bandwidth"] == 2.0
    statistics = MMDTest(bandwidth=2.0).fit(X, Y), KolmogorovSmirnovTest().fit(X, Y)
    assert scan.fit(X, Y).results_["statistic"] == pytest.approx([s.statistic_ for s in statistics])
    with pytest.raises(ValueError, match="Invalid parameter 'nobody'"):
        scan.set_params(nobody__bandwidth=1)


class Sum(Statistic):
    def __init__(self, values):
        self.values = values

    def __call__(self, labels):
        return (self.values @ labels)[:, None]


def test_members_share_what_they_learn_and_bind():
    made = []

    def learn_axes(rows):
        made.append("axes")
        return np.linalg.svd(rows.values, full_matrices=False)[2]

    def project(rows, axes):
        made.append("projection")
        return rows.values @ axes.T

    class AxisTest(sk2st.BaseTwoSampleTest):
        def _learn(self, rows, rng):
            return rows.shared(learn_axes)

        def _bind(self, axes, rows):
            return Sum(rows.shared(project, axes)[:, 0])

    scan = MultiTestAggregator([AxisTest()] * 3).fit(X, Y)
    assert made == ["axes", "projection"]
    scan.score(Y, X)
    assert made == ["axes", "projection", "projection"]
    assert Rows(X).shared(learn_axes) is not Rows(X).shared(learn_axes)


def test_the_localizer_works_against_toys_and_in_a_scan():
    first, second = np.random.default_rng(0).normal(size=(2, 300, 2))
    second[:40] += 8
    toys = sk2st.Toys(lambda n, rng: rng.normal(size=(n, 2)))
    alone = sk2st.DiscrepancyLocalizer(calibration=toys, n_resamples=39, random_state=0)
    scan = MultiTestAggregator(
        sk2st.DiscrepancyLocalizer(), {"n_neighbors": [8, 16]}, random_state=0
    )
    for where in alone.fit(first, second), scan.fit(first, second).best_estimator_:
        assert set(where.regions_["rows"][0]) == set(range(300, 340))
        assert where.regions_["pvalue"][0] >= where.pvalue_
