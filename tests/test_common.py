"""Checks that every public estimator must pass. A new export joins them by itself."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import has_fit_parameter

import sk2st
from tests.estimators import build, each_estimator, each_test, exported
from tests.problems import mixed_table

CALLS_PREDICT = [
    "check_classifier_data_not_an_array",
    "check_classifiers_classes",
    "check_classifiers_train",
    "check_supervised_y_2d",
]
WEIGHTS_ON_FEW_ROWS = [
    "check_sample_weights_not_overwritten",
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weight_equivalence_on_sparse_data",
    "check_classifiers_one_label_sample_weights",
]


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    return rng.normal(size=(60, 3)), rng.normal(0.3, size=(45, 3))


def expected_failures(estimator):
    reasons = {}
    if is_classifier(estimator):
        reasons |= dict.fromkeys(CALLS_PREDICT, "is a classifier only to get stratified folds")
    if is_classifier(estimator) and hasattr(estimator, "predict"):
        reasons = {"check_supervised_y_2d": "takes a 2-D y for the second sample"}
    if has_fit_parameter(estimator, "sample_weight"):
        reasons |= dict.fromkeys(WEIGHTS_ON_FEW_ROWS, "refuses weights, at least on so few rows")
    return reasons


# The checks fit rows and labels, and a goodness-of-fit test takes one sample and a model of it.
@parametrize_with_checks(
    [build(cls) for cls in exported(BaseEstimator) if cls is not sk2st.GoodnessOfFitTest],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    # The checks assume array output: StandardScaler fails them too under any other.
    with config_context(transform_output="default"):
        check(estimator)


@each_estimator
def test_gross_difference_rejects(cls):
    X, Y = np.random.default_rng(0).normal(size=(2, 100, 2))
    shift = 0 if cls is sk2st.SpreadTest else 5
    assert build(cls, n_resamples=99).fit(X, 0.3 * Y + shift).pvalue_ <= 0.05


@each_estimator
def test_a_copy_does_not_reject(cls, samples):
    assert build(cls).fit(samples[0], samples[0].copy()).pvalue_ > 0.05


@each_estimator
def test_equal_rows_give_one(cls):
    fitted = build(cls).fit(np.ones((30, 2)), Y=np.ones((20, 2)))
    assert fitted.pvalue_ == 1
    assert np.isfinite(fitted.zscore_)


@each_estimator
def test_every_form_of_input_gives_one_result(cls, samples):
    X, Y = samples
    expected = build(cls).fit(X, Y).pvalue_
    Z, y = sk2st.pool(X, Y)
    assert build(cls).fit(Z, np.array(["a", "b"])[y]).pvalue_ == expected
    frames = pd.DataFrame(X, columns=[*"abc"]), pd.DataFrame(Y, columns=[*"abc"])[[*"cab"]]
    assert build(cls).fit(*frames).pvalue_ == expected


@each_estimator
def test_integers_give_the_result_of_floats(cls):
    X, Y = np.random.default_rng(0).integers(0, 256, (2, 60, 3), dtype=np.uint8)
    assert build(cls).fit(X, Y).pvalue_ == build(cls).fit(X * 1.0, Y * 1.0).pvalue_


@each_estimator
def test_data_and_global_state_are_untouched(cls, samples):
    for sample in samples:
        sample.flags.writeable = False
    before = np.random.get_state()[1:3]  # noqa: NPY002
    build(cls, random_state=None).fit(*samples)
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


@each_estimator
def test_too_few_rows(cls):
    with pytest.raises(ValueError, match=r"at least \d+"):
        build(cls).fit(np.zeros((1, 2)), np.ones((100, 2)))


@each_test
def test_one_seed_gives_one_null_for_any_workers(cls, samples):
    one, two = (build(cls, n_jobs=n_jobs).fit(*samples) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.null_distribution_, two.null_distribution_)


@each_test
def test_results_and_pickle(cls, samples):
    test = pickle.loads(pickle.dumps(build(cls).fit(*samples)))
    assert test.min_pvalue_ <= test.pvalue_ <= 1
    assert test.pvalue_interval_[0] <= test.pvalue_ <= test.pvalue_interval_[1]
    assert np.isfinite([test.statistic_, test.zscore_, test.score(), test.score(*samples)]).all()
    assert f"p = {test.pvalue_:.3g}" in test.summary()


@each_test
def test_statistic_alone(cls, samples):
    test = build(cls, n_resamples=0).fit(*samples)
    assert np.isfinite(test.statistic_)
    with pytest.raises(AttributeError, match="n_resamples=0"):
        _ = test.pvalue_


@each_test
def test_as_a_member_behind_a_transformer(cls, samples):
    member = sk2st.make_pipeline(StandardScaler(), build(cls))
    scan = sk2st.MultiTestAggregator([member, sk2st.EnergyTest()], n_resamples=39, random_state=0)
    scan = clone(scan).fit(*samples)
    assert (scan.results_["adjusted_pvalue"] >= scan.results_["local_pvalue"]).all()
    assert np.isfinite([scan.score(), scan.score(*samples)]).all()


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("read", [np.asarray, pd.DataFrame], ids=["arrays", "frames"])
@each_estimator
def test_transform_output_changes_no_result(cls, samples, read, output):
    X, Y = map(read, samples)

    def results(output):
        with config_context(transform_output=output):
            alone = build(cls).fit(X, Y)
            last = sk2st.make_pipeline(StandardScaler(), build(cls)).fit(X, Y)
            return [alone.pvalue_, alone.statistic_, last.pvalue_, last.statistic_]

    assert results(output) == pytest.approx(results("default"))


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize(
    "fit",
    [
        partial(sk2st.compare, n_resamples=39, random_state=0),
        build(sk2st.MultiTestAggregator).fit,
        build(sk2st.MultiTestAggregator, calibration=sk2st.Permutation("auto")).fit,
        build(
            sk2st.MultiTestAggregator,
            calibration=sk2st.Toys(lambda n, rng: mixed_table(rng, n)),
            n_resamples=9,
        ).fit,
    ],
    ids=["compare", "portfolio", "blocks", "toys"],
)
def test_transform_output_changes_no_result_on_a_mixed_table(fit, output):
    rng = np.random.default_rng(0)
    X, Y = mixed_table(rng, 60), mixed_table(rng, 45)

    def pvalue(output):
        with config_context(transform_output=output):
            result = fit(X, Y)
        return result.pvalue if isinstance(result, sk2st.Report) else result.pvalue_

    assert pvalue(output) == pvalue("default")


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_transform_output_changes_no_default_embedding(samples, output):
    test = build(sk2st.CrossEntropyTest, embedding=None)
    expected = test.fit(*samples).statistic_
    with config_context(transform_output=output):
        assert test.fit(*samples).statistic_ == expected
