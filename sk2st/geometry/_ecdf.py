"""Sweeps along sorted columns, with the labellings in the innermost, contiguous axis."""

from collections.abc import Iterator

import numpy as np

from .._compiled import compiled
from .._parallel import blocks
from .._types import Array

#: The ``power`` that stands for the maximum.
SUPREMUM = 0

_CELLS_AT_ONCE = 2**19
_STEPS_PER_CALL = 2**30
_CACHED_LABELS = 2**23


def column_blocks(n_columns: int, n_rows: int) -> list[slice]:
    """Cut columns into blocks whose temporary arrays stay small."""
    return blocks(n_columns, max(1, _CELLS_AT_ONCE // n_rows))


def sort_columns(values: Array) -> Iterator[tuple[slice, Array, Array]]:
    """Yield blocks of columns with their sort orders and sorted values, as (columns, rows)."""
    for block in column_blocks(values.shape[1], len(values)):
        columns = np.ascontiguousarray(values[:, block].T)
        yield block, np.argsort(columns), np.sort(columns)


def run_masses(rises: Array, cumulative: Array) -> Array:
    """Return the mass of each run of tied values at its last position, and 0 elsewhere.

    ``rises`` marks the sorted positions that a larger value follows, and ``cumulative`` is the
    mass up to and including each position.
    """
    reached = np.maximum.accumulate(np.where(rises, cumulative, 0), axis=-1)
    return np.diff(reached, prepend=0)


def gap_norms(
    labels: Array, gain: float, drift: Array, order: Array, weights: Array, power: int
) -> Array:
    """Return Σ weight × |gap|^power along each column, or the largest weight × |gap|.

    The gap is the running sum of ``gain × label - drift`` in the column's ``order``. It is
    exact while those are integers. The last weight of each column must be 0. The result has
    shape (B, columns).
    """
    labels, gain = np.ascontiguousarray(labels), float(gain)
    norms = [
        _gap_norms(labels, gain, drift, order[block], weights[block], power)
        for block in _calls(order, labels)
    ]
    return np.concatenate(norms).T


def log_spacings(labels: Array, order: Array, ends: Array, lengths: Array) -> Array:
    """Return Σ log of the steps in rank from 0, through Y's rows, to rows + 1, as (B, columns).

    ``ends`` marks the last position of each run of ties. Y's rows are spread evenly over a run.
    Each row advances the rank by its length, which must be positive if it is Y's.
    """
    labels, logs = np.ascontiguousarray(labels), np.log(np.arange(1.0, order.shape[1] + 2))
    sums = [
        _log_spacings(labels, order[at], ends[at], lengths, logs) for at in _calls(order, labels)
    ]
    return np.concatenate(sums).T


def _calls(order: Array, labels: Array) -> list[slice]:
    # Compiled code cannot be interrupted, so each call is kept under a second.
    return blocks(len(order), max(1, _STEPS_PER_CALL // (order.shape[1] * labels.shape[1])))


@compiled()
def _gap_norms(
    labels: Array, gain: float, drift: Array, order: Array, weights: Array, power: int
) -> Array:
    last, count = order.shape[1] - 1, labels.shape[1]
    norms, gaps = np.zeros((len(order), count)), np.empty(count)
    for j in range(len(order)):
        totals = norms[j]
        gaps[:] = 0
        # Four rows a pass overlap their cache misses, and save three stores in four. Steps
        # past the end repeat the last row, whose weight is 0.
        for i in range(0, last, 4):
            if i % 64 == 0 and labels.size > _CACHED_LABELS:
                # Touching the coming rows in one tight loop lets their cache misses overlap.
                touched = 0.0
                for ahead in range(i, min(i + 64, last)):
                    for b in range(0, count, 64):
                        touched += labels[order[j, ahead], b]
                gaps[0] += 0 * touched
            p, q, r, s = i, min(i + 1, last), min(i + 2, last), min(i + 3, last)
            rows = order[j, p], order[j, q], order[j, r], order[j, s]
            scales = weights[j, p], weights[j, q], weights[j, r], weights[j, s]
            for b in range(count):
                gap, total, loss = gaps[b], totals[b], drift[b]
                for k in range(4):
                    gap += gain * labels[rows[k], b] - loss
                    term = scales[k] * (gap * gap if power == 2 else abs(gap))
                    total = max(total, term) if power == SUPREMUM else total + term
                gaps[b], totals[b] = gap, total
    return norms


@compiled(error_model="numpy")
def _log_spacings(labels: Array, order: Array, ends: Array, lengths: Array, logs: Array) -> Array:
    count = labels.shape[1]
    sums, taken = np.zeros((len(order), count)), np.zeros(count, np.uint32)
    since, product = np.empty(count), np.empty(count)
    for j in range(len(order)):
        total, size, length, runs = sums[j], 0, 0.0, 0
        since[:], product[:] = 0, 1
        for i in range(order.shape[1]):
            row, size = order[j, i], size + 1
            length += lengths[row]
            for b in range(count):
                taken[b] += labels[row, b]
            if not ends[j, i]:
                continue
            unit = length / size
            # Steps between two rows of Y inside one run.
            if size > 1 and unit > 0:
                log_run = logs[size] + np.log(unit)
                for b in range(count):
                    total[b] += max(taken[b] - 1.0, 0.0) * (log_run - logs[taken[b]])
            for b in range(count):
                step, hit = unit * (size + 1) / (taken[b] + 1.0), taken[b] > 0
                product[b] *= since[b] + step if hit else 1.0
                since[b] = step - unit if hit else since[b] + length
                taken[b] = 0
            size, length, runs = 0, 0.0, runs + 1
            # Logarithms do not vectorise, and 32 steps multiply without overflow.
            for b in range(count if runs % 32 == 0 else 0):
                total[b] += np.log(product[b])
                product[b] = 1
        for b in range(count):
            total[b] += np.log(product[b] * (since[b] + 1))
    return sums
