"""One column of a table, read by its dtype as numbers or as categories."""

import datetime
from collections.abc import Callable, Iterator
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._types import Array, Table
from ._rows import as_floats, check_densifiable
from ._tables import is_frame

_EPOCH = datetime.datetime(1970, 1, 1)


class Column(NamedTuple):
    """A column's kind, and its values."""

    #: "number", "boolean", "date", "duration" or "category".
    kind: str
    #: float64 with NaN for missing values; for categories, a list with None for them.
    values: Any


def read_columns(table: Table, indices: list[int]) -> Iterator[Column]:
    """Yield some columns of a table."""
    if is_frame(table):
        frame = nw.from_native(table)
        names = frame.columns
        return (_read_series(frame.get_column(names[j])) for j in indices)
    if sparse.issparse(table):
        check_densifiable(table)
        table = table.toarray()
    return (_read_array(table[:, j]) for j in indices)


def _read_series(series: nw.Series[Any]) -> Column:
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        return Column("boolean" if dtype == nw.Boolean else "number", as_floats(series))
    if dtype in (nw.Datetime, nw.Date):
        return Column("date", as_floats(series.dt.timestamp("us")))
    if dtype == nw.Duration:
        return _read_array(series.to_numpy())
    missing = series.is_null().to_list()
    values = [None if gone else v for v, gone in zip(series.to_list(), missing, strict=True)]
    if dtype in (nw.String, nw.Categorical, nw.Enum) and not all(missing):
        return Column("category", values)
    return _read_objects(values)


def _read_array(values: Array) -> Column:
    code = values.dtype.kind
    if code in "biuf":
        return Column("boolean" if code == "b" else "number", values.astype(np.float64))
    if code in "Mm":
        ticks = values.astype(f"{code}8[us]").astype(np.int64)
        return Column(
            "date" if code == "M" else "duration", np.where(np.isnat(values), np.nan, ticks)
        )
    if code == "c":
        raise ValueError("Complex data not supported; pass real and imaginary columns.")
    return _read_objects([None if _is_missing(value) else value for value in values.tolist()])


def _read_objects(values: list[Any]) -> Column:
    """Read a column whose dtype says nothing, by the types of its cells."""
    types = set(map(type, values)) - {type(None)}
    if all(issubclass(kind, Real | Decimal | np.bool_) for kind in types):
        kind = "boolean" if types and types <= {bool, np.bool_} else "number"
        return Column(kind, np.array(values, dtype=np.float64))
    for kind, clock in ("date", datetime.date), ("duration", datetime.time | datetime.timedelta):
        if all(issubclass(own, clock) for own in types):
            return Column(
                kind, np.array([np.nan if v is None else _microseconds(v) for v in values])
            )
    return Column("category", [None if value is None else str(value) for value in values])


def parse_text(column: Column) -> Column:
    """Read text as numbers, or else as ISO dates; what spells neither is missing."""
    levels = set(column.values)
    numbers = {level: _attempt(float, level) for level in levels}
    if np.isnan(list(numbers.values())).mean() < 0.5:
        return Column("number", np.array([numbers[value] for value in column.values]))
    dates = {level: _attempt(_parse_date, level) for level in levels}
    return Column("date", np.array([dates[value] for value in column.values]))


def _attempt(parse: Callable[[Any], float], text: Any) -> float:
    try:
        return parse(text)
    except (TypeError, ValueError):
        return np.nan


def _parse_date(text: str) -> float:
    return _microseconds(datetime.datetime.fromisoformat(text))


def _microseconds(value: Any) -> float:
    """Count from 1970 (in UTC, if there is a time zone), from midnight, or from zero."""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_EPOCH, value)
    elif not isinstance(value, datetime.datetime | datetime.timedelta):
        value = datetime.datetime.combine(value, datetime.time())
    if isinstance(value, datetime.datetime):
        value -= _EPOCH.replace(tzinfo=datetime.UTC) if value.tzinfo else _EPOCH
    return value / datetime.timedelta(microseconds=1)


def _is_missing(value: Any) -> bool:
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")
