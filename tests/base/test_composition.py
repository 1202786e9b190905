"""Pipelines and searches, ours and scikit-learn's."""

import inspect
import pickle
import re
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy.stats import norm
from sklearn import config_context
from sklearn import pipeline as stock
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import RBFSampler
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    RandomizedSearchCV,
    StratifiedGroupKFold,
    StratifiedKFold,
    _validation,
    cross_val_score,
    cross_validate,
    learning_curve,
    permutation_test_score,
)
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder

from sk2st import (
    DiscrepancyLocalizer,
    GoodnessOfFitTest,
    KolmogorovSmirnovTest,
    MMDTest,
    MultiTestAggregator,
    NPLMTest,
    SequentialTest,
    StreamingMMDTest,
    make_pipeline,
    pool,
)
from sk2st.calibration import Permutation
from tests.rates import assert_level, null_samples

GRID = {"bandwidth": [0.1, 0.3, 1, 3, 10]}


class Centre(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        return X - self.mean_


class CentreOnReference(Centre):
    def fit(self, X, y=None):
        return super().fit(X[y == 0])


class CentreOnReferenceIfPossible(Centre):
    def fit(self, X, y=None):
        try:
            return super().fit(X[y == 0])
        except TypeError:
            return super().fit(X)


class CentreWhenTransforming(Centre):
    def fit(self, X, y=None):
        self.labels_ = y
        return self

    def transform(self, X):
        return X - X[self.labels_.astype(str) == "0"].mean(axis=0)


class Scaler(StandardScaler):
    pass


class PassingScaler(StandardScaler):
    def fit(self, X, y=None):
        assert y is None or len(y) == len(X)
        return super().fit(X, y)


class Selector(SelectKBest):
    pass


def first_output(outputs):
    return outputs[0] if isinstance(outputs, tuple) else outputs


@pytest.fixture
def samples():
    X, Y = np.random.default_rng(0).normal(size=(2, 60, 4))
    return X, Y + 0.8


def mmd(**params):
    return MMDTest(**{"n_resamples": 99, "random_state": 0, **params})


def halve(X):
    X /= 2
    return X


def with_renamed_local(function, name):
    """Compile one of scikit-learn's functions again, with a variable under another name."""
    source = textwrap.dedent(inspect.getsource(function))
    source = re.sub(rf"(?<![\w.\"]){name}\b(?!=)", "renamed", source)
    namespace = dict(vars(sys.modules[function.__module__]))
    exec(source, namespace)
    return namespace[function.__name__]


each_kind = pytest.mark.parametrize(
    "estimator",
    [
        mmd(),
        make_pipeline(PCA(2), mmd()),
        MultiTestAggregator([mmd(), mmd(bandwidth=1)], n_resamples=99, random_state=0),
        DiscrepancyLocalizer(n_resamples=99, random_state=0),
        make_pipeline(PCA(2), DiscrepancyLocalizer(n_resamples=99, random_state=0)),
        StreamingMMDTest(n_resamples=99, random_state=0),
        SequentialTest(random_state=0),
    ],
    ids=["test", "pipeline", "scan", "localizer", "localizer pipeline", "streaming", "sequential"],
)


@pytest.fixture
def alike_in_groups():
    """Twenty groups of ten alike rows, from one law."""
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(20), 10)
    return rng.normal(size=(20, 3))[groups] + 0.1 * rng.normal(size=(200, 3)), groups % 2, groups


@pytest.mark.parametrize(
    "build",
    [
        lambda: stock.make_pipeline(StandardScaler(), mmd()),
        lambda: stock.make_pipeline(PCA(2), stock.make_pipeline(mmd())),
        lambda: stock.make_pipeline(StandardScaler(), make_pipeline(PCA(2), mmd())),
        lambda: stock.make_pipeline(StandardScaler(), GridSearchCV(mmd(), {}, cv=2)),
    ],
)
def test_stock_pipeline_refuses_two_samples(samples, build):
    with pytest.raises(ValueError, match=r"sk2st\.make_pipeline.*pool"):
        build().fit(*samples)
    fitted = build().fit(*pool(*samples))
    assert fitted.score(*pool(*samples)) > 3
    with pytest.raises(ValueError, match=r"sk2st\.make_pipeline.*pool"):
        fitted.score(*samples)


