"""Sums over the rows that each labelling gives to Y, without a float copy of the labels."""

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


@compiled()
def set_sums(bounds: Array, rows: Array, columns: Array) -> Array:
    """Sum ``columns`` in float32 over each set ``rows[bounds[s]:bounds[s + 1]]``."""
    sums = np.zeros((len(bounds) - 1, columns.shape[1]), np.float32)
    for s in range(len(sums)):
        total, at, stop = sums[s], bounds[s], bounds[s + 1]
        # Four rows a pass, since the cost is in loading and storing the total.
        while at + 4 <= stop:
            p, q, r, t = (
                columns[rows[at]],
                columns[rows[at + 1]],
                columns[rows[at + 2]],
                columns[rows[at + 3]],
            )
            for b in range(len(total)):
                total[b] += np.float32(p[b] + q[b] + r[b] + t[b])
            at += 4
        for rest in range(at, stop):
            p = columns[rows[rest]]
            for b in range(len(total)):
                total[b] += np.float32(p[b])
    return sums
