"""One table from two, so that equal values stay equal whatever their dtypes were."""

from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._types import Array, Table
from ._rows import as_floats
from ._tables import as_columns, column_names, is_frame, match_columns

Series = nw.Series[Any]


def stack(X: Table, Y: Table) -> Table:
    """Put Y's rows under X's, with columns matched by name and categories by value."""
    has_vector = 1 in (len(X.shape), len(Y.shape))
    X, Y = as_columns(X), as_columns(Y)
    if not has_vector:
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
    coarse = _coarsest_float(X.dtype, Y.dtype)
    if coarse.itemsize < 8 and {X.dtype.kind, Y.dtype.kind} <= set("biufO"):
        return [X.astype(coarse, copy=False), Y.astype(coarse, copy=False)]
    return [X, Y]


def _coarsest_float(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    floats = [dtype for dtype in (*dtypes, np.dtype(float)) if dtype.kind == "f"]
    return min(floats, key=lambda dtype: dtype.itemsize)


def _frame_like(table: Table, like: nw.DataFrame[Any]) -> nw.DataFrame[Any]:
    if not is_frame(table):
        columns = {name: _typed(table[:, j]) for j, name in enumerate(like.columns)}
        return nw.from_dict(columns, backend=like.implementation)
    frame = nw.from_native(table)
    if frame.columns != like.columns:
        frame = frame.rename(dict(zip(frame.columns, like.columns, strict=True)))
    if frame.implementation is like.implementation:
        return frame
    columns = {column.name: _portable(column) for column in frame.iter_columns()}
    return nw.from_dict(columns, backend=like.implementation)


def _typed(column: Array) -> Any:
    return column.tolist() if column.dtype == object else column


def _portable(column: Series) -> Any:
    """Return a column in a form that every frame library reads."""
    if _kind(column) == "number" and column.dtype.is_float():
        return as_floats(column).astype(_precision(column))
    missing = column.is_null().to_list()
    return [None if gone else value for value, gone in zip(column.to_list(), missing, strict=True)]


def _stack_frames(X: nw.DataFrame[Any], Y: nw.DataFrame[Any]) -> Table:
    schema_x, schema_y = X.schema, Y.schema
    for name in X.columns:
        if schema_x[name] != schema_y[name]:
            x, y = _in_one_dtype(X.get_column(name), Y.get_column(name))
            X, Y = X.with_columns(x), Y.with_columns(y)
    Z = nw.concat([X, Y], how="vertical")
    # pandas forgets that columns were categorical if their categories differ.
    for name, dtype in Z.schema.items():
        if schema_x[name] == schema_y[name] == nw.Categorical != dtype:
            Z = Z.with_columns(Z.get_column(name).cast(nw.Categorical))
    return nw.maybe_reset_index(Z).to_native()


def _in_one_dtype(x: Series, y: Series) -> list[Series]:
    present = [column for column in (x, y) if column.null_count() < len(column)]
    kinds = set(map(_kind, present))
    if kinds == {"number"}:
        coarse = _coarsest_float(*map(_precision, present))
        return [_like(column, as_floats(column).astype(coarse).astype(float)) for column in (x, y)]
    if kinds in ({"time"}, {"zoned time"}):
        dtype = nw.Datetime("us", None if kinds == {"time"} else "UTC")
        return [_in_utc(column).cast(dtype) for column in (x, y)]
    if kinds == {"duration"}:
        return [column.cast(nw.Duration("us")) for column in (x, y)]
    if kinds <= {"other"}:
        is_pandas = x.implementation.is_pandas_like()
        return [column if is_pandas else column.cast(nw.String) for column in (x, y)]
    raise ValueError(
        f"Column {x.name!r} is {x.dtype} in X but {y.dtype} in Y. Convert one to the other."
    )


def _kind(column: Series) -> str:
    dtype = column.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        return "number"
    if dtype in (nw.Datetime, nw.Date):
        return "zoned time" if getattr(dtype, "time_zone", None) else "time"
    if dtype == nw.Duration:
        return "duration"
    cells = column.drop_nulls().to_list()
    return "number" if all(isinstance(cell, Real | Decimal) for cell in cells) else "other"


def _precision(column: Series) -> np.dtype[Any]:
    return _coarsest_float(column.drop_nulls().head(1).to_numpy().dtype)


def _like(column: Series, values: Array) -> Series:
    return nw.new_series(column.name, values, backend=column.implementation)


def _in_utc(column: Series) -> Series:
    is_zoned = getattr(column.dtype, "time_zone", None)
    return column.dt.convert_time_zone("UTC") if is_zoned else column
