"""Numbers that differ only by rounding, which a rank or a neighbour search would tell apart."""

import math
from decimal import Decimal

import numpy as np
import pandas as pd

from .._types import Array

_FLOAT32_BITS = 24
# A file that keeps this much has saved a number. One that keeps less has changed it.
_LEAST_DIGITS, _LEAST_DECIMALS = 6, 4
# Values this close, for their size, are one. Spreadsheets keep 15 digits of a float64.
_FLOAT64_ERROR, _FLOAT32_ERROR = 1e-14, 2.0**-22


def tie_rounded(values: Array, labels: Array) -> dict[int, Array]:
    """Return new cells for those columns of floats in which the samples were rounded unlike.

    If one sample was once float32, the other is rounded as it was. Then values within the error
    of arithmetic, or of a file's digits, are made equal. Whole numbers are never rounded.
    """
    rows: slice | Array = slice(None)
    # Among this many rows, values that recur at all meet many times.
    if (step := len(values) // (512 + 8 * math.isqrt(len(values)))) > 1:
        rare = np.flatnonzero(labels == (labels.mean() < 0.5))
        rows = np.union1d(np.arange(0, len(values), step), rare[:: max(1, len(rare) // 256)])
    some = values[rows].astype(np.float64, copy=False)
    with np.errstate(invalid="ignore", over="ignore"):
        suspects = np.not_equal(*_was_float32(some, labels[rows])) | _has_near_ties(some)
        columns = {j: _tied(values[:, j], labels) for j in np.flatnonzero(suspects).tolist()}
    return {j: new for j, new in columns.items() if not np.array_equal(new, values[:, j], True)}


def count_digits(values: Array) -> Array:
    """Return how many digits, and how many decimals, each of some finite numbers has."""
    written = (Decimal(f"{value:.15g}").normalize().as_tuple() for value in values.tolist())
    return np.reshape([(len(own.digits), -int(own.exponent)) for own in written], (-1, 2))


def _tied(column: Array, labels: Array) -> Array:
    values, error = column.astype(np.float64), _FLOAT64_ERROR
    if _is_whole(values).all():
        return column
    sides = [pd.unique(values[(labels == k) & ~_is_whole(values)])[:200] for k in (0, 1)]
    if _was_float32(values[:, None], labels).any() or _was_saved_as_float32(sides):
        # As a float32 would be, but with no overflow or underflow.
        fractions, exponents = np.frexp(values)
        values, error = np.ldexp(np.float32(fractions), exponents, dtype=float), _FLOAT32_ERROR
    finite = np.isfinite(values)
    distinct, codes, counts = np.unique(values[finite], return_inverse=True, return_counts=True)
    size = np.abs(distinct)
    # A result near zero carries the error of the numbers that cancelled to give it.
    reach = error * np.where(counts > 1, np.maximum(size, np.median(size)), size)
    reach += _error_of_writing(size, sides)
    is_near = np.diff(distinct) <= np.minimum(reach[1:], reach[:-1])
    starts = np.flatnonzero(np.append(True, ~is_near))
    run = np.cumsum(np.append(0, ~is_near))
    # A run wider than the error is a chain of different values, and so is one of integers.
    is_one = np.maximum.reduceat(distinct, starts) - distinct[starts] <= reach[starts]
    is_one &= np.add.reduceat(_is_whole(distinct), starts, dtype=np.intp) <= 1
    commonest = np.lexsort((-counts, ~_is_whole(distinct), run))[starts]
    values[finite] = np.where(is_one[run], distinct[commonest][run], distinct)[codes]
    return values.astype(column.dtype)


def _error_of_writing(size: Array, sides: list[Array]) -> Array | float:
    """Return how far numbers may have moved, if one sample was saved with fewer digits."""
    own, other = sorted(count_digits(side).max(axis=0, initial=0).tolist() for side in sides)
    if not (_LEAST_DIGITS <= own[0] < other[0] and _LEAST_DECIMALS <= own[1] < other[1]):
        return 0.0
    # A format fixes either the digits or the decimals. Values a whole step apart stay two.
    first_place = np.floor(np.log10(np.maximum(size, 1e-300)))
    return 0.6 * 10.0 ** np.maximum(first_place + 1 - own[0], -own[1])


def _was_float32(values: Array, labels: Array) -> Array:
    """Tell for each sample and column whether it has float32's digits, and no more or fewer."""
    sides = [values[labels == k] for k in (0, 1)]
    fits = ~np.array([_has_more_bits(side, _FLOAT32_BITS) for side in sides])
    if not fits.any():
        return fits
    are_counts = (_is_whole(side) & ~(np.abs(side) > 2**_FLOAT32_BITS) for side in sides)
    others = (np.where(counts, 0, side) for counts, side in zip(are_counts, sides, strict=True))
    return fits & [_has_more_bits(side, 16) for side in others]


def _was_saved_as_float32(sides: list[Array]) -> bool:
    """Tell whether just one sample has the seven to nine digits in which a file spells float32."""
    # For each sample, whether float32's shortest spelling gives it back, and then six digits do.
    spellings = (lambda value: str(np.float32(value))), "{:.6g}".format
    found = [[all(float(spell(v)) == v for v in own) for spell in spellings] for own in sides]
    return [True, False] in found and [False, False] in found


def _has_near_ties(values: Array) -> Array:
    """Tell for each column whether a value that recurs has another within rounding of it."""
    ordered = np.sort(np.ascontiguousarray(values.T))
    is_tie = ordered[:, 1:] == ordered[:, :-1]
    if not is_tie.any():
        return np.zeros(len(ordered), bool)
    gaps = np.diff(ordered)
    largest = np.abs(np.nan_to_num(ordered, posinf=0, neginf=0)).max(axis=1)
    reach = _FLOAT32_ERROR * largest[:, None] + 10.0 ** (1 - _LEAST_DIGITS) * abs(ordered[:, 1:])
    is_near = (gaps > 0) & (gaps <= reach)
    return ((is_near[:, 1:] & is_tie[:, :-1]) | (is_near[:, :-1] & is_tie[:, 1:])).any(axis=1)


def _has_more_bits(values: Array, bits: int) -> Array:
    """Tell for each column of float64 whether any value needs more significant bits."""
    return np.bitwise_or.reduce(values.view(np.uint64)) << (11 + bits) != 0


def _is_whole(values: Array) -> Array:
    return ~(np.abs(np.rint(values) - values) > 0)
