"""NPLM with nuisances: t is the gain of the flexible fit over the fit of the nuisances alone.

The nuisances are fitted first, and the reference is reweighted to that fit. The flexible fit
starts from there, with each nuisance's log ratio as one more feature that its prior penalises.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._types import Array, DeviceArray
from ..samples import Rows, Sample
from ..samples._device import Device
from ._nplm_basis import GaussianBasis
from ._nplm_solver import Prior
from ._nuisances import Nuisance, RateNuisance, ShapeNuisance
from ._shape_shift import ShapeShift, Simulation

# In prior σ. The flexible fit takes up what is left.
_TOLERANCE, _LONGEST_STEP = 0.02, 3
_MAX_STEPS = 20


class Profile(NamedTuple):
    """The fits of the nuisances alone to a batch of B data sets."""

    #: The expected count that each row of the reference then stands for, as (B, rows).
    weights: Array
    #: In prior σ, as (B, nuisances).
    pulls: Array
    errors: Array
    prior: Prior


class ProfiledBasis:
    """A Gaussian basis and the nuisances' log ratios, recombined so that curvature is diagonal.

    Attributes
    ----------
    axes : ndarray of shape (nuisances, rank)
        The directions of the nuisances among the coefficients.
    """

    def __init__(self, basis: GaussianBasis, sample: Sample, nuisances: Sequence[Nuisance]) -> None:
        self.basis, self.bandwidth = basis, basis.bandwidth
        self.alpha, self.dof = basis.alpha, basis.dof
        # The logistic loss is half of the Poisson one, so a prior of ν²/2 counts as ν²/4.
        self.unit = np.sqrt(2 * len(sample) * basis.alpha)
        self.rates = np.array([n.slope if isinstance(n, RateNuisance) else 0.0 for n in nuisances])
        self.shifts = {
            k: sample.rows.shared(_fit_shift, simulations(sample, own))
            for k, own in enumerate(nuisances)
            if isinstance(own, ShapeNuisance)
        }
        head, masses = self._joined(sample.rows.values[: 2**16]), sample.pooled_masses()[0][: 2**16]
        spectrum, self.rotation = np.linalg.eigh(head.T @ (head * masses[:, None]) / masses.sum())
        self.spectrum, self.axes = np.maximum(spectrum, 0), self.rotation[-len(nuisances) :]

    def penalty(self, n_rows: Array) -> Array:
        """Return the weight of the squared coefficients, which the priors fix."""
        return np.full(len(n_rows), self.unit**2 / 2)

    def features(self, values: Array, device: Device, dtype: str = "float32") -> DeviceArray:
        """Return the features of some rows, as (rows, rank)."""
        return device.put(self._joined(values, dtype) @ self.rotation.astype(dtype), dtype)

    def combine(self, values: Array, coefficients: Array) -> Array:
        """Evaluate one combination of the features at some rows."""
        return self._joined(values) @ (self.rotation @ coefficients)

    def log_ratios(self, features: Array) -> Array:
        """Return each nuisance's log ratio for one σ, from features or from their sums."""
        return features @ self.axes.T / self.unit

    def profile(
        self, features: Array, weights: Array, sums: Array, n_y: Array, estimates: Array
    ) -> Profile:
        """Maximise each Poisson likelihood, times the priors about ``estimates``, by Newton.

        ``features`` and ``weights`` are the reference's, and ``sums`` is that of Y's features.
        """
        shapes = (self.log_ratios(features) - self.rates) * (self.rates == 0)
        products = (shapes[:, :, None] * shapes[:, None]).reshape(len(shapes), -1)
        powers = np.c_[np.ones(len(shapes)), shapes, products].astype(weights.dtype)
        (count, size), seen, n_y = estimates.shape, self.log_ratios(sums), n_y[:, None]
        pulls, tilted, nominal = np.zeros((count, size)), weights, weights.sum(1, float)[:, None]
        for left in reversed(range(_MAX_STEPS)):
            total, mean, second = np.split((tilted @ powers).astype(float), [1, 1 + size], axis=1)
            mean, second = mean / total, (second / total).reshape(count, size, size)
            expected = nominal * np.exp(pulls @ self.rates)[:, None]
            gradient = seen - n_y * mean - expected * self.rates - (pulls - estimates)
            curvature = n_y[:, None] * (second - mean[:, :, None] * mean[:, None]) + np.eye(size)
            curvature += expected[:, None] * np.outer(self.rates, self.rates)
            step = np.linalg.solve(curvature, gradient[:, :, None])[:, :, 0]
            errors = np.sqrt(np.linalg.inv(curvature).diagonal(axis1=1, axis2=2))
            # A fit that has converged stays where it is, so that none depends on the others.
            going = (abs(step) > _TOLERANCE * errors).any(axis=1, keepdims=True)
            if not (left and going.any()):
                break
            pulls += going * step / np.maximum(abs(step).max(1, keepdims=True) / _LONGEST_STEP, 1)
            tilted = pulls.astype(weights.dtype) @ powers[:, 1 : 1 + size].T
            np.exp(np.minimum(tilted, 40, out=tilted), out=tilted)
            tilted *= weights
        prior = Prior(self.axes, self.unit * (pulls - estimates))
        return Profile(tilted * (expected / total).astype(weights.dtype), pulls, errors, prior)

    def _joined(self, values: Array, dtype: str = "float64") -> Array:
        ratios = np.tile(self.rates, (len(values), 1))
        for k, shift in self.shifts.items():
            ratios[:, k] = shift(values)
        own = self.basis.features(values, Device(), dtype)
        return np.hstack([own, self.unit * ratios], dtype=dtype)


def simulations(sample: Sample, nuisance: ShapeNuisance) -> list[Simulation]:
    """Return X in input order, and as it is at +1σ and at -1σ."""
    return sample.rows.shared(_simulations, nuisance, sample.order, sample.labels, sample.weights)


def _simulations(
    rows: Rows, nuisance: ShapeNuisance, order: Array, labels: Array, weights: Array | None
) -> list[Simulation]:
    index = np.argsort(order)[labels[np.argsort(order)] == 0]
    reference, weights = rows.take(index), None if weights is None else weights[index]
    masses = np.ones(len(index)) if weights is None else weights
    return [(reference.values, masses / masses.sum()), *nuisance.samples(reference, weights)]


def _fit_shift(rows: Rows, simulated: list[Simulation]) -> ShapeShift:
    return ShapeShift(*simulated[1:])
