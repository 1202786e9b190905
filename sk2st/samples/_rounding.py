"""Numbers that differ only by rounding, which a rank or a neighbour search would tell apart."""

import math

import numpy as np

from .._types import Array

_FLOAT32_BITS = 24
# Values this close, for their size, are one. Spreadsheets keep 15 digits of a float64.
_FLOAT64_ERROR, _FLOAT32_ERROR = 1e-14, 2.0**-22


def tie_rounded(values: Array, labels: Array) -> dict[int, Array]:
    """Return new cells for those columns of floats in which the samples were rounded unlike.

    If one sample was once float32, the other is rounded as it was. Then values within rounding
    error of each other are made equal. Whole numbers are never rounded.
    """
    # Among this many rows, values that recur at all meet many times.
    step = max(1, len(values) // (512 + 8 * math.isqrt(len(values))))
    rare = np.flatnonzero(labels == (labels.mean() < 0.5))
    rows = np.union1d(np.arange(0, len(values), step), rare[:: max(1, len(rare) // 256)])
    some = values[rows].astype(np.float64, copy=False)
    with np.errstate(invalid="ignore", over="ignore"):
        was_float32 = _was_float32(some, labels[rows])
        suspects = (was_float32[0] != was_float32[1]) | _has_near_ties(some)
        columns = {j: _tied(values[:, j], labels) for j in np.flatnonzero(suspects).tolist()}
    return {j: new for j, new in columns.items() if not np.array_equal(new, values[:, j], True)}


def _tied(column: Array, labels: Array) -> Array:
    values, error = column.astype(np.float64), _FLOAT64_ERROR
    if _is_whole(values).all():
        return column
    if _was_float32(values[:, None], labels).any() or _was_saved_as_float32(values, labels):
        values, error = _to_bits(values, _FLOAT32_BITS), _FLOAT32_ERROR
    finite = np.isfinite(values)
    distinct, codes, counts = np.unique(values[finite], return_inverse=True, return_counts=True)
    size = np.abs(distinct)
    # A result near zero carries the error of the numbers that cancelled to give it.
    reach = error * np.where(counts > 1, np.maximum(size, np.median(size)), size)
    is_near = np.diff(distinct) <= np.minimum(reach[1:], reach[:-1])
    starts = np.flatnonzero(np.append(True, ~is_near))
    run = np.cumsum(np.append(0, ~is_near))
    # A run wider than the error is a chain of different values, and so is one of integers.
    is_one = np.maximum.reduceat(distinct, starts) - distinct[starts] <= reach[starts]
    is_one &= np.add.reduceat(_is_whole(distinct), starts, dtype=np.intp) <= 1
    commonest = np.lexsort((-counts, ~_is_whole(distinct), run))[starts]
    values[finite] = np.where(is_one[run], distinct[commonest][run], distinct)[codes]
    return values.astype(column.dtype)


def _was_float32(values: Array, labels: Array) -> Array:
    """Tell for each sample and column whether it has float32's digits, and no more or fewer."""
    # A few rows settle most tables.
    heads = (values[np.flatnonzero(labels == k)[:8]] for k in (0, 1))
    if all(_has_more_bits(head, _FLOAT32_BITS).any(axis=0).all() for head in heads):
        return np.zeros((2, values.shape[1]), bool)
    beyond = _has_more_bits(values, _FLOAT32_BITS)
    is_count = _is_whole(values) & ~(np.abs(values) > 2**_FLOAT32_BITS)
    uses_all = _has_more_bits(values, 16) & ~is_count
    return np.array(
        [uses_all[labels == k].any(axis=0) & ~beyond[labels == k].any(axis=0) for k in (0, 1)]
    )


def _was_saved_as_float32(values: Array, labels: Array) -> bool:
    """Tell whether just one sample has the seven to nine digits in which a file spells float32."""
    sides = (np.unique(values[(labels == k) & ~_is_whole(values)])[:200] for k in (0, 1))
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
    is_near = (gaps > 0) & (gaps <= (_FLOAT32_ERROR * largest)[:, None])
    return ((is_near[:, 1:] & is_tie[:, :-1]) | (is_near[:, :-1] & is_tie[:, 1:])).any(axis=1)


def _to_bits(values: Array, bits: int) -> Array:
    """Round as a shorter float would, but with no overflow or underflow."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.rint(fractions * 2**bits), exponents - bits)


def _has_more_bits(values: Array, bits: int) -> Array:
    return np.abs(_to_bits(values, bits) - values) > 0


def _is_whole(values: Array) -> Array:
    return ~(np.abs(np.rint(values) - values) > 0)
