"""Sums over the rows that each labelling gives to Y, without a float copy of the labels."""

import numpy as np
from numba import njit

from .._types import Array


def column_sums(labels: Array) -> Array:
    """Return the size of Y in each labelling, as floats."""
    return weighted_sums(labels, np.ones((len(labels), 1)))[:, 0]


def weighted_sums(labels: Array, values: Array) -> Array:
    """Return ``labels.T @ values`` in float64, for values with few columns."""
    return _weighted_sums(np.ascontiguousarray(labels), np.ascontiguousarray(values)).T


@njit(nogil=True, cache=True)
def _weighted_sums(labels: Array, values: Array) -> Array:
    sums = np.zeros((values.shape[1], labels.shape[1]))
    for i in range(len(labels)):
        row = labels[i]
        for k in range(values.shape[1]):
            value, total = values[i, k], sums[k]
            for b in range(len(row)):
                total[b] += value * row[b]
    return sums
