"""Arithmetic on rows that may be sparse, in time proportional to their stored values."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances

from .._compiled import compiled
from .._memory import batch_length
from .._parallel import blocks
from .._types import Array

# For each metric, the power to which a column's difference is raised.
_POWERS = {"hamming": 0.0, "manhattan": 1.0, "sqeuclidean": 2.0, "chebyshev": np.inf}


def canonical(rows: Any) -> Any:
    """Return a CSR copy with sorted, distinct, non-zero entries, and 32-bit indices if they fit."""
    rows = sparse.csr_array(rows, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    # Only the matrix class narrows the indices that it is given.
    return sparse.csr_array(sparse.csr_matrix((rows.data, rows.indices, rows.indptr), rows.shape))


def dense(rows: Any) -> Array:
    """Return rows as an array, whether or not they are sparse."""
    return rows.toarray() if sparse.issparse(rows) else rows


def stored_like(rows: Any, other: Any) -> Any:
    """Return rows that are sparse if ``other`` is, and dense otherwise."""
    return sparse.csr_array(rows) if sparse.issparse(other) else dense(rows)


def median_row(rows: Any) -> Any:
    """Return each column's median, as a sparse row if the rows are sparse.

    It is non-zero only where half of the rows are, so subtracting it leaves them sparse.
    """
    if not sparse.issparse(rows):
        return np.median(rows, axis=0)
    columns, counts = np.unique(rows.indices, return_counts=True)
    columns = columns[2 * counts >= rows.shape[0]]
    medians = np.median(rows[:, columns].toarray(), axis=0)
    return sparse.csr_array((medians, columns, [0, len(columns)]), (1, rows.shape[1]))


def differences(rows: Any, row: Any) -> Any:
    """Subtract one row from each of some others. The result is sparse if that row is."""
    if not sparse.issparse(row):
        return dense(rows) - row
    return canonical(sparse.csr_array(rows) - row[np.zeros(rows.shape[0], np.intp)])


def largest_differences(rows: Any, row: Any) -> Array:
    """Return each row's Chebyshev distance from one row."""
    return dense(abs(differences(rows, row)).max(axis=1)).ravel()


def sparse_distances(A: Any, B: Any, metric: str) -> Array:
    """Return all distances between two sets of `canonical` rows, under any metric of scipy's."""
    if metric in _POWERS:
        parts = (part for rows in (A, B) for part in (rows.indptr, rows.indices, rows.data))
        norms = _difference_norms(*parts, _POWERS[metric])
        return norms / A.shape[1] if metric == "hamming" else norms
    if metric == "jaccard":
        return _jaccard(A, B)
    if metric == "correlation":
        return _correlation(A, B)
    if metric in ("euclidean", "cosine"):
        return pairwise_distances(A, B, metric=metric)
    # The rest have no sparse form, so a few rows at a time are made dense.
    distances, size = np.empty((A.shape[0], B.shape[0])), batch_length(8 * A.shape[1])
    for left in blocks(A.shape[0], size):
        for right in blocks(B.shape[0], size):
            distances[left, right] = pairwise_distances(dense(A[left]), dense(B[right]), metric)
    return distances


def _jaccard(A: Any, B: Any) -> Array:
    both = dense(A.astype(bool).astype(float) @ B.astype(bool).T)
    either = np.diff(A.indptr)[:, None] + np.diff(B.indptr) - both
    return (either - both) / np.maximum(either, 1)


def _correlation(A: Any, B: Any) -> Array:
    (mean_a, length_a), (mean_b, length_b) = _centred_lengths(A), _centred_lengths(B)
    products = dense(A @ B.T) - A.shape[1] * np.outer(mean_a, mean_b)
    return np.clip(1 - products / np.outer(length_a, length_b), 0, 2)


def _centred_lengths(rows: Any) -> tuple[Array, Array]:
    """Return each row's mean, and its length about that mean, which is NaN if it is constant."""
    counts, means = np.diff(rows.indptr), rows.sum(axis=1) / rows.shape[1]
    deviations = rows.copy()
    deviations.data -= np.repeat(means, counts)
    squares = deviations.power(2).sum(axis=1) + (rows.shape[1] - counts) * means**2
    return means, np.sqrt(np.where(squares > 0, squares, np.nan))


@compiled()
def _difference_norms(
    bounds_a: Array,
    columns_a: Array,
    values_a: Array,
    bounds_b: Array,
    columns_b: Array,
    values_b: Array,
    power: float,
) -> Array:
    """Return Σ |a - b|^power, or the largest |a - b|, by merging each pair of rows."""
    norms = np.empty((len(bounds_a) - 1, len(bounds_b) - 1))
    for a in range(norms.shape[0]):
        for b in range(norms.shape[1]):
            i, end_a, j, end_b = bounds_a[a], bounds_a[a + 1], bounds_b[b], bounds_b[b + 1]
            total = 0.0
            while i < end_a and j < end_b:
                in_a, in_b = columns_a[i] <= columns_b[j], columns_b[j] <= columns_a[i]
                total = _add(total, in_a * values_a[i] - in_b * values_b[j], power)
                i, j = i + in_a, j + in_b
            for rest in range(i, end_a):
                total = _add(total, values_a[rest], power)
            for rest in range(j, end_b):
                total = _add(total, values_b[rest], power)
            norms[a, b] = total
    return norms


@compiled(inline="always")
def _add(total: float, difference: float, power: float) -> float:
    if power == 0:
        return total + (difference != 0)
    if power == 1:
        return total + abs(difference)
    return total + difference**2 if power == 2 else max(total, abs(difference))
