"""Arrays, sparse matrices and data frames: recognised, matched by column, and stacked."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._types import Array, Table
from ._device import on_host


def is_frame(table: Table) -> bool:
    """Tell whether a table is a data frame of any library."""
    return not isinstance(table, np.ndarray) and nw.dependencies.is_into_dataframe(table)


def as_table(data: Any, name: str) -> Table:
    """Return the user's data as a frame, a CSR matrix or an array, without copying it."""
    if is_frame(data):
        return data
    if sparse.issparse(data):
        return sparse.csr_array(data)
    if nw.dependencies.is_into_series(data):
        return data
    if np.ma.is_masked(data):
        return np.ma.filled(data.astype(float), np.nan)
    array = on_host(data)
    if array.ndim not in (1, 2):
        raise ValueError(
            f"{name} must have one row for each observation, but has shape {array.shape}. "
            f"Reshape your data, as in {name}.reshape(len({name}), -1)."
        )
    return array


def as_columns(table: Table) -> Table:
    """Turn a vector or a series into a table of one column."""
    if len(table.shape) == 2:
        return table
    if isinstance(table, np.ndarray):
        return table[:, None]
    return nw.from_native(table, series_only=True).alias("value").to_frame().to_native()


def column_names(table: Table) -> list[Any] | None:
    """Return a frame's column names; arrays have none."""
    return nw.from_native(table).columns if is_frame(table) else None


def take_rows(table: Table, index: Array) -> Table:
    """Select rows by position."""
    if not is_frame(table):
        return table.take(index, axis=0) if isinstance(table, np.ndarray) else table[index]
    return nw.maybe_reset_index(nw.from_native(table)[index]).to_native()


def match_columns(table: Table, names: Sequence[Any] | None, what: str, other: str) -> Table:
    """Put a frame's columns in the order of ``names``."""
    own = column_names(table)
    if own is None or names is None or own == list(names):
        return table
    missing = [name for name in names if name not in own]
    extra = [name for name in own if name not in names]
    if missing or extra:
        faults = [f"lacks {missing}"] * bool(missing) + [f"also has {extra}"] * bool(extra)
        raise ValueError(
            f"Columns are matched by name, and compared with {other}, {what} "
            f"{' and '.join(faults)}. Select or rename columns so that both have the same."
        )
    return nw.from_native(table)[:, [own.index(name) for name in names]].to_native()


def drop_columns(table: Table, unwanted: Sequence[Any]) -> tuple[Table, list[Any], list[Any]]:
    """Drop columns by name, or by position in an array; return the rest, and both lists."""
    table = as_columns(table)
    names = column_names(table) or range(table.shape[1])
    kept = [j for j, name in enumerate(names) if name not in unwanted]
    if len(kept) < len(names):
        table = nw.from_native(table)[:, kept].to_native() if is_frame(table) else table[:, kept]
    return table, [names[j] for j in kept], [name for name in names if name in unwanted]


def stack(X: Table, Y: Table) -> Table:
    """Put Y's rows under X's, with columns matched by name and categories by value."""
    Y = match_columns(Y, column_names(X), "Y", "X")
    if X.shape[1] != Y.shape[1]:
        raise ValueError(
            f"X has {X.shape[1]} columns and Y has {Y.shape[1]}; two samples need the same "
            "columns. If the second argument holds labels, pass it as a 1-D vector."
        )
    if sparse.issparse(X) or sparse.issparse(Y):
        return sparse.vstack(_same_precision(*map(sparse.csr_array, (X, Y))), format="csr")
    if is_frame(X) or is_frame(Y):
        like = nw.from_native(X if is_frame(X) else Y)
        return _stack_frames(_frame_like(X, like), _frame_like(Y, like))
    if (X.dtype.kind in "US") != (Y.dtype.kind in "US") and object not in (X.dtype, Y.dtype):
        raise ValueError(f"X holds {X.dtype} and Y holds {Y.dtype}. Convert one to the other.")
    return np.concatenate(_same_precision(X, Y))


def _same_precision(X: Table, Y: Table) -> list[Table]:
    # 0.1 in float32 is not 0.1 in float64, and a rank test would tell them apart.
    if X.dtype.kind == Y.dtype.kind == "f":
        coarser = min(X.dtype, Y.dtype, key=lambda dtype: dtype.itemsize)
        return [X.astype(coarser, copy=False), Y.astype(coarser, copy=False)]
    return [X, Y]


def _frame_like(table: Table, like: nw.DataFrame[Any]) -> nw.DataFrame[Any]:
    if not is_frame(table):
        columns = {name: _typed(table[:, j]) for j, name in enumerate(like.columns)}
        return nw.from_dict(columns, backend=like.implementation)
    frame = nw.from_native(table)
    if frame.implementation is like.implementation:
        return frame
    return nw.from_arrow(frame, backend=like.implementation)


def _typed(column: Array) -> Any:
    return column.tolist() if column.dtype == object else column


def _stack_frames(X: nw.DataFrame[Any], Y: nw.DataFrame[Any]) -> Table:
    schema_x, schema_y = X.schema, Y.schema
    for name in X.columns:
        if schema_x[name] != schema_y[name]:
            x, y = X.get_column(name), Y.get_column(name)
            dtype = _common_dtype(x, y)
            if dtype is not None:
                X, Y = X.with_columns(_cast(x, dtype)), Y.with_columns(_cast(y, dtype))
    return nw.maybe_reset_index(nw.concat([X, Y], how="vertical")).to_native()


def _cast(column: nw.Series[Any], dtype: Any) -> nw.Series[Any]:
    if isinstance(dtype, nw.Datetime) and getattr(column.dtype, "time_zone", None):
        column = column.dt.convert_time_zone("UTC")
    return column.cast(dtype)


def _common_dtype(x: nw.Series[Any], y: nw.Series[Any]) -> Any:
    """Choose the dtype in which two columns are compared; None leaves it to pandas."""
    pandas = x.implementation.is_pandas_like()
    kinds = {_kind(column.dtype) for column in (x, y) if column.null_count() < len(column)}
    if kinds == {"number"}:
        narrow = nw.Float32 in (x.dtype, y.dtype)
        return nw.Float32 if narrow and x.dtype.is_float() == y.dtype.is_float() else nw.Float64
    if kinds in ({"time"}, {"zoned time"}):
        return nw.Datetime("us", None if kinds == {"time"} else "UTC")
    if kinds == {"duration"}:
        return nw.Duration("us")
    if kinds <= {"text", "values"} or kinds == {"number", "values"}:
        return None if pandas else nw.String
    raise ValueError(
        f"Column {x.name!r} is {x.dtype} in X but {y.dtype} in Y. Convert one to the other."
    )


def _kind(dtype: Any) -> str:
    if dtype.is_numeric() or dtype == nw.Boolean:
        return "number"
    if dtype in (nw.Datetime, nw.Date):
        return "zoned time" if getattr(dtype, "time_zone", None) else "time"
    if dtype == nw.Duration:
        return "duration"
    return "text" if dtype == nw.String else "values"
