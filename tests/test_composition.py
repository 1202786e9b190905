"""Pipelines and searches, ours and scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn import pipeline as stock
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    RandomizedSearchCV,
    cross_val_score,
    cross_validate,
    permutation_test_score,
)
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder

from sk2st import MMDTest, make_pipeline, pool
from sk2st.calibration import Permutation
from tests.rates import NULLS, assert_level, null_samples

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


def first_output(outputs):
    return outputs[0] if isinstance(outputs, tuple) else outputs


@pytest.fixture
def samples():
    X, Y = np.random.default_rng(0).normal(size=(2, 60, 4))
    return X, Y + 0.8


def mmd(**params):
    return MMDTest(**{"n_resamples": 99, "random_state": 0, **params})


@pytest.mark.parametrize(
    "build",
    [
        lambda: stock.make_pipeline(StandardScaler(), mmd()),
        lambda: stock.make_pipeline(PCA(2), stock.make_pipeline(mmd())),
        lambda: stock.make_pipeline(StandardScaler(), make_pipeline(PCA(2), mmd())),
    ],
)
def test_stock_pipeline_refuses_two_samples(samples, build):
    with pytest.raises(ValueError, match=r"sk2st\.make_pipeline.*pool"):
        build().fit(*samples)
    fitted = build().fit(*pool(*samples))
    assert fitted.score(*pool(*samples)) > 3
    with pytest.raises(ValueError, match=r"sk2st\.make_pipeline.*pool"):
        fitted.score(*samples)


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
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    pipeline = make_pipeline(encode, mmd()).fit(X, Y)
    assert pipeline.pvalue_ == 0.01
    assert pipeline.score(Y, X) > 3


@pytest.mark.parametrize("kind", NULLS)
def test_level_behind_pca(kind):
    def pvalue(rng, seed):
        pipeline = make_pipeline(StandardScaler(), PCA(3), mmd(random_state=seed))
        return pipeline.fit(*null_samples(kind, rng, 60)).pvalue_

    assert_level(pvalue)


def test_our_pipeline_withholds_labels(samples):
    with pytest.raises(ValueError, match="FrozenEstimator"):
        make_pipeline(SelectKBest(k=2), mmd()).fit(*pool(*samples))


@pytest.mark.parametrize(
    "step",
    [
        SelectKBest(k=2),
        CentreOnReference(),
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
    for step in Centre(), PCA(2), FrozenEstimator(SelectKBest(k=2).fit(Z, y)):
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


@pytest.mark.parametrize("kind", ["continuous", "tied and unbalanced"])
def test_level_of_a_refit(kind):
    def pvalue(rng, seed):
        search = GridSearchCV(mmd(random_state=seed), GRID, cv=2)
        return search.fit(*pool(*null_samples(kind, rng))).best_estimator_.pvalue_

    assert_level(pvalue, 120)


def test_folds_calibrate_only_when_read(samples, monkeypatch):
    calls, run = [], Permutation.run
    monkeypatch.setattr(Permutation, "run", lambda *args: calls.append(1) or run(*args))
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
        _ = search.fit(Z, y, groups=groups).best_estimator_.pvalue_
    with config_context(enable_metadata_routing=True):
        refit = search.fit(Z, y, groups=groups).best_estimator_
    direct = wrap(mmd()).fit(Z, y, groups=groups)
    np.testing.assert_array_equal(refit.null_distribution_, direct.null_distribution_)
    assert "of groups" in refit.summary()


def test_permutation_test_score(samples):
    with pytest.raises(ValueError, match="only reorders"):
        permutation_test_score(mmd(), *samples, n_permutations=2)
    assert permutation_test_score(mmd(), *pool(*samples), n_permutations=9, cv=2)[2] == 0.1


def test_cross_validate_without_routing_withholds(samples):
    options = {"groups": np.repeat(np.arange(20), 6), "cv": GroupKFold(2), "return_estimator": True}
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        _ = cross_validate(mmd(), *pool(*samples), **options)["estimator"][0].pvalue_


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
