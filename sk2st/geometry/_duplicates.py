"""Equal rows, found once so that searches need only visit distinct ones."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from .._compiled import compiled
from .._types import Array


def distinct_rows(data: Any) -> tuple[Array, Array]:
    """Return where each distinct row first occurs, in order, and each row's number among them."""
    n_rows = data.shape[0]
    if not sparse.issparse(data) and len(np.unique(data[:, 0])) == n_rows:
        return np.arange(n_rows), np.arange(n_rows)
    seen: dict[bytes, int] = {}
    codes = np.fromiter((seen.setdefault(key, len(seen)) for key in _keys(data)), np.intp, n_rows)
    return np.unique(codes, return_index=True)[1], codes


def among_copies(
    codes: Array, nearest: Array, distances: Array, k: int, own: bool
) -> tuple[Array, Array]:
    """Turn each query's nearest distinct rows into its k nearest rows.

    With ``own``, the queries are the rows themselves, and ``nearest`` has a line for each
    distinct row. Queries take a row's copies in turn, so that all copies are used alike.
    """
    members, bounds = np.argsort(codes, kind="stable"), np.cumsum([0, *np.bincount(codes)])
    # A row reads on from its own place, and so is the last of its copies to be reached.
    places = np.argsort(members) if own else np.empty(0, np.intp)
    lines = codes if own else np.arange(len(nearest))
    return _deal(lines, places, members, bounds, nearest, distances, k)


def _keys(data: Any) -> Iterator[bytes]:
    if not sparse.issparse(data):
        # Adding zero makes -0.0 and 0.0 the same bytes.
        return ((row + 0.0).tobytes() for row in data)
    data = data.copy()
    data.sum_duplicates()
    data.eliminate_zeros()
    spans = (slice(*ends) for ends in pairwise(data.indptr))
    return (data.indices[span].tobytes() + data.data[span].tobytes() for span in spans)


@compiled()
def _deal(
    lines: Array, places: Array, members: Array, bounds: Array, nearest: Array, gaps: Array, k: int
) -> tuple[Array, Array]:
    indices, distances = np.empty((len(lines), k), np.int32), np.zeros((len(lines), k))
    dealt = np.zeros(len(bounds), np.int64)
    for query, line in enumerate(lines):
        filled = 0
        if len(places):
            start, size = bounds[line], bounds[line + 1] - bounds[line]
            filled = min(k, size - 1)
            for j in range(filled):
                indices[query, j] = members[start + (places[query] - start + 1 + j) % size]
        for rank, code in enumerate(nearest[line]):
            start, size = bounds[code], bounds[code + 1] - bounds[code]
            for _ in range(min(size, k - filled)):
                indices[query, filled] = members[start + dealt[code] % size]
                distances[query, filled] = gaps[line, rank]
                dealt[code] += 1
                filled += 1
    return indices, distances
