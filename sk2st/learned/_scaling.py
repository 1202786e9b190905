"""Standardised columns, for the models that learn from them."""

import numpy as np

from .._types import Array

# New rows may lie anywhere. This far out no model tells them apart, and float32 still holds
# their squares.
_FARTHEST = 1e6


class Scaling:
    """The map that gives each column mean 0 and variance 1, whatever its offset and unit."""

    def __init__(self, values: Array) -> None:
        self.low, span = values.min(axis=0), np.ptp(values, axis=0)
        # Mapping to [0, 1] first keeps squares in range, and makes a constant column exactly 0.
        self.span = np.where(span > 0, span, np.inf)
        placed = (values - self.low) / self.span
        self.mean, self.deviation = placed.mean(axis=0), np.where(span > 0, placed.std(axis=0), 1)

    def __call__(self, values: Array) -> Array:
        standard = ((values - self.low) / self.span - self.mean) / self.deviation
        return np.clip(standard, -_FARTHEST, _FARTHEST, out=standard)
