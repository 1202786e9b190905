"""Y's share of the k nearest rows, counted on sites: the distinct rows, with their copies.

Where a site straddles the k-th place, each of its copies counts in part. That is the mean over
all ways to break the tie, so equal rows get equal shares and favour neither sample.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .._compiled import compiled
from .._types import Array
from ..geometry._duplicates import distinct_rows

#: `nearest_neighbors` with its options set.
Search = Callable[..., tuple[Array, Array]]


class Sites:
    """The distinct rows of a matrix.

    Attributes
    ----------
    values : array or CSR matrix
        One row for each site.
    first, of_row : ndarray
        Each site's first row, and each row's site.
    copies : ndarray
        The number of rows at each site.
    merged : bool
        Whether each site also stands for the rows that are nearest to it.
    """

    def __init__(self, matrix: Any) -> None:
        self.first, self.of_row = distinct_rows(matrix)
        self.copies = np.bincount(self.of_row).astype(np.int32)
        self.tied = len(self.first) < len(self.of_row)
        self.values = matrix[self.first] if self.tied else matrix
        self.merged = False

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

    def count(self, labels: Array) -> Array:
        """Return the rows of Y at each site, for labels of shape (rows, B)."""
        if not self.tied:
            return labels
        return _sum_rows(self.copies, self._members, labels, self.copies.max())

    def masses(self, labels: Array, priors: Array) -> Array:
        """Return the rows at each site, weighted so that each sample counts for half of all."""
        in_y = self.count(labels)
        return (in_y / priors + (self.copies[:, None] - in_y) / (1 - priors)) / 2

    @cached_property
    def _members(self) -> Array:
        return np.argsort(self.of_row).astype(np.int32)


class Neighborhoods:
    """The k rows nearest to each of some points, given their ``nearest`` sites in order.

    Where those sites hold fewer than k rows, all of them count.
    """

    def __init__(self, nearest: Array, sites: Sites, k: int) -> None:
        self.k, nearest = k, nearest[:, :k]
        self.sizes = np.full(len(nearest), k)
        self.lengths, self.wholes = np.full(len(nearest), k, np.int32), nearest.ravel()
        filled, last = self.lengths, nearest[:, 0]
        if sites.tied:
            copies = sites.copies[nearest]
            self.sizes = np.minimum(copies.sum(axis=1), k)
            whole = np.cumsum(copies, axis=1, dtype=np.int32) <= k
            self.lengths, self.wholes = whole.sum(axis=1, dtype=np.int32), nearest[whole]
            filled = copies.sum(axis=1, where=whole)
            last = nearest[range(len(nearest)), np.minimum(self.lengths, nearest.shape[1] - 1)]
        part = (self.sizes - filled) / sites.copies[last]
        self.straddling = np.flatnonzero(part)
        self.last, self.part = last[self.straddling], part[self.straddling, None]
        #: The sum of the squared weights of the rows, which is 1/k without ties.
        self.concentration = (filled + part * (self.sizes - filled)) / self.sizes**2

    def shares(self, counts: Array) -> Array:
        """Return Y's shares, of shape (points, B), from its rows at each site."""
        sums = _sum_rows(self.lengths, self.wholes, counts, self.k)
        shares, some = sums / self.sizes[:, None], self.straddling
        shares[some] = np.minimum((sums[some] + self.part * counts[self.last]) / self.k, 1)
        return shares


def _sum_rows(lengths: Array, members: Array, counts: Array, largest: int) -> Array:
    """Sum the rows of ``counts`` over consecutive runs of ``members``, to at most ``largest``."""
    # No sum carries out of its own bytes, so one 64-bit addition serves several labellings.
    # Larger counts wrap here, but are in no run.
    lanes = np.zeros((len(counts), -(-counts.shape[1] // 8) * 8), np.min_scalar_type(largest))
    lanes[:, : counts.shape[1]] = counts
    sums = _sum_words(lengths, members, lanes.view(np.uint64))
    return sums.view(lanes.dtype)[:, : counts.shape[1]]


@compiled()
def _sum_words(lengths: Array, members: Array, words: Array) -> Array:
    sums, start = np.zeros((len(lengths), words.shape[1]), np.uint64), 0
    for run in range(len(lengths)):
        for position in range(start, start + lengths[run]):
            member = members[position]
            for word in range(words.shape[1]):
                sums[run, word] += words[member, word]
        start += lengths[run]
    return sums
