"""Random columns from a counter-based generator, so that each depends on its index alone."""

import math
from inspect import unwrap

import numpy as np
from numba import uint64

from .._compiled import compiled
from .._random import stream
from .._types import Array

_STEP = np.uint64(0x9E3779B97F4A7C15)


def selections(bounds: Array, quotas: Array, seed: int, indices: range) -> Array:
    """Mark ``quotas[s]`` random units among ``bounds[s]:bounds[s + 1]``, as uint8 (units, B)."""
    return _select(_seeds(seed, "labellings", indices), bounds, quotas)


def coin_flips(n_rows: int, probability: float, seed: int, indices: range) -> Array:
    """Return independent labels of shape (rows, B), as uint8."""
    return _flip(_seeds(seed, "coins", indices), n_rows, np.uint64(probability * 2**53))


def poisson_counts(rates: Array, seed: int, purpose: str, indices: range) -> Array:
    """Return independent Poisson counts of shape (len(rates), B), as float64."""
    return _poisson(_seeds(seed, purpose, indices), rates)


def _seeds(seed: int, purpose: str, indices: range) -> Array:
    key = stream(seed, purpose).integers(2**64, dtype=np.uint64)
    # In plain numpy, which spares compiling it for arrays.
    return unwrap(_mix)(key + _STEP * np.arange(indices.start, indices.stop, dtype=np.uint64))


@compiled(inline="always")
def _mix(state: Array) -> Array:
    """Scramble a counter by the SplitMix64 output function."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@compiled()
def _select(seeds: Array, bounds: Array, quotas: Array) -> Array:
    """Take each unit with probability (still to take) / (still to see), in all columns at once."""
    half = uint64(32)
    labels, wanted = np.empty((bounds[-1], len(seeds)), np.uint8), np.empty_like(seeds)
    for stratum in range(len(quotas)):
        for b in range(len(seeds)):
            wanted[b] = quotas[stratum]
        for unit in range(bounds[stratum], bounds[stratum + 1]):
            left, offset, row = (
                uint64(bounds[stratum + 1] - unit),
                _STEP * uint64(unit),
                labels[unit],
            )
            for b in range(len(seeds)):
                taken = ((_mix(seeds[b] + offset) >> half) * left) >> half < wanted[b]
                row[b] = taken
                wanted[b] -= uint64(taken)
    return labels


@compiled()
def _poisson(seeds: Array, rates: Array) -> Array:
    """Invert the distribution function, one step at a time in all columns at once."""
    counts, uniform = np.zeros((len(rates), len(seeds))), np.empty(len(seeds))
    for unit in range(len(rates)):
        rate, offset, row = rates[unit], _STEP * uint64(unit), counts[unit]
        for b in range(len(seeds)):
            uniform[b] = np.int64(_mix(seeds[b] + offset) >> uint64(34)) / 2**30
        count, log_term, below, any_above = 0, -rate, 0.0, True
        while any_above:
            below += math.exp(log_term)
            any_above = False
            for b in range(len(seeds)):
                above = uniform[b] > below
                row[b] += above
                any_above |= above
            count += 1
            log_term += math.log(rate / count + 1e-300)
    return counts


@compiled()
def _flip(seeds: Array, n_rows: int, threshold: int) -> Array:
    labels = np.empty((n_rows, len(seeds)), np.uint8)
    for i in range(n_rows):
        offset, row = _STEP * uint64(i), labels[i]
        for b in range(len(seeds)):
            row[b] = _mix(seeds[b] + offset) >> uint64(11) < threshold
    return labels
