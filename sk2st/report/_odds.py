"""Each row's log odds of being Y's, from models that never saw its label.

A few quick models each see one kind of difference. Those that predict their held-out rows
beyond chance are added up by a logistic regression.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, ndtri, stdtr
from sklearn.ensemble import HistGradientBoostingClassifier

from .._types import Array
from ..design import Design
from ..portfolio._evidence import largest
from ..portfolio._pairs import choose_pairs
from ..portfolio._views import Views, principal_axes, whitening
from ..rules._relations import relations
from ..rules._variables import Category, Missing, column_variables, ranges
from ..samples import Sample

_FOLDS, _MAX_TABLES, _MAX_FOR_TREES, _MAX_PRODUCTS = 10, 1024, 32, 128
_TREE_ROWS, _MAX_WHITENED = 8192, 1024
#: The standard scores from which a model is used, and from which it proves a difference. Folds
#: share their training rows, which doubles the variance of such a score.
_USEFUL, _PROVEN = 2.6, 3.6


class Inputs(NamedTuple):
    """Some rows as the models see them, with the samples weighted alike."""

    #: Standardised numbers, as (rows, outputs).
    scores: Array
    #: Each variable's codes, and whether they have an order.
    codes: list[Array]
    are_ordered: list[bool]
    design: Design

    @classmethod
    def of(cls, sample: Sample, rows: Array, scores: Array | None = None) -> Self:
        """Select some of a sample's rows; ``scores`` replace their normal scores."""
        scores = Views.of(sample.rows).scores if scores is None else scores
        variables = [*sample.rows.shared(relations), *sample.rows.shared(column_variables)]
        variables = [own for own in variables if not isinstance(own, Missing)][:_MAX_TABLES]
        groups, strata = (None if a is None else a[rows] for a in (sample.groups, sample.strata))
        weights = sample.balanced().masses[rows]
        return cls(
            scores[rows],
            [own.codes[rows] for own in variables],
            [not isinstance(own, Category) for own in variables],
            Design(sample.labels[rows], weights=weights, groups=groups, strata=strata),
        )


class Odds(NamedTuple):
    """The held-out log odds, and how far they can be trusted."""

    values: Array
    #: The numbers that were fitted on the held-out rows themselves.
    n_fitted: int
    is_proven: bool


def held_out_odds(inputs: Inputs, seed: int) -> Odds:
    """Return log odds with the samples weighted alike; 0 if no model sees a difference."""
    folds = _Folds(inputs.design)
    if folds.dof < 1:
        return Odds(np.zeros(len(inputs.design)), 0, False)
    tables, strengths = _tables(inputs, folds)
    quadratic = _quadratic(inputs.scores)
    linear = [odds for own in (inputs.scores, quadratic) for odds in _discriminants(own, folds)]
    models = np.array([*tables, *linear, _trees(inputs, strengths, folds, seed)], float)
    zscores = np.array([*map(folds.zscore, models)])
    if not (useful := zscores > _USEFUL).any():
        return Odds(np.zeros(len(inputs.design)), 0, False)
    return Odds(_stacked(models[useful], folds), int(useful.sum()), zscores.max() > _PROVEN)


def standard_error(design: Design, values: Array) -> tuple[float, int]:
    """Return that of the sum of the two samples' weighted means, and its degrees of freedom."""
    unit, label, _ = design.units()
    masses, counts = design.masses, np.bincount(label)
    means = np.bincount(design.labels, masses * values)
    by_unit = np.bincount(unit, masses * (values - means[design.labels]))
    variances = np.bincount(label, by_unit**2) * counts / np.maximum(counts - 1, 1)
    return float(np.sqrt(variances.sum())), int(counts.min()) - 1