def test_the_folds_of_a_search_see_the_pipeline_around_it(samples):
    search = GridSearchCV(mmd(), GRID, refit=False)
    with pytest.raises(ValueError, match=r"sk2st\.make_pipeline"):
        stock.make_pipeline(StandardScaler(), search).fit(*samples)


def test_an_unrelated_pipeline_on_the_stack_is_ignored(samples):
    class Spy(Centre):
        def fit(self, X, y=None):
            self.pvalue_ = mmd().fit(*samples).pvalue_
            return super().fit(X)

    assert stock.make_pipeline(StandardScaler(), Spy()).fit(samples[0])[-1].pvalue_ == 0.01


def test_our_pipeline_fits_steps_on_the_pool(samples):
    pipeline = make_pipeline(StandardScaler(), PCA(2), mmd()).fit(*samples)
    Z, y = pool(*samples)
    np.testing.assert_allclose(pipeline[0].mean_, Z.mean(axis=0))
    by_hand = mmd().fit(pipeline[:-1].transform(Z), y)
    assert pipeline.statistic_ == pytest.approx(by_hand.statistic_)
    assert pipeline.score() == pytest.approx(by_hand.score(), rel=1e-4)
    assert pipeline.score(*samples) == pytest.approx(by_hand.score(), rel=1e-4)
    assert pipeline.summary() == pipeline[-1].summary()


def test_our_pipeline_takes_frames_with_text():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"kind": rng.choice([*"ab"], 80), "size": rng.normal(size=80)})
    Y = pd.DataFrame({"size": rng.normal(size=80), "kind": rng.choice([*"bc"], 80)})
    encode = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["kind"]), remainder="passthrough"
    )
    pipeline = make_pipeline(encode, mmd()).fit(X, Y)
    assert pipeline.pvalue_ == 0.01
    assert pipeline.score(Y, X) > 3


def test_level_behind_pca():
    def pvalue(rng, seed):
        pipeline = make_pipeline(StandardScaler(), PCA(3), mmd(random_state=seed))
        return pipeline.fit(*null_samples("tied and unbalanced", rng, 60)).pvalue_

    assert_level(pvalue)


def test_our_pipeline_withholds_labels(samples):
    with pytest.raises(ValueError, match="FrozenEstimator"):
        make_pipeline(SelectKBest(k=2), mmd()).fit(*pool(*samples))


@pytest.mark.parametrize(
    "step",
    [
        SelectKBest(k=2),
        Selector(k=2),
        CentreOnReference(),
        CentreOnReferenceIfPossible(),
        CentreWhenTransforming(),
        stock.make_pipeline(PLSRegression(1), FunctionTransformer(first_output)),
        stock.make_union(PCA(1), SelectKBest(k=1)),
        make_column_transformer((TargetEncoder(), [0]), remainder="passthrough"),
    ],
)
def test_in_sample_pvalue_is_refused_after_a_supervised_step(samples, step):
    pipeline = stock.make_pipeline(step, mmd()).fit(*pool(*samples))
    with pytest.raises(ValueError, match="held-out"):
        _ = pipeline[-1].pvalue_
    assert "No p-value" in pipeline[-1].summary()
    assert pipeline.score(*pool(*samples)) > 3


def test_blind_and_frozen_steps_keep_the_pvalue(samples):
    Z, y = pool(*samples)
    for step in (
        Centre(),
        Scaler(),
        PassingScaler(),
        PCA(2),
        FrozenEstimator(SelectKBest(k=2).fit(Z, y)),
    ):
        assert stock.make_pipeline(step, mmd()).fit(Z, y)[-1].pvalue_ == 0.01
        assert make_pipeline(step, mmd()).fit(*samples).pvalue_ == 0.01


