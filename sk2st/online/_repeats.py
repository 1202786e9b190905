"""Rows that are passed again, which would be false evidence if they were counted again."""

import math
import warnings
import zlib
from dataclasses import dataclass, field, replace

import numpy as np

from .._types import Array
from ..samples._recurrence import hash_rows, is_resampled
from ._chunks import Chunk, Side

_HEAD_ROWS, _HEAD_CELLS = 4096, 2**20
_MAX_CHUNKS, _MAX_ROWS = 1024, 2**15
# A fresh chunk repeats another with probability about exp(-entropy).
_LEAST_ENTROPY = 20
# Fewer than 50 rows, or as many pairs, can be all distinct even in discrete data.
_LEAST_UNTIED = math.comb(50, 2)
_FEWEST_JUDGED = 10


@dataclass(frozen=True, eq=False)
class Seen:
    """Fingerprints of a bounded number of earlier chunks and rows.

    Equal rows are legitimate in discrete data, so a whole chunk counts as repeated only if
    chance cannot explain it, and single rows only while nothing else has ever tied.
    """

    #: The length of each recent chunk, by its sample and the checksum of its first rows.
    chunks: dict[tuple[int, int, int], int] = field(default_factory=dict)
    #: Hashes of each sample's recent rows.
    rows: tuple[Array, ...] = (np.empty(0, np.uint64), np.empty(0, np.uint64))
    #: How many pairs of rows could have tied by chance; None once any did.
    untied_pairs: int | None = 0
    #: The last chunk of X, if it was too coarse to be known by its fingerprint.
    coarse: "Held | None" = None

    def sift(self, chunk: Chunk) -> tuple[Chunk, "Seen"]:
        """Return the part of a chunk that is new, and the record with it added."""
        head = max(64, min(_HEAD_ROWS, _HEAD_CELLS // chunk.rows.n_features))
        hashes = [hash_rows(side.values(slice(head))) for side in chunk.sides]
        untied = self._count_untied(hashes)
        chunks, rows, fresh = dict(list(self.chunks.items())[-_MAX_CHUNKS:]), [], []
        for side, own, known in zip(chunk.sides, hashes, self.rows, strict=True):
            new = np.ones(len(own), bool)
            if _entropy(own) > _LEAST_ENTROPY:
                key = side.label, zlib.crc32(own.tobytes()), int(own.sum())
                new[:] = not _is_repeat(side, chunks.pop(key, None))
                chunks[key] = len(side)
            if untied is not None and untied >= _LEAST_UNTIED and len(side) <= head:
                new &= ~np.isin(own, known)
            elif new.sum() >= _FEWEST_JUDGED and is_resampled(own[new], known):
                raise ValueError(
                    f"Many rows of {'XY'[side.label]} were passed before, and counting rows twice "
                    "would give a wrong p-value. Pass each row once: a fixed reference by "
                    "partial_fit(X), and then each batch by partial_fit(Y=Y)."
                )
            # Sifting needs every row, and judging a chunk only a sample of them.
            rows.append(
                np.append(known, own[new])[-(_HEAD_ROWS if untied is None else _MAX_ROWS) :]
            )
            fresh.append(side if new.all() else side.only(np.flatnonzero(new)))
        if len(fresh[1]) < len(chunk.sides[1]):
            warnings.warn(
                "Rows of Y were passed before, and are not counted again. Pass each row once.",
                stacklevel=4,
            )
        coarse, reference = self.coarse, fresh[0]
        if len(reference):
            coarse = None
            if _is_small(reference) and _entropy(hashes[0]) <= _LEAST_ENTROPY:
                coarse = Held(reference.values().copy(), is_first=not len(self.rows[0]))
            if self.coarse is not None:
                reference, coarse = self.coarse.followed_by(reference, coarse)
        return Chunk((reference, fresh[1]), chunk.classes), Seen(chunks, (*rows,), untied, coarse)

    def overlaps(self, other: "Seen") -> bool:
        """Tell whether one chunk was given to both streams."""
        return bool(self.chunks.keys() & other.chunks.keys())

    def joined(self, other: "Seen") -> "Seen":
        """Add the chunks of another stream."""
        return replace(self, chunks=dict(list((other.chunks | self.chunks).items())[-_MAX_CHUNKS:]))

    def _count_untied(self, hashes: list[Array]) -> int | None:
        """Add the pairs within this chunk, and those across the two samples, unless one ties."""
        pooled, across = np.concatenate(hashes), list(zip(hashes, self.rows[::-1], strict=True))
        if self.untied_pairs is None or len(np.unique(pooled)) < len(pooled):
            return None
        if any(np.isin(known, own).any() for own, known in across):
            return None
        n_across = sum(len(own) * len(known) for own, known in across)
        return self.untied_pairs + math.comb(len(pooled), 2) + n_across


@dataclass(frozen=True, eq=False)
class Held:
    """A coarse chunk of X, and its immediate repeats, which wait to be told from chance."""

    values: Array
    is_first: bool
    n_repeats: int = 0

    def followed_by(self, side: Side, new: "Held | None") -> tuple[Side, "Held | None"]:
        """Return the rows that now count, and what to hold next.

        A fixed reference never ends its run. A run that does end counts in full, unless it was
        too long for chance.
        """
        entropy = _entropy(hash_rows(self.values))
        if new and np.array_equal(new.values, self.values) and (entropy or self.is_first):
            return side.only(np.empty(0, np.intp)), replace(self, n_repeats=self.n_repeats + 1)
        if self.n_repeats and self.n_repeats * entropy <= _LEAST_ENTROPY:
            side = Side(np.vstack([*[self.values] * self.n_repeats, side.values()]), 0)
        return side, new


def _is_small(side: Side) -> bool:
    return _FEWEST_JUDGED <= len(side) <= _HEAD_CELLS // side.table.shape[1]


def _is_repeat(side: Side, earlier_length: int | None) -> bool:
    if earlier_length not in (None, len(side)):
        raise ValueError(
            f"{'XY'[side.label]} begins with the same rows as an earlier chunk of another "
            "length, and counting rows twice would give a wrong p-value. Pass only the new rows."
        )
    return earlier_length is not None


def _entropy(hashes: Array) -> float:
    counts = np.unique(hashes, return_counts=True)[1]
    return float(counts @ np.log(len(hashes) / counts))
