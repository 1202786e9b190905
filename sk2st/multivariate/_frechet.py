"""The Fréchet distance between Gaussians fitted to two samples."""

from abc import abstractmethod
from contextlib import suppress

import numpy as np

from .._parallel import blocks
from .._types import Array
from ..base import BaseTwoSampleTest
from ..calibration import Statistic
from ..geometry._label_sums import column_sums
from ..geometry._rounding import rounding_errors
from ..samples import Rows

_MAX_FLOPS = 1e14
# Up to this many columns, one product with all pairs of columns serves a whole batch.
_FEW_COLUMNS = 24
# Variances below this share of the pooled one are rounding, which a square root would magnify.
_NEGLIGIBLE = 1e-13


class FrechetTest(BaseTwoSampleTest):
    """The squared Fréchet distance, which is the FID when the rows are Inception features.

    The statistic is ‖μ_X - μ_Y‖² + tr(Σ_X + Σ_Y - 2(Σ_X Σ_Y)^½), with covariances divided by
    n - 1. It is real and not negative, also for singular covariances and for more columns than
    rows. It sees differences of mean and covariance, mostly along directions of large variance,
    and nothing else: samples whose first two moments agree look the same to it at any size. It
    is biased upwards in small samples, so compare p-values, or distances at equal sizes only.

    For n rows and d columns, a labelling takes time n d² + d³, or n³ if n ≤ 2d. Memory is n d.
    A fit that would take over 10¹⁴ operations is refused.

    Parameters
    ----------
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import FrechetTest
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> test = FrechetTest(random_state=0).fit(X, X + 0.5)
    >>> round(test.statistic_, 6), test.pvalue_
    (1.0, 0.001)
    """

    def _learn(self, rows: Rows, rng: np.random.Generator) -> None:
        if self.n_resamples * _flops(len(rows), rows.matrix.shape[1]) > _MAX_FLOPS:
            raise ValueError(
                f"{self.n_resamples:,} Frechet distances on {len(rows):,} rows of "
                f"{rows.matrix.shape[1]:,} columns would take hours. Use n_resamples=0 for the "
                "distance alone, fewer columns as in make_pipeline(PCA(50), test), or MMDTest."
            )

    def _bind(self, state: None, rows: Rows) -> Statistic:
        # Subtracting a row first leaves constant columns exactly zero.
        centred = rows.values - rows.values[0]
        centred -= centred.mean(axis=0)
        distance = (_ByRows if len(rows) <= 2 * rows.matrix.shape[1] else _ByColumns)(centred)
        # A square is off by twice its root times the error in that root.
        distance.tolerance += 4 * centred.std(axis=0) @ rounding_errors(rows.values)
        return distance


class _Frechet(Statistic):
    """The distance, as tr (Σ_X Σ_Y)^½ is the sum of the singular values of AᵀB.

    This holds for any factors AAᵀ = Σ_X and BBᵀ = Σ_Y, and needs no root of a matrix product.
    """

    def __init__(self, centred: Array) -> None:
        self.tolerance = 1e-12 * float(np.vdot(centred, centred)) / len(centred)
        self.batch_size = int(np.clip(1e10 / _flops(*centred.shape), 1, 256))

    @abstractmethod
    def _distances(self, labels: Array) -> Array:
        """Return one distance for each labelling, which rounding may leave below zero."""

    def __call__(self, labels: Array) -> Array:
        return np.maximum(self._distances(labels), 0)[:, None]


class _ByRows(_Frechet):
    """For few rows: the centred samples are the factors, so their inner products suffice."""

    def __init__(self, centred: Array) -> None:
        super().__init__(centred)
        self.gram = centred @ centred.T

    def _distances(self, labels: Array) -> Array:
        return np.array([self._distance(in_y) for in_y in labels.T.astype(bool)])

    def _distance(self, in_y: Array) -> float:
        n, n_y = len(in_y), int(np.count_nonzero(in_y))
        n_x = n - n_y
        cross = self.gram[~in_y][:, in_y]
        # The rows sum to zero, so this is the squared norm of either sample's sum.
        total = -cross.sum()
        cross -= cross.mean(axis=0)
        cross -= cross.mean(axis=1, keepdims=True)
        norms, free_x, free_y = self.gram.diagonal(), max(n_x - 1, 1), max(n_y - 1, 1)
        traces = (norms @ ~in_y - total / n_x) / free_x + (norms @ in_y - total / n_y) / free_y
        overlap = np.linalg.svdvals(cross).sum() / np.sqrt(free_x * free_y)
        return total * (n / (n_x * n_y)) ** 2 + traces - 2 * overlap