class _Folds:
    """Folds of whole groups and pairs, each with a like share of both samples."""

    def __init__(self, design: Design) -> None:
        self.design, self.labels, self.masses = design, design.labels, design.masses
        unit, label, stratum = design.units()
        turn = np.where(label, np.cumsum(label == 1), np.cumsum(label == 0))
        # A model that knew one half of a pair would mistake the other.
        _, stratum, sizes = np.unique(stratum, return_inverse=True, return_counts=True)
        self.of_row = (np.where(sizes[stratum] == 2, stratum, turn) % _FOLDS)[unit]
        self.cells = 2 * self.of_row + self.labels
        #: Which folds each model learns from: all but one, and for the trees either half.
        self.training = np.vstack([1 - np.eye(_FOLDS), np.arange(_FOLDS) % 2 != [[0], [1]]])
        by_cell = (np.bincount(self.cells, self.masses**k, 2 * _FOLDS) for k in (1, 2))
        self.totals, squares = (self.training @ own.reshape(_FOLDS, 2) for own in by_cell)
        self.dof = np.bincount(label).min() - 1 if (self.totals > 0).all() else 0
        self.variance = (squares / np.maximum(self.totals, 1e-9) ** 2).sum(axis=1, keepdims=True)

    def means(self, by_cell: Array) -> Array:
        """Turn sums for each fold and sample into means, as (2, training sets, values)."""
        sums = self.training @ by_cell.reshape(_FOLDS, 2, -1).swapaxes(0, 1)
        return sums / self.totals.T[..., None]

    def zscore(self, odds: Array) -> float:
        """Return how surely some predictions are higher in Y."""
        signed = np.where(self.labels, odds, -odds)
        error, dof = standard_error(self.design, signed)
        return -ndtri(stdtr(dof, -(self.masses @ signed) / (error + 1e-9)))


def _tables(inputs: Inputs, folds: _Folds) -> tuple[list[Array], Array]:
    """Return the sum of each variable's own odds, the best one's, and the variables' strengths."""
    total, best = np.zeros((2, len(folds.labels)))
    strengths, top = np.zeros((len(inputs.codes), len(folds.training))), np.zeros(_FOLDS)
    for strength, codes, is_ordered in zip(strengths, *inputs[1:3], strict=True):
        size = int(codes.max()) + 1
        by_cell = np.bincount(folds.cells * size + codes, folds.masses, 2 * _FOLDS * size)
        table, strength[:] = _log_ratios(folds.means(by_cell), folds, is_ordered, len(strengths))
        if table.any():
            total += (own := table[folds.of_row, codes])
            best = np.where((strength[:_FOLDS] > top)[folds.of_row], own, best)
            top = np.maximum(top, strength[:_FOLDS])
    return [total, best], strengths


def _log_ratios(
    shares: Array, folds: _Folds, is_ordered: bool, n_tables: int
) -> tuple[Array, Array]:
    """Return each code's shrunk log ratio, in the bins that promise most, and that promise."""
    size, options = shares.shape[-1], []
    for n_bins in [size, *(count for count in (16, 4) if is_ordered and 2 * count < size)]:
        # The last code can stand for missing values, and stays apart.
        bins = np.arange(size) * (n_bins - 1) // max(size - 1, 1)
        x, y = np.add.reduceat(shares, bins.searchsorted(range(n_bins)), axis=-1).clip(0)
        both, dof = x + y + 1e-12, np.count_nonzero(x + y, axis=1, keepdims=True) - 1
        chi2 = 2 * (y - x) ** 2 / (both * folds.variance)
        signal = chi2.sum(axis=1, keepdims=True) - dof - 2 * np.sqrt(dof * np.log(2 * n_tables))
        # Believe all cells in part, or one that stands out from every table.
        kept = 1 - np.minimum(
            1 / (1 + signal.clip(0) * both / 2), 2 * np.log(4 * n_tables * n_bins) / (chi2 + 1e-9)
        )
        promise = (kept * (2 - kept) * chi2 - 2 * kept).sum(axis=1)
        options.append((2 * np.arctanh(kept * (y - x) / both)[:, bins], promise))
    if is_ordered and size > 8:
        options.append(_one_range(shares, folds, n_tables))
    tables, promises = map(np.array, zip(*options, strict=True))
    return tables[promises.argmax(axis=0), range(len(folds.training))], promises.max(axis=0)


def _one_range(shares: Array, folds: _Folds, n_tables: int) -> tuple[Array, Array]:
    """Return the same for the one range that stands out most, such as a bump or a tail."""
    (low, high), codes = ranges(shares.shape[-1]).T, np.arange(shares.shape[-1])
    below = np.pad(shares.cumsum(axis=-1), [(0, 0), (0, 0), (1, 0)])
    x, y = (below[..., high] - below[..., low]).clip(0)
    chi2 = 2 * (y - x) ** 2 / ((x + y + 1e-12) * folds.variance)
    best, penalty = chi2.argmax(axis=1, keepdims=True), 2 * np.log(n_tables * len(low))
    x, y, chi2 = (np.take_along_axis(own, best, 1) for own in (x, y, chi2))
    # A few rows' worth in each sample keeps the odds finite.
    odds = np.log((y + folds.variance) / (x + folds.variance)) * (chi2 > penalty)
    return odds * (low[best] <= codes) * (codes < high[best]), chi2[:, 0] - penalty


