"""ClassifierTest: its statistics, its modes, and what it does with the user's classifier."""

from itertools import combinations, product

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import ks_2samp, mannwhitneyu, multivariate_normal, norm
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import sk2st
from sk2st import ClassifierTest, KolmogorovSmirnovTest
from sk2st.learned._blend import _ridge
from sk2st.learned._metrics import Metric
from tests.rates import assert_level, assert_power

REPEATED = {"cv": 2, "repeat_cv": True}
MODES = pytest.mark.parametrize(
    "mode",
    [{"cv": 0.5}, {"cv": 4}, {"cv": StratifiedKFold(4)}, REPEATED, {"cv": None}],
    ids=["split", "folds", "splitter", "repeated", "all"],
)


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    return rng.normal(size=(120, 3)), rng.normal(0.7, size=(80, 3))


class Spy(GaussianNB):
    """Records the first column of what it is trained on and of what it then scores."""

    calls = []  # noqa: RUF012

    def fit(self, X, y):
        self.seen_ = set(X[:, 0])
        return super().fit(X, y)

    def predict_proba(self, X):
        self.calls.append((self.seen_, set(X[:, 0])))
        return super().predict_proba(X)


@pytest.mark.parametrize("cv", [0.4, None])
def test_statistics_match_scikit_learn_and_scipy(samples, cv):
    def fit(statistic):
        options = {"statistic": statistic, "cv": cv, "n_resamples": 0, "random_state": 0}
        return ClassifierTest(LogisticRegression(), **options).fit(*samples)

    test = fit("auc")
    Z, y = (part[test.tested_] for part in sk2st.pool(*samples))
    h = test.classifier_.predict_proba(Z)[:, 1]
    assert test.statistic_ == pytest.approx(metrics.roc_auc_score(y, h))
    assert fit("accuracy").statistic_ == pytest.approx(test.classifier_.score(Z, y))
    balanced = metrics.balanced_accuracy_score(y, h > 0.4)
    assert fit("misclassification").statistic_ == pytest.approx(balanced)
    ratio = np.log(1.5 * h / (1 - h))[y == 1].mean()
    assert fit("likelihood_ratio").statistic_ == pytest.approx(ratio, rel=0.05)
    distance = ks_2samp(h[y == 0], h[y == 1]).statistic
    assert fit(KolmogorovSmirnovTest()).statistic_ == pytest.approx(distance)


def test_asymptotic_auc_matches_mann_whitney():
    X, Y = np.random.default_rng(0).normal(size=(2, 400, 2))
    test = ClassifierTest(GaussianNB(), calibration="asymptotic", random_state=0).fit(X, Y + 0.2)
    x, y = np.split(test.scores_[test.tested_], 2)
    assert test.pvalue_ == pytest.approx(mannwhitneyu(y, x, alternative="greater").pvalue, rel=0.1)


@pytest.mark.parametrize("name", ["accuracy", "misclassification"])
def test_the_law_of_a_count_is_exact(name):
    labels = np.array([np.isin(range(12), chosen) for chosen in combinations(range(12), 4)])
    statistic = Metric(name, np.linspace(-2, 1, 12), 0.3)
    values = statistic(np.uint8(labels.T))[:, 0]
    for value in np.unique(values):
        law = np.exp(statistic.limit(np.array([value]), 8, 4))
        assert law == pytest.approx((values >= value).mean())


@pytest.mark.parametrize("n_y", [20, 150, 280])
def test_the_law_of_heavy_tailed_scores_is_not_too_small(n_y):
    rng = np.random.default_rng(0)
    statistic = Metric("likelihood_ratio", rng.standard_t(3, 300), 0)
    labels = rng.permuted(np.uint8(np.arange(300) < n_y)[:, None].repeat(20_000, 1), axis=0)
    ordered = np.sort(statistic(labels)[:, 0])
    for level in (0.05, 0.005):
        law = np.exp(statistic.limit(ordered[[-int(level * 20_000)]], 300 - n_y, n_y))
        assert level / 1.4 < law < level * 1.4


def test_asymptotic_z_keeps_growing():
    def zscore(n):
        X, Y = np.random.default_rng(0).normal(size=(2, n))
        return ClassifierTest(GaussianNB(), calibration="asymptotic").fit(X, Y + 9).zscore_

    assert 5 < zscore(100) < zscore(1000) < zscore(10_000) < np.inf


