"""NPLM's statistic for relabelled rows, and for toys against one reference."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from .._memory import MAX_BYTES, batch_length
from .._parallel import blocks
from .._types import Array, DeviceArray
from ..calibration import Statistic
from ..calibration._statistic import OfContrasts
from ..calibration._weighted import WeightedNull
from ..geometry._duplicates import distinct_rows
from ..geometry._label_sums import column_sums
from ..samples import Rows, Sample
from ._nplm_basis import GaussianBasis
from ._nplm_solver import Block, Fits, fit_all
from ._nplm_weighted import QuadraticRatio

# Among few rows, labellings recur or mirror each other even if no rows are equal. Up to this
# many, float64 costs under a tenth of a second.
_FEW_ROWS = 512


class LikelihoodRatio(Statistic):
    """The statistic of a logistic fit to each labelling of the pooled rows."""

    def __init__(self, basis: GaussianBasis, rows: Rows) -> None:
        self.basis, self.rows = basis, rows
        # Under a change of rate the weight belongs to the design, and is not recounted.
        self.weight: float | None = None
        self.batch_size = max(batch_length(4 * len(rows), 256), 16)
        self.tolerance = 1e-4 * basis.dof

    @cached_property
    def dtype(self) -> str:
        """The precision of the fits."""
        few = len(self.rows) <= _FEW_ROWS
        return "float64" if few else _precision(self.basis, self.rows)

    @cached_property
    def features(self) -> DeviceArray:
        """The rows' features; on demand, since toys bind a test without evaluating it."""
        return self.basis.features(self.rows.values, self.rows.device, self.dtype)

    def __call__(self, labels: Array) -> Array:
        return self.fit(labels).statistics[:, None]

    def fit(self, labels: Array) -> Fits:
        """Fit each labelling."""
        device, (n_rows, count) = self.rows.device, labels.shape
        n_y = column_sums(labels)
        weight = np.full(count, self.weight) if self.weight else n_y / (n_rows - n_y)
        negative = -weight[:, None].astype(self.dtype)
        parts = [
            Block(self.features[rows, :], device.put(_signed(labels[rows], negative)))
            for rows in _row_blocks(n_rows, count)
        ]
        total, penalty = n_y + weight * (n_rows - n_y), np.full(count, n_rows * self.basis.alpha)
        return fit_all(parts, self.basis.spectrum, total, penalty, device)

    def expecting(self, weight: float) -> Statistic:
        self.weight = weight
        return self

    def weighted(self, sample: Sample) -> QuadraticRatio:
        return QuadraticRatio(self.features, self.basis.alpha, sample)

    def under_weights(self, sample: Sample, null: WeightedNull) -> Statistic:
        return OfContrasts(self, partial(self._of_contrasts, null))

    def coefficients(self, sample: Sample) -> Array:
        """Return the coefficients of the log ratio that is fitted to the observed sample."""
        if sample.weights is None:
            return self.fit(sample.labels[:, None]).coefficients[0]
        null = WeightedNull(sample)
        return self._fit_contrasts(null, null.observed[:, None]).coefficients[0]

    def _of_contrasts(self, null: WeightedNull, contrasts: Array) -> Array:
        return self._fit_contrasts(null, contrasts).statistics[:, None]

    def _fit_contrasts(self, null: WeightedNull, contrasts: Array) -> Fits:
        device, (n_rows, count) = self.rows.device, contrasts.shape
        signed, parts = null.without_negative_weights(contrasts) * null.sizes[1], []
        stiffness = device.put(_stiffness(null), self.dtype)
        for rows in _row_blocks(n_rows, count):
            weights = device.put(np.ascontiguousarray(signed[rows].T, self.dtype))
            parts.append(Block(self.features[rows, :], weights, False, stiffness[rows]))
        penalty = np.full(count, n_rows * self.basis.alpha)
        return fit_all(parts, self.basis.spectrum, abs(signed).sum(axis=0), penalty, device)


class AgainstReference:
    """The statistic of many data sets against one reference, whose features they share."""

    def __init__(self, n_expected: float | None, basis: GaussianBasis, reference: Rows) -> None:
        self.n_expected, self.basis, self.device = n_expected, basis, reference.device
        self.dtype = _precision(basis, reference)
        self.features = basis.features(reference.values, self.device, self.dtype)

    def __call__(self, data: Sequence[Rows], seed: int) -> Array:
        cells = max(map(len, data)) * self.features.shape[1]
        batches = blocks(len(data), batch_length(4 * cells))
        return np.concatenate([self._fit(data[batch]).statistics for batch in batches])[:, None]

    def _fit(self, data: Sequence[Rows]) -> Fits:
        device, xp, basis, n_expected = self.device, self.device.xp, self.basis, self.n_expected
        (n_x, rank), n_y = self.features.shape, np.array([len(rows) for rows in data])
        expected = np.full(len(data), n_expected) if n_expected else n_y
        shape = len(data), int(n_y.max()), rank
        own = xp.zeros(shape, dtype=self.features.dtype, device=device.name)
        for index, rows in enumerate(data):
            own[index, : len(rows), :] = basis.features(rows.values, device, self.dtype)
        negative = device.put(-expected[:, None] / n_x, self.dtype)
        parts = [Block(self.features[rows, :], negative) for rows in _row_blocks(n_x, len(data))]
        parts += [
            Block(own[:, rows, :], xp.ones_like(negative))
            for rows in _row_blocks(own.shape[1], len(data))
        ]
        return fit_all(parts, basis.spectrum, n_y + expected, (n_x + n_y) * basis.alpha, device)


def _stiffness(null: WeightedNull) -> Array:
    """Return the curvature that keeps the fit from following rows of over twice the usual weight.

    Their variance exceeds what the loss allows them, and they would otherwise set the null.
    """
    heaviness = null.weights.sum(axis=1) / (1 / null.sizes).sum()
    return 2 * null.sizes[1] * null.pooled * np.maximum(heaviness - 2, 0)


def _precision(basis: GaussianBasis, rows: Rows) -> str:
    """Return float64 if so many rows are equal that labellings or toys often tie, and it fits.

    The solver magnifies rounding, so in float32 two fits that should tie end far apart.
    """
    has_room = 8 * len(rows) * len(basis.spectrum) <= MAX_BYTES
    often_tie = len(distinct_rows(rows.values)[0]) <= 0.75 * len(rows)
    return "float64" if often_tie and has_room else "float32"


def _row_blocks(n_rows: int, n_fits: int) -> list[slice]:
    """Cut the rows so that a block's values stay in cache and its float32 sums stay short."""
    return blocks(n_rows, int(np.clip(2**16 // n_fits, 256, 4096)))


def _signed(labels: Array, negative: Array) -> Array:
    """Return weights of shape (B, rows): 1 for the data, ``negative`` for the reference."""
    return np.where(np.ascontiguousarray(labels.T), 1, negative)