@pytest.mark.parametrize("form", ["two samples", "labels"])
@pytest.mark.parametrize("wrap", [lambda test: test, lambda test: make_pipeline(PCA(2), test)])
def test_refit_pays_for_the_search(samples, form, wrap):
    estimator = wrap(mmd())
    name = next(key for key in estimator.get_params() if key.endswith("bandwidth"))
    search = GridSearchCV(estimator, {name: GRID["bandwidth"]})
    best = search.fit(*(pool(*samples) if form == "labels" else samples)).best_estimator_
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert (best.n_trials_, best.local_pvalue_, best.pvalue_) == (5, 1 / 500, 0.01)


def test_nested_searches_multiply(samples):
    inner = RandomizedSearchCV(mmd(), GRID, n_iter=3, cv=2, random_state=0)
    outer = GridSearchCV(inner, {"estimator__unbiased": [True, False]}, cv=2).fit(*pool(*samples))
    assert outer.best_estimator_.best_estimator_.n_trials_ == 6


def test_folds_calibrate_only_when_read(samples, monkeypatch):
    calls, run = [], Permutation.run

    def counted(self, procedure, sample, *args):
        # Scores are on the smaller, held-out part.
        calls.extend([1] * (len(sample) > 60))
        return run(self, procedure, sample, *args)

    monkeypatch.setattr(Permutation, "run", counted)
    assert (cross_val_score(mmd(), *samples) > 1).all()
    for estimator in mmd(), make_pipeline(PCA(2), mmd()):
        calls.clear()
        folds = cross_validate(estimator, *pool(*samples), return_estimator=True)["estimator"]
        assert not calls
        assert (folds[0].pvalue_, len(calls)) == (0.01, 1)


@pytest.mark.parametrize("wrap", [lambda test: test, lambda test: make_pipeline(PCA(2), test)])
def test_groups_in_a_search(samples, wrap):
    (Z, y), groups = pool(*samples), np.repeat(np.arange(20), 6)
    search = GridSearchCV(wrap(mmd()), {}, cv=GroupKFold(2))
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        search.fit(Z, y, groups=groups)
    with config_context(enable_metadata_routing=True):
        refit = search.fit(Z, y, groups=groups).best_estimator_
    direct = wrap(mmd()).fit(Z, y, groups=groups)
    np.testing.assert_array_equal(refit.null_distribution_, direct.null_distribution_)
    assert "of groups" in refit.summary()


def test_permutation_test_score(samples):
    with pytest.raises(ValueError, match="only reorders"):
        permutation_test_score(mmd(), *samples, n_permutations=2)
    assert permutation_test_score(mmd(), *pool(*samples), n_permutations=9, cv=2)[2] == 0.1


@each_kind
@pytest.mark.parametrize(
    "tool",
    [
        cross_val_score,
        permutation_test_score,
        lambda *args, **options: learning_curve(*args, **options, error_score="raise"),
        lambda test, Z, y, groups, cv: GridSearchCV(test, {}, cv=cv).fit(Z, y, groups=groups),
    ],
    ids=["cross_val_score", "permutation_test_score", "learning_curve", "search"],
)
def test_groups_without_routing_raise(alike_in_groups, estimator, tool):
    Z, y, groups = alike_in_groups
    with pytest.raises(ValueError, match=r"without their groups.*enable_metadata_routing"):
        tool(estimator, Z, y, groups=groups, cv=StratifiedGroupKFold(2))


def test_groups_with_routing_count_in_the_scores(alike_in_groups):
    (Z, y, groups), cv = alike_in_groups, StratifiedGroupKFold(2)
    assert cross_val_score(mmd(), Z, y, cv=cv.split(Z, y, groups)).min() > 5
    with config_context(enable_metadata_routing=True):
        assert cross_val_score(mmd(), Z, y, cv=cv, params={"groups": groups}).max() < 3


def test_a_parallel_search_raises_on_groups_and_works_without(alike_in_groups):
    Z, y, groups = alike_in_groups
    search = GridSearchCV(mmd(), GRID, cv=2)
    serial = clone(search).fit(Z, y)
    with parallel_config(backend="threading", n_jobs=2):
        assert search.fit(Z, y).best_score_ == pytest.approx(serial.best_score_)
        assert search.best_estimator_.pvalue_ == serial.best_estimator_.pvalue_
        with pytest.raises(ValueError, match="without their groups"):
            search.set_params(cv=StratifiedGroupKFold(2)).fit(Z, y, groups=groups)


