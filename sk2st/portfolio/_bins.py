"""Each column as small integers to count: quantile bins, or categories by falling frequency."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._compiled import compiled
from .._types import Array
from ..samples import Rows
from ..samples._columns import Column

_MAX_LEVELS = 4096


@dataclass(frozen=True, eq=False)
class Coded:
    """The numbers of a column, one component of its vectors, or its categories."""

    column: Column
    #: The column's position in the table.
    source: int
    codes: Array
    #: The rows in each bin. Numbers that are missing have the code ``len(counts)``.
    counts: Array
    #: Of numbers: the values, and for each bin after the first, the two that its edge lies between.
    values: Any = None
    edges: Any = None
    component: int | None = None
    #: Of categories: the one of each code, or None for a missing value.
    levels: tuple[str | None, ...] = ()

    def frequent(self, least: int) -> tuple[Array, int]:
        """Return codes in which categories of fewer rows share the last, and how many do not."""
        count = min(int(np.sum(self.counts >= least)), _MAX_LEVELS)
        return self.codes if count == len(self.counts) else np.minimum(self.codes, count), count

    def coarse(self, n_bins: int) -> Array:
        """Return for each code one of about ``n_bins`` bins, as uint8.

        Rare categories share the last bin, and missing numbers have one of their own.
        """
        counts = self.counts
        if self.levels:
            merged = np.minimum(np.arange(len(counts)), min(n_bins - 1, int(np.sum(counts >= 5))))
        else:
            merged = ((counts.cumsum() - counts / 2) / counts.sum() * n_bins).astype(int)
            # Few values stay apart, however unevenly they occur.
            merged = merged if len(counts) > n_bins else np.arange(len(counts))
            merged = np.append(merged, [n_bins] * int(counts.sum() < len(self.codes)))
        return np.unique(merged, return_inverse=True)[1].astype(np.uint8)


def coded(rows: Rows) -> list[Coded]:
    """Return the parts of the columns that vary."""
    parts = []
    for source, column in enumerate(rows.columns):
        if column.values is not None:
            for k, values in enumerate(column.components):
                codes, counts, edges = quantile_bins(values)
                component = k if column.kind == "vector" else None
                parts.append(Coded(column, source, codes, counts, values, edges, component))
        if column.codes is not None:
            parts.append(_categories(column, source))
    return [part for part in parts if 0 < part.counts.max(initial=0) < len(rows)]


def quantile_bins(values: Array) -> tuple[Array, Array, Array]:
    """Return uint8 codes, the count of each, and the values on either side of each edge.

    Bins are even in the bulk and shrink towards both ends. Equal values share a bin, and NaN gets
    the code after the last.
    """
    values = np.ascontiguousarray(values)
    ordered = np.sort(values)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    places = (_cuts(len(ordered)) * len(ordered)).astype(int)[: len(ordered)]
    low, high = (ordered.searchsorted(ordered[places], side) for side in ("left", "right"))
    bounds = np.unique([0, *np.where(places - low <= high - places, low, high), len(ordered)])
    edges = ordered[bounds[1:-1, None] - [1, 0]]
    return _find_bins(values, edges[:, 1].copy()), np.diff(bounds), edges


def normal_scores(counts: Array) -> Array:
    """Return the normal score of each bin, and NaN for a missing value."""
    return np.append(ndtri((counts.cumsum() - counts / 2) / counts.sum()), np.nan).astype("f4")


def _categories(column: Column, source: int) -> Coded:
    counts = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)
    # Levels are numbered as they are met, so equal counts fall at random.
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    places = np.zeros(len(counts), np.min_scalar_type(len(order)))
    places[order] = np.arange(len(order))
    levels = tuple(np.array([None, *column.levels], object)[order])
    return Coded(column, source, np.roll(places, -1)[column.codes], counts[order], levels=levels)


@cache
def _cuts_of(n_bins: int, n_steps: int) -> Array:
    ends = 0.5 ** (np.arange(1, n_steps + 1) / 2) / n_bins
    return np.concatenate([ends[::-1], np.arange(1, n_bins) / n_bins, 1 - ends])


def _cuts(n_rows: int) -> Array:
    n_bins = int(np.clip(min(2 * n_rows**0.5, n_rows / 6) // 8 * 8, 4, 128))
    return _cuts_of(n_bins, min(int(2 * np.log2(max(n_rows / n_bins / 3, 1))), 60))


@compiled()
def recode(codes: Array, table: Array) -> Array:
    """Return ``table[codes]``, without widening the codes first."""
    recoded = np.empty(len(codes), table.dtype)
    for i in range(len(codes)):
        recoded[i] = table[codes[i]]
    return recoded


@compiled()
def _find_bins(values: Array, edges: Array) -> Array:
    """Count the edges up to each value, by a binary search without branches."""
    padded = np.full(256, np.nan, values.dtype)
    # Loops, here and elsewhere, since assigning to a slice takes seconds to compile.
    for k, edge in enumerate(edges):
        padded[k] = edge
    codes = np.empty(len(values), np.uint8)
    for i, value in enumerate(values):
        code = np.uint32(0)
        for step in (128, 64, 32, 16, 8, 4, 2, 1):
            code += np.uint32(step) * np.uint32(padded[np.uint32(code + step - 1)] <= value)
        codes[i] = code if value == value else len(edges) + 1
    return codes
