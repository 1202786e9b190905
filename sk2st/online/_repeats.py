"""Rows that are passed again, which would be false evidence if they were counted again.

Earlier rows that come again beyond chance count once if they can be picked out, and raise if not.
"""

import math
import warnings
import zlib
from dataclasses import dataclass, replace

import numpy as np

from .._types import Array
from ..samples._recurrence import hash_rows, is_resampled
from ._chunks import Chunk, Side

#: What has a probability below exp(-_BEYOND_CHANCE) is not chance.
_BEYOND_CHANCE = 20
# The most that is examined of a chunk, and remembered of a stream.
_MAX_ROWS, _MAX_CELLS, _MAX_CHUNKS = 4096, 2**20, 1024


@dataclass(frozen=True, eq=False)
class Run:
    """A coarse chunk of X and its immediate repeats, which wait to be told from chance."""

    values: Array
    improbability: float
    is_first: bool
    n_repeats: int = 0

    def followed_by(self, side: Side, new: "Run | None") -> tuple[Side, "Run | None"]:
        """Return the rows that now count, and the run that goes on.

        A fixed reference never ends its run. A run that does end counts in full, unless it was
        too long for chance.
        """
        # Constant chunks are common by nature, so only a first one is taken for a reference.
        each = self.improbability
        if new and np.array_equal(new.values, self.values, True) and (each or self.is_first):
            return side.emptied(), replace(self, n_repeats=self.n_repeats + 1)
        if self.n_repeats and self.n_repeats * each <= _BEYOND_CHANCE:
            side = Side(
                np.vstack([*[self.values] * self.n_repeats, side.values()]), 0, is_loaded=True
            )
        return side, new


@dataclass(frozen=True, eq=False)
class Seen:
    """A bounded record of earlier chunks and rows."""

    #: The sample, length and checksums of each chunk that is too varied to recur by chance.
    chunks: tuple[tuple[int, ...], ...] = ()
    #: The hashes of each sample's latest rows.
    hashes: tuple[Array, ...] = (np.empty(0, np.uint64),) * 2
    #: How many pairs of rows could have tied by nature; None once any did.
    n_untied: int | None = 0
    run: Run | None = None

    def sift(self, chunk: Chunk) -> tuple[Chunk, "Seen"]:
        """Return the part of a chunk that is new, and the record with it added."""
        X, seen = self.sift_side(chunk.sides[0])
        Y, seen = seen.sift_side(chunk.sides[1])
        if len(Y) < len(chunk.sides[1]):
            warnings.warn("Rows of Y were passed before, and are not counted again.", stacklevel=4)
        return Chunk((X, Y), chunk.classes), seen

    def sift_side(self, side: Side) -> tuple[Side, "Seen"]:
        """Do the same for one sample's rows."""
        if not len(side):
            return side, self
        k, chunks, run = side.label, self.chunks, self.run
        most = _MAX_CELLS // side.table.shape[1]
        values = side.values(slice(np.clip(most, 64, _MAX_ROWS)))
        hashes, earlier, other = hash_rows(values), self.hashes[k], self.hashes[1 - k]
        improbability, new_run = _improbability(hashes)[-1], None
        if improbability > _BEYOND_CHANCE:
            key = k, len(side), zlib.crc32(hashes.tobytes()), int(hashes.sum())
            # A fixed reference moves to the end each time, so it is never forgotten.
            chunks = (*(own for own in chunks if own != key), key)[-_MAX_CHUNKS:]
            if key in self.chunks:
                return side.emptied(), replace(self, chunks=chunks)
        elif k == 0 and 1 < len(side) <= most:
            new_run = Run(side.values().copy(), improbability, is_first=not len(earlier))
        n_untied = _count_untied(self.n_untied, hashes, other)
        if len(values) == len(side):
            # Fewer than 50 rows can be all distinct even in coarse data.
            if n_untied and n_untied >= math.comb(50, 2):
                is_new = ~np.isin(hashes, earlier)
                values, hashes, new_run = values[is_new], hashes[is_new], None
            # They are loaded and rounded now, which need not be done again.
            side = Side(values, k, is_loaded=True)
        if k == 0:
            side, run = run.followed_by(side, new_run) if run else (side, new_run)
        if len(side) and _overlaps(values, hashes, earlier):
            raise ValueError(
                f"Rows of {'XY'[k]} recur more often than chance explains, and counting a row "
                "twice would give a wrong p-value. Pass each row once: only the new rows of a "
                "window or a growing table, and a reference by partial_fit(X) with each batch by "
                "partial_fit(Y=Y)."
            )
        # Picking rows out needs all the earlier ones, and judging a chunk only a sample of them.
        n_kept = _MAX_ROWS * (1 if n_untied is None else 8)
        own = np.append(earlier, hashes)[-n_kept:] if len(side) else earlier
        return side, Seen(chunks, (other, own) if k else (own, other), n_untied, run)


def _count_untied(count: int | None, hashes: Array, other: Array) -> int | None:
    """Add the pairs within a chunk and with the other sample, which tie only by nature."""
    if count is None or len(np.unique(hashes)) < len(hashes) or np.isin(other, hashes).any():
        return None
    return count + math.comb(len(hashes), 2) + len(hashes) * len(other)


def _overlaps(values: Array, hashes: Array, earlier: Array) -> bool:
    """Tell whether new rows begin with a stretch of the earlier ones, or were drawn from them."""
    # Any three rows can recur by chance.
    if len(hashes) <= 3 or not len(earlier):
        return False
    end = _improbability(hashes).searchsorted(_BEYOND_CHANCE + math.log(_MAX_ROWS))
    if end < len(hashes) and hashes[: end + 1].tobytes() in earlier.tobytes():
        # Chunks that are sorted by a column begin alike by nature.
        steps = np.diff(values, axis=0)
        if np.array_equal((steps > 0).any(axis=0), (steps < 0).any(axis=0)):
            return True
    return is_resampled(hashes, earlier)


def _improbability(hashes: Array) -> Array:
    """Return minus the log probability that fresh rows would repeat these, up to each row."""
    _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    # A row like the last adds nothing, since a chunk may be sorted.
    changes = np.append(True, hashes[1:] != hashes[:-1])
    return np.cumsum(changes * np.log(len(hashes) / counts[inverse]))