@pytest.mark.parametrize("name", ["groups", "strata", "sample_weight"])
def test_a_design_that_reaches_the_fit_must_reach_the_score(alike_in_groups, name):
    Z, y, groups = alike_in_groups
    for estimator, key in (mmd(), name), (stock.make_pipeline(mmd()), f"mmdtest__{name}"):
        with pytest.raises(ValueError, match=f"without their {name}"):
            cross_val_score(estimator, Z, y, params={key: 1 + groups // 2})


def test_a_search_scores_with_its_weights():
    (Z, y), weights = pool(*np.random.default_rng(0).normal(size=(2, 150))), np.linspace(1, 2, 300)
    train, test = np.arange(300).reshape(-1, 2).T
    search = GridSearchCV(mmd(), {}, cv=[(train, test)]).fit(Z, y, sample_weight=weights)
    by_hand = mmd().fit(Z[train], y[train], sample_weight=weights[train])
    assert search.best_score_ == by_hand.score(Z[test], y[test], sample_weight=weights[test])


@each_kind
def test_a_fold_in_a_thread_withholds_its_pvalue(samples, estimator):
    options = {"cv": StratifiedKFold(2), "return_estimator": True, "n_jobs": 2}
    with parallel_config(backend="threading"):
        result = cross_validate(estimator, *pool(*samples), **options)
        with config_context(enable_metadata_routing=True):
            routed = cross_validate(estimator, *pool(*samples), **options)
    with pytest.raises(ValueError, match="runs in a worker"):
        _ = result["estimator"][0].pvalue_
    assert 0 < routed["estimator"][0].pvalue_ <= 1
    np.testing.assert_allclose(result["test_score"], routed["test_score"], equal_nan=False)


def test_a_fold_in_a_process_withholds_its_pvalue(alike_in_groups):
    Z, y, groups = alike_in_groups
    options = {"groups": groups, "cv": StratifiedGroupKFold(2), "return_estimator": True}
    for fold in cross_validate(mmd(), Z, y, n_jobs=2, **options)["estimator"]:
        with pytest.raises(ValueError, match="runs in a worker"):
            _ = fold.pvalue_


def test_a_fold_remembers_a_supervised_step(samples):
    pipeline = stock.make_pipeline(SelectKBest(k=2), mmd())
    fold = cross_validate(pipeline, *pool(*samples), cv=2, return_estimator=True)["estimator"][0]
    with pytest.raises(ValueError, match="was shown the labels"):
        _ = pickle.loads(pickle.dumps(fold))[-1].pvalue_


@pytest.mark.parametrize(
    "wrap",
    [
        lambda test: test,
        lambda test: make_pipeline(StandardScaler(), test),
        lambda test: MultiTestAggregator([mmd(), test]),
    ],
)
def test_an_expected_count_is_refused_in_a_fold(samples, wrap):
    with pytest.raises(ValueError, match="n_expected describes all of Y"):
        cross_validate(wrap(NPLMTest(n_expected=60)), *pool(*samples), cv=3)
    with pytest.raises(ValueError, match="n_expected describes all of Y"):
        cross_validate(GoodnessOfFitTest(wrap(NPLMTest(n_expected=60)), norm()), samples[0][:, 0])


@pytest.mark.parametrize("build", [stock.make_pipeline, make_pipeline])
def test_a_model_cannot_follow_a_pipeline(build):
    X = np.random.default_rng(0).normal(5, size=(200, 1))
    test = GoodnessOfFitTest(KolmogorovSmirnovTest(random_state=0), norm(5, 1))
    with pytest.raises(ValueError, match="transform X but not the model"):
        build(StandardScaler(), test).fit(X)
    assert build("passthrough", test).fit(X)[-1].pvalue_ == clone(test).fit(X).pvalue_


def test_a_search_over_fits_to_a_model_is_paid_for():
    X = np.random.default_rng(0).normal(1, size=(200, 1))
    test = GoodnessOfFitTest(KolmogorovSmirnovTest(calibration="asymptotic"), norm())
    grid = {"model": [norm(), norm(0.5), norm(1)]}
    best = GridSearchCV(test, grid, scoring=lambda test, X: test.score()).fit(X).best_estimator_
    assert best.pvalue_ == pytest.approx(3 * test.fit(X).pvalue_, abs=0)


@each_kind
def test_a_resampling_step_costs_the_pvalue(samples, estimator):
    over_sampling = pytest.importorskip("imblearn.over_sampling")
    build = pytest.importorskip("imblearn.pipeline").Pipeline
    steps = [("resample", over_sampling.RandomOverSampler()), ("last", clone(estimator))]
    with pytest.raises(ValueError, match="RandomOverSampler was shown the labels"):
        _ = build(steps).fit(*pool(samples[0], samples[1][:20]))[-1].pvalue_


def test_checking_a_step_leaves_it_and_the_rows_alone(samples):
    Z, y = pool(*samples)
    rows, features = Z.copy(), RBFSampler(gamma=0.3)
    test = stock.make_pipeline(FunctionTransformer(halve), features, mmd()).fit(rows, y)[-1]
    np.testing.assert_array_equal(rows, Z / 2)
    assert test.pvalue_ == mmd().fit(features.transform(rows), y).pvalue_


@each_kind
@pytest.mark.parametrize("name", ["results", "params"])
def test_a_search_that_cannot_be_read_costs_the_pvalue(samples, monkeypatch, estimator, name):
    monkeypatch.setattr(GridSearchCV, "fit", with_renamed_local(GridSearchCV.fit, name))
    search = GridSearchCV(estimator, {}, cv=StratifiedKFold(2)).fit(*pool(*samples))
    with pytest.raises(ValueError, match="could not be read"):
        _ = search.best_estimator_.pvalue_


def test_a_fold_that_cannot_be_read_costs_the_pvalue(samples, monkeypatch):
    renamed = with_renamed_local(_validation._fit_and_score, "y")
    monkeypatch.setattr(_validation, "_fit_and_score", renamed)
    fold = cross_validate(mmd(), *pool(*samples), cv=2, return_estimator=True)["estimator"][0]
    with pytest.raises(ValueError, match="could not be read"):
        _ = fold.pvalue_


def test_a_class_that_only_resembles_a_search_is_ignored(samples):
    class Study:
        def fit(self, X, Y):
            results, params = [], None
            self.best_estimator_ = mmd()
            results.append(self.best_estimator_.fit(X, Y).pvalue_)
            return results, params

    assert Study().fit(*samples) == ([0.01], None)


@pytest.mark.parametrize(
    ("search", "n_trials"),
    [
        (HalvingGridSearchCV(mmd(), GRID), 5),
        (HalvingRandomSearchCV(mmd(), GRID, n_candidates=4), 4),
    ],
)
def test_a_halving_search_pays_once_for_each_candidate(samples, search, n_trials):
    search = clone(search).set_params(cv=2, factor=2, min_resources=60, random_state=0)
    assert search.fit(*pool(*samples)).n_iterations_ == 2
    assert search.best_estimator_.n_trials_ == n_trials
    with pytest.raises(ValueError, match="without their groups"):
        search.set_params(cv=GroupKFold(2)).fit(*pool(*samples), groups=np.arange(120) % 6)


def test_a_search_cannot_take_the_keyword(samples):
    with pytest.raises(ValueError, match="would lose Y="):
        GridSearchCV(mmd(), GRID).fit(samples[0], Y=samples[1])


def test_a_step_may_not_drop_rows(samples):
    with pytest.raises(ValueError, match="turned 120 rows into 119"):
        make_pipeline(FunctionTransformer(lambda rows: rows[1:]), mmd()).fit(*samples)


@pytest.mark.parametrize("vector", [list, pd.Series])
def test_text(vector):
    X, Y = (vector([f"{word} number {i % 7}0" for i in range(30)]) for word in ("cat", "dog"))
    pipeline = make_pipeline(TfidfVectorizer(), mmd()).fit(X, Y)
    assert pipeline.pvalue_ == 0.01
    assert pipeline.score(X, Y) > 3
