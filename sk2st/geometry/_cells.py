"""Neighbourhoods in nearly linear time, searched within the cells of a projection tree."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._types import Array

_INDEX_BITS = 11
_CELL_ROWS = 1500
# About this many balls of each size cover a row.
_COVER = 12


class Neighbourhoods(NamedTuple):
    """Balls of nearest rows, and two measures of crowding for every row."""

    #: For each size, the rows of each ball, as (balls, size).
    balls: list[Array]
    #: The mean squared distance to the nearest few rows.
    isolation: Array
    #: The same, relative to the distance of rows a few times further down the list.
    looseness: Array


def neighbourhoods(values: Array, sizes: list[int]) -> Neighbourhoods:
    """Find balls of the given sizes among shuffled rows; exactly, up to 1500 rows."""
    balls: list[list[Array]] = [[] for _ in sizes]
    isolation, looseness = np.empty((2, len(values)), np.float32)
    for cell in _cells(values, np.arange(len(values), dtype=np.int32)):
        nearest, squared = _sorted_neighbours(values[cell], max(*sizes, 64) + 1)
        for found, size in zip(balls, sizes, strict=True):
            centres = slice(-(-len(cell) * _COVER // size))
            # Some of many equal rows would be a random set, not a place.
            is_place = squared[centres, size] > 2 * squared[centres, 0]
            found.append(cell[nearest[centres, :size][is_place]])
        reach = min(64, len(cell))
        isolation[cell] = squared[:, 1 : max(reach // 8, 1) + 1].mean(axis=1)
        looseness[cell] = isolation[cell] / (squared[:, reach // 2 : reach].mean(axis=1) + 1e-30)
    return Neighbourhoods([np.concatenate(found) for found in balls], isolation, looseness)


def _cells(values: Array, rows: Array) -> Iterator[Array]:
    """Halve the rows along a direction of large spread until they are few. They stay in order."""
    if len(rows) <= _CELL_ROWS:
        yield rows
        return
    head = values[rows[:256]] - values[rows[:256]].mean(axis=0)
    # einsum, because BLAS rounds a row by its position and by the CPU, which would split ties.
    direction = head[0]
    for _ in range(3):
        direction = np.einsum("ij,i->j", head, np.einsum("ij,j->i", head, direction))
        direction /= np.abs(direction).max() + np.float32(1e-30)
    heights, half = np.einsum("ij,j->i", values.take(rows, axis=0), direction), len(rows) // 2
    median = np.partition(heights, half)[half]
    # Ties fall by position; argpartition would leave them to the CPU.
    is_low = heights < median
    is_low[np.flatnonzero(heights == median)[: half - is_low.sum()]] = True
    yield from _cells(values, rows[is_low])
    yield from _cells(values, rows[~is_low])


def _sorted_neighbours(values: Array, count: int) -> tuple[Array, Array]:
    """Return each row's nearest rows, itself first, and their squared distances."""
    n = len(values)
    centred = values.astype(np.float64) - values.mean(axis=0)
    norms, ones = np.einsum("ij,ij->i", centred, centred), np.ones(n)
    # Adding a trace of the norms keeps equal rows' distances equal, and positive, in float32.
    left = np.column_stack([centred, norms + 1e-9 * norms.max() + 1e-30, ones])
    squared = (left @ np.vstack([-2 * centred.T, ones, norms])).astype(np.float32)
    # Sorting keys that carry their index in the low bits is much faster than an argsort.
    # Counting the index from each row's own gives equal rows different neighbours.
    own, mask = np.arange(n, dtype=np.int32), np.int32(2**_INDEX_BITS - 1)
    keys = squared.view(np.int32)
    keys &= ~mask
    keys |= np.lib.stride_tricks.sliding_window_view(np.tile(own, 2), n)[:0:-1]
    if count < n:
        keys.partition(count)
    keys = np.sort(keys[:, :count])
    return ((keys & mask) + own[:, None]) % n, (keys & ~mask).view(np.float32)