@pytest.mark.parametrize("design", ["groups", "pairs", "strata"])
@pytest.mark.parametrize("cv", [3, StratifiedKFold(3)], ids=["number", "splitter"])
def test_folds_hold_the_level_under_a_design(cv, design):
    unit = np.repeat(np.arange(24), 4)
    ids = {"groups": unit, "pairs": unit % 12, "strata": np.repeat([0, 1, 0, 1], [36, 12, 12, 36])}

    def pvalue(rng, seed):
        Z = 3 * rng.normal(size=(24, 2))[ids[design]] + rng.normal(size=(96, 2))
        test = ClassifierTest(DecisionTreeClassifier(), cv=cv, n_resamples=19, random_state=seed)
        name = "strata" if design == "strata" else "groups"
        return test.fit(Z[:48], Z[48:], **{name: ids[design]}).pvalue_

    assert_level(pvalue, level=0.2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("cv", "repeat_cv", "n_folds"),
    [(0.5, False, 1), (4, False, 3), (StratifiedKFold(3), False, 2), (GroupKFold(3), True, 3)],
    ids=str,
)
def test_no_group_is_tested_by_a_classifier_that_saw_it(cv, repeat_cv, n_folds):
    groups = np.repeat(np.arange(24), 4)
    Z = np.column_stack([groups, np.random.default_rng(0).normal(size=96)])
    Spy.calls.clear()
    test = ClassifierTest(Spy(), cv=cv, repeat_cv=repeat_cv, n_resamples=0, random_state=0)
    test.fit(Z[:48], Z[48:], groups=groups)
    assert [seen & scored for seen, scored in Spy.calls[:n_folds]] == [set()] * n_folds


@pytest.mark.parametrize("cv", [4, StratifiedKFold(4)], ids=["number", "splitter"])
@pytest.mark.parametrize(
    ("params", "sizes", "said"),
    [
        ({}, [50, 100, 150], "trained on those before it"),
        ({"repeat_cv": True}, [150], "cross-validation was repeated"),
        ({"statistic": "likelihood_ratio"}, [150], "cross-validation was repeated"),
    ],
    ids=["default", "repeated", "ratio"],
)
def test_a_number_and_a_splitter_are_one_algorithm(cv, params, sizes, said, samples):
    Spy.calls.clear()
    test = ClassifierTest(Spy(), cv=cv, n_resamples=9, random_state=0, **params).fit(*samples)
    assert sorted({len(seen) for seen, _ in Spy.calls}) == sizes
    # One more call scores the first fold, and one more cross-validation gives scores_.
    assert len(Spy.calls) == (4 * 11 if params else 3 + 1)
    assert said in test.summary()


def test_a_splitter_keeps_pairs_in_one_fold():
    pairs = np.tile(np.arange(30), 2)
    Z = np.column_stack([pairs, np.repeat([0, 9], 30) + np.random.default_rng(0).normal(size=60)])
    Spy.calls.clear()
    test = ClassifierTest(Spy(), cv=StratifiedKFold(3), random_state=0)
    assert test.fit(Z[:30], Z[30:], groups=pairs).pvalue_ == 0.001
    assert [(len(scored), seen & scored) for seen, scored in Spy.calls[:2]] == [(10, set())] * 2


@pytest.mark.parametrize("repeat_cv", [False, True])
def test_an_unshuffled_splitter_does_not_follow_the_group_ids(repeat_cv):
    groups = np.repeat(np.arange(24), 4)
    X, Y = np.random.default_rng(0).normal(size=(2, 48, 2))
    test = ClassifierTest(GaussianNB(), cv=KFold(2), repeat_cv=repeat_cv, n_resamples=19)
    assert test.set_params(random_state=0).fit(X, Y + 3, groups=groups).pvalue_ == 0.05


@MODES
@pytest.mark.parametrize("statistic", ["auc", KolmogorovSmirnovTest()], ids=str)
def test_a_copy_does_not_reject(mode, statistic):
    X = np.random.default_rng(0).normal(size=(200, 5))
    test = ClassifierTest(KNeighborsClassifier(1), statistic=statistic, **mode, n_resamples=9)
    assert test.set_params(random_state=0).fit(X, X.copy()).pvalue_ > 0.9


@MODES
def test_equal_rows_give_one(mode):
    test = ClassifierTest(**mode, n_resamples=9, random_state=0)
    assert test.fit(np.ones((30, 2)), Y=np.ones((20, 2))).pvalue_ == 1


@MODES
def test_each_mode_rejects_and_ignores_the_workers(mode, samples):
    test = ClassifierTest(RandomForestClassifier(2, max_depth=2), **mode, n_resamples=19)
    one = test.set_params(random_state=0).fit(*samples).null_distribution_
    with joblib.parallel_config("threading"):
        two = test.set_params(n_jobs=2).fit(*samples).null_distribution_
    np.testing.assert_array_equal(one, two)
    assert test.pvalue_ == 0.05
    assert test.classifier.random_state is None
    assert test.score(*samples) > 3


