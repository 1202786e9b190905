"""Random columns from a counter-based generator, so that each depends on its index alone."""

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


def tilted_selections(chances: Array, quota: int, seed: int, indices: range) -> Array:
    """Mark about ``quota`` units, each with its own chance. Equal chances give `selections`."""
    return _select_tilted(_seeds(seed, "labellings", indices), chances, quota)


def coin_flips(chances: Array, seed: int, indices: range) -> Array:
    """Return independent labels of shape (rows, B), as uint8."""
    return _flip(_seeds(seed, "coins", indices), (chances * 2**53).astype(np.uint64))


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
def _select_tilted(seeds: Array, chances: Array, quota: int) -> Array:
    """Give each unit its share, by variance, of what the units before it left over or under."""
    labels, behind = np.empty((len(chances), len(seeds)), np.uint8), np.empty(len(seeds))
    behind[:], variance = quota - chances.sum(), (chances * (1 - chances)).sum()
    for unit in range(len(chances)):
        chance, offset, row = chances[unit], _STEP * uint64(unit), labels[unit]
        own = chance * (1 - chance)
        share = own / max(variance, own, 1e-300)
        for b in range(len(seeds)):
            uniform = np.int64(_mix(seeds[b] + offset) >> uint64(32)) / 2**32
            taken = uniform < chance + share * behind[b]
            row[b] = taken
            behind[b] += chance - taken
        variance -= own
    return labels


@compiled()
def _flip(seeds: Array, thresholds: Array) -> Array:
    labels = np.empty((len(thresholds), len(seeds)), np.uint8)
    for i in range(len(thresholds)):
        offset, row, threshold = _STEP * uint64(i), labels[i], thresholds[i]
        for b in range(len(seeds)):
            row[b] = _mix(seeds[b] + offset) >> uint64(11) < threshold
    return labels
