"""From columns of numbers or categories to bins."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._parameters import check_option
from .._types import Array
from ..samples import Rows
from ..samples._columns import read_columns

#: Where a column's bins meet, each cut being the least value of the bin above it. None gives
#: each distinct value a bin.
Cuts = Array | None


def read_bins(bins: Any) -> int | Cuts:
    """Check a ``bins`` parameter, and return the number of bins or the cuts that it fixes."""
    if isinstance(bins, Integral):
        return int(check_scalar(bins, "bins", Integral, min_val=2))
    if np.ndim(bins) == 0:
        check_option(bins, "bins", ["categories"], "a number of bins, or their edges")
        return None
    cuts = np.array(bins, dtype=np.float64)
    if cuts.ndim != 1 or len(cuts) < 2 or not (cuts[1:] > cuts[:-1]).all():
        raise ValueError(f"bins must list at least two edges in increasing order; got {bins!r}.")
    # The last bin includes its upper edge, as in numpy.histogram.
    cuts[-1] = np.nextafter(cuts[-1], np.inf)
    return cuts


def learn_cuts(rows: Rows, bins: Any) -> list[Cuts]:
    """Return the cuts of each column."""
    bins = read_bins(bins)
    return [
        None if is_category else _quantiles(column, bins) if isinstance(bins, int) else bins
        for column, is_category in _as_numbers(rows)
    ]


def assign_bins(rows: Rows, cuts: list[Cuts]) -> Array:
    """Return each row's bin, as (columns, rows), with the occupied bins numbered from 0."""
    codes = np.empty((rows.n_features, len(rows)), np.uint32)
    for j, ((column, is_category), own) in enumerate(zip(_as_numbers(rows), cuts, strict=True)):
        if own is None or is_category:
            codes[j] = np.unique(column, return_inverse=True)[1]
        else:
            cells = own.searchsorted(column, side="right")
            codes[j] = (np.cumsum(np.bincount(cells) > 0) - 1)[cells]
    return codes


def _quantiles(column: Array, n_bins: int) -> Array:
    """Cut at the nearest places to equal counts that part no tied values."""
    distinct, counts = np.unique(column, return_counts=True)
    if len(distinct) <= n_bins:
        return distinct[1:]
    below = np.cumsum(counts[:-1])
    targets = np.arange(1, n_bins) * len(column) / n_bins
    return np.unique(distinct[1:][np.searchsorted((below[1:] + below[:-1]) / 2, targets)])


def _as_numbers(rows: Rows) -> Iterator[tuple[Array, bool]]:
    """Yield each column as finite numbers, and whether they are the codes of categories."""
    for j, (kind, values) in enumerate(read_columns(rows.table, [*range(rows.n_features)])):
        if kind == "category":
            codes: dict[Any, float] = {None: np.nan}
            values = np.array([codes.setdefault(value, len(codes)) for value in values])
        if not np.isfinite(values).all():
            row = np.argmin(np.isfinite(values))
            raise rows._not_finite(values[row], row, j)
        yield values, kind == "category"
