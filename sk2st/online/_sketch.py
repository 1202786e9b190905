"""Two streams in bounded memory: rows that wait, and sums over the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._random import stream
from .._types import Array
from ..calibration import PreparedTest
from ..samples import Rows, Sample
from ._basis import Basis, UnitDiscrepancy
from ._chunks import Side
from ._units import Deal, Tally, layout, repack, unit_size

#: Rows wait until there are this many, so that small chunks cost little.
WAITING_ROWS = 8192
_WAITING_CELLS = 2**24
_LEARNING_ROWS = 128, 2000
_NONE = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Sketch:
    """All that is kept of two streams. Every change returns a new one.

    A stream can go on with either sample alone, and landmarks from mostly one sample would
    give it away. So the rows that the basis is learned from are not tested, unless all the rows
    are still waiting and the choice among them is blind to the labels.
    """

    #: Makes a basis from shuffled rows.
    learn: Callable[[Array], Basis]
    n_components: int
    seed: int
    basis: Basis | None = None
    tallies: tuple[Tally, ...] = ()
    #: Pieces of either sample, in order of arrival.
    waiting: tuple[Side, ...] = ()

    def extended(self, sides: Sequence[Side]) -> "Sketch":
        """Add rows. Those that must wait are copied, and the rest are read in blocks."""
        sides = [side for side in sides if len(side)]
        if not sides:
            return self
        limit = min(WAITING_ROWS, _WAITING_CELLS // sides[0].table.shape[1])
        if sum(map(len, [*self.waiting, *sides])) < max(limit, 1024):
            copies = [Side(side.values().copy(), side.label) for side in sides]
            return replace(self, waiting=tuple(_joined([*self.waiting, *copies])))
        sides = [*self.waiting, *sides]
        if self.basis is not None:
            return self._summed(self.basis, sides)
        rng = stream(self.seed, "learn")
        spent = [np.sort(rng.choice(n, self._spare(n), replace=False)) for n in map(len, sides)]
        taken = [side.only(rows) for side, rows in zip(sides, spent, strict=True)]
        return self._summed(self._learned(taken), sides, spent)

    def emptied(self) -> "Sketch":
        """Return a sketch of no rows with the same basis, or with one from the waiting rows."""
        basis = self.basis or self._learned(self.waiting)
        return replace(self, basis=basis, tallies=(), waiting=())

    def merged(self, other: "Sketch") -> "Sketch":
        """Join the sketch of other rows."""
        if other.basis is None:
            return self.extended(other.waiting)
        if self.basis is None:
            return other.extended(self.waiting)
        if self.basis != other.basis:
            raise ValueError(
                "These tests chose different landmarks or bandwidths, so their sums cannot be "
                "added. Give one test its first chunk, and make the others with its spawn()."
            )
        joined = self._summed(self.basis, self.waiting, tallies=other.tallies)
        return joined.extended(other.waiting)

    @cached_property
    def settled(self) -> "Sketch":
        """Return the sketch for a stream that ends here, with no rows waiting."""
        return self._summed(self.basis or self._learned(self.waiting), self.waiting)

    @property
    def unit_size(self) -> int:
        """The number of rows in each unit that is compared."""
        return unit_size(*(tally.n_rows for tally in self.tallies))

    def prepared(self) -> PreparedTest:
        """Return the statistic of a settled sketch, whose units stand in for rows."""
        assert self.basis is not None
        sums = [tally.sums[tally.sizes == self.unit_size] for tally in self.tallies]
        labels = np.repeat(np.arange(2, dtype=np.uint8), [len(part) for part in sums])
        order = stream(self.seed, "shuffle").permutation(len(labels))
        means = np.concatenate(sums)[order] / self.unit_size
        sample = Sample(Rows(means), labels[order], order)
        return PreparedTest(UnitDiscrepancy(self.basis, means), sample)

    def _spare(self, n_rows: int) -> int:
        """Return how many rows to learn from: enough, and more to catch rare values if cheap."""
        wanted = max(self.n_components, int(np.clip(n_rows // 200, *_LEARNING_ROWS)))
        return min(wanted, n_rows // 16)

    def _learned(self, sides: Sequence[Side]) -> Basis:
        values = np.concatenate([side.values() for side in sides])
        return self.learn(stream(self.seed, "landmarks").permutation(values))

    def _summed(
        self,
        basis: Basis,
        sides: Sequence[Side],
        spent: Sequence[Array] = (),
        tallies: Sequence[Tally] = (),
    ) -> "Sketch":
        """Repack the units, with other ``tallies``, and deal out all but the ``spent`` rows."""
        empty = Tally(_NONE, np.empty((0, basis.width)))
        old = [[empty, *self.tallies[k : k + 1], *tallies[k : k + 1]] for k in (0, 1)]
        counts = [sum(tally.n_rows for tally in parts) for parts in old]
        pieces = list(zip(sides, spent or [_NONE] * len(sides), strict=True))
        totals = list(counts)
        for side, skipped in pieces:
            totals[side.label] += len(side) - len(skipped)
        size, rng = unit_size(*totals), stream(self.seed, "units", sum(counts))
        for side, skipped in pieces:
            counts[side.label] += len(side) - len(skipped)
            tally, room = repack(old[side.label], layout(counts[side.label], size), rng)
            tally.sums[...] += basis.sum_units(side, Deal(room, int(rng.integers(2**62)), skipped))
            old[side.label] = [tally]
        new = [
            parts[0] if len(parts) == 1 else repack(parts, layout(total, size), rng)[0]
            for parts, total in zip(old, totals, strict=True)
        ]
        return replace(self, basis=basis, tallies=tuple(new), waiting=())


def _joined(pieces: Sequence[Side]) -> list[Side]:
    tables = [[piece.table for piece in pieces if piece.label == k] for k in (0, 1)]
    return [Side(np.concatenate(parts), k) for k, parts in enumerate(tables) if parts]
