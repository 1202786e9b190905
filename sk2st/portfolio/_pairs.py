"""Features that follow the correlation of two columns."""

from typing import Any

import numpy as np

from .._types import Array
from ._evidence import largest
from ._views import SUBSET

MAX_PAIRS = 1024
_MAX_COLUMNS = 2048


def choose_pairs(scores: Array, sources: Array) -> tuple[Array, Array]:
    """Return pairs of columns that have different sources, as (2, pairs), and their strengths.

    Of too many, it keeps those that the pooled rows show to be most dependent. A correlation in
    one sample leaves a trace in the pool, and opposite ones leave one in the magnitudes.
    """
    least_sparse = np.argsort(-np.abs(scores[:SUBSET]).mean(axis=0), kind="stable")[:_MAX_COLUMNS]
    first, second = np.nonzero(sources[least_sparse, None] < sources[least_sparse])
    head = scores[:SUBSET, least_sparse]
    sizes = np.abs(head) - np.abs(head).mean(axis=0)
    sizes /= np.maximum(sizes.std(axis=0), 1e-6)
    strength = ((head.T @ head) ** 2 + 0.5 * (sizes.T @ sizes) ** 2)[first, second]
    kept = largest(strength, MAX_PAIRS)
    return least_sparse[np.array([first[kept], second[kept]])], strength[kept]


class ColumnPairs:
    """For pairs of standardised columns, what each row adds to their correlation."""

    def __init__(self, scores: Any, indices: Array) -> None:
        self.scores, (self.first, self.second) = scores, indices
        head = np.ascontiguousarray(scores[:SUBSET].T)
        self.halves = (head[self.first] * head[self.second]).mean(axis=1, keepdims=True) / 2

    def __call__(self, rows: slice) -> Array:
        """Return features of shape (rows, pairs), which a change of spread alone does not move."""
        return products(self.scores[rows], self.first, self.second, self.halves)


def products(scores: Array, first: Array, second: Array, halves: Array) -> Array:
    """Return the products of pairs of columns, less what their spreads explain."""
    columns = np.ascontiguousarray(scores.T)
    a, b = columns[first], columns[second]
    return (a * b - halves * (a * a + b * b)).T