class _ByColumns(_Frechet):
    """For many rows: factor the covariances, in units of each column's pooled deviation."""

    def __init__(self, centred: Array) -> None:
        super().__init__(centred)
        self.variances = np.einsum("ij,ij->j", centred, centred) / len(centred)
        varying = self.variances > 0
        self.variances = self.variances[varying]
        self.values = centred.compress(varying, axis=1) / np.sqrt(self.variances)
        self.scatter = self.values.T @ self.values

    def _distances(self, labels: Array) -> Array:
        n, d = self.values.shape
        # The distance is symmetric. Summing the smaller sample is quicker and cancels less.
        sizes = column_sums(labels)
        smaller = labels ^ (sizes > n / 2)
        sizes = np.minimum(sizes, n - sizes)
        sums, scatter = (self._at_once if d <= _FEW_COLUMNS else self._in_turn)(smaller)
        A, B = _factor(scatter, sums, sizes), _factor(self.scatter - scatter, sums, n - sizes)
        shift = (sums * (1 / sizes + 1 / (n - sizes))[:, None]) ** 2
        spread = np.einsum("bij,bij->bi", A, A) + np.einsum("bij,bij->bi", B, B)
        overlap = np.linalg.svdvals((A.mT * self.variances) @ B).sum(axis=1)
        return (shift + spread) @ self.variances - 2 * overlap

    def _at_once(self, chosen: Array) -> tuple[Array, Array]:
        """Return the sums of the chosen rows (B, d), and of their outer products (B, d, d)."""
        d = self.values.shape[1]
        i, j = np.triu_indices(d)
        moments = np.zeros((d + len(i), chosen.shape[1]))
        for block in blocks(len(chosen), 512):
            columns = np.ascontiguousarray(self.values[block].T)
            moments += np.vstack([columns, columns[i] * columns[j]]) @ chosen[block].astype(float)
        scatter = np.empty((chosen.shape[1], d, d))
        scatter[:, i, j] = scatter[:, j, i] = moments[d:].T
        return moments[:d].T, scatter

    def _in_turn(self, chosen: Array) -> tuple[Array, Array]:
        """Return the same as `_at_once`, by one product for each labelling."""
        parts = (self.values[mask] for mask in chosen.T.astype(bool, order="C"))
        sums, scatter = zip(*((part.sum(axis=0), part.T @ part) for part in parts), strict=True)
        return np.array(sums), np.array(scatter)


def _factor(scatter: Array, sums: Array, sizes: Array) -> Array:
    """Return a factor A of each covariance AAᵀ, given sums of rows and of their outer products."""
    sizes = sizes[:, None, None]
    covariance = (scatter - sums[:, :, None] * sums[:, None] / sizes) / np.maximum(sizes - 1, 1)
    # Cholesky's factor is several times quicker, and accurate unless a pivot is tiny.
    with suppress(np.linalg.LinAlgError):
        factor = np.linalg.cholesky(covariance)
        if (factor.diagonal(axis1=1, axis2=2) > 1e-4).all():
            return factor
    variances, axes = np.linalg.eigh(covariance)
    variances[variances < _NEGLIGIBLE * np.maximum(variances[:, -1:], 1)] = 0
    return axes * np.sqrt(variances)[:, None]


def _flops(n: int, d: int) -> float:
    """Estimate the work of one labelling; decompositions count for more, being slower."""
    return 20 * (n / 2) ** 3 if n <= 2 * d else n * d**2 + 20.0 * d**3
