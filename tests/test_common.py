"""Checks that every public estimator must pass. A new export joins them by itself."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import sk2st
from tests.estimators import NEEDS_TORCH, build, each_estimator, each_test, exported, over
from tests.rates import NULLS, assert_level, null_samples

CALLS_PREDICT = [
    "check_classifier_data_not_an_array",
    "check_classifiers_classes",
    "check_classifiers_train",
    "check_estimators_unfitted",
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


@over(exported(BaseEstimator))
def test_scikit_learn_checks(cls):
    estimator = build(cls)
    if "X" in inspect.signature(cls.fit).parameters and "model" in estimator.get_params():
        pytest.skip("is fitted on one sample and a model of it")
    expected = WEIGHTS_ON_FEW_ROWS + ([] if hasattr(estimator, "predict") else CALLS_PREDICT)
    failures = {}
    for instance, check in estimator_checks_generator(estimator):
        if check.func.__name__ not in expected:
            try:
                check(instance)
            except pytest.skip.Exception:
                continue
            except Exception as error:
                if type(error).__name__ != "SkipTest":
                    failures[check.func.__name__] = repr(error)[:300]
    assert not failures


@each_estimator
@pytest.mark.parametrize("kind", NULLS)
def test_level(cls, kind):
    def pvalue(rng, seed):
        X, Y = null_samples(kind, rng)
        return build(cls, n_resamples=19, random_state=seed).fit(X, Y=Y).pvalue_

    assert_level(pvalue, trials=60 if cls.__name__ in NEEDS_TORCH else 150)


@each_estimator
def test_gross_difference_rejects(cls):
    X, Y = np.random.default_rng(0).normal(size=(2, 100, 2))
    assert build(cls, n_resamples=99).fit(X, 0.3 * Y + 5).pvalue_ <= 0.05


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


@each_test
def test_groups_hold_the_level(cls):
    groups = np.repeat(np.arange(16), 6)

    def pvalue(rng, seed):
        Z = rng.normal(size=(16, 2))[groups] + 0.3 * rng.normal(size=(96, 2))
        test = build(cls, n_resamples=19, random_state=seed)
        return test.fit(Z[:48], Z[48:], groups=groups).pvalue_

    assert_level(pvalue, trials=60)
