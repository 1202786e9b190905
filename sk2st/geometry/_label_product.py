"""The product of centred labels with a float matrix, by looking sums up instead of multiplying.

Five rows have only 32 subsets. Tabulating their sums once lets each of a thousand labellings add
one entry in place of five products (the method of four Russians), which is about three times as
fast as a matrix product.
"""

import numpy as np
from numba import config, njit, uint64

from .._compiled import compiled
from .._types import Array, DeviceArray
from ..samples._device import Device

# Four tables of 32 sums of 64 columns fill 32 kB, and so stay in the fastest cache.
_BITS, _TABLES, _WIDTH = 5, 4, 64
_ENTRIES, _ROWS = 2**_BITS, _BITS * _TABLES
# Under this many labellings, filling the tables costs more than they save.
_FEWEST = 32


class Centred:
    """The matrix ``columns - offsets``, whose columns are labellings or signed measures."""

    def __init__(self, columns: Array, offsets: Array, device: Device) -> None:
        self.columns, self.offsets, self.device = columns, offsets, device
        self.count = columns.shape[1]
        is_compiled = device.is_host and not config.DISABLE_JIT
        self.looks_up = is_compiled and columns.dtype == np.uint8 and self.count >= _FEWEST
        # Moved once, and in its own dtype, which for labels is a quarter of the size.
        self.moved = device.put(columns, None if columns.dtype == np.uint8 else "float32")
        self.moved_offsets = device.put(offsets, "float32")

    def transposed(self, rows: slice) -> DeviceArray:
        """Return some of its rows in float32, as (B, rows)."""
        xp, offsets = self.device.xp, self.moved_offsets
        return (xp.astype(self.moved[rows, :], offsets.dtype, copy=False) - offsets).T

    def times(self, rows: slice, values: DeviceArray) -> DeviceArray:
        """Return ``transposed(rows) @ values``."""
        if not self.looks_up:
            return self.device.product(self.transposed(rows), values)
        share, values = self.offsets[0], np.ascontiguousarray(values)
        product = _look_up(np.ascontiguousarray(self.columns[rows]), np.float32(share), values)
        if np.ptp(self.offsets):
            product -= np.outer(self.offsets - share, values.sum(axis=0, dtype=float))
        return product


@njit(inline="always")
def _aligned(size: int) -> tuple[Array, int]:
    """Return a buffer, and the index in it at which a cache line starts."""
    buffer = np.zeros(size + 16, np.float32)
    return buffer, uint64(-(np.int64(buffer.ctypes.data) // 4) % 16)


@compiled(fastmath=True)
def _look_up(labels: Array, share: float, values: Array) -> Array:
    # Unsigned indices into flat, local buffers are what lets the inner loops vectorise.
    (n_rows, count), n_columns = labels.shape, values.shape[1]
    words = np.zeros((-(-n_rows // _ROWS), count), np.uint32)
    for i in range(n_rows):
        word, row, bit = words[i // _ROWS], labels[i], np.uint32(i % _ROWS)
        for b in range(count):
            word[b] |= np.uint32(row[b]) << bit
    product = np.empty((count, n_columns), np.float32)
    tables, tables_at = _aligned(_TABLES * _ENTRIES * _WIDTH)
    sums, sums_at = _aligned(count * _WIDTH)
    rows = np.empty((_ROWS, _WIDTH), np.float32)
    for first in range(0, n_columns, _WIDTH):
        width = min(_WIDTH, n_columns - first)
        sums[:] = 0
        for w in range(len(words)):
            rows[:] = 0
            for k in range(min(_ROWS, n_rows - w * _ROWS)):
                for j in range(width):
                    rows[k, j] = values[w * _ROWS + k, uint64(first + j)]
            for t in range(_TABLES):
                start = tables_at + uint64(t * _ENTRIES * _WIDTH)
                for j in range(_WIDTH):
                    total = np.float32(0)
                    for k in range(_BITS):
                        total += rows[t * _BITS + k, j]
                    tables[start + uint64(j)] = -share * total
                # The subsets that hold row k are those before them, plus that row.
                for k in range(_BITS):
                    for entry in range(1 << k):
                        old = start + uint64(entry * _WIDTH)
                        new = old + uint64(_WIDTH << k)
                        for j in range(_WIDTH):
                            tables[new + uint64(j)] = (
                                tables[old + uint64(j)] + rows[t * _BITS + k, j]
                            )
            for b in range(count):
                bits, at = uint64(words[w, b]), sums_at + uint64(b * _WIDTH)
                for j in range(_WIDTH):
                    total = sums[at + uint64(j)]
                    for t in range(_TABLES):
                        subset = (bits >> uint64(t * _BITS)) & uint64(_ENTRIES - 1)
                        line = (uint64(t * _ENTRIES) + subset) * uint64(_WIDTH)
                        total += tables[tables_at + line + uint64(j)]
                    sums[at + uint64(j)] = total
        for b in range(count):
            for j in range(width):
                product[b, uint64(first + j)] = sums[sums_at + uint64(b * _WIDTH + j)]
    return product
