"""Sums over the rows that each labelling gives to Y, without a float copy of the labels."""

from typing import Any

import numpy as np

from .._compiled import compiled
from .._types import Array


def column_sums(labels: Array) -> Array:
    """Return the size of Y in each labelling, as floats."""
    return weighted_sums(labels, np.ones((len(labels), 1)))[:, 0]


def weighted_sums(labels: Array, values: Array) -> Array:
    """Return ``labels.T @ values`` in float64, for values with few columns."""
    return _weighted_sums(np.ascontiguousarray(labels), np.ascontiguousarray(values)).T


@compiled()
def _weighted_sums(labels: Array, values: Array) -> Array:
    sums = np.zeros((values.shape[1], labels.shape[1]))
    for i in range(len(labels)):
        row = labels[i]
        for k in range(values.shape[1]):
            value, total = values[i, k], sums[k]
            for b in range(len(row)):
                total[b] += value * row[b]
    return sums


def set_sums(bounds: Array, rows: Array, columns: Array, dtype: Any = np.float32) -> Array:
    """Sum ``columns`` over each set ``rows[bounds[s]:bounds[s + 1]]``. Sets may overlap."""
    sums = np.zeros((len(bounds) - 1, columns.shape[1]), dtype)
    _add_sets(bounds, rows, np.ascontiguousarray(columns), sums)
    return sums


@compiled()
def _add_sets(bounds: Array, rows: Array, columns: Array, sums: Array) -> None:
    cast = sums.dtype.type
    for s in range(len(sums)):
        at, stop = bounds[s], bounds[s + 1]
        # Four rows a pass, since the cost is in loading and storing the total.
        while at + 4 <= stop:
            p, q, r, t = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
            for b in range(sums.shape[1]):
                sums[s, b] += cast(columns[p, b] + columns[q, b] + columns[r, b] + columns[t, b])
            at += 4
        for rest in range(at, stop):
            p = rows[rest]
            for b in range(sums.shape[1]):
                sums[s, b] += cast(columns[p, b])


@compiled()
def bin_sums(labels: Array, codes: Array, starts: Array) -> Array:
    """Sum ``labels`` of shape (rows, B) over the bins of several columns, giving (bins, B).

    ``codes[j]`` numbers column j's bins from 0, and they fill ``starts[j]:starts[j + 1]``. Unlike
    `set_sums`, this needs no sort, and reads the labels in order: twice as fast on many rows.
    """
    sums = np.zeros((starts[-1], labels.shape[1]))
    for j in range(len(codes)):
        for i in range(len(labels)):
            cell = np.uint64(starts[j] + codes[j, i])
            for b in range(labels.shape[1]):
                sums[cell, b] += labels[i, b]
    return sums
