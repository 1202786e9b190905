"""From columns of numbers or categories to bins."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._parameters import check_option, check_size
from .._text import quoted
from .._types import Array
from ..samples import Rows
from ..samples._columns import Column, check_resolved, read_columns
from ..samples._parsing import is_varied, parse_text
from ..samples._rows import NotFiniteError

#: Where a column's bins meet, each cut being the least value of the bin above it. None gives
#: each distinct value a bin.
Cuts = Array | None

DEFAULT_BINS = 10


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
    codes = np.empty((len(cuts), len(rows)), np.uint32)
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
    if n_bins >= len(column) and len(distinct) > len(column) / 2:
        # With a bin for nearly every row, all labellings would tie.
        if n_bins != DEFAULT_BINS:
            check_size(n_bins, "bins", len(column) - 1, len(column))
        n_bins = len(column) // 2
    if len(distinct) <= n_bins:
        return distinct[1:]
    below = np.cumsum(counts[:-1])
    targets = np.arange(1, n_bins) * len(column) / n_bins
    return np.unique(distinct[1:][np.searchsorted((below[1:] + below[:-1]) / 2, targets)])


def _as_numbers(rows: Rows) -> Iterator[tuple[Array, bool]]:
    """Yield each column as finite numbers, and whether they are the codes of categories."""
    for j, column in enumerate(read_columns(rows.table)):
        parsed = parse_text(column)
        if column.kind == "text" and is_varied(column):
            column = parsed
            _check_countable(column)
        check_resolved(column)
        is_category = column.values is None
        values = np.where(column.missing, np.nan, column.codes) if is_category else column.values
        if not np.isfinite(values).all():
            cell = np.unravel_index(np.argmin(np.isfinite(values)), values.shape)
            raise NotFiniteError(rows, values[cell], cell[0], j)
        for component in values.reshape(len(rows), -1).T:
            yield component + column.origin, is_category


def _check_countable(column: Column) -> None:
    """Refuse text that is neither numbers to bin nor categories to count."""
    if column.levels and (
        column.values is not None or len(column.levels) > 0.9 * len(column.codes)
    ):
        raise ValueError(
            f"Column {quoted(column.name)} holds text that is neither all numbers nor repeated "
            f"categories, such as {quoted(column.levels[0])}. Convert it, or use sk2st.compare."
        )
