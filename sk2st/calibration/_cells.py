"""Event weights pooled among similar rows, in the cells of a regression tree.

A tree finds the columns that the weights depend on, however many others there are.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr
from sklearn.tree import DecisionTreeRegressor

from .._random import stream
from .._types import Array
from ..samples import Rows, Sample
from ..samples._encoding import encode_rows

# Cells grow until none has a negative total.
_ROWS_TO_CANCEL = 32, 128, 512
# Few, since importance weights change fastest in the tails, where rows are scarce.
_ROWS_TO_LEND = 10
# A tree is grown on about this many cells of the table, and then sorts all the rows.
_TABLE_CELLS = 2**19
# A trend is sought in this many columns, needs this F statistic, and is followed this far.
_TRENDING, _CLEAR_TREND, _MOST_LOG_CHANGE = 4, 9, 6


def surviving_shares(rows: Rows, weights: Array, labels: Array) -> Array:
    """Return for each row Σw / Σ|w| over similar rows of its sample, or 0 if that is negative.

    Magnitudes times these shares are positive weights that leave each cell's total as it was.
    """
    shares = np.ones(len(rows))
    for label in np.unique(labels[weights < 0]):
        own = np.flatnonzero(labels == label)
        for least in _ROWS_TO_CANCEL:
            cell = _cells(rows, own, weights[own] < 0, least)[0][own]
            total, magnitude = (np.bincount(cell, w) for w in (weights[own], abs(weights[own])))
            if total.min() >= 0:
                break
        shares[own] = np.maximum(total[cell], 0) / np.where(magnitude > 0, magnitude, 1)[cell]
    return shares


def lent_weights(rows: Rows, weights: Array, labels: Array) -> Array:
    """Return for each row the weight of a similar row of the other sample.

    The lender is drawn in proportion to its weight, which gives the law of the weight that the
    other sample would have put on this row. A trend within the cell is continued, since a
    sample has no rows where its weights would be heaviest.
    """
    lent, rng = np.empty(len(rows)), stream(0, "lent weights")
    for label in (0, 1):
        lenders, borrowers = np.flatnonzero((labels == label) & (weights > 0)), labels != label
        if not np.ptp(weights[lenders]):
            lent[borrowers] = weights[lenders[0]]
            continue
        logs = np.log(weights[lenders])
        cell, columns = _cells(rows, lenders, logs, _ROWS_TO_LEND)
        trend = _local_trend(columns, cell, lenders, logs)
        lenders, wanted = lenders[np.argsort(cell[lenders], kind="stable")], cell[borrowers]
        levelled = weights[lenders] * np.exp(-trend[lenders])
        first, end = (cell[lenders].searchsorted(wanted, side) for side in ("left", "right"))
        below = np.append(0, levelled.cumsum())
        drawn = below.searchsorted(rng.uniform(below[first], below[end]), "right") - 1
        lent[borrowers] = levelled[np.clip(drawn, first, end - 1)] * np.exp(trend[borrowers])
    return lent


def surviving(sample: Sample) -> Array:
    """Return `surviving_shares` of a sample, which all the members of a scan share."""
    if sample.weights is None:
        return np.ones(len(sample))
    return sample.rows.shared(surviving_shares, sample.weights, sample.labels)


def unweighted(sample: Sample) -> Sample:
    """Return unweighted rows to train on: each sample, resampled to its effective size.

    Rows are taken at even steps along their weights, so nearly equal weights take each once.
    """
    if sample.weights is None:
        return sample
    counts, weights = np.zeros(len(sample), int), abs(sample.weights) * surviving(sample)
    for label in (0, 1):
        own = weights[sample.labels == label]
        below = np.append(0, own.cumsum()) * own.sum() / (own @ own)
        counts[sample.labels == label] = np.diff(np.round(below))
    taken = sample.take(np.repeat(np.arange(len(sample)), counts))
    return Sample(taken.rows, taken.labels, taken.order, taken.classes, groups=taken.groups)


def _cells(rows: Rows, fitted: Array, target: Array, least: int) -> tuple[Array, Array]:
    """Fit a tree to some rows; return each row's leaf, and the columns that mattered most.

    A linear fit is one more column, for a target that depends a little on each of many.
    """
    numbers = rows.shared(_as_numbers)
    step = -(-len(fitted) // np.clip(_TABLE_CELLS // numbers.shape[1], 2000, 2**15))
    fitted, target = fitted[::step], ((target - target.mean()) / (target.std() or 1))[::step]
    linear = numbers @ lsqr(numbers[fitted], target, damp=1, iter_lim=20)[0][:, None]
    is_sparse = sparse.issparse(numbers)
    numbers = sparse.hstack([numbers, linear], "csr") if is_sparse else np.c_[numbers, linear]
    tree = DecisionTreeRegressor(min_samples_leaf=least, max_depth=24, random_state=0)
    tree.fit(numbers[fitted], target)
    columns = numbers[:, np.argsort(-tree.feature_importances_)[:_TRENDING]]
    cell = np.unique(tree.apply(numbers), return_inverse=True)[1]
    return cell, columns.toarray() if is_sparse else columns


def _local_trend(columns: Array, cell: Array, fitted: Array, target: Array) -> Array:
    """Regress a target in each cell on its best column; return the fit less the cell's mean."""
    sizes = np.bincount(cell[fitted])
    mean = sparse.csr_array((1 / sizes[cell[fitted]], (cell[fitted], np.arange(len(fitted)))))
    columns = columns - (mean @ columns[fitted])[cell]
    target = target - (mean @ target)[cell[fitted]]
    covariances = mean @ (columns[fitted] * target[:, None])
    slopes = covariances / (mean @ columns[fitted] ** 2 + 1e-12)
    explained = slopes * covariances
    best, most = explained.argmax(axis=1), explained.max(axis=1)
    is_clear = (sizes - 2) * most > _CLEAR_TREND * (mean @ target**2 - most)
    trend = is_clear[cell] * slopes[cell, best[cell]] * columns[np.arange(len(cell)), best[cell]]
    return trend.clip(-_MOST_LOG_CHANGE, _MOST_LOG_CHANGE)


def _as_numbers(rows: Rows) -> Any:
    if sparse.issparse(rows.table):
        return rows.matrix
    return encode_rows(rows).astype(np.float32)
