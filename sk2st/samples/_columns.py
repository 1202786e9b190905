"""One column of a table, typed by its dtype or else by the types of its cells."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._text import quoted
from .._types import Array, Table
from ._tables import as_pandas, check_densifiable, column_names

#: Every integer up to this is a float64.
MAX_EXACT = 2**53
_EPOCH = datetime.datetime(1970, 1, 1)
_TICKS = {"date": "M8[us]", "duration": "m8[us]"}


class NestedCellsError(ValueError, TypeError):
    """Raised for cells that hold other cells; scikit-learn expects a TypeError of those."""


@dataclass(frozen=True, eq=False)
class Column:
    """A column's cells as numbers, as codes of categories, or as numbers with a few words."""

    name: Any
    #: "number", "boolean", "date", "duration", "vector", "category", or "text" if no dtype
    #: declares the strings to be categories.
    kind: str
    #: float64 less ``origin``, with NaN where there is no number. Times are in microseconds, and
    #: vectors are rows.
    values: Any = None
    #: Subtracted exactly, so that large integers keep their differences as floats.
    origin: int = 0
    #: Each row's place in ``levels``, or -1.
    codes: Any = None
    levels: Sequence[str] = ()
    #: The time zone that dates are written in. Their values are in UTC.
    zone: Any = None

    @property
    def components(self) -> Array:
        """The values in one row, or those of vectors in several."""
        return self.values.reshape(len(self.values), -1).T

    @property
    def keys(self) -> list[Array]:
        """The vectors in which two rows agree if their cells are equal."""
        codes = [] if self.codes is None else [self.codes]
        return codes if self.values is None else [*self.components, *codes]

    @property
    def missing(self) -> Array:
        """Which rows hold nothing."""
        if self.values is None:
            return self.codes < 0
        absent: Any = np.isnan(self.components).all(axis=0)
        return absent if self.codes is None else absent & (self.codes < 0)

    def cells(self, values: Array) -> Array:
        """Turn numbers like ``values`` back into the column's own units."""
        if self.kind not in _TICKS:
            return values + self.origin
        ticks = np.round(np.nan_to_num(values)).astype(np.int64) + self.origin
        return np.where(np.isnan(values), np.iinfo(np.int64).min, ticks).view(_TICKS[self.kind])


def read_columns(
    table: Table, indices: Sequence[int] | None = None, names: Sequence[Any] | None = None
) -> Iterator[Column]:
    """Yield some columns of a table, or all."""
    indices = range(table.shape[1]) if indices is None else indices
    names = names or column_names(table) or range(table.shape[1])
    if sparse.issparse(table):
        check_densifiable(table)
        table = table.toarray(order="F")
    if isinstance(table, np.ndarray) and table.dtype.kind in "biufc":
        return (_read_numbers(names[j], table[:, j]) for j in indices)
    frame = as_pandas(table)
    return (read_column(names[j], frame.iloc[:, j]) for j in indices)


def read_column(name: Any, cells: pd.Series) -> Column:
    """Type the cells of one column."""
    cells = cells.dt.to_timestamp() if isinstance(cells.dtype, pd.PeriodDtype) else cells
    dtype = cells.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biufc":
        return _read_numbers(name, cells.to_numpy())
    if dtype.kind in "biuf":
        numbers = cells.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _read_numbers(name, numbers, cells.isna().to_numpy())
    if dtype.kind in "Mm" and not isinstance(dtype, pd.ArrowDtype):
        # For a column with a time zone, these are in UTC.
        return replace(
            _read_times(name, cells.to_numpy(dtype.base)), zone=getattr(dtype, "tz", None)
        )
    try:
        codes, levels = factorize(cells)
    except (TypeError, NotImplementedError):
        return _read_vectors(name, cells)
    if dtype == "category":
        return _read_categories(name, "category", codes, levels)
    return read_levels(name, codes, levels) or _read_vectors(name, cells)


def factorize(cells: pd.Series) -> tuple[Array, list[Any]]:
    """Return each cell's place among the distinct values, or -1 if it is missing, and those."""
    codes, levels = cells.factorize()
    return codes, levels.tolist()


def read_levels(name: Any, codes: Array, levels: list[Any]) -> Column | None:
    """Type a column by its distinct values; None if they are tuples."""
    types = set(map(type, levels))

    def all_are(*kinds: Any) -> bool:
        return all(issubclass(own, kinds) for own in types)

    if all_are(Real, Decimal, np.bool_):
        is_exact = types and all_are(Integral, np.bool_) and max(map(abs, levels)) < 2**63
        dtype = np.float64 if not is_exact else bool if all_are(bool, np.bool_) else np.int64
        return _read_numbers(name, np.array([*levels, 0], dtype)[codes], codes < 0)
    if all_are(datetime.date, np.datetime64):
        zoned = {getattr(level, "tzinfo", None) is not None: level for level in levels}
        if len(zoned) > 1:
            raise ValueError(
                f"Column {quoted(name)} holds times with a time zone, such as {zoned[True]}, and "
                f"times without, such as {zoned[False]}. Convert one to the other."
            )
        return _read_times(name, np.array([*map(_in_utc, levels), "NaT"], "M8[us]")[codes])
    if all_are(datetime.time, datetime.timedelta):
        return _read_times(name, np.array([*map(_since_midnight, levels), "NaT"], "m8[us]")[codes])
    if any(issubclass(own, tuple | frozenset) for own in types):
        return None
    return _read_categories(name, "text", codes, levels)


