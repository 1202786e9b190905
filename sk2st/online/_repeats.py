"""Rows that are passed again, which would be false evidence if they were counted again."""

import warnings
import zlib
from dataclasses import dataclass, field

import numpy as np

from .._random import stream
from .._types import Array
from ._chunks import Chunk, Side

_HEAD_ROWS, _HEAD_CELLS = 4096, 2**20
_MAX_CHUNKS, _MAX_ROWS = 1024, 2**15
# A fresh chunk repeats another with probability about exp(-entropy).
_LEAST_ENTROPY = 20
# Fewer rows than this can be all distinct even in discrete data.
_LEAST_DISTINCT = 50


@dataclass(frozen=True, eq=False)
class Seen:
    """Fingerprints of a bounded number of earlier chunks and rows.

    Equal rows are legitimate in discrete data, so a whole chunk counts as repeated only if
    chance cannot explain it, and single rows only while nothing else has ever tied.
    """

    #: The length of each recent chunk, by its sample and the checksum of its first rows.
    chunks: dict[tuple[int, int, int], int] = field(default_factory=dict)
    #: Hashes of each sample's recent rows, or None once a tie shows that rows can recur.
    rows: tuple[Array, Array] | None = (np.empty(0, np.uint64), np.empty(0, np.uint64))

    def sift(self, chunk: Chunk) -> tuple[Chunk, "Seen"]:
        """Return the part of a chunk that is new, and the record with it added."""
        head = max(64, min(_HEAD_ROWS, _HEAD_CELLS // chunk.rows.n_features))
        hashes = [_hash_rows(side.values(slice(head))) for side in chunk.sides]
        known = None if self.rows is None or self._ties(self.rows, hashes) else list(self.rows)
        chunks, fresh = dict(list(self.chunks.items())[-_MAX_CHUNKS:]), []
        for side, own in zip(chunk.sides, hashes, strict=True):
            new = np.ones(len(own), bool)
            if _entropy(own) > _LEAST_ENTROPY:
                key = side.label, zlib.crc32(own.tobytes()), int(own.sum())
                new[:] = not _is_repeat(side, chunks.pop(key, None))
                chunks[key] = len(side)
            if known is not None:
                if _LEAST_DISTINCT <= len(side) <= head:
                    new &= ~np.isin(own, known[side.label])
                known[side.label] = np.append(known[side.label], own[new])[-_MAX_ROWS:]
            fresh.append(side if new.all() else side.only(np.flatnonzero(new)))
        if len(fresh[1]) < len(chunk.sides[1]):
            warnings.warn(
                "Rows of Y were passed before, and are not counted again. Pass each row once.",
                stacklevel=4,
            )
        record = Seen(chunks, None if known is None else (known[0], known[1]))
        return Chunk((fresh[0], fresh[1]), chunk.classes), record

    def overlaps(self, other: "Seen") -> bool:
        """Tell whether one chunk was given to both streams."""
        return bool(self.chunks.keys() & other.chunks.keys())

    def joined(self, other: "Seen") -> "Seen":
        """Add the chunks of another stream."""
        return Seen(dict(list((other.chunks | self.chunks).items())[-_MAX_CHUNKS:]), self.rows)

    @staticmethod
    def _ties(known: tuple[Array, Array], hashes: list[Array]) -> bool:
        """Tell whether rows are equal within this chunk, or across the two samples."""
        pooled = np.concatenate(hashes)
        across = (np.isin(known[1 - k], hashes[k]).any() for k in (0, 1))
        return len(np.unique(pooled)) < len(pooled) or any(across)


def _is_repeat(side: Side, earlier_length: int | None) -> bool:
    if earlier_length not in (None, len(side)):
        raise ValueError(
            f"{'XY'[side.label]} begins with the same rows as an earlier chunk of another "
            "length, and counting rows twice would give a wrong p-value. Pass only the new rows."
        )
    return earlier_length is not None


def _hash_rows(values: Array) -> Array:
    bits = (values + 0.0).view(np.uint64)
    multipliers = stream(0, "hash").integers(2**64, size=values.shape[1], dtype=np.uint64) | 1
    mixed = (bits ^ (bits >> 32)) * multipliers
    return (mixed ^ (mixed >> 29)) @ multipliers


def _entropy(hashes: Array) -> float:
    counts = np.unique(hashes, return_counts=True)[1]
    return float(counts @ np.log(len(hashes) / counts))
