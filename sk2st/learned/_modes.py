"""The ways to choose the rows that a classifier scores, and keep the p-value exact."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from .._estimators import seeded_clone
from .._parallel import parallel_map
from .._parameters import check_size
from .._random import stream
from .._types import Array
from ..calibration import PreparedTest, Procedure, Statistic
from ..calibration._cells import unweighted
from ..calibration._statistic import Derived, OfContrasts
from ..calibration._strata import evenly_mixed, within_strata
from ..calibration._weighted import WeightedNull
from ..design._support import UnsupportedError
from ..samples import Rows, Sample
from ..samples._read_design import crossed
from ._metrics import Metric
from ._one_sided import OneSided
from ._scorer import Scorer

#: The rows to train on, and the rows to score.
Split = tuple[Array, Array]


@dataclass(frozen=True)
class Recipe:
    """How a classifier is trained, and how its scores become a statistic."""

    classifier: Any
    statistic: str | Procedure
    cv: Any
    seed: int

    def train_and_score(self, sample: Sample, split: Split) -> tuple[Scorer, Array]:
        """Fit the classifier on some rows, and score others."""
        scorer = self.train(sample.take(split[0]))
        return scorer, scorer(sample.rows.take(split[1]))

    def train(self, sample: Sample) -> Scorer:
        """Fit the classifier."""
        sample = evenly_mixed(unweighted(sample))
        return Scorer(self.classifier, sample.rows, sample.labels, self.seed)

    def bind(self, scores: Array, threshold: float) -> Statistic:
        """Return the statistic of fixed scores."""
        if isinstance(self.statistic, str):
            return Metric(self.statistic, scores, threshold)
        sample = Sample.unlabelled(Rows(scores[:, None]))
        return OneSided(self.statistic.prepare(sample, self.seed).statistic, scores)


class Trained(NamedTuple):
    """What a classifier test has learned."""

    recipe: Recipe
    #: The classifier that saw the most rows.
    scorer: Scorer
    #: The score of each tested row.
    scores: Array
    #: The rows that were only trained on, if any.
    untested: Sample | None
    #: How the rows were scored, for the summary.
    method: str


def held_out(recipe: Recipe, sample: Sample, seed: int) -> PreparedTest:
    """Train once, and test a share of the rows."""
    train, tested = sample.split(recipe.cv, stream(seed, "split"))
    scorer = recipe.train(train)
    state = Trained(recipe, scorer, scorer(tested.rows), train, "The classifier was trained once.")
    return PreparedTest(recipe.bind(state.scores, scorer.threshold), tested, state)


def in_sequence(recipe: Recipe, sample: Sample, seed: int) -> PreparedTest:
    """Score each fold by a classifier trained on the folds before it, and keep only ranks.

    Given the earlier folds, a fold's labels are in uniformly random order when sorted by score.
    So the ranks and labels of all folds together have the law of permutations within folds,
    whatever the classifiers did. That needs ranks whose set is fixed: one for each unit, within
    its fold and stratum, with ties broken at random.
    """
    if sample.weights is not None:
        raise UnsupportedError(
            "ClassifierTest does not support sample_weight with folds in sequence. Use a share "
            "such as cv=0.5, or repeat_cv=True."
        )
    rng = stream(seed, "split")
    first, *later = folds = _folds(recipe.cv, sample, rng)
    # The longest training comes first, which keeps the workers evenly busy.
    splits = [(np.sort(np.concatenate(folds[:k])), folds[k]) for k in range(len(later), 0, -1)]
    work = partial(recipe.train_and_score, sample)
    scorers, parts = zip(*parallel_map(work, splits, "folds", prefer="processes"), strict=True)
    scores, tested = np.concatenate(parts), sample.take(np.concatenate(later[::-1]))
    fold = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    tested = replace(tested, strata=fold if tested.strata is None else crossed(tested.strata, fold))

    unit, label, cell = tested.units()
    unit_scores = np.bincount(unit, scores) / np.bincount(unit)
    # Where every classifier is constant, broken ties would be all that is left to test.
    varies = any(np.ptp(part) for part in parts)
    ranks = _centred_ranks(unit_scores, cell, rng) if varies else np.zeros(len(cell))
    statistic = recipe.bind(ranks, 0.5 - label.mean())
    method = "Each fold was scored by a classifier trained on those before it, and is a stratum."
    state = Trained(recipe, scorers[0], scores, sample.take(first), method)
    return PreparedTest(_OfUnits(statistic, np.unique(unit, return_index=True)[1]), tested, state)


def retrained(recipe: Recipe, sample: Sample, seed: int) -> PreparedTest:
    """Test all rows, and train again for each labelling."""
    scorer, scores = _score_all(recipe, sample)
    repeated = "training on all rows" if recipe.cv is None else "whole cross-validation"
    state = Trained(recipe, scorer, scores, None, f"The {repeated} was repeated for each resample.")
    statistic = _Retrained(recipe, sample, recipe.bind(scores, scorer.threshold))
    return PreparedTest(statistic, sample, state)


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


class _Retrained(Derived):
    """The statistic of a classifier that is trained on the very labelling it is judged by."""

    def __init__(self, recipe: Recipe, sample: Sample, observed: Statistic) -> None:
        super().__init__(observed)
        self.recipe, self.sample, self.batch_size, self.prefer = recipe, sample, 8, "processes"

    def __call__(self, labels: Array) -> Array:
        return np.concatenate([self._one(np.ascontiguousarray(column)) for column in labels.T])

    def stratified(self, sample: Sample) -> Statistic:
        # Each labelling's own statistic is taken within strata.
        return self

    @property
    def takes_event_weights(self) -> bool:
        return self.inner.takes_event_weights

    def under_weights(self, sample: Sample, null: WeightedNull) -> Statistic:
        return OfContrasts(self, partial(self._of_contrasts, null))

    def _of_contrasts(self, null: WeightedNull, contrasts: Array) -> Array:
        values = []
        for contrast in contrasts.T:
            labels = (~np.signbit(contrast)).astype(np.uint8)
            sample = replace(self.sample, labels=labels, weights=abs(contrast))
            scorer, scores = _score_all(self.recipe, sample)
            statistic = self.recipe.bind(scores, scorer.threshold)
            values.append(statistic.under_weights(sample, null)(contrast[:, None]))
        return np.concatenate(values)

    def _one(self, labels: Array) -> Array:
        sample = replace(self.sample, labels=labels)
        scorer, scores = _score_all(self.recipe, sample)
        return within_strata(self.recipe.bind(scores, scorer.threshold), sample)(labels[:, None])


def _score_all(recipe: Recipe, sample: Sample) -> tuple[Scorer, Array]:
    """Score each row in sample, or out of fold; return the last classifier too."""
    if recipe.cv is None:
        scorer = recipe.train(sample)
        return scorer, scorer(sample.rows)
    scores, (unit, labels, _) = np.empty(len(sample)), sample.units()
    for train, test in _splits(recipe.cv, unit, labels, np.random.default_rng(recipe.seed)):
        _require_both_samples(recipe.cv, sample.labels[train])
        scorer, scores[test] = recipe.train_and_score(sample, (train, test))
    return scorer, scores


def _folds(cv: Any, sample: Sample, rng: np.random.Generator) -> list[Array]:
    """Return the rows of each fold: of a number of random ones, or a splitter's test sets."""
    unit, labels, strata = sample.units()
    if isinstance(cv, Integral):
        # Every fold needs a row or a group of each sample.
        check_size(int(cv), "cv", max(np.bincount(labels).min(), 2), len(sample))
        rest, folds = replace(sample, order=np.arange(len(sample))), []
        for left in range(int(cv), 1, -1):
            rest, last = rest.split(1 / left, rng)
            folds.append(last.order)
        return [rest.order, *reversed(folds)]
    if sample.strata is not None and 1 in np.bincount(2 * strata + labels):
        # Strata too small to cut, such as pairs, go to one fold whole.
        ids, unit = np.unique(sample.strata, return_inverse=True)
        labels = np.zeros_like(ids)
    # Large groups are met first, and a splitter that follows the order would tie size to label.
    order = rng.permutation(len(labels))
    folds = [test for _, test in _splits(cv, np.argsort(order)[unit], labels[order], rng)]
    for fold in folds:
        _require_both_samples(cv, sample.labels[fold])
    return folds


