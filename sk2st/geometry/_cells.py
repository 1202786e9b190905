"""Neighbourhoods in nearly linear time, searched within the cells of a projection tree."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._compiled import compiled
from .._types import Array

_INDEX_MASK = np.int32(2**11 - 1)
# Cells shrink from the first size to the second as the rows grow, to bound the pairs compared.
_CELL_ROWS, _LEAST_CELL_ROWS, _PAIRS = 1500, 300, 2**23
# About this many balls of each size cover a row, until there are the most.
_COVER, _MAX_BALLS = 12, 4096


class Neighbourhoods(NamedTuple):
    """Balls of nearest rows, and two measures of crowding for every row."""

    #: For each size, the rows of each ball, as (balls, size).
    balls: list[Array]
    #: For each size, how much closer each ball's rows lie than those around it.
    tightness: list[Array]
    #: The mean squared distance to the nearest few rows.
    isolation: Array
    #: The same, relative to the distance of rows a few times further down the list.
    looseness: Array


def neighbourhoods(values: Array, sizes: list[int]) -> Neighbourhoods:
    """Find balls of the given sizes among shuffled float32 rows; exactly, up to 1500 rows."""
    n_rows, columns, found = len(values), np.ascontiguousarray(values.T), []
    isolation, looseness = np.empty((2, n_rows), np.float32)
    most = int(np.clip(_PAIRS // n_rows, _LEAST_CELL_ROWS, _CELL_ROWS))
    for rows in _cells(columns, np.arange(n_rows, dtype=np.int32), most):
        keys, count = _keys(columns.take(rows, axis=1)), max(*sizes, 64) + 1
        if 3 * count < len(rows):
            keys.partition(count)
            keys = keys[:, :count].copy()
        keys.sort()
        isolation[rows], looseness[rows] = _crowding(keys)
        shares = (min(_COVER / size, _MAX_BALLS / n_rows, 1) for size in sizes)
        found.append(
            [
                _balls(keys, rows, size, min(2 * size, count - 1), math.ceil(share * len(rows)))
                for size, share in zip(sizes, shares, strict=True)
            ]
        )
    balls, tightness = (
        [np.concatenate([own[k] for own in by_cell]) for by_cell in zip(*found, strict=True)]
        for k in (0, 1)
    )
    return Neighbourhoods(balls, tightness, isolation, looseness)


def _cells(columns: Array, rows: Array, most: int) -> Iterator[Array]:
    """Halve the rows along a direction of large spread until they are few. They stay in order."""
    if len(rows) <= most:
        yield rows
        return
    heights = _heights(columns, rows)
    halves = _halves(rows, heights, np.partition(heights, len(rows) // 2)[len(rows) // 2])
    del heights
    for half in halves:
        yield from _cells(columns, half, most)


@compiled()
def _heights(columns: Array, rows: Array) -> Array:
    """Project on the first rows' leading axis. BLAS would round equal rows differently."""
    head = np.empty((len(columns), min(len(rows), 128)))
    for j, i in np.ndindex(head.shape):
        head[j, i] = columns[j, rows[i]]
    for column in head:
        column -= column.mean()
    direction = head[:, 0].copy()
    for _ in range(3):
        along = np.zeros(head.shape[1])
        for j in range(len(head)):
            for i in range(len(along)):
                along[i] += direction[j] * head[j, i]
        for j in range(len(head)):
            direction[j] = 0
            for i in range(len(along)):
                direction[j] += along[i] * head[j, i]
        direction /= np.abs(direction).max() + 1e-30
    heights = np.zeros(len(rows), np.float32)
    for j in range(len(columns)):
        column, factor = columns[j], np.float32(direction[j])
        for i in range(len(heights)):
            heights[i] += factor * column[np.uint32(rows[i])]
    return heights


@compiled()
def _halves(rows: Array, heights: Array, median: float) -> tuple[Array, Array]:
    """Return the lower half of the rows and the upper; ties fall by position."""
    half = len(heights) // 2
    spare, low, high = half - (heights < median).sum(), 0, half
    order = np.empty_like(rows)
    for i, height in enumerate(heights):
        takes_spare = (height == median) & (spare > 0)
        is_low = (height < median) | takes_spare
        order[low if is_low else high] = rows[i]
        low, high, spare = low + is_low, high + 1 - is_low, spare - takes_spare
    return order[:half], order[half:]


@compiled()
def _keys(columns: Array) -> Array:
    """Return the squared distances as integers, whose low bits count on from a row to the other.

    Sorting those is much faster than an argsort, and gives equal rows different neighbours.
    """
    n = columns.shape[1]
    squared = np.zeros((n + 1, n), np.float32)
    for i in range(0, n, 2):
        first, second, other = squared[i], squared[i + 1], min(i + 1, n - 1)
        for j in range(0, len(columns), 2):
            a, b = columns[j], columns[min(j + 1, len(columns) - 1)]
            again = np.float32(j + 1 < len(columns))
            p, q, r, s = a[i], b[i], a[other], b[other]
            for k in range(n):
                first[k] += (a[k] - p) ** 2 + again * (b[k] - q) ** 2
                second[k] += (a[k] - r) ** 2 + again * (b[k] - s) ** 2
    keys = squared[:n].view(np.int32)
    for i in range(n):
        row = keys[i]
        for k in range(n):
            row[k] = row[k] & ~_INDEX_MASK | np.int32(k - i + n * (k < i))
    return keys


@compiled(fastmath=True)
def _crowding(keys: Array) -> tuple[Array, Array]:
    reach = min(64, len(keys))
    squared = (keys[:, :reach] & ~_INDEX_MASK).astype(np.int32).view(np.float32)
    isolation, looseness = np.empty(len(keys)), np.empty(len(keys))
    for i, row in enumerate(squared):
        isolation[i] = row[1 : max(reach // 8, 1) + 1].mean()
        looseness[i] = isolation[i] / (row[reach // 2 :].mean() + 1e-30)
    return isolation, looseness


def _balls(keys: Array, rows: Array, size: int, outer: int, count: int) -> tuple[Array, Array]:
    """Return about ``count`` balls and their tightness: a quarter the tightest, the rest random."""
    # The bits of a positive float grow as its logarithm does.
    inner, outer = keys[:, size // 2], min(outer, len(rows) - 1)
    tightness = (keys[:, outer] | _INDEX_MASK) - (inner | _INDEX_MASK)
    chosen = np.arange(len(rows)) < count - count // 4
    if count >= 4:
        chosen |= tightness > np.partition(tightness, -(count // 4) - 1)[-(count // 4) - 1]
    # Some of many equal rows would be a random set, not a place.
    centres = np.flatnonzero(chosen & (keys[:, size] > _INDEX_MASK))
    places = centres[:, None] + (keys[centres, :size] & _INDEX_MASK)
    balls = rows.take(places, mode="wrap").astype(np.int32)
    return balls, tightness[centres]
