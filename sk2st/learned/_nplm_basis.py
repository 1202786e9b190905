"""The functions that NPLM fits: sums of Gaussians, in coordinates that make the fit easy."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack, solve_triangular

from .._memory import check_memory
from .._parallel import blocks
from .._types import Array, DeviceArray
from ..geometry._pairs import Pairs, Points, Scale
from ..samples import Sample
from ..samples._device import Device

# A centre whose Gaussian the others reproduce to this squared norm is lost in float64 rounding.
_RANK_CUTOFF = 1e-12
# The share of the degrees of freedom that may be dropped for speed.
_NEGLIGIBLE = 1e-3
# Dropping features below this number would save no time.
_FREE_FEATURES = 16
# Smaller similarities are rounding error, and their float32 products would be denormal.
_LEAST_EXPONENT = -35.0
_SPECTRUM_ROWS = 2**18


class GaussianBasis:
    """Gaussians at some centres, recombined so that penalty and curvature are both diagonal.

    The features are orthonormal in the kernel's norm and orthogonal over the rows. They are
    computed in float64, unlike the tiles of the kernel tests, because a small penalty lets the
    fit use eigenvalues far below float32's reach.

    Attributes
    ----------
    spectrum : ndarray of shape (rank,)
        The mean square of each feature over the rows.
    dof : float
        The effective number of parameters.
    """

    def __init__(
        self, sample: Sample, centres: Array, bandwidth: float, n_data: float, alpha: float
    ) -> None:
        rows = sample.rows
        self.bandwidth, self.centres, self.alpha = bandwidth, centres, alpha
        gram = np.vstack([*self._similarities(centres, Device())])
        np.fill_diagonal(gram, 1)
        # Pivoting finds the few centres that span all the others when the kernel is wide.
        factor, pivots, rank, _ = lapack.dpstrf(gram, tol=_RANK_CUTOFF)
        self.centres = centres[pivots[:rank] - 1]
        self.projection = solve_triangular(factor[:rank, :rank], np.eye(rank))
        # With many features, fewer rows: the curvature only steers the solver and the truncation.
        subset = rows.values[: _SPECTRUM_ROWS // (1 if rank < 256 else 4)]
        masses = None if sample.weights is None else sample.pooled_masses()[0][: len(subset)]
        spectrum, rotation = np.linalg.eigh(self._moments(subset, masses, rows.device))
        spectrum = np.maximum(spectrum, 0)
        curvature = n_data / 2 * spectrum
        shares = np.cumsum(curvature / (curvature + len(rows) * alpha))
        kept = shares >= _NEGLIGIBLE * shares[-1]
        kept[-_FREE_FEATURES:] = True
        self.projection = self.projection @ rotation[:, kept]
        self.spectrum, self.dof = spectrum[kept], float(shares[-1])

    def penalty(self, n_rows: Array) -> Array:
        """Return the weight of the squared coefficients in the loss of so many rows."""
        return n_rows * self.alpha

    def features(self, values: Array, device: Device, dtype: str = "float32") -> DeviceArray:
        """Return the features of some rows, as (rows, rank)."""
        shape, xp = (len(values), len(self.spectrum)), device.xp
        check_memory(4 * shape[0] * shape[1], "NPLMTest's features", "Lower n_components.")
        features, start = xp.empty(shape, dtype=device.dtype(dtype), device=device.name), 0
        for part in self._projected(values, device):
            features[start : start + part.shape[0], :] = xp.astype(part, features.dtype)
            start += part.shape[0]
        return features

    def combine(self, values: Array, coefficients: Array) -> Array:
        """Evaluate one combination of the features at some rows."""
        weights = self.projection @ coefficients
        parts = [tile @ weights for tile in self._similarities(values, Device())]
        return np.concatenate([np.empty(0), *parts])

    def _moments(self, values: Array, masses: Array | None, device: Device) -> Array:
        moments, start = 0, 0
        roots = None if masses is None else device.put(np.sqrt(masses))
        for part in self._projected(values, device):
            if roots is not None:
                part *= roots[start : (start := start + part.shape[0]), None]
            moments = moments + part.T @ part
        return device.get(moments) / (len(values) if masses is None else masses.sum())

    def _projected(self, values: Array, device: Device) -> Iterator[DeviceArray]:
        projection = device.put(self.projection)
        return (tile @ projection for tile in self._similarities(values, device))

    def _similarities(self, values: Array, device: Device) -> Iterator[DeviceArray]:
        scale, xp = Scale(self.centres, device), device.xp
        points, centres = Points(values, scale), Points(self.centres, scale)
        rate = min(scale.unit / self.bandwidth, 1e100) ** 2 / 2
        length = device.tile_length(max(512, 2**17 // len(centres)), max(self.centres.shape))
        for block in blocks(len(values), length):
            exponent = Pairs(points.part(block), centres).squared()
            exponent *= -float(rate)
            yield device.consume(xp.exp, device.consume(xp.clip, exponent, _LEAST_EXPONENT, 0.0))
