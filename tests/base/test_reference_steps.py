"""Steps that are learned on the reference: the safe way, and the leak."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import pipeline as stock
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.decomposition import NMF, PCA, KernelPCA, TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import MinMaxScaler, QuantileTransformer, RobustScaler, StandardScaler

from sk2st import (
    DiscrepancyLocalizer,
    EnergyTest,
    FitOnReference,
    MMDTest,
    MultiTestAggregator,
    NPLMTest,
    SequentialTest,
    StoredNull,
    TableEncoder,
    Toys,
    compare_many,
    make_pipeline,
    pool,
)
from tests.problems import mixed_table
from tests.rates import assert_level, assert_power, assert_valid, null_samples

LEAK = "fitted on the very rows of the reference.*FitOnReference"


class Memory(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.rows_ = X
        return self

    def transform(self, X):
        return X


def mmd(**params):
    return MMDTest(**{"n_resamples": 99, "random_state": 0, **params})


def on_reference(test, **params):
    return make_pipeline(FitOnReference(PCA(5), **params), test)


def normal(n, rng):
    return rng.normal(size=(n, 50))


@pytest.fixture
def three():
    return np.random.default_rng(0).normal(size=(3, 60, 50))


def test_the_level_holds_where_a_fit_to_the_whole_reference_always_rejects():
    def leaking(rng, seed):
        X, Y = normal(60, rng), normal(60, rng)
        pca = PCA(5).fit(X)
        return mmd(random_state=seed).fit(pca.transform(X), pca.transform(Y)).pvalue_

    def safe(rng, seed):
        return on_reference(mmd(random_state=seed)).fit(normal(60, rng), normal(60, rng)).pvalue_

    assert_power(leaking, 0.99, 20)
    assert_level(safe)


def test_the_level_holds_in_a_scan_on_tied_unbalanced_rows():
    def pvalue(rng, seed):
        members = [on_reference(mmd(), train_size=0.3), mmd()]
        test = MultiTestAggregator(members, n_resamples=19, random_state=seed)
        return test.fit(*null_samples("tied and unbalanced", rng, 30)).pvalue_

    assert_level(pvalue)


def test_it_is_the_test_of_the_other_rows(three):
    X, Y = three[0], 2 * three[1]
    pipeline = on_reference(mmd(bandwidth=2), train_size=0.25).fit(X, Y)
    used = pipeline[0].train_rows_
    pca = PCA(5).fit(X[used])
    by_hand = mmd(bandwidth=2).fit(pca.transform(np.delete(X, used, axis=0)), pca.transform(Y))
    assert len(used) == 15
    assert pipeline.statistic_ == pytest.approx(by_hand.statistic_, rel=1e-4)
    assert pipeline.pvalue_ == 0.01
    assert "45 rows" in pipeline.summary()


@pytest.mark.parametrize(
    ("design", "n_y"),
    [
        ({"groups": np.arange(120) // 5}, 60),
        ({"groups": np.arange(120) % 60 // 5}, 30),
        ({"strata": np.arange(120) % 60 // 10}, 60),
    ],
    ids=["groups", "pairs", "strata"],
)
def test_the_design_is_kept(design, n_y):
    X, Y = np.arange(120.0).reshape(2, 60, 1)
    pipeline = make_pipeline(FitOnReference(Memory()), Memory(), mmd()).fit(X, Y, **design)
    learned, tested = (np.int_(s.rows_[:, 0]) for s in (pipeline[0].transformer_, pipeline[1]))
    assert sorted(learned) == sorted(set(range(60)) - set(tested)) == [*pipeline[0].train_rows_]
    assert (len(learned), (tested >= 60).sum()) == (30, n_y)
    if "groups" in design:
        assert not set(design["groups"][learned]) & set(design["groups"][tested])
    else:
        assert (np.bincount(design["strata"][learned]) == 5).all()
    rows = np.sort(tested)
    by_hand = pipeline[-1].score(rows[:, None], rows >= 60, **{k: design[k][rows] for k in design})
    assert pipeline.score(X, Y, **design) == by_hand


def test_a_score_against_the_same_reference_leaves_out_the_training_rows(three):
    X, Y, later = three
    pipeline = on_reference(mmd()).fit(X, Y)
    step, rest = pipeline[0], np.delete(X, pipeline[0].train_rows_, axis=0)
    assert pipeline.score(X, later) == pipeline[-1].score(*map(step.transform, (rest, later)))
    assert pipeline.score(Y, later) == pipeline[-1].score(*map(step.transform, (Y, later)))
    assert compare_many(X, [Y, later], test=on_reference(mmd()), random_state=0)["pvalue"][0] > 0.05


def scan():
    members = [on_reference(mmd()), on_reference(EnergyTest()), on_reference(mmd(), train_size=0.3)]
    return MultiTestAggregator([*members, mmd()], n_resamples=99, random_state=0)


def test_in_a_scan(three):
    X, Y, later = three
    fitted = scan().fit(X, 2 * Y)
    alone = on_reference(EnergyTest(random_state=0)).fit(X, 2 * Y)
    assert fitted.results_["statistic"][1] == pytest.approx(alone.statistic_, rel=1e-4)
    assert fitted.pvalue_ <= 0.01
    assert fitted.score(X, later) < 3 < fitted.score(X, 2 * later)


def test_in_a_search(three):
    grid = {"fitonreference__transformer__n_components": [2, 5]}
    search = GridSearchCV(on_reference(mmd()), grid, cv=2).fit(*pool(three[0], 3 * three[1]))
    assert search.best_score_ > 3
    assert (search.best_estimator_.n_trials_, search.best_estimator_.pvalue_) == (2, 0.01)


def test_with_toys(three):
    X, Y, _ = three
    null = StoredNull.from_toys(on_reference(mmd()), X, normal, n_rows=60)
    for calibration in Toys(normal), null:
        assert on_reference(mmd(calibration=calibration)).fit(X, 2 * Y).pvalue_ == 0.01


def test_toys_are_valid_whichever_data_set_is_observed(three):
    pilot, *data = np.random.default_rng(1).normal(size=(7, 20, 50))

    def pvalue(index):
        toys = iter([pilot, *data[:index], *data[index + 1 :]])
        test = mmd(calibration=Toys(lambda n, rng: next(toys)), n_resamples=5)
        return on_reference(test).fit(three[0], data[index]).pvalue_

    assert_valid([*map(pvalue, range(6))])


def test_frames_and_text(three):
    X, Y = (pd.DataFrame(rows).add_prefix("x") for rows in three[:2])
    pipeline = on_reference(mmd()).fit(X, Y)
    assert pipeline.score(X.iloc[:, ::-1], Y) == pipeline.score(X, Y)
    cats, dogs = ([f"{word} number {i % 7}0" for i in range(30)] for word in ("cat", "dog"))
    assert make_pipeline(FitOnReference(TfidfVectorizer()), mmd()).fit(cats, dogs).pvalue_ == 0.01


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        (stock.make_pipeline(FitOnReference(PCA(5)), mmd()), "a step of its own"),
        (make_pipeline(stock.make_union(FitOnReference(PCA(5))), mmd()), "a step of its own"),
        (on_reference(SequentialTest()), "an online test"),
        (on_reference(NPLMTest(n_expected=60)), "does not support n_expected"),
        (on_reference(mmd(), train_size=1), "train_size is a share"),
        (on_reference(mmd(), train_size=0.99), "leaves too little"),
    ],
)
def test_where_it_cannot_work_it_says_so(three, pipeline, message):
    with pytest.raises(ValueError, match=message):
        pipeline.fit(*pool(*three[:2]))


@pytest.mark.parametrize("build", [make_pipeline, stock.make_pipeline])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    "step",
    [
        PCA(5),
        KernelPCA(3, kernel="rbf"),
        TruncatedSVD(5),
        KMeans(8, random_state=0),
        NMF(4, max_iter=2000, random_state=0),
        TableEncoder(),
        make_column_transformer((TableEncoder(), [0, 1]), remainder="passthrough"),
        StandardScaler(with_mean=False),
        MinMaxScaler(),
        RobustScaler(),
        QuantileTransformer(n_quantiles=60),
        stock.make_pipeline(SimpleImputer(), PCA(5)),
        make_column_transformer((PCA(2), [0, 1, 2, 3]), remainder="passthrough"),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_frozen_step_that_shows_the_leak_is_refused(three, build, dtype, step):
    X, Y, other = abs(three).astype(dtype)
    Z, y = pool(X, Y)

    def fit(rows):
        return build(FrozenEstimator(clone(step).fit(rows)), mmd()).fit(Z, y)[-1]

    with pytest.raises(ValueError, match=LEAK):
        fit(X)
    with pytest.raises(ValueError, match="very rows of the data"):
        fit(Y)
    assert fit(other).pvalue_ > 0.01
    assert fit(Z).pvalue_ > 0.01


def counts(rng, n):
    return sparse.csr_array(rng.poisson(0.3, (n, 60)).astype(float))


def codes(rng, n):
    return pd.DataFrame({"code": pd.Categorical(rng.integers(60, size=n))})


@pytest.mark.parametrize(
    ("step", "draw"),
    [
        (NMF(4, max_iter=2000, random_state=0), counts),
        (KMeans(4, random_state=0), counts),
        (TableEncoder(), mixed_table),
        (TableEncoder(), codes),
    ],
)
def test_the_leak_shows_on_sparse_rows_and_on_frames(step, draw):
    X, Y, other = (draw(np.random.default_rng(seed), 150) for seed in range(3))
    with pytest.raises(ValueError, match=LEAK):
        make_pipeline(FrozenEstimator(clone(step).fit(X)), mmd()).fit(X, Y)
    assert make_pipeline(FrozenEstimator(clone(step).fit(other)), mmd()).fit(X, Y).pvalue_ > 0.01


def test_centres_from_other_rows_are_not_refused_and_hold_the_level():
    rows = null_samples("tied and unbalanced", np.random.default_rng(0))[0]
    frozen = FrozenEstimator(KMeans(3, random_state=0).fit(rows))

    def pvalue(rng, seed, shift=0):
        X, Y = null_samples("tied and unbalanced", rng)
        return (
            make_pipeline(frozen, mmd(n_resamples=19, random_state=seed)).fit(X, Y + shift).pvalue_
        )

    assert_level(pvalue)
    assert_power(lambda rng, seed: pvalue(rng, seed, 1), 0.95, 10)


@pytest.mark.parametrize(
    "build",
    [
        lambda frozen: make_pipeline(frozen, DiscrepancyLocalizer()),
        lambda frozen: stock.make_pipeline(frozen, DiscrepancyLocalizer()),
        lambda frozen: stock.make_pipeline(frozen, SequentialTest()),
        lambda frozen: make_pipeline(stock.make_union(frozen, PCA(1)), mmd()),
        lambda frozen: MultiTestAggregator([mmd(), make_pipeline(frozen, mmd())]),
        lambda frozen: GridSearchCV(make_pipeline(frozen, mmd()), {}, cv=2),
    ],
)
def test_the_leak_is_refused_before_any_estimator(three, build):
    X, Y = three[:2] > 0
    with pytest.raises(ValueError, match=LEAK):
        build(FrozenEstimator(PCA(5).fit(X))).fit(*pool(X, Y))


@pytest.mark.parametrize("step", [StandardScaler(), MinMaxScaler(), RobustScaler()], ids=repr)
@pytest.mark.parametrize("n_columns", [1, 3])
def test_counts_that_match_by_chance_are_not_refused(step, n_columns):
    X, Y = np.random.default_rng(0).poisson([[[4]], [[9]]], size=(2, 50, n_columns))
    # Other rows with the same sums, extremes and medians.
    other = np.sort(X, axis=0)
    assert make_pipeline(FrozenEstimator(step.fit(other)), mmd()).fit(X, Y).pvalue_ == 0.01


def test_the_localizer_searches_the_rows_that_were_not_learned_from(three):
    X, Y, _ = three
    pipeline = on_reference(DiscrepancyLocalizer(random_state=0)).fit(X, 3 * Y)
    assert len(pipeline.labels_) == len(X) // 2 + len(Y)
    assert not set(np.concatenate(pipeline.regions_["rows"])) & set(pipeline[0].train_rows_)


def test_toys_allow_a_step_that_was_fitted_on_the_reference(three):
    X, Y, _ = three
    frozen, toys = FrozenEstimator(PCA(5).fit(X)), {"calibration": Toys(normal), "n_resamples": 99}
    alone = make_pipeline(frozen, mmd(**toys))
    in_scan = MultiTestAggregator(make_pipeline(frozen, mmd()), random_state=0, **toys)
    assert alone.fit(X, Y).pvalue_ == in_scan.fit(X, Y).pvalue_ > 0.05
