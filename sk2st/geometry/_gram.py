"""Quadratic forms of kernel matrices that are never held whole."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from .._parallel import blocks, parallel_map
from .._types import Array, DeviceArray
from ._kernels import Kernel
from ._label_product import Centred
from ._pairs import Pairs, Points


def quadratic_forms(
    points: Points, kernels: Sequence[Kernel], columns: Centred, mass: Array
) -> tuple[Array, Array]:
    """Return wᵀKw for each column w and kernel, and the vector K @ mass for each kernel.

    Both leave out K's diagonal and are in tile units; their shapes are (B, kernels) and
    (rows, kernels). Only the upper triangle is visited, and sums across tiles are in float64.
    """
    # Taller strips multiply faster, but repeat more of the lower triangle.
    height = int(np.clip(len(points) // 1024 * 64, 128, 512))
    parts = blocks(len(points), height)
    strip = partial(_strip, points, kernels, columns, points.scale.device.put(mass, "float32"))
    forms, means = np.zeros((columns.count, len(kernels))), np.zeros((len(points), len(kernels)))
    for rows, (form, mean) in zip(
        parts, parallel_map(strip, parts, "tiles", require="sharedmem"), strict=True
    ):
        forms += form
        means[rows.start :] += mean
    return forms, means


def _strip(
    points: Points, kernels: Sequence[Kernel], columns: Centred, mass: DeviceArray, rows: slice
) -> tuple[Array, Array]:
    """Sum over the pairs that some rows form with themselves and with all later rows."""
    device, xp = points.scale.device, points.scale.device.xp
    own, weights = Points(points.values[rows], points.scale), columns.transposed(rows)
    if columns.looks_up:
        weights = np.ascontiguousarray(weights)
    height, start = len(own), rows.start
    # The first square holds each of its pairs twice, and the diagonal.
    halving = device.put(0.5 - 0.5 * np.eye(height, dtype=np.float32))
    forms = np.zeros((columns.count, len(kernels)))
    means = np.zeros((len(points) - start, len(kernels)))
    for block in blocks(len(points) - start, 1280):
        others = slice(start + block.start, start + block.stop)
        pairs = Pairs(Points(points.values[others], points.scale), own)
        for k, kernel in enumerate(kernels):
            tile = kernel.tile(pairs)
            if block.start == 0:
                tile[:height, :] *= halving
            forms[:, k] += device.get(xp.vecdot(columns.times(others, tile), weights))
            means[:height, k] += device.get(mass[others] @ tile)
            means[block, k] += device.get(tile @ mass[rows])
    return 2 * forms, means
