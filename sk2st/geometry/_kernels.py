"""Kernels, evaluated in float32 tiles that keep the digits that matter.

Adding a(x) + a(y) to a kernel changes no contrast between two distributions. Each kernel uses
that freedom to make its tiles small before they are rounded, and reports them in its own
``unit`` so that they stay within float32's range.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._parallel import blocks
from .._types import Array, DeviceArray
from ._pairs import Pairs, Points
from ._sparse import dense, differences, median_row, stored_like

# Far enough down to be negligible, and far enough up that no product is denormal (and slow).
_LEAST_EXPONENT = -60.0


class Kernel(ABC):
    """A kernel, up to terms that depend on one argument."""

    @abstractmethod
    def tile(self, pairs: Pairs) -> DeviceArray:
        """Return a new float32 matrix of its shifted values, divided by `unit`."""

    @abstractmethod
    def diagonal(self, points: Points) -> Array:
        """Return in float64 what `tile` would give for each row with itself."""

    @abstractmethod
    def plain(self, pairs: Pairs) -> Array:
        """Return the kernel as it is defined, neither shifted nor scaled, on the host."""

    def unit(self, points: Points) -> float:
        """Return the factor that restores a tile's scale."""
        return 1.0


@dataclass(frozen=True)
class Exponential(Kernel):
    """The Gaussian kernel exp(-‖x - y‖²/2σ²), or the Laplacian kernel exp(-‖x - y‖₁/σ)."""

    bandwidth: float
    laplacian: bool = False
    #: Whether most values are near 1, so that tiles should hold k - 1.
    wide: bool = False

    def tile(self, pairs: Pairs) -> DeviceArray:
        device, xp = pairs.device, pairs.device.xp
        ratio = pairs.scale.unit / self.bandwidth
        rate = min(ratio if self.laplacian else ratio**2 / 2, 1e30)
        with np.errstate(over="ignore"):
            exponent = (pairs.manhattan32 if self.laplacian else pairs.squared32) * -float(rate)
        exponent = device.consume(xp.clip, exponent, _LEAST_EXPONENT, 0.0)
        return device.consume(xp.expm1 if self.wide else xp.exp, exponent)

    def diagonal(self, points: Points) -> Array:
        return np.full(len(points), 0.0 if self.wide else 1.0)

    def plain(self, pairs: Pairs) -> Array:
        return pairs.device.get(self.tile(pairs)).astype(np.float64) + self.wide


class Distance(Kernel):
    """The negative distance, whose biased MMD² is the energy distance."""

    def tile(self, pairs: Pairs) -> DeviceArray:
        # |x| + |y| - |x - y| stays small beside an outlier.
        device, xp = pairs.device, pairs.device.xp
        distances = self._distances(pairs)
        distances -= xp.sqrt(pairs.left.moved_norms)
        distances -= xp.sqrt(pairs.right.moved_norms).T
        return device.consume(xp.negative, xp.astype(distances, device.dtype("float32")))

    def diagonal(self, points: Points) -> Array:
        return 2 * np.sqrt(points.norms)

    def plain(self, pairs: Pairs) -> Array:
        return -pairs.scale.unit * pairs.device.get(self._distances(pairs))

    def unit(self, points: Points) -> float:
        return points.scale.unit

    def _distances(self, pairs: Pairs) -> DeviceArray:
        device, xp = pairs.device, pairs.device.xp
        return device.consume(xp.sqrt, device.consume(xp.abs, pairs.squared()))


class Custom(Kernel):
    """Any function from two blocks of rows to their kernel matrix, centred on a typical row.

    The function is given sparse blocks only if ``values`` is sparse.
    """

    def __init__(self, function: Callable[[Any, Any], Array], values: Any) -> None:
        self.function = function
        subset = values[:256]
        offsets = abs(differences(subset, median_row(subset))).sum(axis=1)
        self.anchor = subset[[np.argmin(offsets)]]
        self.magnitude = float(np.abs(self._centred(subset, subset)).mean()) or 1.0

    def tile(self, pairs: Pairs) -> DeviceArray:
        centred = self._centred(pairs.left.values, pairs.right.values)
        return pairs.device.put(centred / self.magnitude, "float32")

    def diagonal(self, points: Points) -> Array:
        parts = (points.values[block] for block in blocks(len(points), 128))
        diagonals = [self._centred(part, part).diagonal() for part in parts]
        return np.concatenate(diagonals) / self.magnitude

    def plain(self, pairs: Pairs) -> Array:
        return self._call(pairs.left.values, pairs.right.values)

    def unit(self, points: Points) -> float:
        return self.magnitude

    def _call(self, A: Any, B: Any) -> Array:
        shape = A.shape[0], B.shape[0]
        A, B = stored_like(A, self.anchor), stored_like(B, self.anchor)
        matrix = np.asarray(self.function(A, B), dtype=np.float64)
        if matrix.shape != shape:
            raise ValueError(
                f"kernel(A, B) must return the {shape[0]} x {shape[1]} matrix of all pairs of "
                f"rows, as sklearn.metrics.pairwise.rbf_kernel does; got shape {matrix.shape}."
            )
        return matrix

    def _centred(self, A: Any, B: Any) -> Array:
        anchor = self.anchor
        own = self._call(anchor, B) - self._call(anchor, anchor)
        return self._call(A, B) - self._call(A, anchor) - own


def polynomial(A: Any, B: Any, degree: int, gamma: float, coef0: float) -> Array:
    """Return (γ a·b + c)^degree for all pairs."""
    base = gamma * dense(A @ B.T) + coef0
    result = base.copy()
    for _ in range(degree - 1):
        result *= base
    return result