def test_refits_give_the_same_numbers_on_dask(samples):
    distributed = pytest.importorskip("distributed")
    test = ClassifierTest(DecisionTreeClassifier(max_depth=3, max_features=1), cv=None)
    expected = test.set_params(n_resamples=19, random_state=0).fit(*samples).null_distribution_
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(processes=False, n_workers=2, **local), joblib.parallel_config("dask"):
        test.set_params(n_jobs=2).fit(*samples)
    np.testing.assert_array_equal(test.null_distribution_, expected)


@pytest.mark.parametrize(
    ("cv", "calibration"),
    [*product([0.5, 3, None], ["bootstrap", "toys"]), *product([0.5, 3], ["splitting"])],
)
def test_other_calibrations_reject_a_shift_but_not_a_copy(cv, calibration, samples):
    if calibration == "toys":
        calibration = sk2st.Toys(multivariate_normal(np.zeros(3)))
    test = ClassifierTest(GaussianNB(), cv=cv, calibration=calibration, n_resamples=19)
    assert test.set_params(random_state=0).fit(*samples).pvalue_ <= 0.05
    assert test.fit(samples[0], samples[0].copy()).pvalue_ > 0.05


@MODES
def test_scores_are_in_input_order(mode):
    X, Y = np.random.default_rng(0).normal(size=(2, 500, 2))
    Y[100:160] += 12
    test = ClassifierTest(**mode, n_resamples=0, random_state=0).fit(X, Y)
    assert len(set(np.argsort(test.scores_)[-60:]) & set(range(600, 660))) >= 58
    assert test.log_ratio([[12, 12]]) > 1 > abs(test.log_ratio([[0, 0]]))


@pytest.mark.parametrize("library", [pd, pl])
def test_a_pipeline_gets_the_raw_frame(library):
    rng = np.random.default_rng(0)
    X, Y = (
        library.DataFrame({"colour": rng.choice(["red", "blue"], 100, p=p), "x": [np.nan] * 100})
        for p in ([0.2, 0.8], [0.8, 0.2])
    )
    columns = make_column_transformer((OneHotEncoder(sparse_output=False), ["colour"]))
    test = ClassifierTest(make_pipeline(columns, LogisticRegression()), random_state=0)
    assert test.fit(X, Y).pvalue_ == 0.001
    with pytest.raises(ValueError, match="'colour'"):
        ClassifierTest().fit(X, Y)


def test_missing_values_reach_only_a_classifier_of_the_users(samples):
    X, Y = samples[0], samples[0][:80].copy()
    Y[::2, 1] = np.nan
    classifier = HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=5)
    assert ClassifierTest(classifier, random_state=0).fit(X, Y).pvalue_ < 0.01
    with pytest.raises(ValueError, match="Y contains NaN in column 1"):
        ClassifierTest().fit(X, Y)


def test_sparse_rows_and_a_classifier_without_probabilities(samples):
    X, Y = map(sparse.csr_array, samples)
    assert ClassifierTest(LinearSVC(), random_state=0).fit(X, Y).pvalue_ == 0.001


@pytest.mark.parametrize("shape", [(30, 4), (12, 20)])
def test_leave_one_out_predictions_match_refits(shape):
    rng = np.random.default_rng(0)
    F = rng.normal(size=shape)
    target = F[:, 0] + rng.normal(size=len(F))
    F, target = F - F.mean(axis=0), target - target.mean()
    weights, unseen = _ridge(F, target)
    # At the solution, Fᵀ(target - F w) = penalty × w.
    penalty = (F.T @ (target - F @ weights) / weights)[0]
    for row in range(len(F)):
        A, b = np.delete(F, row, 0), np.delete(target, row)
        refit = Ridge(penalty).fit(A, b)
        assert unseen[row] == pytest.approx(refit.predict(F[[row]])[0] - b.mean())


@pytest.mark.parametrize("change", ["shift", "scale", "correlation"])
def test_the_default_sees_each_kind_of_change(change):
    def pvalue(rng, seed):
        X, Y = rng.normal(size=(2, 150, 8))
        correlated = 0.8 * Y[:, 1] + 0.6 * Y[:, 0]
        Y[:, 0] = {"shift": Y[:, 0] + 0.8, "scale": 2 * Y[:, 0], "correlation": correlated}[change]
        return ClassifierTest(n_resamples=99, random_state=seed).fit(X, Y).pvalue_

    assert_power(pvalue, 0.9, trials=20)


