"""The localizer inside pipelines and searches."""

import numpy as np
import pandas as pd
import pytest
from sklearn import pipeline as stock
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.preprocessing import StandardScaler

from sk2st import DiscrepancyLocalizer, MultiTestAggregator, make_pipeline, pool


@pytest.fixture
def localizer():
    return DiscrepancyLocalizer(n_resamples=99, random_state=0)


@pytest.fixture
def samples():
    X, Y = np.random.default_rng(0).normal(size=(2, 200, 3))
    Y[:50, 0] += 20
    return X * [1, 1e5, 1], Y * [1, 1e5, 1]


def test_behind_a_scaler(localizer, samples):
    pipeline = make_pipeline(StandardScaler(), localizer)
    assert (pipeline.fit_predict(*samples)[200:250] == 0).all()
    assert pipeline.predict([[20, 0, 0]]) == 0
    assert pipeline.score() == pytest.approx(pipeline.score(*samples))
    labels = stock.make_pipeline(StandardScaler(), localizer).fit_predict(*pool(*samples))
    assert (labels[200:250] == 0).all()


@pytest.mark.parametrize("method", ["fit", "fit_transform", "fit_predict"])
def test_a_stock_pipeline_refuses_two_samples(localizer, samples, method):
    with pytest.raises(ValueError, match=r"sk2st\.make_pipeline"):
        getattr(stock.make_pipeline(StandardScaler(), localizer), method)(*samples)


def test_regions_are_withheld_after_a_supervised_step(localizer, samples):
    Z, y = pool(*samples)
    pipeline = stock.make_pipeline(SelectKBest(k=1), localizer).fit(Z[::2], y[::2])
    for read in (
        lambda: localizer.pvalue_,
        lambda: localizer.regions_,
        lambda: pipeline.predict(Z),
    ):
        with pytest.raises(ValueError, match="SelectKBest was shown the labels"):
            read()
    assert "No p-value" in localizer.summary()
    assert pipeline.score(Z[1::2], y[1::2]) > 3


def test_a_search_pays_for_its_candidates(localizer, samples):
    search = GridSearchCV(localizer, {"n_neighbors": [5, 10, 20]}, cv=StratifiedKFold(2))
    best = search.fit(*pool(samples[0][:, :1], samples[1][:, :1])).best_estimator_
    assert best.pvalue_ == pytest.approx(3 * best.local_pvalue_)
    assert best.regions_["pvalue"][0] == best.pvalue_ == pytest.approx(0.01)
    assert best.with_thresholds(min_discrepancy=0.9).n_trials_ == 3


def test_new_thresholds_keep_the_trial_factor_of_a_scan():
    X, Y = np.random.default_rng(1).normal(size=(2, 300, 2))
    Y[:10] = 1 + Y[:10] / 10
    grid = {"n_neighbors": [4, 8, 32]}
    scan = MultiTestAggregator(DiscrepancyLocalizer(), grid, random_state=0).fit(X, Y)
    assert scan.trial_factor_ % 1
    looser = scan.best_estimator_.with_thresholds(level=1)
    assert looser.regions_["pvalue"].min() == looser.pvalue_ == pytest.approx(scan.pvalue_)


def test_default_folds_hold_both_samples_of_sorted_labels(localizer, samples):
    Z, y = pool(samples[0][:, :1], samples[1][:, :1] + 2)
    search = GridSearchCV(localizer, {"n_neighbors": [5, 10]}, error_score="raise").fit(Z, y)
    assert (search.cv_results_["mean_test_score"] > 3).all()


def test_a_fold_is_calibrated_only_when_read(localizer, samples):
    X, Y = samples[0][:, :1], samples[1][::-1, :1]
    fitted = cross_validate(localizer, X, Y, cv=2, return_estimator=True)["estimator"][0]
    assert "pvalue_" not in vars(fitted)
    assert fitted.predict([[20]]) >= 0
    assert fitted.pvalue_ == 0.01


def test_frames_come_out_for_two_samples(localizer, samples):
    X, Y = map(pd.DataFrame, samples)
    output = localizer.set_output(transform="pandas").fit_transform(X, Y)
    assert output.shape == (400, 1)
    assert localizer.transform(X).columns.tolist() == ["discrepancylocalizer0"]
