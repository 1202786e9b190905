"""Nyström features at several bandwidths: summed over units of rows, and compared."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise
from operator import iadd
from typing import Any

import numpy as np

from .._memory import batch_length
from .._parallel import blocks, parallel_map
from .._types import Array
from ..calibration import Statistic
from ..geometry._nystrom import Nystrom, choose_landmarks
from ..geometry._pairs import Pairs, Points, typical_distance
from ..kernel._mmd import choose_bandwidth, exponential_kernel
from ..samples._device import Device
from ..samples._tables import as_table, is_dask
from ._chunks import Side
from ._units import Deal, add_rows

_BLOCK_ROWS, _TILE_CELLS = 2**16, 2**17
_FAN_IN = 4


class Basis:
    """Gaussian kernels that share landmarks, and so distances, learned from shuffled rows."""

    MEDIAN_MULTIPLES = (1 / 9, 1 / 3, 1, 3)

    def __init__(self, values: Array, bandwidths: Sequence[Any] | None, count: int) -> None:
        if bandwidths is None:
            bandwidths = [typical_distance(values) * multiple for multiple in self.MEDIAN_MULTIPLES]
        bandwidths = [choose_bandwidth(bandwidth, values) for bandwidth in bandwidths]
        self.bandwidths, self.landmarks = np.array(bandwidths), choose_landmarks(values, count)
        # Features are differences between landmarks. With one far from all rows, they also see
        # mass that moves to where the first rows of the stream never were.
        far = self.landmarks.max(axis=0) + 10 * self.bandwidths.max()
        kernels = (exponential_kernel(values, sigma, False) for sigma in bandwidths)
        self.maps = [Nystrom(k, np.vstack([self.landmarks, far]), Device()) for k in kernels]
        self.width = len(self.maps) * len(self.maps[0].landmarks)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Basis)
            and np.array_equal(self.landmarks, other.landmarks)
            and [own.kernel for own in self.maps] == [own.kernel for own in other.maps]
        )

    def sum_units(self, side: Side, deal: Deal) -> Array:
        """Return each unit's sum of similarities to the landmarks, in one pass over the rows."""
        if is_dask(side.table):
            return self._sum_with_dask(side, deal)
        work = partial(self.sum_block, side, deal, 0)
        return reduce(iadd, parallel_map(work, _blocks(side), "blocks", require="sharedmem"))

    def sum_block(self, side: Side, deal: Deal, offset: int, rows: slice) -> Array:
        """Return each unit's sum over some rows of a side that starts at ``offset``."""
        values, units = side.values(rows), deal.units(offset + rows.start, offset + rows.stop)
        landmarks, sums = self.maps[0].landmarks, np.zeros((len(deal.room), self.width))
        # Unit by unit, so that the sums being added to stay in cache.
        order = np.argsort(units)
        for tile in blocks(len(order), max(64, _TILE_CELLS // len(landmarks))):
            pairs = Pairs(Points(values.take(order[tile], axis=0), landmarks.scale), landmarks)
            for k, own in enumerate(self.maps):
                add_rows(sums, k * len(landmarks), units[order[tile]], own.kernel.tile(pairs))
        return sums

    def _sum_with_dask(self, side: Side, deal: Deal) -> Array:
        from dask import delayed

        table = side.table.rechunk({1: -1})
        basis, shared = (delayed(item, traverse=False) for item in (self, deal))
        starts = np.cumsum([0, *table.chunks[0]]).tolist()
        parts = zip(table.to_delayed().ravel(), pairwise(starts), strict=True)
        tasks = [
            delayed(_sum_partition)(basis, shared, block, replace(side, table=None), start)
            for block, (start, stop) in parts
            if stop > start
        ]
        while len(tasks) > 1:
            tasks = [delayed(sum)(tasks[group]) for group in blocks(len(tasks), _FAN_IN)]
        return tasks[0].compute()


def _sum_partition(basis: Basis, deal: Deal, block: Any, like: Side, offset: int) -> Array:
    side = replace(like, table=as_table(block, "XY"[like.label]))
    return reduce(iadd, (basis.sum_block(side, deal, offset, rows) for rows in _blocks(side)))


def _blocks(side: Side) -> list[slice]:
    return blocks(len(side), max(64, batch_length(16 * side.table.shape[1], _BLOCK_ROWS)))


class UnitDiscrepancy(Statistic):
    """The biased MMD² at each bandwidth, between units of equal size."""

    batch_size = 1024

    def __init__(self, basis: Basis, means: Array) -> None:
        # Subtracting a row, unlike a mean, leaves equal rows exactly zero.
        parts = np.split(means - means[0], len(basis.maps), axis=1)
        self.features = [part @ own.whitening for part, own in zip(parts, basis.maps, strict=True)]
        self.width = len(self.features)
        variances = np.array([features.var(axis=0).sum() for features in self.features])
        # The similarities were rounded to float32.
        self.tolerance = 1e-6 * variances / len(means)

    def __call__(self, labels: Array) -> Array:
        n_y = labels.sum(axis=0)
        n_x = len(labels) - n_y
        contrast = np.where(labels, 1 / n_y, -1 / n_x).T
        return np.column_stack([np.square(contrast @ part).sum(axis=1) for part in self.features])
