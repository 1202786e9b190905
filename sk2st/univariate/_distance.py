"""Statistics that are a norm of the gap between two empirical distribution functions."""

from abc import abstractmethod

import numpy as np

from .._types import Array
from ..calibration import Statistic
from ..calibration._asymptotic import require_rows
from ..calibration._laws import (
    binomial_deviance,
    bridge_eigenvalues,
    log_chi2_mixture,
    unless_skewed,
)
from ..geometry._ecdf import column_blocks, gap_norms, run_masses, sort_columns
from ..samples import Sample
from ._sweep import Sweep

MIN_ROWS_FOR_LAW = 20


class EcdfDistance(Sweep):
    """Σ weight × |F_Y - F_X|^power along each column of ``values``.

    The weight is 0 inside a run of ties, so the gap counts only once the whole run has passed.
    """

    power: int
    # Long rows of labels make the most of each cache miss, and two batches feed two workers.
    batch_size = 512

    def __init__(self, values: Array) -> None:
        self.width = values.shape[1]
        self.order = np.empty(values.shape[::-1], np.uint32)
        self.weights = np.zeros(self.order.shape)
        for block, order, ordered in sort_columns(values):
            self.order[block], self.weights[block, :-1] = order, self._weigh(ordered)

    def __call__(self, labels: Array) -> Array:
        n, n_y = self.order.shape[1], self.n_y(labels)
        # The gap is swept in units of 1 / (n_x n_y), where it is an integer.
        norms = gap_norms(labels, n, n_y, self.order, self.weights, self.power)
        return norms / ((n - n_y) * n_y * (n if self.power == 2 else 1))[:, None]

    def weighted(self, sample: Sample) -> Statistic:
        return _OfContrasts(self.order, self.weights, self.power)

    @abstractmethod
    def _weigh(self, ordered: Array) -> Array:
        """Return the weight of the gap between each sorted value and the next."""


class QuadraticDistance(EcdfDistance):
    """n_x n_y / N × ∫ (F_Y - F_X)² emphasis(H) dH, with H the pooled distribution function."""

    power = 2
    #: The largest λ of the limit Σ λ_k Z_k² without ties, and the sum of them all.
    eigenvalues: Array
    mean: float

    @staticmethod
    @abstractmethod
    def emphasis(pooled: Array) -> Array:
        """Return how much a squared gap counts where the pooled function has these values."""

    def weighted(self, sample: Sample) -> Statistic:
        masses, size = sample.pooled_masses()
        weights = np.zeros_like(self.weights)
        for block in column_blocks(self.width, len(sample)):
            pooled = np.cumsum(masses[self.order[block, :-1]], axis=1)
            # Rows of weight 0 can leave nothing on one side, and then there is no gap.
            rises = (self.weights[block, :-1] > 0) & (pooled > 0) & (pooled < 1 - 1e-12)
            emphasis = self.emphasis(np.where(rises, pooled, 0.5))
            weights[block, :-1] = size * run_masses(rises, pooled) * emphasis
        return _OfContrasts(self.order, weights, self.power)

    def limit(self, observed: Array, n_x: int, n_y: int) -> Array:
        n, smaller = n_x + n_y, min(n_x, n_y)
        law = self.continuous_limit(observed, smaller)
        for j in np.flatnonzero((self.weights[:, :-1] == 0).any(axis=1)):
            ends = np.flatnonzero(self.weights[j]) + 1
            if len(ends) == 0:
                law[j] = 0
            elif np.diff(ends, prepend=0, append=n).max() > n / 200:
                weights = self.weights[j, ends - 1]
                law[j] = _tied_limit(observed[j], ends / n, weights, smaller, smaller / n)
        return law

    @classmethod
    def continuous_limit(cls, observed: Array, size: int) -> Array:
        """Return log p-values without ties, where the smaller or only sample has ``size`` rows."""
        require_rows(size, MIN_ROWS_FOR_LAW)
        # The small eigenvalues add a constant. That is too coarse only where p is over 0.999.
        law = log_chi2_mixture(observed - (cls.mean - cls.eigenvalues.sum()), cls.eigenvalues)
        return np.where(observed > cls.mean / 12, law, 0.0)

    def _weigh(self, ordered: Array) -> Array:
        pooled = np.arange(1, ordered.shape[1]) / ordered.shape[1]
        return run_masses(ordered[:, 1:] != ordered[:, :-1], pooled) * self.emphasis(pooled)


class _OfContrasts(Statistic):
    """The same norm of a signed measure's distribution function."""

    batch_size = 64

    def __init__(self, order: Array, weights: Array, power: int) -> None:
        self.order, self.weights, self.power, self.width = order, weights, power, len(order)
        self.tolerance = 1e-13 * (weights.sum(axis=1) if power else 1) * (power != 2)

    def __call__(self, labels: Array) -> Array:
        drift = np.zeros(labels.shape[1])
        return gap_norms(labels, 1, drift, self.order, self.weights, self.power)


def _tied_limit(observed: float, points: Array, weights: Array, size: int, share: float) -> float:
    """Return the log p-value of Σ weight × B(point)², for a bridge B that ties see in few places.

    ``size`` is that of the smaller sample, and ``share`` its part of the pooled rows.
    """
    means, beyond = weights * points * (1 - points), np.minimum(points, 1 - points)
    typical = size * np.quantile(beyond, 0.5, weights=means, method="inverted_cdf")
    require_rows(typical, 5, "rows of each sample expected on either side of a column's ties")
    eigenvalues = bridge_eigenvalues(points, weights)
    rest = means.sum() - eigenvalues[-1]
    excess = np.sqrt(max(observed - rest, 0) / eigenvalues[-1] * typical * (1 - share))
    tempered = rest + eigenvalues[-1] * binomial_deviance(excess, typical, share)
    laws = log_chi2_mixture(np.array([observed, min(observed, tempered)]), eigenvalues)
    return float(unless_skewed(*laws))
