"""Quadratic forms of kernel matrices that are never held whole."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from .._parallel import blocks, parallel_map
from .._types import Array, DeviceArray
from ._kernels import Kernel
from ._label_product import Centred
from ._pairs import Pairs, Points

# The rows that one tile pairs with a strip.
_DEPTH = 1280


def quadratic_forms(
    points: Points, kernels: Sequence[Kernel], columns: Centred, mass: Array
) -> tuple[Array, Array]:
    """Return wᵀKw for each column w and kernel, and the vector K @ mass for each kernel.

    Both leave out K's diagonal and are in tile units; their shapes are (B, kernels) and
    (rows, kernels). Only the upper triangle is visited, and sums across tiles are in float64.
    """
    device, n_rows = points.scale.device, len(points)
    # Taller strips multiply faster, but repeat more of the lower triangle.
    height = min(max(n_rows // 1024 * 64, 128), device.tile_length(512, _DEPTH))
    parts = blocks(n_rows, height)
    strip = partial(_strip, points, kernels, columns, device.put(mass, "float32"))
    forms, means = device.zeros(columns.count, len(kernels)), device.zeros(n_rows, len(kernels))
    for rows, (form, mean) in zip(
        parts, parallel_map(strip, parts, "tiles", require="sharedmem"), strict=True
    ):
        forms += form
        means[rows.start :, :] += mean
    both = device.get(device.xp.concat([forms, means]))
    return both[: columns.count], both[columns.count :]


def _strip(
    points: Points, kernels: Sequence[Kernel], columns: Centred, mass: DeviceArray, rows: slice
) -> tuple[DeviceArray, DeviceArray]:
    """Sum over the pairs that some rows form with themselves and with all later rows."""
    device, xp = points.scale.device, points.scale.device.xp
    own, weights = points.part(rows), columns.transposed(rows)
    if columns.looks_up:
        weights = np.ascontiguousarray(weights)
    elif not device.is_host:
        # Its strips are too tall to sum over in float32.
        weights = xp.astype(weights, xp.float64)
    height, start = len(own), rows.start
    forms = device.zeros(columns.count, len(kernels))
    means = device.zeros(len(points) - start, len(kernels))
    for block in blocks(len(points) - start, _DEPTH):
        others = slice(start + block.start, start + block.stop)
        pairs = Pairs(points.part(others), own)
        # The first square holds each of its pairs twice, and the diagonal.
        if (shared := min(height, block.stop) - block.start) > 0:
            diagonal = xp.eye(shared, height, k=block.start, dtype=mass.dtype, device=device.name)
            halving = 0.5 - 0.5 * diagonal
        for k, kernel in enumerate(kernels):
            tile = kernel.tile(pairs)
            if shared > 0:
                tile[:shared, :] *= halving
            forms[:, k] += xp.vecdot(columns.times(others, tile), weights)
            means[:height, k] += mass[others] @ tile
            means[block, k] += tile @ mass[rows]
    return 2 * forms, means
