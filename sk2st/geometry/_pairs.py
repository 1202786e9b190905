"""Distances between two blocks of rows, each kind computed once for all kernels."""

from functools import cached_property

import numpy as np
from scipy.spatial.distance import pdist

from .._compiled import compiled
from .._types import Array, DeviceArray
from ..samples._device import Device

_SUBSET = 1000


class Frame:
    """An origin and a unit in which rows are of order one, whatever their offset and scale."""

    def __init__(self, values: Array, device: Device) -> None:
        subset = values[:_SUBSET]
        self.origin, self.device = np.median(subset, axis=0), device
        reach = np.abs(subset - self.origin).max(axis=1)
        if not reach.any():
            reach = np.abs(values - self.origin).max(axis=1)
        # A power of two, so that rescaling rounds nothing.
        self.unit = 2.0 ** np.round(np.log2(np.median(reach[reach > 0]))) if reach.any() else 1.0


class Points:
    """A block of rows placed in a frame."""

    def __init__(self, values: Array, frame: Frame) -> None:
        self.values, self.frame = values, frame

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def placed(self) -> Array:
        """The rows in the frame's coordinates."""
        return (self.values - self.frame.origin) / self.frame.unit

    @cached_property
    def norms(self) -> Array:
        """The squared length of each placed row."""
        return np.einsum("ij,ij->i", self.placed, self.placed)

    # One product of these two gives |a|² - 2 a·b + |b|².
    @cached_property
    def as_left(self) -> DeviceArray:
        """Rows (a, |a|², 1)."""
        return self.frame.device.put(np.column_stack([self.placed, self.norms, np.ones(len(self))]))

    @cached_property
    def as_right(self) -> DeviceArray:
        """Columns (-2b, 1, |b|²)."""
        return self.frame.device.put(
            np.vstack([-2 * self.placed.T, np.ones(len(self)), self.norms])
        )


class Pairs:
    """All pairs of rows from two blocks. Distances are in the frame's unit."""

    def __init__(self, left: Points, right: Points) -> None:
        self.left, self.right, self.frame = left, right, left.frame
        self.device = self.frame.device

    def squared(self) -> DeviceArray:
        """Return new float64 squared distances, which rounding may leave slightly negative."""
        return self.left.as_left @ self.right.as_right

    @cached_property
    def squared32(self) -> DeviceArray:
        """The squared distances, rounded to float32 only after their cancellation."""
        xp = self.device.xp
        with np.errstate(over="ignore"):
            return xp.astype(self.squared(), xp.float32)

    @cached_property
    def manhattan32(self) -> DeviceArray:
        """The L1 distances in float32."""
        columns = np.ascontiguousarray(self.right.placed.T)
        return self.device.put(_manhattan(self.left.placed, columns))


def typical_distance(values: Array, quantile: float = 0.5, metric: str = "euclidean") -> float:
    """Return a quantile of the non-zero distances among the first thousand of some shuffled rows.

    It is 1 if all rows are equal.
    """
    subset = values[:_SUBSET]
    if (subset == subset[0]).all():
        subset = np.vstack([values[:1], values[(values != values[0]).any(axis=1)][: _SUBSET - 1]])
    if len(subset) == 1:
        return 1.0
    frame = Frame(subset, Device())
    distances = pdist(Points(subset, frame).placed, metric)
    return float(frame.unit * np.quantile(distances[distances > 0], quantile))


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
