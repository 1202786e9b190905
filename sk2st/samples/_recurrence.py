"""Telling rows that were used again from rows that are equal by chance."""

import numpy as np
from scipy.special import pdtrc

from .._random import stream
from .._types import Array


def hash_rows(values: Array) -> Array:
    """Return one integer for each row of floats, equal for equal rows."""
    bits = (values + 0.0).view(np.uint64)
    multipliers = stream(0, "hash").integers(2**64, size=values.shape[1], dtype=np.uint64) | 1
    mixed = (bits ^ (bits >> 32)) * multipliers
    return (mixed ^ (mixed >> 29)) @ multipliers


def is_resampled(new: Array, earlier: Array) -> bool:
    """Tell from their hashes whether new rows were taken from earlier ones, beyond doubt.

    By Good and Turing's estimate, a fresh row equals one that was seen just once with a chance
    of twice the number seen twice, over all that were seen.
    """
    distinct, counts = np.unique(earlier, return_counts=True)
    matches = np.isin(distinct[counts == 1], new).sum()
    chance = (3 * (counts == 2).sum() + 10) / max(len(earlier), 1)
    return bool(matches and pdtrc(matches - 1, chance * len(new)) < 1e-9)