def check_resolved(column: Column) -> None:
    """Refuse integers that are too large for floats to tell apart."""
    if column.kind == "number" and column.origin:
        distinct = np.unique(column.values)
        if len(np.unique(column.cells(distinct))) < 0.9 * len(distinct):
            raise ValueError(
                f"Column {quoted(column.name)} holds integers whose differences would be lost as "
                f"floats. Subtract {column.origin} from both samples, or use sk2st.compare."
            )


def spell(level: Any) -> str:
    """Write a value as text, and a whole number the same way whatever its type."""
    if isinstance(level, bytes):
        return level.decode(errors="backslashreplace")
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


def spell_numbers(column: Column) -> Column:
    """Return a column as categories, even if it holds numbers."""
    if column.codes is not None:
        return column
    return _read_categories(column.name, "category", *factorize(write_column(column)))


def write_column(column: Column) -> pd.Series:
    """Return the cells of a column that holds either values or categories."""
    if column.values is None:
        levels = np.array([*column.levels, None], dtype=object)
        cells = pd.Series(levels[column.codes], dtype=object)
        return cells.astype("category") if column.kind == "category" else cells
    if column.kind == "number" and column.origin:
        exact = [None if v != v else int(v) + column.origin for v in column.values.tolist()]
        return pd.Series(pd.array(exact))
    cells = pd.Series(column.cells(column.values))
    return cells.astype("boolean") if column.kind == "boolean" else cells


def as_floats(numbers: Any) -> Any:
    """Return a dense or sparse array of real numbers as float64."""
    if numbers.dtype.kind == "c":
        raise ValueError("Complex data not supported; pass real and imaginary columns.")
    return numbers.astype(np.float64, copy=False)


def _read_numbers(name: Any, numbers: Array, missing: Array | None = None) -> Column:
    origin, values = 0, as_floats(numbers)
    if numbers.dtype.kind in "iu" and np.abs(values).max(initial=0) >= MAX_EXACT:
        origin, values = _about_median(numbers, missing)
    if missing is not None:
        values = np.where(missing, np.nan, values)
    return Column(name, "boolean" if numbers.dtype.kind == "b" else "number", values, origin)


def _read_times(name: Any, times: Array) -> Column:
    missing = np.isnat(times)
    per_microsecond = 1000 if np.datetime_data(times.dtype)[0] == "ns" else 1
    ticks = times if per_microsecond > 1 else times.astype(f"{times.dtype.kind}8[us]")
    origin, values = _about_median(ticks.view(np.int64), missing)
    origin, rest = divmod(origin, per_microsecond)
    values = np.where(missing, np.nan, (values + rest) / per_microsecond)
    return Column(name, "date" if times.dtype.kind == "M" else "duration", values, origin)


def _about_median(integers: Array, missing: Array | None) -> tuple[int, Array]:
    """Return a central value, and the differences from it as floats."""
    present = integers if missing is None else integers[~missing]
    if not len(present):
        return 0, np.zeros(len(integers))
    centre = np.partition(present, len(present) // 2)[len(present) // 2]
    rough = integers.astype(np.float64) - float(centre)
    # The integers' difference wraps around where it is too large to need them.
    return int(centre), np.where(abs(rough) < 2**62, (integers - centre).view(np.int64), rough)


def _read_categories(name: Any, kind: str, codes: Array, levels: list[Any]) -> Column:
    if not all(type(level) is str for level in levels):
        merged, levels = factorize(pd.Series([*map(spell, levels)], dtype=object))
        codes = np.append(merged, -1)[codes]
    return Column(name, kind, codes=codes, levels=levels)


def _read_vectors(name: Any, cells: pd.Series) -> Column:
    present = cells.notna().to_numpy()
    rows = cells[present].tolist()
    try:
        vectors = np.array(rows, dtype=np.float64)
    except (TypeError, ValueError):
        vectors = np.empty(0)
    if vectors.ndim < 2 or not vectors.size:
        nested = next((row for row in rows if not pd.api.types.is_scalar(row)), rows[0])
        raise NestedCellsError(
            f"Column {quoted(name)} holds nested cells, such as {quoted(nested)}. Each cell of an "
            "argument must be a string, a date, a number, or a vector of one length. Expand the "
            "column, or leave it out."
        )
    values = np.full((len(cells), vectors[0].size), np.nan)
    values[present] = vectors.reshape(len(rows), -1)
    return Column(name, "vector", values)


def _in_utc(date: Any) -> Any:
    zone = getattr(date, "tzinfo", None)
    return date.replace(tzinfo=None) - date.utcoffset() if zone else date


def _since_midnight(time: Any) -> Any:
    if isinstance(time, datetime.time):
        return datetime.datetime.combine(_EPOCH, time.replace(tzinfo=None)) - _EPOCH
    return time
