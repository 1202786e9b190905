"""Exact tests are checked exactly, on every labelling of a few rows, so no luck is involved."""

from collections.abc import Callable
from contextlib import contextmanager
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import chisquare
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import sk2st
from sk2st import ClassifierTest, DiscrepancyLocalizer, EnergyTest, MMDTest, MultiTestAggregator
from sk2st._random import stream
from tests.estimators import TESTS, build, each_test
from tests.rates import FALSE_ALARM, assert_valid
from tests.relabelling import (
    bound_values,
    rows_in_input_order,
    shuffle,
    split_at,
    without_tie_tolerance,
)


def normal(n, rng):
    return rng.normal(size=(n, 2))


def tenths(n, rng):
    """Few distinct rows, whose sums round differently in each order."""
    return 1000 + rng.integers(3, size=(n, 2)) / 10


def rare(n, rng):
    return 0.7 + rng.permutation(np.arange(n) % 3 == 0)[:, None] / 10


def choose(n, k):
    return np.array([labels for labels in product([0, 1], repeat=n) if sum(labels) == k])


def within(*strata):
    return np.array([np.concatenate(parts) for parts in product(*strata)])


class Null(NamedTuple):
    """A law of rows, and the labellings that are equally likely given the rows."""

    draw: Callable
    labellings: np.ndarray
    groups: np.ndarray | None = None
    strata: np.ndarray | None = None

    def rows(self, copies=1, seed=0):
        return self.draw(copies * self.labellings.shape[1], np.random.default_rng(seed))

    def labels(self, copies, rng):
        return rng.choice(self.labellings, copies).ravel()

    def design(self, copies):
        """Return the arguments of ``fit`` for copies of the design, one after another."""
        groups = self.groups
        return {
            "groups": None if groups is None else (groups + 10 * np.c_[:copies]).ravel(),
            "strata": None if self.strata is None else np.tile(self.strata, copies),
        }


