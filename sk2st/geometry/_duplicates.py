"""Equal rows, found once so that searches need only visit distinct ones."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._types import Array
from ..samples._recurrence import equal_rows
from ._label_sums import set_sums
from ._sparse import canonical

#: `nearest_neighbors` with its options set.
Search = Callable[..., tuple[Array, Array]]


class Sites:
    """The distinct rows of an array or a CSR matrix, in the order in which they first occur.

    Attributes
    ----------
    values : array or CSR matrix
        One row for each site.
    first, of_row : ndarray
        Each site's first row, and each row's site.
    copies : ndarray
        The number of rows at each site.
    tied : bool
        Whether any site has several rows.
    merged : bool
        Whether each site also stands for the rows that are nearest to it.
    """

    def __init__(self, matrix: Any) -> None:
        self.first, self.of_row = distinct_rows(matrix)
        self.copies = np.bincount(self.of_row).astype(np.int32)
        self.tied, self.merged = len(self.first) < len(self.of_row), False
        self.values = matrix[self.first] if self.tied else matrix

    def __len__(self) -> int:
        return len(self.copies)

    def merge(self, count: int, search: Search) -> None:
        """Keep about ``count`` of the shuffled sites, and move the others' rows to the nearest."""
        _, distances = search(self.values[:count], 1, queries=self.values)
        # The farthest are kept too, so that outliers do not vanish into the edge of the bulk.
        farthest = np.argsort(-distances[:, 0], kind="stable")[: count // 4]
        kept = np.union1d(np.arange(count), farthest)
        nearest = search(self.values[kept], 1, queries=self.values)[0][:, 0]
        nearest[kept] = np.arange(len(kept))
        self.first, self.of_row = self.first[kept], nearest[self.of_row]
        self.values, self.copies = self.values[kept], np.bincount(self.of_row).astype(np.int32)
        self.tied = self.merged = True

    def nearest(self, count: int, search: Search) -> Array:
        """Return each site, followed by up to ``count`` of its nearest others."""
        own, count = np.arange(len(self), dtype=np.int32)[:, None], min(count, len(self) - 1)
        return np.hstack([own, search(self.values, count)[0]]) if count else own

    def count(self, labels: Array) -> Array:
        """Sum labels of shape (rows, B), which may be real numbers, over each site."""
        if not self.tied:
            return labels
        return set_sums(*self._sets, labels, np.float64 if labels.dtype.kind == "f" else np.int32)

    def among_copies(
        self, nearest: Array, distances: Array, k: int, own: bool
    ) -> tuple[Array, Array]:
        """Turn each query's nearest sites into its k nearest rows.

        With ``own``, the queries are the rows themselves, and ``nearest`` has a line for each
        site. Queries take a site's copies in turn, so that all copies are used alike.
        """
        bounds, members = self._sets
        if own:
            nearest = np.insert(nearest, 0, np.arange(len(self)), axis=1)[self.of_row]
            distances = np.insert(distances, 0, 0, axis=1)[self.of_row]
        others = self.copies[nearest]
        others[:, 0] -= own
        taken = among_nearest(others, k)
        site, distances = (np.repeat(a, taken.ravel()).reshape(-1, k) for a in (nearest, distances))
        is_own = own & (site == nearest[:, :1])
        keys = np.where(is_own, -1, site).ravel()
        turns = pd.Series(keys).groupby(keys).cumcount().to_numpy().reshape(-1, k)
        if own:
            # A row reads on from its own place, and so is the last of its copies to be reached.
            places = np.argsort(members) - bounds[self.of_row]
            turns = np.where(is_own, places[:, None] + 1 + np.arange(k), turns)
        return members[bounds[site] + turns % self.copies[site]], distances

    @cached_property
    def _sets(self) -> tuple[Array, Array]:
        members = np.argsort(self.of_row, kind="stable").astype(np.int32)
        return np.append(0, np.cumsum(self.copies)), members


def distinct_rows(data: Any) -> tuple[Array, Array]:
    """Return where each distinct row first occurs, in order, and each row's number among them."""
    rows = np.arange(data.shape[0])
    # One continuous column tells all rows apart.
    if not sparse.issparse(data) and len(np.unique(data[:, 0])) == len(rows):
        return rows, rows.copy()
    first = equal_rows([_as_bytes(data)], len(rows))
    is_first = first == rows
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[first]


def among_nearest(copies: Array, k: int) -> Array:
    """Return how many of each site's copies are among the k nearest rows.

    Each line of ``copies`` has the sites near one point, nearest first.
    """
    nearer = copies.cumsum(axis=1, dtype=copies.dtype) - copies
    return np.clip(k - nearer, 0, copies)


def _as_bytes(data: Any) -> Array:
    if not sparse.issparse(data):
        # Adding zero makes -0.0 and 0.0 the same bytes.
        data = np.add(data, 0.0, order="C")
        return data.view(f"V{data[0].nbytes}")[:, 0].astype(object)
    data = canonical(data)
    spans = (slice(*ends) for ends in pairwise(data.indptr))
    return np.fromiter((data.indices[s].tobytes() + data.data[s].tobytes() for s in spans), object)
