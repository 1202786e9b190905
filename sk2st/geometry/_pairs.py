"""Distances between two blocks of rows, each kind computed once for all kernels."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist

from .._compiled import compiled
from .._types import Array, DeviceArray
from ..samples._device import Device
from ._sparse import differences, largest_differences, median_row, sparse_distances

_SUBSET = 1000


class Scale:
    """An origin and a unit in which rows are of order one, whatever their offset and size.

    A scale that is made from sparse rows keeps all rows sparse.
    """

    def __init__(self, values: Any, device: Device) -> None:
        subset = values[:_SUBSET]
        self.origin, self.device = median_row(subset), device
        self.is_sparse = sparse.issparse(values)
        reach = largest_differences(subset, self.origin)
        if not reach.any():
            reach = largest_differences(values, self.origin)
        # A power of two, so that rescaling rounds nothing.
        self.unit = 2.0 ** np.round(np.log2(np.median(reach[reach > 0]))) if reach.any() else 1.0


class Points:
    """A block of rows placed on a scale."""

    def __init__(self, values: Any, scale: Scale) -> None:
        self.values, self.scale = values, scale

    def __len__(self) -> int:
        return self.values.shape[0]

    def part(self, rows: slice) -> "Points":
        """Return some of the rows. A device is sent all rows once, for their parts to share."""
        part = Points(self.values[rows], self.scale)
        if not (self.scale.device.is_host or self.scale.is_sparse):
            part.moved, part.moved_norms = self.moved[rows, :], self.moved_norms[rows, :]
        return part

    @cached_property
    def placed(self) -> Any:
        """The rows less the scale's origin, in its unit."""
        return differences(self.values, self.scale.origin) / self.scale.unit

    @cached_property
    def norms(self) -> Array:
        """The squared length of each placed row."""
        if self.scale.is_sparse:
            return self.placed.power(2).sum(axis=1)
        return np.einsum("ij,ij->i", self.placed, self.placed)

    @cached_property
    def columns(self) -> Any:
        """The placed rows, transposed, with each column's values together."""
        return self.placed.T.tocsr() if self.scale.is_sparse else self.placed.T.copy()

    @cached_property
    def moved(self) -> DeviceArray:
        """The placed rows on the device, unless they are sparse."""
        return self.scale.device.put(self.placed)

    @cached_property
    def moved_norms(self) -> DeviceArray:
        """The norms on the device, as one column."""
        return self.scale.device.put(self.norms[:, None])

    # One product of these two gives |a|² - 2 a·b + |b|².
    @cached_property
    def as_left(self) -> DeviceArray:
        """Rows (a, |a|², 1)."""
        xp, norms = self.scale.device.xp, self.moved_norms
        return xp.concat([self.moved, norms, xp.ones_like(norms)], axis=1)

    @cached_property
    def as_right(self) -> DeviceArray:
        """Columns (-2b, 1, |b|²)."""
        xp, norms = self.scale.device.xp, self.moved_norms.T
        return xp.concat([-2 * self.moved.T, xp.ones_like(norms), norms])


class Pairs:
    """All pairs of rows from two blocks. Distances are in the scale's unit."""

    def __init__(self, left: Points, right: Points) -> None:
        self.left, self.right, self.scale = left, right, left.scale
        self.device = self.scale.device

    def squared(self) -> DeviceArray:
        """Return new float64 squared distances, which rounding may leave slightly negative."""
        if self.scale.is_sparse:
            products = (self.left.placed @ self.right.columns).toarray()
            return self.device.put(self.left.norms[:, None] - 2 * products + self.right.norms)
        return self.left.as_left @ self.right.as_right

    @cached_property
    def squared32(self) -> DeviceArray:
        """The squared distances, rounded to float32 only after their cancellation."""
        with np.errstate(over="ignore"):
            return self.device.xp.astype(self.squared(), self.device.dtype("float32"))

    @cached_property
    def manhattan32(self) -> DeviceArray:
        """The L1 distances in float32."""
        if self.scale.is_sparse:
            distances = sparse_distances(self.left.placed, self.right.placed, "manhattan")
            return self.device.put(distances, "float32")
        if self.device.is_host:
            return _manhattan(self.left.placed, self.right.columns)
        xp, left, right = self.device.xp, self.left.moved, self.right.moved
        sums = sum(xp.abs(left[:, k, None] - right[:, k]) for k in range(left.shape[1]))
        return xp.astype(sums, self.device.dtype("float32"))


def typical_distance(values: Any, quantile: float = 0.5, metric: str = "euclidean") -> float:
    """Return a quantile of the non-zero distances among the first thousand of some shuffled rows.

    It is 1 if all rows are equal.
    """
    subset = values[:_SUBSET]
    if not largest_differences(subset, values[:1]).any():
        others = np.flatnonzero(largest_differences(values, values[:1]))
        subset = values[np.append(0, others[: _SUBSET - 1])]
    if subset.shape[0] == 1:
        return 1.0
    scale = Scale(subset, Device())
    distances = _between_rows(Points(subset, scale).placed, metric)
    return float(scale.unit * np.quantile(distances[distances > 0], quantile))


def _between_rows(rows: Any, metric: str) -> Array:
    """Return the Euclidean or city-block distance of each pair. It is exactly 0 for equal rows."""
    if not sparse.issparse(rows):
        return pdist(rows, metric)
    upper = np.triu_indices(rows.shape[0], 1)
    if metric == "euclidean":
        return np.sqrt(sparse_distances(rows, rows, "sqeuclidean")[upper])
    return sparse_distances(rows, rows, "manhattan")[upper]


@compiled(fastmath={"reassoc"})
def _manhattan(rows: Array, columns: Array) -> Array:
    distances = np.empty((len(rows), columns.shape[1]), np.float32)
    sums = np.empty(columns.shape[1])
    for i in range(len(rows)):
        for j in range(len(sums)):
            sums[j] = 0
        for k in range(len(columns)):
            value, column = rows[i, k], columns[k]
            for j in range(len(sums)):
                sums[j] += abs(value - column[j])
        for j in range(len(sums)):
            distances[i, j] = sums[j]
    return distances