UNEVEN_GROUPS = np.repeat(np.arange(6), [2, 2, 3, 2, 2, 2])
NULLS = {
    "continuous": Null(normal, choose(8, 4)),
    "tied and unbalanced": Null(tenths, choose(8, 3)),
    "rare value": Null(rare, choose(9, 2)),
    "groups": Null(normal, choose(6, 3)[:, UNEVEN_GROUPS], groups=UNEVEN_GROUPS),
    "pairs": Null(tenths, within(*[choose(2, 1)] * 4), groups=np.arange(8) // 2),
    "strata": Null(normal, within(choose(4, 2), choose(4, 1)), strata=np.arange(8) // 4),
}


def exact(cls, **params):
    """Return an estimator with enough resamples to list every labelling of any of the nulls."""
    return build(cls, n_resamples=69, **params)


BANDWIDTHS = {"bandwidth": [0.03, 0.3, 3]}
MEMBERS = [sk2st.KolmogorovSmirnovTest(), sk2st.FrechetTest(), EnergyTest()]
EXACT = {cls.__name__: exact(cls) for cls in [*TESTS, DiscrepancyLocalizer]} | {
    # Left to itself, it puts so few continuous rows in one bin.
    "ChiSquareTest": exact(sk2st.ChiSquareTest, bins=3),
    "landmarks": exact(MMDTest, n_components=4),
    "test of scores": exact(ClassifierTest, classifier=GaussianNB(), statistic=EnergyTest()),
    "bootstrap": exact(sk2st.MoranTest, calibration="bootstrap"),
    "scan": exact(MultiTestAggregator, tests=MMDTest(), param_grid=BANDWIDTHS),
    "product of tests": exact(MultiTestAggregator, tests=MEMBERS, combine="product"),
    "pipeline": sk2st.make_pipeline(StandardScaler(), PCA(1), exact(MMDTest)),
    "localizer in a pipeline": sk2st.make_pipeline(StandardScaler(), exact(DiscrepancyLocalizer)),
}
HOLD_ROWS_OUT = {"ClassifierTest", "DeepKernelTest", "PrincipalDifferenceTest", "test of scores"}
#: These choose landmarks, resamples or equally near rows by their place in the shuffle, so on
#: stacked samples they are valid over seeds, and not for each seed.
USE_THE_SHUFFLE = {
    "DiscrepancyLocalizer", "MultiTestAggregator", "NearestNeighborTest", "bootstrap", "landmarks",
    "localizer in a pipeline", "ClusterTest", "DependenceTest", "StructureTest",
}  # fmt: skip
#: One column of two values has no dependence, and no neighbourhoods.
SEE_NOTHING = {("DependenceTest", "rare value"), ("ClusterTest", "rare value")}


each_case = pytest.mark.parametrize(
    ("name", "kind"), [case for case in product(EXACT, NULLS) if case not in SEE_NOTHING]
)


@contextmanager
def only_labels_vary(null, copies=1, holds_rows_out=False):
    """Fix the rows and their order, and yield them, their design and the training labels.

    Training rows come first. Their samples differ, so that there is something to learn.
    """
    n_trained = 6 * holds_rows_out
    Z = null.rows(n_trained + copies)
    trained = null.labels(n_trained, np.random.default_rng(0))
    Z[: len(trained)] += Z.std() * trained[:, None]
    with rows_in_input_order(), split_at(len(trained)):
        yield Z, null.design(n_trained + copies), trained


def fits(estimator, null, holds_rows_out=False):
    """Return the estimator fitted to each labelling of the tested rows."""
    with only_labels_vary(null, 1, holds_rows_out) as (Z, design, trained):
        return [clone(estimator).fit(Z, np.r_[trained, y], **design) for y in null.labellings]


def stacked_pvalues(estimator, null):
    """Return the p-value of each way to stack some rows above the others, with nothing fixed."""
    Z = null.rows()
    return [clone(estimator).fit(Z[y == 0], Y=Z[y == 1]).pvalue_ for y in null.labellings]


def assert_blind_to_labels(estimator, null, copies, holds_rows_out=False):
    rng = np.random.default_rng(1)
    with only_labels_vary(null, copies, holds_rows_out) as (Z, design, trained):
        labellings = np.array([np.r_[trained, null.labels(copies, rng)] for _ in range(16)])
        first, *others = (
            bound_values(clone(estimator), Z, y, labellings, **design) for y in labellings[:3]
        )
    assert np.ptp(first, axis=0).any(), "every labelling ties, so these rows check nothing"
    for values in others:
        np.testing.assert_array_equal(values, first, "the statistic depends on the observed labels")


@each_case
def test_pvalues_are_valid_over_all_labellings(name, kind):
    assert_valid([fit.pvalue_ for fit in fits(EXACT[name], NULLS[kind], name in HOLD_ROWS_OUT)])


# Bins, neighbours and landmarks that depend on the size come into play only with more rows.
@pytest.mark.parametrize("copies", [1, 20], ids=["few rows", "many rows"])
@each_case
def test_statistic_does_not_depend_on_the_observed_labels(name, kind, copies):
    # On four tied pairs, every labelling has an equally strong rule.
    copies += (name, kind) == ("RuleTest", "pairs")
    assert_blind_to_labels(EXACT[name], NULLS[kind], copies, name in HOLD_ROWS_OUT)


@pytest.mark.parametrize("kind", ["continuous", "tied and unbalanced", "rare value"])
@pytest.mark.parametrize("name", sorted(EXACT.keys() - HOLD_ROWS_OUT - USE_THE_SHUFFLE))
def test_stacked_samples_are_valid_for_one_seed(name, kind):
    # Each labelling sums the rows in another order, so rounding must split no tie.
    assert_valid(stacked_pvalues(EXACT[name], NULLS[kind]))


@pytest.mark.parametrize("kind", ["continuous", "tied and unbalanced", "groups", "strata"])
def test_regions_are_valid_over_all_labellings(kind):
    found = fits(exact(DiscrepancyLocalizer, level=1), NULLS[kind])
    assert_valid([min(fit.regions_["pvalue"], default=1) for fit in found])


@pytest.mark.parametrize(
    "params",
    [
        {"regressor": DecisionTreeRegressor(min_samples_leaf=2)},
        {"balance": "multiplex", "n_repeats": 1},
    ],
    ids=["regressor", "multiplexer"],
)
def test_refitted_estimates_are_valid_over_all_labellings(params):
    localizer = exact(DiscrepancyLocalizer, level=1, **params)
    assert_blind_to_labels(localizer, NULLS["tied and unbalanced"], copies=20)
    found = fits(localizer, Null(tenths, choose(7, 2)))
    assert_valid([min(fit.regions_["pvalue"], default=1) for fit in found])


@pytest.mark.parametrize("copies", [1, 100], ids=["distinct", "repeated"])
def test_a_hundred_columns_are_valid_over_all_labellings(copies):
    null = Null(lambda n, rng: np.tile(rng.normal(size=(n, 100 // copies)), copies), choose(8, 4))
    found = fits(exact(sk2st.AndersonDarlingTest), null)
    assert_valid([min(fit.pvalue_, fit.feature_pvalues_.min()) for fit in found])


@pytest.mark.parametrize("n_y", [3, 4])
@pytest.mark.parametrize(
    ("classifier", "statistic"),
    [
        (DecisionTreeClassifier(), "misclassification"),
        (DecisionTreeClassifier(), sk2st.KolmogorovSmirnovTest()),
        (make_pipeline(SelectKBest(k=1), GaussianNB()), "auc"),
    ],
    ids=["tree", "test of a tree's scores", "selection"],
)
def test_a_classifier_that_overfits_is_valid_over_all_labellings(classifier, statistic, n_y):
    test = exact(ClassifierTest, classifier=classifier, statistic=statistic)
    null = Null(normal, choose(8, n_y))
    assert_valid([fit.pvalue_ for fit in fits(test, null, holds_rows_out=True)])


@pytest.mark.parametrize("draw", [normal, tenths])
@pytest.mark.parametrize("statistic", ["auc", "accuracy"])
@pytest.mark.parametrize("classifier", [GaussianNB(), DecisionTreeClassifier()], ids=str)
def test_folds_in_sequence_are_valid_over_all_labellings(classifier, statistic, draw):
    # The second fold's labels train the classifier of the third.
    Z, trained = draw(20, np.random.default_rng(0)), np.arange(12) % 2
    test = exact(ClassifierTest, classifier=classifier, statistic=statistic, cv=3)
    with rows_in_input_order(), split_at(12, 16):
        labellings = within(choose(4, 2), choose(4, 2))
        assert_valid([test.fit(Z, np.r_[trained, y]).pvalue_ for y in labellings])


def test_the_folds_of_a_splitter_are_valid_over_all_labellings():
    class Fixed(StratifiedKFold):
        """Deals the units so that the folds are the same rows whatever their labels."""

        def split(self, X, y, groups=None):
            return [(None, fold) for fold in np.split(place, [12, 16])]

    Z, trained = normal(20, np.random.default_rng(0)), np.arange(12) % 2
    place = np.argsort(stream(0, "split").permutation(20))
    test = exact(ClassifierTest, classifier=GaussianNB(), cv=Fixed(3), random_state=0)
    with rows_in_input_order():
        found = [clone(test).fit(Z, np.r_[trained, y]) for y in within(choose(4, 2), choose(4, 2))]
    assert all(fit.tested_[12:].all() for fit in found)
    assert_valid([fit.pvalue_ for fit in found])


@pytest.mark.parametrize("cv", [None, 2])
@pytest.mark.parametrize(
    ("classifier", "null"),
    [
        (GaussianNB(), NULLS["groups"]),
        (DecisionTreeClassifier(max_depth=1), Null(tenths, choose(7, 2))),
    ],
    ids=["groups", "tied and unbalanced"],
)
def test_a_classifier_that_is_refitted_is_valid_over_all_labellings(classifier, null, cv):
    test = exact(ClassifierTest, classifier=classifier, cv=cv, repeat_cv=True)
    assert_valid([fit.pvalue_ for fit in fits(test, null)])


@pytest.mark.parametrize("draw", [normal, tenths])
@each_test
def test_toys_are_valid_whichever_data_set_is_observed(cls, draw):
    rng = np.random.default_rng(0)
    X, pilot, *data = draw(40, rng), *(draw(20, rng) for _ in range(6))

    def pvalue(index):
        toys = iter([pilot, *data[:index], *data[index + 1 :]])
        test = build(cls, calibration=sk2st.Toys(lambda n, rng: next(toys)), n_resamples=4)
        return test.fit(X, Y=data[index]).pvalue_

    assert_valid([pvalue(index) for index in range(5)])


# What the checks above hold fixed must be drawn fairly.


def assert_uniform(results, n_possible):
    counts = np.unique(results, axis=0, return_counts=True)[1]
    assert len(counts) == n_possible
    assert chisquare(counts).pvalue > FALSE_ALARM


@pytest.mark.parametrize("y", [[0, 0, 1, 1], [1, 0, 1, 0]])
def test_every_order_of_the_rows_is_equally_likely(y):
    assert_uniform([shuffle(np.array(y), seed) for seed in range(2400)], 24)


@pytest.mark.parametrize(
    ("y", "design", "n_splits"),
    [
        ([0, 0, 0, 0, 1, 1], {}, 6 * 2),
        ([0, 0, 0, 1, 1, 1], {"groups": np.array([0, 0, 1, 2, 3, 3])}, 2 * 2),
        ([0, 0, 0, 0, 1, 1, 1, 1], {"strata": np.arange(8) % 4}, 6),
    ],
    ids=["rows", "groups", "pairs"],
)
def test_every_split_is_equally_likely(y, design, n_splits):
    rng, order = np.random.default_rng(0), np.arange(len(y))
    sample = sk2st.Sample(sk2st.Rows(order[:, None]), np.uint8(y), order, **design)
    tested = [sample.split(0.5, rng)[1].order for _ in range(100 * n_splits)]
    assert_uniform([np.isin(order, rows) for rows in tested], n_splits)


def test_every_pair_of_folds_is_equally_likely_even_if_the_splitter_follows_the_order():
    Z, y = normal(6, np.random.default_rng(0)), np.array([0, 0, 0, 0, 1, 1])
    test = ClassifierTest(DummyClassifier(), cv=StratifiedKFold(2), n_resamples=0)
    with rows_in_input_order():
        tested = [test.set_params(random_state=seed).fit(Z, y).tested_ for seed in range(150)]
    assert_uniform(tested, 6 * 2)


# Planted faults, which show that the checks can fail.


def is_caught(by="too many small p-values"):
    return pytest.raises(AssertionError, match=by)


@pytest.mark.parametrize("cls", [EnergyTest, MMDTest])
def test_no_tie_tolerance_is_caught(cls):
    with is_caught():
        for kind in "continuous", "tied and unbalanced", "rare value":
            assert_valid(stacked_pvalues(exact(without_tie_tolerance(cls)), NULLS[kind]))


def test_a_scan_without_its_correction_is_caught():
    scans = fits(EXACT["scan"], NULLS["continuous"])
    assert_valid([scan.results_["adjusted_pvalue"].min() for scan in scans])
    with is_caught():
        assert_valid([scan.results_["local_pvalue"].min() for scan in scans])


def test_a_grid_search_without_its_correction_is_caught():
    null, rows = NULLS["continuous"], np.arange(8)
    search = GridSearchCV(exact(MMDTest), BANDWIDTHS, cv=[(rows, rows)])
    with rows_in_input_order():
        chosen = [search.fit(null.rows(), y).best_estimator_ for y in null.labellings]
    assert_valid([test.pvalue_ for test in chosen])
    with is_caught():
        assert_valid([test.local_pvalue_ for test in chosen])


class BandwidthFromX(MMDTest):
    def fit(self, Z, y, **design):
        self.bandwidth = np.median(pdist(Z[y == 0]))
        return super().fit(Z, y, **design)


def test_a_bandwidth_learned_from_x_alone_is_caught():
    test, null = exact(BandwidthFromX), NULLS["continuous"]
    with is_caught():
        assert_valid([fit.pvalue_ for fit in fits(test, null)])
    with is_caught("depends on the observed labels"):
        assert_blind_to_labels(test, null, copies=20)