def _quadratic(scores: Array) -> Array:
    first, second = choose_pairs(scores, np.arange(scores.shape[1]))[0][:, :_MAX_PRODUCTS]
    features = np.hstack([scores**2, scores[:, first] * scores[:, second]])
    features -= features.mean(axis=0)
    return features / np.maximum(features.std(axis=0), 1e-6)


def _discriminants(features: Array, folds: _Folds) -> Iterator[Array]:
    """Yield linear scores: of all columns, of a few, and along and across the principal axes."""
    rows = [np.flatnonzero(folds.of_row == fold) for fold in range(_FOLDS)]
    by_sample = (np.array([1 - folds.labels, folds.labels]) * folds.masses).astype(np.float32)
    x, y = folds.means(np.array([by_sample[:, own] @ features[own] for own in rows]))[:, :_FOLDS]
    gap, axes = y - x, _whitening(features)
    noise = 2 * np.log(2 * features.shape[1]) * folds.variance[:_FOLDS]
    slopes = [gap, gap * (1 - noise / np.maximum(gap**2, noise)), gap @ axes @ axes.T]
    if axes.shape[1] < features.shape[1]:
        slopes.append(gap - gap @ (axes / (axes**2).sum(axis=0)) @ axes.T)
    odds = np.empty((len(slopes), len(features)))
    for own, slope, centre in zip(rows, np.swapaxes(slopes, 0, 1), (x + y) / 2, strict=True):
        odds[:, own] = np.float32(slope) @ features[own].T - (slope @ centre)[:, None]
    yield from odds


def _whitening(features: Array) -> Array:
    """Return the principal axes that the rows can estimate, scaled against their noise."""
    if features.shape[1] > _MAX_WHITENED:
        return whitening(features)
    variances, axes = principal_axes(features[:_TREE_ROWS].astype(float), len(features) // 6 + 1)
    # The smallest variances come out too small, by about the columns for each row.
    floor = np.median(variances) * features.shape[1] / min(len(features), _TREE_ROWS)
    return axes / np.sqrt(variances.clip(0) + 4 * floor + 1e-6)


def _trees(inputs: Inputs, strengths: Array, folds: _Folds, seed: int) -> Array:
    """Return the odds of trees that are boosted on the other half of the folds."""
    odds = np.zeros(len(folds.labels))
    for half in range(2 if inputs.codes else 0):
        chosen = largest(strengths[:, _FOLDS + half], _MAX_FOR_TREES)
        table = np.minimum([inputs.codes[j] for j in chosen], 250, dtype=float).T
        held_out = folds.of_row % 2 == half
        sides = [np.flatnonzero(~held_out & (folds.labels == k))[: _TREE_ROWS // 2] for k in (0, 1)]
        rows = np.concatenate(sides)
        weights = np.concatenate(
            [folds.masses[own] / abs(folds.masses[own]).sum() for own in sides]
        )
        trees = HistGradientBoostingClassifier(
            learning_rate=0.35,
            max_iter=16,
            max_leaf_nodes=int(np.clip(len(rows) ** 0.5 / 6, 4, 16)),
            min_samples_leaf=5,
            l2_regularization=2.0,
            early_stopping=False,
            random_state=seed % 2**32,
        )
        # A negative weight speaks for the other sample.
        trees.fit(table[rows], folds.labels[rows] ^ (weights < 0), abs(weights) * len(rows))
        odds[held_out] = trees.decision_function(table[held_out])
    return odds


def _stacked(models: Array, folds: _Folds) -> Array:
    """Return the combination, with no negative slope, of least cross-entropy."""
    features = np.vstack([models / models.std(axis=1, keepdims=True), np.ones(models.shape[1])])
    signed = features * np.where(folds.labels, -1, 1)

    def loss(slopes: Array) -> tuple[float, Array]:
        wrong = slopes @ signed
        return folds.masses @ np.logaddexp(0, wrong), signed @ (folds.masses * expit(wrong))

    bounds = [*[(0, 30)] * len(models), (-30, 30)]
    start = np.zeros(len(features))
    return minimize(loss, start, jac=True, bounds=bounds, tol=1e-5).x @ features
