"""The ways to test more than one split's rows with a classifier, and keep the p-value exact."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.metadata_routing import get_routing_for_object

from .._estimators import seeded_clone
from .._parallel import parallel_map
from .._sizes import check_size
from .._types import Array
from ..calibration import Procedure, Statistic
from ..calibration._prepared import PreparedTest
from ..calibration._statistic import Derived
from ..calibration._strata import evenly_mixed, within_strata
from ..samples import Rows, Sample
from ..samples._read_design import crossed
from ._metrics import METRICS
from ._one_sided import OneSided
from ._scorer import Scorer


@dataclass(frozen=True)
class Recipe:
    """How a classifier is trained, and how its scores become a statistic."""

    classifier: Any
    statistic: str | Procedure
    seed: int

    def train(self, sample: Sample) -> Scorer:
        """Fit the classifier."""
        sample = evenly_mixed(sample)
        return Scorer(self.classifier, sample.rows, sample.labels, self.seed)

    def bind(self, scores: Array, threshold: float) -> Statistic:
        """Return the statistic of fixed scores."""
        if isinstance(self.statistic, str):
            return METRICS[self.statistic](scores, threshold)
        sample = Sample.unlabelled(Rows(scores[:, None]))
        return OneSided(self.statistic.prepare(sample, self.seed).statistic, scores)


class Trained(NamedTuple):
    """What a classifier test has learned."""

    recipe: Recipe
    #: The classifier that saw the most rows.
    scorer: Scorer
    #: The rows that were only trained on, if any.
    untested: Sample | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Scored(PreparedTest):
    """A bound classifier test, with the score of each tested row."""

    scores: Array


def held_out(recipe: Recipe, sample: Sample, test_size: float, rng: np.random.Generator) -> Scored:
    """Train once, and test a share of the rows."""
    train, tested = sample.split(test_size, rng)
    scorer = recipe.train(train)
    scores, state = scorer(tested.rows), Trained(recipe, scorer, train)
    return Scored(recipe.bind(scores, scorer.threshold), tested, state, scores=scores)


def in_sequence(recipe: Recipe, sample: Sample, n_folds: int, rng: np.random.Generator) -> Scored:
    """Score each fold by a classifier trained on the folds before it, and keep only ranks.

    Given the earlier folds, a fold's labels are in uniformly random order when sorted by score.
    So the ranks and labels of all folds together have the law of permutations within folds,
    whatever the classifiers did. That needs ranks whose set is fixed: one for each unit, within
    its fold and stratum, with ties broken at random.
    """
    # Every fold needs a row or a group of each sample.
    check_size(n_folds, "cv", max(np.bincount(sample.units()[1]).min(), 2), len(sample))
    earlier, pairs = replace(sample, order=np.arange(len(sample))), []
    for left in range(n_folds, 1, -1):
        earlier, later = earlier.split(1 / left, rng)
        pairs.append((earlier.order, later.order))
    work = partial(_train_and_score, recipe, sample)
    scorers, parts = zip(*parallel_map(work, pairs, "folds", prefer="processes"), strict=True)
    scores = np.concatenate(parts)
    tested = sample.take(np.concatenate([later for _, later in pairs]))
    fold = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    strata = fold if tested.strata is None else crossed(tested.strata, fold)
    within = replace(tested, strata=strata)

    unit, label, cell = within.units()
    first = np.unique(unit, return_index=True)[1]
    unit_scores = np.bincount(unit, scores) / np.bincount(unit)
    # Where every classifier is constant, broken ties would be all that is left to test.
    varies = any(np.ptp(part) for part in parts)
    ranks = _centred_ranks(unit_scores, cell, rng) if varies else np.zeros(len(cell))
    statistic = recipe.bind(ranks, 0.5 - label.mean())
    state = Trained(recipe, scorers[0], sample.take(earlier.order))
    return Scored(_OfUnits(statistic, first), within, state, scores=scores)


def refitted(recipe: Recipe, sample: Sample, splitter: Any) -> Scored:
    """Test all rows, and train again for each labelling."""
    scorer, scores = _score_all(recipe, sample, splitter)
    observed = recipe.bind(scores, scorer.threshold)
    statistic = _Refit(recipe, sample, splitter, observed)
    return Scored(statistic, sample, Trained(recipe, scorer, None), scores=scores)


class _OfUnits(Derived):
    """A statistic of one label for each unit."""

    def __init__(self, inner: Statistic, first: Array) -> None:
        super().__init__(inner)
        self.first = first

    def __call__(self, labels: Array) -> Array:
        return self.inner(labels[self.first])

    def stratified(self, sample: Sample) -> Statistic:
        # The ranks are already taken within strata.
        return self

    def limit(self, observed: Array, n_x: int, n_y: int) -> Array:
        return self.inner.limit(observed, n_x, n_y)


class _Refit(Derived):
    """The statistic of a classifier that is trained on the very labelling it is judged by."""

    def __init__(self, recipe: Recipe, sample: Sample, splitter: Any, observed: Statistic) -> None:
        super().__init__(observed)
        self.batch_size, self.prefer = 8, "processes"
        self.recipe, self.sample, self.splitter = recipe, sample, splitter

    def __call__(self, labels: Array) -> Array:
        return np.concatenate([self._one(np.ascontiguousarray(column)) for column in labels.T])

    def stratified(self, sample: Sample) -> Statistic:
        # Each labelling's own statistic is taken within strata.
        return self

    def _one(self, labels: Array) -> Array:
        sample = replace(self.sample, labels=labels)
        scorer, scores = _score_all(self.recipe, sample, self.splitter)
        statistic = self.recipe.bind(scores, scorer.threshold)
        return within_strata(statistic, sample)(labels[:, None])


def _score_all(recipe: Recipe, sample: Sample, splitter: Any) -> tuple[Scorer, Array]:
    """Score each row in sample, or out of fold; return the last classifier too."""
    if splitter is None:
        scorer = recipe.train(sample)
        return scorer, scorer(sample.rows)
    scores = np.empty(len(sample))
    for train, test in _splits(splitter, sample, recipe.seed):
        scorer, scores[test] = _train_and_score(recipe, sample, (train, test))
    return scorer, scores


def _splits(cv: Any, sample: Sample, seed: int) -> list[tuple[Array, Array]]:
    """Apply a splitter to whole units, and return the rows of each training and test fold."""
    splitter, (unit, labels, _) = seeded_clone(cv, np.random.default_rng(seed)), sample.units()
    ids = np.arange(len(labels))
    wants_groups = get_routing_for_object(splitter).consumes("split", ["groups"])
    splits = list(splitter.split(ids[:, None], labels, ids if wants_groups else None))
    if not np.array_equal(np.sort(np.concatenate([test for _, test in splits])), ids):
        raise ValueError(
            f"cv={cv!r} does not test every row exactly once. Use a splitter that does, such as "
            "StratifiedKFold, or pass the share of rows to test, as in cv=0.5."
        )
    if not all(np.ptp(labels[train]) for train, _ in splits):
        raise ValueError(
            f"cv={cv!r} left a training fold with rows of one sample only. Use StratifiedKFold."
        )
    return [
        (np.flatnonzero(np.isin(unit, train)), np.flatnonzero(np.isin(unit, test)))
        for train, test in splits
    ]


def _train_and_score(
    recipe: Recipe, sample: Sample, split: tuple[Array, Array]
) -> tuple[Scorer, Array]:
    train, test = split
    scorer = recipe.train(sample.take(train))
    return scorer, scorer(sample.rows.take(test))


def _centred_ranks(scores: Array, cell: Array, rng: np.random.Generator) -> Array:
    """Return evenly spaced values in (-½, ½) that order the scores within each cell."""
    sizes = np.bincount(cell)
    position = np.argsort(np.lexsort((rng.random(len(cell)), scores, cell)))
    return (position - (np.cumsum(sizes) - sizes)[cell] + 0.5) / sizes[cell] - 0.5
