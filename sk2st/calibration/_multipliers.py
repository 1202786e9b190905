"""Calibration for event weights.

Shuffling (row, weight) pairs is no valid null: two samples that agree once weighted need not
have the same rows or the same weights. So the sampling error of the weighted difference is
simulated instead, in two ways with opposite blind spots. Reweighting each sample's own rows
knows where the weights are large, but not of a rare value that the sample happens to lack.
Drawing both samples from the pool knows the reverse. The more cautious answer stands.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from .._types import Array
from ..design._draws import poisson_counts
from ..samples import Sample
from ._prepared import PreparedTest, evaluate
from ._result import Result

MIN_EFFECTIVE_SIZE = 50


def multiplier_bootstrap(test: PreparedTest, n_resamples: int, seed: int) -> Result:
    """Rank the weighted statistic among its values on simulated sampling errors."""
    sample = test.sample
    statistic = test.statistic.weighted(sample)
    errors = _Errors(sample, seed)
    own, pooled = (
        evaluate(statistic, partial(errors.draw, way), n_resamples + 1, 16 * len(sample), name)
        for name, way in [("own rows", errors.of_own_rows), ("pooled rows", errors.of_pool)]
    )
    pooled[0] = own[0]
    # Of several values, each is judged against the null that makes it the least surprising.
    above = (own >= own[0]).sum(axis=0) - (pooled >= pooled[0]).sum(axis=0)
    wider = np.where(above == 0, own[1:].max(axis=0) > pooled[1:].max(axis=0), above > 0)
    method = f"{n_resamples} multiplier bootstraps of the weighted rows"
    results = [Result.ranked(test, v, method) for v in (np.where(wider, own, pooled), own, pooled)]
    pvalues = [result.pvalue for result in results if result.pvalue]
    return replace(results[0], pvalue=max(pvalues, key=lambda pvalue: pvalue.value))


class _Errors:
    """Signed measures that are distributed as the observed contrast would be under the null."""

    def __init__(self, sample: Sample, seed: int) -> None:
        self.seed, self.observed = seed, sample.contrast
        self.unit, self.label, _ = sample.units()
        self.mass = np.bincount(self.unit, sample.masses)
        self.sizes = 1 / np.bincount(self.label, self.mass**2)
        noun = "rows" if sample.groups is None else "groups"
        for name, size in zip("XY", self.sizes, strict=True):
            if size < MIN_EFFECTIVE_SIZE:
                raise ValueError(
                    f"With these weights {name} has an effective size of {size:.0f} {noun}, and "
                    f"a p-value can be trusted only from {MIN_EFFECTIVE_SIZE}. Add {noun}, or "
                    "make the weights less uneven."
                )

    def draw(self, way: Callable[[range], Array], indices: range) -> Array:
        """Return contrasts of shape (rows, B); index 0 is the observed one."""
        contrasts = way(indices)
        if indices.start == 0:
            contrasts[:, 0] = self.observed
        return contrasts

    def of_own_rows(self, indices: range) -> Array:
        """Multiply each unit's weight at random, subtract the observed measure, and studentise."""
        counts = poisson_counts(np.ones(len(self.mass)), self.seed, "own rows", indices)
        sides = np.array([1 - self.label, self.label]) * self.mass
        totals = sides @ counts
        variance = (np.square(sides) @ counts / totals**2).sum(axis=0)
        gain = self._caution() * np.sqrt(self.mass @ self.mass / variance)
        counts *= (gain / totals)[self.label]
        counts -= gain
        return self._to_rows(counts, self.observed)

    def _caution(self) -> float:
        """Return how much to widen the errors for heavy weights that the sample may have missed.

        The variance is underestimated when it rests on a few units. The constant is the least
        that held the level under log-normal weights; it costs even weights nothing.
        """
        variances = self.mass**2
        concentration = (variances @ variances - (self.sizes**-3).sum()) / variances.sum() ** 2
        return float(np.clip(1 + 20 * concentration, 1, 2))

    def of_pool(self, indices: range) -> Array:
        """Draw two samples of the effective sizes from the pooled units, and subtract them."""
        magnitudes = np.abs(self.observed)
        whole = np.bincount(self.unit, magnitudes)
        chances = whole * self.sizes[self.label]
        x, y = (
            poisson_counts(size * chances / chances.sum(), self.seed, name, indices)
            for name, size in zip("XY", self.sizes, strict=True)
        )
        y /= y.sum(axis=0)
        y -= np.divide(x, x.sum(axis=0), out=x)
        shares = magnitudes / np.where(whole > 0, whole, 1)[self.unit]
        return self._to_rows(y, self._caution() * shares)

    def _to_rows(self, by_unit: Array, factors: Array) -> Array:
        by_row = by_unit.take(self.unit, axis=0)
        by_row *= factors[:, None]
        return by_row
