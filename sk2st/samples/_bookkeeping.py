"""Columns that tell any two batches apart, and say nothing else: row counters and clocks."""

import re

import numpy as np

from .._types import Array
from ._columns import Column
from ._encoding import ID_NAME, number_kind

# What frame libraries call an index that was saved with the table.
_INDEX_NAME = re.compile(r"(unnamed.*|index|level_\d+|__index_level_\d+__)?", re.IGNORECASE)
_TIME_NAME = re.compile(r"time|date|epoch|(^|_)(ts|at)$", re.IGNORECASE)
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
    is_clock = column.kind == "date" or (
        number_kind(column) == "timestamp"
        and (_TIME_NAME.search(str(column.name)) or (_is_sorted(x) and _is_sorted(y)))
    )
    return "dates that do not overlap" if is_clock and not _overlap(x, y) else None


def _is_sorted(values: Array) -> bool:
    """Tell whether some values change, and always in one direction."""
    steps = np.diff(values)
    return bool((steps > 0).any() != (steps < 0).any())


def _counts_rows(name: str, values: Array) -> bool:
    steps = np.diff(np.sort(values))
    if len(values) < _LEAST_ROWS or not np.isfinite(values).all() or (values % 1).any():
        return False
    if not steps.all():
        return False
    is_named = _INDEX_NAME.fullmatch(name) or (ID_NAME.search(name) and _is_sorted(values))
    return bool(is_named or (steps == 1).mean() > 0.9)


def _overlap(x: Array, y: Array) -> bool:
    """Tell whether two ranges share more than an end, or are the same single value."""
    first, second = sorted((np.fmin.reduce(own), np.fmax.reduce(own)) for own in (x, y))
    return bool(first[1] > second[0] or first == second)
