"""The Fréchet distance between Gaussians fitted to two samples."""

from abc import abstractmethod
from contextlib import suppress

import numpy as np

from .._parallel import blocks
from .._types import Array
from ..base import BaseTwoSampleTest
from ..calibration import Statistic
from ..calibration._statistic import OfContrasts
from ..calibration._strata import Reweighted
from ..geometry._label_sums import column_sums
from ..geometry._rounding import rounding_errors
from ..samples import Rows, Sample

_MAX_FLOPS = 1e14
# Up to this many columns, one product with all pairs of columns serves a whole batch.
_FEW_COLUMNS = 24
# Variances below this share of the pooled one are rounding, which a square root would magnify.
_NEGLIGIBLE = 1e-13


class FrechetTest(BaseTwoSampleTest):
    """The Fréchet distance test, whose statistic is the FID for Inception features.

    The statistic [1]_ is the squared distance ‖μ_X - μ_Y‖² + tr(Σ_X + Σ_Y - 2(Σ_X Σ_Y)^½), with
    covariances divided by n - 1. It is real and not negative, also for singular covariances and
    for more columns than rows. It sees differences of mean and covariance, mostly along
    directions of large variance, and nothing else: samples whose first two moments agree look the
    same to it at any size. It is biased upwards in small samples, so compare p-values, or
    distances at equal sizes only.

    For n rows and d columns, a labelling takes time n d² + d³, or n³ if n ≤ 2d. Memory is n d.
    A fit that would take over 10¹⁴ operations is refused.

    Parameters
    ----------
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    See Also
    --------
    MMDTest : Sees more than two moments, and gives KID and CMMD.
    compare_many : Ranks several samples, with intervals.

    References
    ----------
    .. [1] Dowson and Landau (1982). The Fréchet distance between multivariate normal
       distributions. Journal of Multivariate Analysis 12, 450.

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
                f"FrechetTest would take hours for {self.n_resamples:,} resamples of {len(rows):,} "
                f"rows and {rows.matrix.shape[1]:,} columns. Use n_resamples=0 for the "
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
    def _distances(self, contrasts: Array) -> Array:
        """Return the distances, as (B, 1), for masses that sum to 1 over Y and to -1 over X."""

    def stratified(self, sample: Sample) -> Statistic:
        return Reweighted(OfContrasts(self, self._distances), sample)


class _ByRows(_Frechet):
    """For few rows: the centred samples are the factors, so their inner products suffice."""

    def __init__(self, centred: Array) -> None:
        super().__init__(centred)
        self.gram = centred @ centred.T

    def __call__(self, labels: Array) -> Array:
        n_y = column_sums(labels)
        return self._distances(np.where(labels, 1 / n_y, -1 / (len(labels) - n_y)))

    def _distances(self, contrasts: Array) -> Array:
        # Rounding may leave a distance below zero.
        return np.maximum([self._distance(contrast) for contrast in contrasts.T], 0)[:, None]

    def _distance(self, contrast: Array) -> float:
        in_x, in_y = contrast < 0, contrast > 0
        x, y = -contrast[in_x], contrast[in_y]
        cross = self.gram[in_x][:, in_y]
        between, to_shift = x @ cross @ y, self.gram @ contrast
        # The squared norms of the two means, from their products with their difference.
        mean_x, mean_y = between - x @ to_shift[in_x], between + y @ to_shift[in_y]
        cross -= x @ cross
        cross -= (cross @ y)[:, None]
        # With equal masses these are 1 / (n - 1).
        scale_x, scale_y = (mass / (1 - mass @ mass if len(mass) > 1 else 1) for mass in (x, y))
        norms = self.gram.diagonal()
        traces = scale_x @ (norms[in_x] - mean_x) + scale_y @ (norms[in_y] - mean_y)
        overlap = np.linalg.svdvals(np.sqrt(scale_x)[:, None] * cross * np.sqrt(scale_y)).sum()
        return contrast @ to_shift + traces - 2 * overlap


class _ByColumns(_Frechet):
    """For many rows: factor the covariances, in units of each column's pooled deviation."""

    def __init__(self, centred: Array) -> None:
        super().__init__(centred)
        self.variances = np.einsum("ij,ij->j", centred, centred) / len(centred)
        varying = self.variances > 0
        self.variances = self.variances[varying]
        self.values = centred.compress(varying, axis=1) / np.sqrt(self.variances)
        self.scatter = self.values.T @ self.values

    def __call__(self, labels: Array) -> Array:
        n = len(labels)
        # The distance is symmetric. Summing the smaller sample is quicker and cancels less.
        sizes = column_sums(labels)
        smaller = labels ^ (sizes > n / 2)
        sizes = np.minimum(sizes, n - sizes)
        sums, scatter = self._moments(smaller)
        A, B = _factor(scatter, sums, sizes), _factor(self.scatter - scatter, sums, n - sizes)
        return self._between(A, B, sums * (1 / sizes + 1 / (n - sizes))[:, None])

    def _distances(self, contrasts: Array) -> Array:
        factors, means = [], []
        for masses in np.maximum(contrasts, 0), np.maximum(-contrasts, 0):
            sizes = 1 / np.einsum("ib,ib->b", masses, masses)
            sums, scatter = self._moments(masses * sizes)
            factors.append(_factor(scatter, sums, sizes))
            means.append(sums / sizes[:, None])
        return self._between(factors[0], factors[1], means[0] - means[1])

    def _between(self, A: Array, B: Array, shift: Array) -> Array:
        """Return the distances, from the covariances' factors and the means' difference."""
        variances = np.einsum("bij,bij->bi", A, A) + np.einsum("bij,bij->bi", B, B)
        overlap = np.linalg.svdvals((A.mT * self.variances) @ B).sum(axis=1)
        return np.maximum((shift**2 + variances) @ self.variances - 2 * overlap, 0)[:, None]

    def _moments(self, chosen: Array) -> tuple[Array, Array]:
        """Return weighted sums of the rows (B, d), and of their outer products (B, d, d)."""
        if (d := self.values.shape[1]) > _FEW_COLUMNS:
            return self._in_turn(chosen)
        i, j = np.triu_indices(d)
        moments = np.zeros((d + len(i), chosen.shape[1]))
        for block in blocks(len(chosen), 512):
            columns = np.ascontiguousarray(self.values[block].T)
            moments += np.vstack([columns, columns[i] * columns[j]]) @ chosen[block].astype(float)
        scatter = np.empty((chosen.shape[1], d, d))
        scatter[:, i, j] = scatter[:, j, i] = moments[d:].T
        return moments[:d].T, scatter

    def _in_turn(self, chosen: Array) -> tuple[Array, Array]:
        sums, scatter = [], []
        for weights in np.ascontiguousarray(chosen.T):
            used = weights > 0
            part, roots = self.values[used], np.sqrt(weights[used], dtype=np.float64)
            part *= roots[:, None]
            sums.append(roots @ part)
            scatter.append(part.T @ part)
        return np.array(sums), np.array(scatter)


def _factor(scatter: Array, sums: Array, sizes: Array) -> Array:
    """Return a factor A of each covariance AAᵀ, given sums of rows and of their outer products."""
    sizes = sizes[:, None, None]
    free = np.where(sizes > 1 + 1e-9, sizes - 1, 1)
    covariance = (scatter - sums[:, :, None] * sums[:, None] / sizes) / free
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
