"""The squared distance between two mean embeddings, for many labellings at once."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._parallel import parallel_map
from .._types import Array, DeviceArray
from ..calibration import Statistic
from ..calibration._statistic import OfContrasts
from ..geometry._gram import quadratic_forms
from ..geometry._kernels import Kernel
from ..geometry._label_product import Centred
from ..geometry._label_sums import column_sums, weighted_sums
from ..geometry._nystrom import Nystrom
from ..geometry._pairs import Pairs, Points, Scale
from ..samples import Rows, Sample

# The rounding of float32 products, as a share of the spread of the statistic under the null.
_ROUNDING = 2e-5
# The same after whitening, which magnifies it.
_WHITENED_ROUNDING = 6e-4
# With a larger share of non-zeros, dense products are the faster.
_MAX_DENSITY = 0.1


def numeric_rows(rows: Rows) -> Any:
    """Return the rows as numbers, which stay sparse if they are mostly zeros."""
    matrix = rows.matrix
    if sparse.issparse(matrix) and matrix.nnz < _MAX_DENSITY * len(rows) * rows.n_features:
        return matrix
    return rows.values


class Discrepancy(Statistic):
    """MMD², from two things that a subclass computes in the kernel's feature space.

    They are the squared norm of each signed measure, and each row's squared radius: its distance
    from the pooled mean. The first is the biased statistic; the second gives the variance within
    each sample, whose removal makes it unbiased.
    """

    batch_size = 1024

    def __init__(self, rows: Rows, unbiased: Sequence[bool]) -> None:
        self.rows, self.unbiased, self.width = rows, np.array(unbiased), len(unbiased)
        #: The pooled measure, if the rows are weighted.
        self.mass: Array | None = None

    @abstractmethod
    def _norms(self, columns: Array, offsets: Array) -> tuple[Array, Array]:
        """Return the squared norms (B, width) of ``columns - offsets``, and the squared radii."""

    def __call__(self, labels: Array) -> Array:
        n = len(labels)
        n_y = column_sums(labels)
        n_x = n - n_y
        norms, radii = self._norms(labels, n_y / n)
        n_x, n_y = n_x[:, None], n_y[:, None]
        biased = norms * (n / (n_x * n_y)) ** 2
        if not self.unbiased.any():
            return biased
        in_y = weighted_sums(labels, radii)
        variance_x = (radii.sum(axis=0) - in_y) / n_x - (n_y / n) ** 2 * biased
        variance_y = in_y / n_y - (n_x / n) ** 2 * biased
        bias = variance_x / np.maximum(n_x - 1, 1) + variance_y / np.maximum(n_y - 1, 1)
        return biased - self.unbiased * bias

    def weighted(self, sample: Sample) -> Statistic:
        weighted = self.with_mass(sample.pooled_masses()[0])
        return OfContrasts(weighted, weighted.of_contrasts)

    def with_mass(self, mass: Array) -> Self:
        """Return the statistic of rows whose pooled measure is not uniform."""
        weighted = copy(self)
        weighted.mass = mass
        return weighted

    def of_contrasts(self, contrasts: Array) -> Array:
        norms, radii = self._norms(contrasts, np.zeros(contrasts.shape[1]))
        if not self.unbiased.any():
            return norms
        # As for labels, with the sum of a sample's squared masses in place of 1 / n.
        squares = [np.square(side(contrasts, 0)).T for side in (np.minimum, np.maximum)]
        totals = [own.sum(axis=1, keepdims=True) for own in squares]
        unbiased = norms.copy()
        for own, total in zip(squares, totals, strict=True):
            variance = own @ radii - total * (total / sum(totals)) ** 2 * norms
            unbiased -= self.unbiased * variance / np.maximum(1 - total, total)
        return unbiased

    def _pooled(self) -> Array:
        return np.full(len(self.rows), 1 / len(self.rows)) if self.mass is None else self.mass


class ExactDiscrepancy(Discrepancy):
    """MMD² under several kernels, which share their distance tiles."""

    def __init__(self, rows: Rows, kernels: Sequence[Kernel], unbiased: Sequence[bool]) -> None:
        super().__init__(rows, unbiased)
        self.kernels, values = list(kernels), numeric_rows(rows)
        self.points = points = Points(values, Scale(values, rows.device))
        self.units = np.array([kernel.unit(points) for kernel in kernels])
        self.diagonals = np.column_stack([kernel.diagonal(points) for kernel in kernels])
        typical = _typical_values(points, kernels, self.diagonals)
        rounding = _ROUNDING * typical + 1e-13 * np.abs(self.diagonals).mean(axis=0)
        self.tolerance = rounding * self.units * 4 / len(rows)

    @property
    def sharing_key(self) -> Hashable:
        return ExactDiscrepancy, id(self.rows)

    def together(self, others: Sequence[Statistic]) -> Statistic:
        members = [member for member in (self, *others) if isinstance(member, ExactDiscrepancy)]
        joined = copy(self)
        joined.kernels = [kernel for member in members for kernel in member.kernels]
        joined.width = len(joined.kernels)
        for name in ("unbiased", "units", "diagonals", "tolerance"):
            setattr(joined, name, np.hstack([getattr(member, name) for member in members]))
        return joined

    def _norms(self, columns: Array, offsets: Array) -> tuple[Array, Array]:
        mass, diagonals = self._pooled(), self.diagonals
        norms, means = quadratic_forms(
            self.points, self.kernels, Centred(columns, offsets, self.rows.device), mass
        )
        if self.mass is None:
            # For labels l in {0, 1}, (l - c)² = (1 - 2c) l + c².
            share = offsets[:, None]
            norms += (1 - 2 * share) * weighted_sums(columns, diagonals)
            norms += share**2 * diagonals.sum(axis=0)
        else:
            norms += np.square(columns).T @ diagonals
        means += mass[:, None] * diagonals
        return norms * self.units, (diagonals - 2 * means + mass @ means) * self.units


class NystromDiscrepancy(Discrepancy):
    """MMD² between the projections of two samples on some landmarks."""

    def __init__(self, rows: Rows, nystrom: Nystrom, unbiased: bool) -> None:
        super().__init__(rows, [unbiased])
        self.nystrom, self.points = nystrom, Points(numeric_rows(rows), nystrom.scale)
        self.radii = self.squared_radii() if unbiased else np.zeros((len(rows), 1))
        first = self.points.part(slice(min(nystrom.rows_in_cache, len(rows))))
        head = rows.device.get(rows.device.xp.concat([own for _, own in nystrom.features(first)]))
        variance = nystrom.unit * float(head.var(axis=0).sum())
        self.tolerance = _WHITENED_ROUNDING * variance * 4 / len(rows)

    def with_mass(self, mass: Array) -> Self:
        weighted = super().with_mass(mass)
        weighted.radii = weighted.squared_radii()
        return weighted

    def embed(self, columns: Array, offsets: Array) -> Array:
        """Return the features of the signed measures ``columns - offsets``, as (B, rank)."""
        multiply = partial(self._product, Centred(columns, offsets, self.rows.device))
        parts = self.nystrom.blocks(len(columns))
        products = parallel_map(multiply, parts, "tiles", require="sharedmem")
        return self.rows.device.total(products) @ self.nystrom.whitening

    def _product(self, columns: Centred, block: slice) -> DeviceArray:
        return columns.times(block, self.nystrom.similarities(self.points.part(block)))

    def _norms(self, columns: Array, offsets: Array) -> tuple[Array, Array]:
        norms = np.square(self.embed(columns, offsets)).sum(axis=1, keepdims=True)
        return norms * self.nystrom.unit, self.radii

    def squared_radii(self) -> Array:
        """Return each row's squared distance from the mean embedding."""
        device, xp, nystrom = self.rows.device, self.rows.device.xp, self.nystrom
        mean = device.put(self.embed(self._pooled()[:, None], np.zeros(1)), "float32")
        radii = device.zeros(len(self.rows))
        for block, features in nystrom.features(self.points):
            features -= mean
            radii[block] += xp.vecdot(features, features)
        return device.get(radii)[:, None] * nystrom.unit


def _typical_values(points: Points, kernels: Sequence[Kernel], diagonals: Array) -> Array:
    """Estimate each kernel's root mean square off the diagonal, from a few rows.

    Rows at the origin of a centred kernel hold only zeros, and would hide a few that do not.
    """
    others = np.flatnonzero(diagonals.any(axis=1) | ~diagonals.any())
    head, squares = others[:16], []
    pairs = Pairs(Points(points.values[head], points.scale), points)
    for kernel in kernels:
        tile = pairs.device.get(kernel.tile(pairs))
        tile[range(len(head)), head] = 0
        squares.append(np.square(tile, dtype=np.float64).mean())
    return np.sqrt(np.array(squares) * (len(others) / len(points)))
