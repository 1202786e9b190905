"""How far rounding may have moved the values of a column."""

import numpy as np

from .._types import Array
from ._ecdf import column_blocks


def rounding_errors(values: Array) -> Array:
    """Return for each column the most that a difference of two values may be off.

    Tenths near 1e5 are not evenly spaced in binary, so sums that tie in decimals differ by this
    much. Whole numbers are exact.
    """
    errors = np.empty(values.shape[1])
    for block in column_blocks(values.shape[1], len(values)):
        part = values[:, block]
        with np.errstate(over="ignore"):
            was_float32 = (part.astype(np.float32) == part).all(axis=0)
        epsilon = np.where(was_float32, np.finfo(np.float32).eps, np.finfo(np.float64).eps)
        # Where few digits are left, allowing for all the rounding would make every sum tie.
        most = 0.01 * np.ptp(part, axis=0) / len(part)
        is_whole = (part == np.round(part)).all(axis=0)
        errors[block] = np.where(is_whole, 0, np.minimum(epsilon * abs(part).max(axis=0), most))
    return errors
