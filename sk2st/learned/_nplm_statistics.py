"""NPLM's statistic for relabelled rows, and for toys against one reference."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from .._memory import MAX_BYTES, batch_length
from .._parallel import blocks
from .._random import stream
from .._types import Array, DeviceArray
from ..calibration import Statistic
from ..calibration._reference import DataSet
from ..calibration._statistic import OfContrasts
from ..calibration._weighted import WeightedNull
from ..geometry._duplicates import distinct_rows
from ..geometry._label_sums import column_sums
from ..samples import Rows, Sample
from ..samples._device import Device
from ._nplm_basis import GaussianBasis
from ._nplm_profile import Profile, ProfiledBasis
from ._nplm_solver import Block, Fits, fit_all
from ._nplm_weighted import QuadraticRatio

# Among few rows, labellings recur or mirror each other even if no rows are equal. Up to this
# many, float64 costs under a tenth of a second.
_FEW_ROWS = 512

Basis = GaussianBasis | ProfiledBasis


class LikelihoodRatio(Statistic):
    """The statistic of a logistic fit to each labelling of the pooled rows."""

    def __init__(self, basis: Basis, rows: Rows) -> None:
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
        if isinstance(self.basis, ProfiledBasis):
            return self._fit_signed(_signed(labels, negative, Device()), np.zeros(n_rows))
        labels, negative = device.put(labels), device.put(negative, self.dtype)
        parts = [
            Block(self.features[rows, :], _signed(labels[rows, :], negative, device))
            for rows in _row_blocks(n_rows, count, device)
        ]
        return _fit(
            self.basis, parts, n_y + weight * (n_rows - n_y), np.full(count, n_rows), device
        )

    def expecting(self, weight: float) -> Statistic:
        self.weight = weight
        return self

    def weighted(self, sample: Sample) -> QuadraticRatio:
        return QuadraticRatio(self.features, self.basis.alpha, sample)

    def under_weights(self, sample: Sample, null: WeightedNull) -> Statistic:
        return OfContrasts(self, partial(self._of_contrasts, null))

    def fit_observed(self, sample: Sample) -> Fits:
        """Fit the observed labelling of a sample with these rows."""
        if sample.weights is None:
            return self.fit(sample.labels[:, None])
        null = WeightedNull(sample)
        return self._fit_contrasts(null, null.observed[:, None])

    def _of_contrasts(self, null: WeightedNull, contrasts: Array) -> Array:
        return self._fit_contrasts(null, contrasts).statistics[:, None]

    def _fit_contrasts(self, null: WeightedNull, contrasts: Array) -> Fits:
        return self._fit_signed(contrasts.T * null.sizes[1], _stiffness(null))

    def _fit_signed(self, signed: Array, stiffness: Array) -> Fits:
        """Fit weights of shape (B, rows), which are negative on the reference."""
        basis, device, (count, n_rows) = self.basis, self.rows.device, signed.shape
        profile = None
        if isinstance(basis, ProfiledBasis):
            features, in_y = device.get(self.features), np.maximum(signed, 0)
            data = in_y @ features, in_y.sum(axis=1), np.zeros((count, len(basis.axes)))
            profile = basis.profile(features, in_y - signed, *data)
            signed = in_y - profile.weights
        stiffness, parts = device.put(stiffness, self.dtype), []
        moved = device.put(signed)
        for rows in _row_blocks(n_rows, count, device):
            weights = device.contiguous(moved[:, rows], self.dtype)
            parts.append(Block(self.features[rows, :], weights, False, stiffness[rows]))
        return _fit(basis, parts, abs(signed).sum(axis=1), np.full(count, n_rows), device, profile)


class AgainstReference:
    """The statistic of many data sets against one reference, whose features they share."""

    def __init__(self, n_expected: float | None, basis: Basis, reference: Rows) -> None:
        self.n_expected, self.basis, self.device = n_expected, basis, reference.device
        self.dtype = _precision(basis, reference)
        self.features = basis.features(reference.values, self.device, self.dtype)

    def __call__(self, data: Sequence[DataSet], seed: int) -> Array:
        n_x, rank = self.features.shape
        cells = max(len(own.rows) for own in data) * rank + (0 if self._is_even(data) else 4 * n_x)
        batches = blocks(len(data), batch_length(4 * cells))
        return np.concatenate([self._fit(data[at], seed).statistics for at in batches])[:, None]

    def _is_even(self, data: Sequence[DataSet]) -> bool:
        return data[0].weights is None and isinstance(self.basis, GaussianBasis)

    def _fit(self, data: Sequence[DataSet], seed: int) -> Fits:
        device, xp, basis, n_expected = self.device, self.device.xp, self.basis, self.n_expected
        (n_x, rank), n_y = self.features.shape, np.array([len(own.rows) for own in data])
        expected = np.full(len(data), n_expected) if n_expected else n_y
        shape = len(data), int(n_y.max()), rank
        own = xp.zeros(shape, dtype=self.features.dtype, device=device.name)
        for index, data_set in enumerate(data):
            own[index, : n_y[index], :] = self._features_of(data_set)
        weights, profile = (expected[:, None] / n_x).astype(self.dtype), None
        if not (is_even := self._is_even(data)):
            weights = (
                np.tile(weights, n_x) if data[0].weights is None else self._scaled(data, expected)
            )
        if isinstance(basis, ProfiledBasis):
            estimates = np.array([_estimates(own.number, len(basis.axes), seed) for own in data])
            sums = device.get(xp.ones_like(own[:, None, :, 0]) @ own)[:, 0]
            profile = basis.profile(device.get(self.features), weights, sums, n_y, estimates)
            weights = profile.weights
        weights = device.put(weights)
        parts = [
            Block(self.features[at, :], -(weights if is_even else weights[:, at]), is_even)
            for at in _row_blocks(n_x, len(data), device)
        ]
        ones = xp.ones_like(own[:, :1, 0])
        parts += [Block(own[:, at, :], ones) for at in _row_blocks(shape[1], len(data), device)]
        return _fit(basis, parts, n_y + expected, n_x + n_y, device, profile)

    def _features_of(self, data_set: DataSet) -> DeviceArray:
        if data_set.positions is None or len(data_set.positions) < len(data_set.rows):
            return self.basis.features(data_set.rows.values, self.device, self.dtype)
        return self.device.xp.take(self.features, self.device.put(data_set.positions), axis=0)

    def _scaled(self, data: Sequence[DataSet], expected: Array) -> Array:
        weights = np.array([own.weights for own in data])
        weights *= (expected / weights.sum(axis=1))[:, None]
        return weights.astype(self.dtype)


def _fit(
    basis: Basis,
    parts: list[Block],
    total: Array,
    n_rows: Array,
    device: Device,
    profile: Profile | None = None,
) -> Fits:
    problem = parts, basis.spectrum, total, basis.penalty(n_rows), device
    if profile is None:
        return fit_all(*problem)
    return fit_all(*problem, profile.prior)._replace(
        pulls=profile.pulls, pull_errors=profile.errors
    )


def _estimates(number: int, count: int, seed: int) -> Array:
    """Return where a data set's priors are centred: at 0 for Y, and at random for a toy.

    Toys are drawn at the nominal values, so it is their estimates that are off by about one σ.
    """
    return stream(seed, "estimates", number).normal(size=count) if number else np.zeros(count)


def _stiffness(null: WeightedNull) -> Array:
    """Return the curvature that keeps the fit from following rows of over twice the usual weight.

    Their variance exceeds what the loss allows them, and they would otherwise set the null.
    """
    heaviness = null.weights.sum(axis=1) / (1 / null.sizes).sum()
    return 2 * null.sizes[1] * null.pooled * np.maximum(heaviness - 2, 0)


def _precision(basis: Basis, rows: Rows) -> str:
    """Return float64 if so many rows are equal that labellings or toys often tie, and it fits.

    The solver magnifies rounding, so in float32 two fits that should tie end far apart.
    """
    has_room = 8 * len(rows) * len(basis.spectrum) <= MAX_BYTES
    often_tie = len(distinct_rows(rows.values)[0]) <= 0.75 * len(rows)
    return "float64" if often_tie and has_room else "float32"


def _row_blocks(n_rows: int, n_fits: int, device: Device) -> list[slice]:
    """Cut the rows so that a block's values stay in cache and its float32 sums stay short."""
    return blocks(n_rows, device.tile_length(int(np.clip(2**16 // n_fits, 256, 4096)), n_fits))


def _signed(labels: DeviceArray, negative: DeviceArray, device: Device) -> DeviceArray:
    """Return weights of shape (B, rows): 1 for the data, ``negative`` for the reference."""
    return device.xp.where(
        device.contiguous(labels.T, "bool"), device.xp.ones_like(negative), negative
    )
