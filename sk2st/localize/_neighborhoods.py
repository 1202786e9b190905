"""Y's share of the k nearest rows, counted on sites: the distinct rows, with their copies.

Where a site straddles the k-th place, each of its copies counts in part. That is the mean over
all ways to break the tie, so equal rows get equal shares and favour neither sample.
"""

from typing import Any

import numpy as np

from .._compiled import compiled
from .._types import Array
from ..geometry._duplicates import distinct_rows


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
    """

    def __init__(self, matrix: Any) -> None:
        self.first, self.of_row = distinct_rows(matrix)
        self.copies = np.bincount(self.of_row).astype(np.int32)
        self.tied = len(self.first) < len(self.of_row)
        self.values = matrix[self.first] if self.tied else matrix

    def __len__(self) -> int:
        return len(self.copies)

    def count(self, labels: Array) -> Array:
        """Return the rows of Y at each site, for labels of shape (rows, B)."""
        if not self.tied:
            return labels
        members = np.argsort(self.of_row).astype(np.int32)
        return _sum_rows(self.copies, members, labels, self.copies.max())


class Neighborhoods:
    """The k rows nearest to each of some points, given their ``nearest`` sites in order."""

    def __init__(self, nearest: Array, sites: Sites, k: int) -> None:
        self.k, nearest = k, nearest[:, :k]
        self.lengths, self.wholes = np.full(len(nearest), k, np.int32), nearest.ravel()
        filled, last = self.lengths, nearest[:, 0]
        if sites.tied:
            copies = sites.copies[nearest]
            whole = np.cumsum(copies, axis=1, dtype=np.int32) <= k
            self.lengths, self.wholes = whole.sum(axis=1, dtype=np.int32), nearest[whole]
            filled = copies.sum(axis=1, where=whole)
            last = nearest[range(len(nearest)), np.minimum(self.lengths, nearest.shape[1] - 1)]
        part = (k - filled) / sites.copies[last]
        self.straddling = np.flatnonzero(part)
        self.last, self.part = last[self.straddling], part[self.straddling, None]
        #: The sum of the squared weights of the rows, which is 1/k without ties.
        self.concentration = (filled + part * (k - filled)) / k**2

    def shares(self, counts: Array) -> Array:
        """Return Y's shares, of shape (points, B), from its rows at each site."""
        sums = _sum_rows(self.lengths, self.wholes, counts, self.k)
        shares = sums / self.k
        some = self.straddling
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
