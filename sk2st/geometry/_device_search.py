"""Exact nearest neighbours in whole-array operations, for a device that cannot run the heaps.

Ties fall by turn, as in `_exact_search`. The Array API has no partial sort, so each query's
distances are cut into groups. Its k nearest rows lie in the k groups of least minimum, and only
those are sorted.
"""

import math

import numpy as np

from .._memory import batch_length
from .._parallel import blocks, parallel_map
from .._types import Array, DeviceArray
from ..samples._device import Device


def device_search(
    left: Array, right: Array, which: Array, k: int, skips_own: bool, device: Device
) -> tuple[Array, Array]:
    """Return the columns and values of the k least entries in each row of left[which] @ right.T."""
    xp, n_rows, size = device.xp, len(right), math.isqrt(len(right) // k)
    # Whole groups, filled up with turns that are infinitely far.
    turns = skips_own + np.arange(-(-n_rows // size) * size)
    arrays = left[which], right, which * skips_own, turns, np.where(turns < n_rows, 0, np.inf)
    queries, rows, starts, turns, padding = map(device.put, arrays)

    def search(part: slice) -> tuple[DeviceArray, DeviceArray]:
        by_turn = (starts[part, None] + turns) % n_rows
        tile = xp.take_along_axis(queries[part, :] @ rows.T, by_turn, axis=1) + padding
        least = _least(tile, k, size, device)
        return xp.take_along_axis(by_turn, least, axis=1), xp.take_along_axis(tile, least, axis=1)

    parts = blocks(len(which), batch_length(8 * n_rows))
    found = zip(*parallel_map(search, parts, "neighbours", require="sharedmem"), strict=True)
    indices, values = (device.get(xp.concat(own)) for own in found)
    return indices.astype(np.int32), values


def _least(tile: DeviceArray, k: int, size: int, device: Device) -> DeviceArray:
    """Return where each row's k least entries are, in order of value and then of place."""
    xp, count = device.xp, tile.shape[0]
    minima = xp.min(xp.reshape(tile, (count, -1, size)), axis=2)
    groups = xp.sort(xp.argsort(minima, axis=1, stable=True)[:, :k], axis=1)
    places = size * groups[:, :, None] + xp.arange(size, dtype=groups.dtype, device=device.name)
    places = xp.reshape(places, (count, -1))
    order = xp.argsort(xp.take_along_axis(tile, places, axis=1), axis=1, stable=True)
    return xp.take_along_axis(places, order[:, :k], axis=1)
