"""Calibration for event weights.

Shuffling (row, weight) pairs is no valid null: two samples that agree once weighted need not
have the same rows or the same weights. So each sample's own sampling error is simulated, by
multiplying its weights at random and subtracting the observed measure.
"""

from functools import partial

import numpy as np

from .._random import stream
from .._types import Array
from ..samples import Sample
from ._base import Bound, evaluate
from ._outcome import Outcome

MIN_EFFECTIVE_SIZE = 50


def multiplier_bootstrap(bound: Bound, n_resamples: int, seed: int) -> Outcome:
    """Rank the weighted statistic among its values on simulated sampling errors."""
    sample = bound.sample
    statistic = bound.statistic.weighted(sample)
    if sample.strata is not None or bound.scheme is not None:
        raise ValueError(
            "Event weights cannot be calibrated together with strata, paired groups or "
            "n_expected. Leave out one of the two."
        )
    unit, label, _ = sample.units()
    mass = np.bincount(unit, sample.masses)
    _check_effective_sizes(mass, label, "rows" if sample.groups is None else "groups")
    draw = partial(_errors, sample, unit, label, mass, seed)
    values = evaluate(statistic, draw, n_resamples + 1, 16 * len(sample), "multipliers")
    return Outcome.ranked(bound, values, f"{n_resamples} multiplier bootstraps of the weights")


def _check_effective_sizes(mass: Array, label: Array, noun: str) -> None:
    for name, size in zip("XY", 1 / np.bincount(label, mass**2), strict=True):
        if size < MIN_EFFECTIVE_SIZE:
            raise ValueError(
                f"With these weights {name} has an effective size of {size:.0f} {noun}, and a "
                f"p-value can be trusted only from {MIN_EFFECTIVE_SIZE}. Add {noun}, or make "
                "the weights less uneven."
            )


def _errors(
    sample: Sample, unit: Array, label: Array, mass: Array, seed: int, indices: range
) -> Array:
    """Return studentised differences between reweighted and observed measures, as (rows, B)."""
    observed = sample.contrast
    contrasts = np.empty((len(indices), len(sample)))
    for contrast, index in zip(contrasts, indices, strict=True):
        if index == 0:
            contrast[:] = observed
            continue
        multipliers = stream(seed, "multipliers", index).poisson(1.0, len(mass))
        totals = np.bincount(label, multipliers * mass)[label]
        variance = multipliers @ (mass / totals) ** 2
        errors = (multipliers / totals - 1) * np.sqrt(mass @ mass / variance)
        contrast[:] = observed * errors[unit]
    return np.ascontiguousarray(contrasts.T)
