"""Rows that are passed again, which would be false evidence if they were counted again.

What recurs beyond chance counts once where it can be picked out, and raises otherwise.
"""

import math
import warnings
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import bdtr

from .._types import Array
from ..samples._recurrence import hash_rows, is_resampled
from ._chunks import Chunk, Side

#: What has a probability below exp(-_BEYOND_CHANCE) is not chance.
_BEYOND_CHANCE = 20
# The most that is examined of a chunk, and remembered of a stream.
_MAX_ROWS, _MAX_CELLS, _MAX_CHUNKS = 4096, 2**20, 1024
_REPEATED = (
    "Rows of {} recur more often than chance explains, and counting a row twice would give a "
    "wrong p-value. Pass each row once: drop duplicates, pass only the new rows of a window or a "
    "growing table, and give a reference by partial_fit(X) and each batch by partial_fit(Y=Y)."
)
_OR_DIFFERENT = "If they are not copies, the samples differ, since the other lacks these rows."


@dataclass(frozen=True, eq=False)
class Recent:
    """One sample's latest rows."""

    hashes: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    #: The values of some that are equal to another.
    recurring: Array | None = None

    @cached_property
    def counted(self) -> tuple[Array, Array]:
        """The distinct hashes, and how often each occurs."""
        return np.unique(self.hashes, return_counts=True)

    def extended(self, values: Array, hashes: Array) -> "Recent":
        """Add rows, and forget the oldest."""
        distinct, first, counts = np.unique(hashes, return_index=True, return_counts=True)
        new = values[first[(counts > 1) | np.isin(distinct, self.counted[0], assume_unique=True)]]
        if self.recurring is not None:
            new = np.vstack([self.recurring, new])
        most = max(64, _MAX_ROWS // values.shape[1])
        return Recent(np.append(self.hashes, hashes)[-_MAX_ROWS:], new[-most:].copy())

    def overlaps(self, values: Array, hashes: Array, improbability: Array) -> bool:
        """Tell whether new rows begin with a stretch of these, or were drawn from them."""
        # Any three rows can recur by chance.
        if len(hashes) <= 3:
            return False
        end = improbability.searchsorted(_BEYOND_CHANCE + math.log(_MAX_ROWS))
        begins = end < len(hashes) and hashes[: end + 1].tobytes() in self.hashes.tobytes()
        # Sorted chunks begin alike by nature.
        steps = np.diff(values[:, 0])
        is_sorted = (steps > 0).any() != (steps < 0).any()
        return bool(begins and not is_sorted) or is_resampled(hashes, self.hashes)

    def has_copies(self, other: "Recent") -> bool:
        """Tell whether over 1% of the rows recur, though neither by nature nor by rounding."""
        if self.recurring is None or not len(self.recurring):
            return False
        n_rows, (distinct, counts) = len(self.hashes), self.counted
        distinct, counts = distinct[counts > 1], counts[counts > 1]
        # A value that is common by nature is in both samples. Allow for ten times less of that.
        n_shared = np.isin(distinct, other.counted[0], assume_unique=True).sum()
        if 100 * len(counts) <= n_rows or 10 * n_shared >= len(counts):
            return False
        shared = 1 - (n_rows / (n_rows + len(other.hashes))) ** counts
        if bdtr(10 * n_shared, len(counts), shared.mean()) > math.exp(-_BEYOND_CHANCE):
            return False
        # Samples that differ need not share their values, so rounding must be ruled out too.
        chance = math.prod(map(_chance_of_tie, np.unique(self.recurring, axis=0).T))
        return len(counts) > 10 * chance * math.comb(n_rows, 2)


@dataclass(frozen=True, eq=False)
class Untied:
    """Each sample's rows while none tie by nature, so that any row seen before is a copy."""

    hashes: tuple[Array, ...] = (np.empty(0, np.uint64),) * 2
    #: How many pairs of rows could have tied.
    n_pairs: int = 0

    def extended(self, k: int, hashes: Array) -> tuple["Untied | None", Array]:
        """Add rows to sample ``k``; return None if they tie, and which of them are new."""
        new, other = np.ones(len(hashes), bool), self.hashes[1 - k]
        if len(np.unique(hashes)) < len(hashes) or np.isin(other, hashes).any():
            return None, new
        n_pairs = self.n_pairs + math.comb(len(hashes), 2) + len(hashes) * len(other)
        # Fewer than 50 rows can be all distinct even in coarse data.
        if n_pairs >= math.comb(50, 2):
            new = ~np.isin(hashes, self.hashes[k])
        own = np.append(self.hashes[k], hashes[new])[-8 * _MAX_ROWS :]
        return Untied((other, own) if k else (own, other), n_pairs), new


@dataclass(frozen=True, eq=False)
class Run:
    """A chunk of X and its immediate repeats, which wait until they can be told from chance."""

    values: Array
    improbability: float
    is_first: bool
    n_repeats: int = 0

    def followed_by(self, side: Side, new: "Run | None") -> tuple[Side, "Run | None"]:
        """Return the rows that now count, and the run that goes on.

        A fixed reference never ends its run. A run that does end counts in full, unless it was
        too long for chance.
        """
        each = self.improbability
        if new and np.array_equal(new.values, self.values) and (each or self.is_first):
            return side.emptied(), replace(self, n_repeats=self.n_repeats + 1)
        if self.n_repeats and self.n_repeats * each <= _BEYOND_CHANCE:
            side = Side(np.vstack([*[self.values] * self.n_repeats, side.values()]), 0)
        return side, new


@dataclass(frozen=True, eq=False)
class Seen:
    """A bounded record of earlier chunks and rows."""

    #: The sample, length and checksums of each chunk that is too varied to recur by chance.
    chunks: tuple[tuple[int, ...], ...] = ()
    recent: tuple[Recent, ...] = (Recent(), Recent())
    #: The last chunk of X, if it was not so varied.
    run: Run | None = None
    untied: Untied | None = Untied()

    def sift(self, chunk: Chunk) -> tuple[Chunk, "Seen"]:
        """Return the part of a chunk that is new, and the record with it added."""
        most = _MAX_CELLS // chunk.rows.n_features
        fresh, chunks, recent, run = [*chunk.sides], self.chunks, [*self.recent], self.run
        untied = self.untied
        for side in filter(len, chunk.sides):
            k, values = side.label, side.values(slice(np.clip(most, 64, _MAX_ROWS)))
            if len(values) == len(side):
                # They are loaded and rounded now, which need not be done again.
                fresh[k] = side = Side(values, k)
            hashes = hash_rows(values)
            logs = _improbability(hashes)
            if is_varied := logs[-1] > _BEYOND_CHANCE:
                key = k, len(side), zlib.crc32(hashes.tobytes()), int(hashes.sum())
                # A fixed reference moves to the end each time, so it is never forgotten.
                chunks = (*(own for own in chunks if own != key), key)[-_MAX_CHUNKS:]
                if key in self.chunks:
                    fresh[k] = side.emptied()
                    continue
            if untied:
                untied, is_new = untied.extended(k, hashes)
                if len(values) == len(side) and not is_new.all():
                    values, hashes, is_varied = values[is_new], hashes[is_new], True
                    fresh[k] = side = Side(values, k)
                    logs = _improbability(hashes) if len(side) else logs
            if k == 0:
                new = None
                if not is_varied and 1 < len(side) <= most:
                    new = Run(side.values().copy(), logs[-1], is_first=not len(recent[0].hashes))
                fresh[0], run = run.followed_by(side, new) if run else (side, new)
            if len(fresh[k]):
                if recent[k].overlaps(values, hashes, logs):
                    raise ValueError(_REPEATED.format("XY"[k]))
                recent[k] = recent[k].extended(values, hashes)
        for name, own, other in zip("XY", recent, recent[::-1], strict=True):
            if own.has_copies(other):
                raise ValueError(f"{_REPEATED.format(name)} {_OR_DIFFERENT}")
        if len(fresh[1]) < len(chunk.sides[1]):
            warnings.warn("Rows of Y were passed before, and are not counted again.", stacklevel=4)
        return Chunk((fresh[0], fresh[1]), chunk.classes), Seen(chunks, (*recent,), run, untied)


def _improbability(hashes: Array) -> Array:
    """Return minus the log probability that fresh rows would repeat these, up to each row."""
    _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    # A row like the last adds nothing, since a chunk may be sorted.
    changes = np.append(True, hashes[1:] != hashes[:-1])
    return np.cumsum(changes * np.log(len(hashes) / counts[inverse]))


def _chance_of_tie(column: Array) -> float:
    """Return the chance that two rows agree in a column, from its values in distinct rows."""
    levels, counts = np.unique(column, return_counts=True)
    if len(levels) == 1:
        return 1.0
    # On a grid of any scale, both the gaps and their differences are multiples of its step.
    steps = np.diff(np.sort(np.diff(levels)), prepend=0) / np.ptp(levels)
    agreement = counts @ (counts - 1) / (len(column) * (len(column) - 1))
    # Smaller steps may be float32's rounding.
    return float(max(steps[steps > 1e-6].min(initial=1), agreement))