def _splits(cv: Any, unit: Array, labels: Array, rng: np.random.Generator) -> list[Split]:
    """Apply a splitter to whole units, and return the rows of each training and test set."""
    splitter, ids = seeded_clone(check_cv(cv, labels, classifier=True), rng), np.arange(len(labels))
    wants_groups = get_routing_for_object(splitter).consumes("split", ["groups"])
    splits = list(splitter.split(ids[:, None], labels, ids if wants_groups else None))
    if not np.array_equal(np.sort(np.concatenate([test for _, test in splits])), ids):
        raise ValueError(
            f"ClassifierTest needs every row tested exactly once, and cv={cv!r} does not do that. "
            "Use a splitter such as StratifiedKFold, or the share of rows to test, as in cv=0.5."
        )
    return [
        (np.flatnonzero(np.isin(unit, train)), np.flatnonzero(np.isin(unit, test)))
        for train, test in splits
    ]


def _require_both_samples(cv: Any, labels: Array) -> None:
    if not np.ptp(labels):
        raise ValueError(
            f"cv={cv!r} gave ClassifierTest a fold with rows of one sample only. Use "
            "StratifiedKFold, with no more folds than the smaller sample has rows or groups."
        )


def _centred_ranks(scores: Array, cell: Array, rng: np.random.Generator) -> Array:
    """Return evenly spaced values in (-½, ½) that order the scores within each cell."""
    sizes = np.bincount(cell)
    position = np.argsort(np.lexsort((rng.random(len(cell)), scores, cell)))
    return (position - (np.cumsum(sizes) - sizes)[cell] + 0.5) / sizes[cell] - 0.5
