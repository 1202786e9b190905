"""A sample of any length as a few sums, each over a random unit of its rows.

Under the null, units of one size are exchangeable between the samples just as rows are, so
permuting them is exact. The observed mean difference is that of the rows themselves. Sizes are
powers of two, so that the units of a short stream pack exactly into those of a longer one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import uint64

from .._compiled import compiled
from .._types import Array
from ..design._draws import _mix

#: The most units of one size that a sample keeps.
MAX_UNITS = 512
#: The smaller sample keeps at least this many, so its incomplete unit is a small loss.
MIN_UNITS = 16


class Tally(NamedTuple):
    """One sample's units."""

    #: The number of rows in each.
    sizes: Array
    #: The sums of their rows' features.
    sums: Array

    @property
    def n_rows(self) -> int:
        """The number of rows in all."""
        return int(self.sizes.sum())


def unit_size(n_x: int, n_y: int) -> int:
    """Return the size of the units that are compared. It never falls as rows are added."""
    size = 1
    while max(n_x, n_y) // size > MAX_UNITS and min(n_x, n_y) // (2 * size) >= MIN_UNITS:
        size *= 2
    return size


def layout(n_rows: int, compared: int) -> Array:
    """Return the sizes, largest first, of the units that hold ``n_rows``.

    Below the compared size only a remainder is kept. A sample that is far ahead of the other
    also has larger units, which are compared once the other catches up.
    """
    sizes: list[int] = []
    size, count = 1, n_rows
    while count:
        pairs = count // 2 if size < compared else max(0, (count - MAX_UNITS + 1) // 2)
        sizes += [size] * (count - 2 * pairs)
        size, count = 2 * size, pairs
    return np.array(sizes[::-1], np.int64)


def repack(tallies: Sequence[Tally], sizes: Array, rng: np.random.Generator) -> tuple[Tally, Array]:
    """Pour old units whole into units of the given sizes; also return the room left in each."""
    old = np.concatenate([tally.sizes for tally in tallies])
    # As in a reservoir, a unit stays put with its tally's share of the rows. The units of each
    # size then come evenly from the whole stream, and not from its end.
    shares = [np.full(len(tally.sizes), tally.n_rows / max(sizes.sum(), 1)) for tally in tallies]
    stays = rng.random(len(old)) < np.concatenate(shares)
    target, free = np.full(len(old), -1), np.ones(len(sizes), bool)
    for size in np.unique(old):
        slots = np.flatnonzero(sizes == size)
        units = rng.permutation(np.flatnonzero(stays & (old == size)))[: len(slots)]
        target[units] = slots[: len(units)]
        free[target[units]] = False
    # Laid end to end, largest first, powers of two never straddle the end of a new unit.
    moved = rng.permutation(np.flatnonzero(target < 0))
    moved = moved[np.argsort(-old[moved], kind="stable")]
    ends = np.cumsum(sizes[free])
    target[moved] = np.flatnonzero(free)[np.searchsorted(ends, np.cumsum(old[moved]))]

    sums, start = np.zeros((len(sizes), tallies[0].sums.shape[1])), 0
    for tally in tallies:
        add_rows(sums, 0, target[start : (start := start + len(tally.sizes))], tally.sums)
    room = sizes - np.bincount(target, old, len(sizes)).astype(np.int64)
    return Tally(sizes, sums), room


@dataclass(frozen=True, eq=False)
class Deal:
    """A random assignment of new rows to the room in some units.

    A row's unit follows from its position alone, so blocks can be summed in any order and
    anywhere, and neither the blocks nor any sorting of the rows affects the test.
    """

    room: Array
    key: int
    #: The increasing positions of rows that go to no unit.
    skipped: Array

    def units(self, start: int, stop: int) -> Array:
        """Return the unit of each row in a range of positions, or -1."""
        positions = np.arange(start, stop)
        before, through = (np.searchsorted(self.skipped, positions, s) for s in ("left", "right"))
        dealt, ends = before == through, np.cumsum(self.room)
        places = _shuffle((positions - before)[dealt], int(self.room.sum()), self.key)
        units = np.full(len(positions), -1)
        units[dealt] = np.searchsorted(ends, places, "right")
        return units


@compiled()
def add_rows(sums: Array, offset: int, units: Array, rows: Array) -> None:
    """Add each row to its unit's sums, from column ``offset`` on; unit -1 is none."""
    for i in range(len(units)):
        if units[i] >= 0:
            total, row = sums[units[i], offset:], rows[i]
            for j in range(len(row)):
                total[j] += row[j]


@compiled()
def _shuffle(positions: Array, count: int, key: int) -> Array:
    """Apply a keyed permutation of ``range(count)``: a Feistel network, walked back into range."""
    bits = 1
    while 1 << 2 * bits < count:
        bits += 1
    half, mask = uint64(bits), uint64((1 << bits) - 1)
    places = np.empty_like(positions)
    for i in range(len(positions)):
        place = uint64(positions[i])
        while True:
            left, right = place >> half, place & mask
            for turn in range(6):
                left, right = right, left ^ (_mix(uint64(key + (turn << 40)) + right) & mask)
            place = (left << half) | right
            if place < uint64(count):
                break
        places[i] = place
    return places