def test_the_default_ignores_units_and_offsets(samples):
    X, Y = (A * [1e-20, 1e20, 1] + [0, 0, 1e9] for A in samples)
    plain, scaled = (ClassifierTest(random_state=0).fit(*pair) for pair in (samples, (X, Y)))
    np.testing.assert_allclose(scaled.scores_, plain.scores_, atol=1e-4)


@pytest.mark.parametrize("cv", [0.5, 3, None])
def test_three_against_three(cv):
    test = ClassifierTest(cv=cv, random_state=0).fit([0.0, 1, 2], [5.0, 6, 7])
    assert test.pvalue_ >= test.min_pvalue_ >= 1 / 20


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"cv": 1}, "cv must be a share"),
        ({"cv": "all"}, "or None, to train and test on all rows"),
        ({"cv": ShuffleSplit()}, "exactly once"),
        ({"statistic": "f1"}, "statistic must be one of 'auc'"),
        ({"statistic": ClassifierTest()}, "would learn from the tested labels"),
        ({"repeat_cv": True}, "got cv=0.5 and repeat_cv=True"),
        ({"cv": 5, "repeat_cv": "yes"}, "True or False"),
        ({"statistic": "likelihood_ratio", "classifier": LinearSVC()}, "predict_proba"),
        ({"classifier": "forest"}, "must be a scikit-learn classifier"),
        ({"classifier": LinearSVC}, "must be a scikit-learn classifier"),
        ({"cv": None, "calibration": "asymptotic"}, "does not support calibration"),
    ],
)
def test_bad_parameters(params, message, samples):
    with pytest.raises((ValueError, TypeError), match=message):
        ClassifierTest(**params).fit(*samples)


@pytest.mark.parametrize("repeat_cv", [False, True])
def test_a_fold_with_one_sample_is_refused(repeat_cv, samples):
    test = ClassifierTest(GaussianNB(), cv=KFold(3), repeat_cv=repeat_cv, random_state=0)
    with pytest.raises(ValueError, match="Use StratifiedKFold"):
        test.fit(samples[0], samples[1][:2])


def test_the_weighted_auc_is_scikit_learns():
    rng = np.random.default_rng(0)
    Z, y = rng.normal(size=(400, 2)).round(), np.arange(400) % 2
    weights, test = rng.uniform(0.5, 2, 400), ClassifierTest(n_resamples=0, random_state=0)
    on = test.fit(Z + 0.5 * y[:, None], y, sample_weight=weights).tested_
    expected = roc_auc_score(y[on], test.scores_[on], sample_weight=weights[on])
    assert test.statistic_ == pytest.approx(expected)


@pytest.mark.parametrize(("cv", "trials"), [(0.5, 200), (None, 20)])
def test_event_weights_hold_the_level_and_keep_power(cv, trials):
    def pvalue(rng, seed, shift=0.0):
        X, Y = rng.normal(size=(400, 1)).round(), rng.normal(0.5 + shift, size=(120, 1)).round()
        ratio = ((norm.cdf(X) - norm.cdf(X - 1)) / (norm.cdf(X + 0.5) - norm.cdf(X - 0.5)))[:, 0]
        test = ClassifierTest(GaussianNB(), cv=cv, n_resamples=19, random_state=seed)
        return test.fit(X, Y=Y, sample_weight=(ratio, None)).pvalue_

    assert_level(pvalue, trials)
    assert_power(lambda rng, seed: pvalue(rng, seed, -0.7), 0.9, trials=10)


def test_folds_in_sequence_refuse_weights(samples):
    with pytest.raises(ValueError, match="ClassifierTest does not support sample_weight"):
        ClassifierTest(cv=3).fit(*samples, sample_weight=np.arange(1, 201))


@MODES
def test_in_a_scan_with_a_test_of_all_rows(mode, samples):
    members = [ClassifierTest(GaussianNB(), **mode), sk2st.EnergyTest()]
    scan = sk2st.MultiTestAggregator(members, n_resamples=39, random_state=0).fit(*samples)
    assert (scan.results_["adjusted_pvalue"] <= 0.05).all()


def test_an_inner_calibration_is_not_ignored():
    inner = sk2st.KolmogorovSmirnovTest(calibration=sk2st.Permutation(15))
    with pytest.raises(ValueError, match="Set that calibration on ClassifierTest"):
        sk2st.ClassifierTest(statistic=inner).fit(*np.random.default_rng(0).normal(size=(2, 40, 2)))
