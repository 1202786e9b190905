"""Columns that tell any two batches apart, and say nothing else: row counters and clocks."""

import re

import numpy as np

from .._types import Array
from ._columns import Column
from ._encoding import ID_NAME, number_kind
from ._tables import SAVED_INDEX

_STAMP_NAME = re.compile(r"stamp|date|epoch|unix|^time$|(^|_)(ts|at)$", re.IGNORECASE)
_PERIOD_NAME = re.compile(r"t|time|year|quarter|month|week|day|hour|step|period", re.IGNORECASE)
_LEAST_ROWS = 5


def bookkeeping(column: Column, series: list[Array]) -> str | None:
    """Say what a column is if it only keeps the books; ``series`` has each sample's rows."""
    if column.kind not in ("number", "date") or column.codes is not None:
        return None
    x, y = (column.values[rows[:64]] for rows in series)
    # A few rows settle most columns.
    if _overlap(x, y) and (np.rint(x) != x).any():
        return None
    x, y = (own[~np.isnan(own)] for own in (column.values[rows] for rows in series))
    if not (len(x) and len(y)):
        return None
    if column.kind == "number" and all(_counts_rows(str(column.name), own) for own in (x, y)):
        return "a row counter"
    if _overlap(x, y):
        return None
    if column.kind == "date":
        ends = column.cells(np.array([x.min(), x.max(), y.min(), y.max()])).astype("M8[s]")
        ranges = "{} to {}, and {} to {}".format(*np.datetime_as_string(ends, "auto"))
        return f"dates that do not overlap: {ranges}"
    # Unix time moves by under 6% in three years.
    is_recent = (
        number_kind(column) == "timestamp"
        and np.ptp(column.cells(np.r_[x, y])) < 0.06 * column.cells(x)[0]
    )
    is_clock = is_recent and (_STAMP_NAME.search(str(column.name)) or is_sorted(x) & is_sorted(y))
    return "Unix times that do not overlap" if is_clock else None


def tells_time(column: Column) -> bool:
    """Tell whether a column that is sorted may put the rows in time order."""
    is_named = _PERIOD_NAME.fullmatch(str(column.name)) is not None
    return is_named or (
        column.values is not None and number_kind(column) in ("date", "duration", "timestamp")
    )


def is_sorted(values: Array) -> bool:
    """Tell whether some values change, and always in one direction."""
    return bool((values[1:] > values[:-1]).any() != (values[1:] < values[:-1]).any())


def _counts_rows(name: str, values: Array) -> bool:
    steps = np.diff(np.sort(values))
    if len(values) < _LEAST_ROWS or np.isinf(values).any() or (values % 1).any() or not steps.all():
        return False
    is_named = SAVED_INDEX.fullmatch(name) or (ID_NAME.search(name) and is_sorted(values))
    return bool(is_named or (steps == 1).mean() > 0.9)


def _overlap(x: Array, y: Array) -> bool:
    """Tell whether two ranges share more than an end, or are the same single value."""
    first, second = sorted((np.fmin.reduce(own), np.fmax.reduce(own)) for own in (x, y))
    return bool(first[1] > second[0] or first == second)
