"""Whether a table's equal rows are copies of each other."""

from dataclasses import replace

import numpy as np
from scipy.stats import binom

from .._types import Array
from ..samples import Sample
from ..samples._columns import Column
from ..samples._recurrence import equal_rows

# Fewer repeated rows than this are spikes in the distribution, and not a habit of the table.
_LEAST_REPEATED = 4


def merge_copies(sample: Sample) -> Sample | None:
    """Return the sample with each row's copies merged into it, or None if under 1% are copies.

    Rows that are equal by nature fall in both samples. Copies stay in one beyond chance, and
    agree in more detail than separate rows could.
    """
    columns = sample.rows.columns
    keys = (key for column in columns for key in _keys(column))
    first = equal_rows(keys if sample.strata is None else (*keys, sample.strata), len(sample))
    sizes = np.bincount(first, minlength=len(sample))
    in_y = np.bincount(first, sample.labels, len(sample))
    only = (in_y == 0) & (sizes > 1), (in_y == sizes) & (sizes > 1)
    copied = only[0] | only[1]
    if copied.sum() < _LEAST_REPEATED or not _stay_apart(only, sizes, sample.n_y / len(sample)):
        return None
    if (np.bincount(sample.labels, copied[first]) < 0.02 * np.bincount(sample.labels)).all():
        return None
    chance = np.prod([_coincidence(c, np.flatnonzero(copied), sizes > 0) for c in columns])
    if chance * len(sample) ** 2 > 0.2 * (sizes[copied] @ (sizes[copied] - 1)):
        return None
    owner = np.where(copied[first], first, np.arange(len(sample)))
    kept = np.flatnonzero(owner == np.arange(len(sample)))
    merged = sample.take(kept)
    # A row takes the place of its earliest copy, so that rows in time order stay so.
    order = sample.order.copy()
    np.minimum.at(order, owner, sample.order)
    if sample.weights is None:
        return replace(merged, order=order[kept], copies=np.bincount(owner)[kept])
    return replace(merged, order=order[kept], weights=np.bincount(owner, sample.weights)[kept])


def _keys(column: Column) -> list[Array]:
    numbers = [] if column.values is None else column.values.reshape(len(column.values), -1).T
    return [*numbers, *([] if column.codes is None else [column.codes])]


def _stay_apart(only: tuple[Array, Array], sizes: Array, share: float) -> bool:
    """Tell whether more sets of equal rows lie in X, in Y or in either than chance allows."""
    repeated = sizes[sizes > 1]
    in_x, in_y = ((1 - share) ** repeated).mean(), (share**repeated).mean()
    counts = np.array([only[0].sum(), only[1].sum(), only[0].sum() + only[1].sum()])
    pvalues = binom.sf(counts - 1, len(repeated), [in_x, in_y, in_x + in_y])
    return bool(((pvalues < 0.005) & (counts >= _LEAST_REPEATED)).any())


def _coincidence(column: Column, repeated: Array, distinct: Array) -> float:
    """Return the chance that two separate rows agree in a column."""
    if column.values is None:
        return _agreement(column.codes)
    values = _keys(column)[0]
    some, finite = values[repeated[:500]], values[distinct & np.isfinite(values)]
    spread = 3.5 * finite.std() if len(finite) else 0
    # The digits that the repeated values have bound it from below, however few are distinct.
    for step in 10.0 ** np.arange(12, -15, -1):
        with np.errstate(invalid="ignore"):
            is_round = ~(np.abs(some - np.rint(some / step) * step) > 1e-13 * np.abs(some))
        if is_round.mean() > 0.5:
            break
    by_digits = min(step / spread, 1) if spread else 1
    return max(by_digits, _agreement(values[distinct]))


def _agreement(values: Array) -> float:
    counts = np.unique(values, return_counts=True)[1]
    return float(counts @ (counts - 1)) / max(len(values) * (len(values) - 1), 1)
