"""Histograms of many labellings at once."""

import numpy as np

from .._compiled import compiled
from .._types import Array


def bin_sums(labels: Array, codes: Array, starts: Array) -> Array:
    """Sum ``labels`` of shape (rows, B) over the bins of several columns, giving (bins, B).

    ``codes[j]`` numbers column j's bins from 0, and they fill ``starts[j]:starts[j + 1]``.
    """
    return _bin_sums(np.ascontiguousarray(labels), codes, starts)


@compiled()
def _bin_sums(labels: Array, codes: Array, starts: Array) -> Array:
    sums = np.zeros((starts[-1], labels.shape[1]))
    for j in range(len(codes)):
        for i in range(len(labels)):
            cell = np.uint64(starts[j] + codes[j, i])
            for b in range(labels.shape[1]):
                sums[cell, b] += labels[i, b]
    return sums
