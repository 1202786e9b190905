"""Any container as an array, a sparse matrix, or a pandas or polars frame."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from .._text import listed
from .._types import Array, Table
from ._device import on_host

#: What frame libraries call an index that was saved with the table.
SAVED_INDEX = re.compile(r"(unnamed: 0.*|index|level_\d+|__index_level_\d+__)?", re.IGNORECASE)
#: The most cells that sparse rows or categories are expanded to. A test's peak is up to about 64
#: bytes for each.
MAX_EXPANDED_CELLS = 2**26


def is_frame(table: Table) -> bool:
    """Tell whether a table is a data frame of any library."""
    return not isinstance(table, np.ndarray) and nw.dependencies.is_into_dataframe(table)


def is_dask(data: Any) -> bool:
    """Tell whether rows are held by Dask itself, and not by a wrapper such as xarray's."""
    return type(data).__module__.startswith("dask")


def as_table(data: Any, name: str) -> Table:
    """Return the user's data as a table or a vector, copying it only to convert it."""
    if sparse.issparse(data):
        return sparse.csr_array(data)
    data = _with_named_columns(data.compute() if is_dask(data) else data, name)
    is_array = isinstance(data, np.ndarray)
    framed = None if is_array else nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(framed, nw.LazyFrame):
        framed = framed.collect()
    if isinstance(framed, nw.DataFrame | nw.Series):
        is_polars = framed.implementation.is_polars()
        return framed.to_native() if is_polars else _with_plain_dtypes(framed.to_pandas())
    array = as_array(data)
    if array.ndim not in (1, 2):
        raise ValueError(
            f"{name} must have one row for each observation, but has shape {array.shape}. "
            f"Reshape your data, as in {name}.reshape(len({name}), -1)."
        )
    return array


def as_array(data: Any) -> Array:
    """Return anything array-like as a numpy array in which masked cells are missing."""
    data = data.compute() if is_dask(data) else data
    if np.ma.is_masked(data):
        if data.dtype.kind in "biuf":
            return data.astype(float).filled(np.nan)
        if data.dtype.kind in "Mm":
            return data.filled(np.array("NaT", data.dtype))
        cells = data.data.astype(object)
        cells[data.mask] = None
        return cells
    if isinstance(data, list | tuple) and data and _has_text(data[0]):
        # numpy would give every cell the width of the longest.
        return np.array(data, dtype=object)
    array = on_host(data)
    if array.dtype.kind == "T":
        return array.astype(object)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def as_columns(table: Table) -> Table:
    """Turn a vector or a series into a table of one column."""
    if len(table.shape) == 2:
        return table
    if isinstance(table, np.ndarray) or is_dask(table):
        return table[:, None]
    series = nw.from_native(table, series_only=True)
    return series.alias(series.name or "value").to_frame().to_native()


def as_pandas(table: Table) -> pd.DataFrame:
    """Return a dense table as the pandas frame through which its columns are read."""
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, np.ndarray):
        return pd.DataFrame(table.astype(object) if table.dtype.kind == "S" else table, copy=False)
    columns = nw.from_native(table).iter_columns()
    return pd.DataFrame({column.name: _from_polars(column) for column in columns}, copy=False)


def as_polars(column: pd.Series, name: str) -> nw.Series[Any]:
    """Return a column for a polars frame, which pandas can make only with pyarrow."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufMm":
        values: Any = column.to_numpy()
        if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] == "s":
            values = column.dt.as_unit("us").to_numpy()
    else:
        values = column.to_numpy(dtype=object, na_value=None).tolist()
    series = nw.new_series(name, values, backend="polars")
    return series.cast(nw.String).cast(nw.Categorical) if column.dtype == "category" else series


def check_densifiable(table: Table) -> None:
    """Refuse sparse rows whose dense form, with the copies that a test makes, is too large."""
    if table.shape[0] * table.shape[1] > MAX_EXPANDED_CELLS:
        raise ValueError(
            f"This method needs dense rows, and sparse ones of shape {table.shape} would take "
            f"several GB; the limit is {MAX_EXPANDED_CELLS:,} cells. Use MMDTest, or reduce them "
            "first, as in sk2st.make_pipeline(TruncatedSVD(50), test)."
        )


def column_names(table: Table) -> list[Any] | None:
    """Return a frame's column names; arrays have none."""
    return list(table.columns) if is_frame(table) else None


def take_rows(table: Table, index: Array) -> Table:
    """Select rows by position."""
    if isinstance(table, pd.DataFrame):
        return table.take(index).reset_index(drop=True)
    if not is_frame(table):
        return table.take(index, axis=0) if isinstance(table, np.ndarray) else table[index]
    return nw.maybe_reset_index(nw.from_native(table)[index]).to_native()


def take_columns(table: Table, index: list[int]) -> Table:
    """Select columns by position."""
    return nw.from_native(table)[:, index].to_native() if is_frame(table) else table[:, index]


def with_columns(table: Table, columns: dict[int, Any]) -> Table:
    """Return a copy of a table with some columns replaced, or the table if there are none."""
    if not columns:
        return table
    if isinstance(table, np.ndarray):
        table = table.astype(table.dtype if table.dtype.kind == "f" else object)
        for j, cells in columns.items():
            table[:, j] = np.asarray(cells, dtype=table.dtype)
        return table
    if isinstance(table, pd.DataFrame):
        table = table.reset_index(drop=True)
        cells = {j: columns[j] if j in columns else table.iloc[:, j] for j in range(table.shape[1])}
        return pd.DataFrame(cells).set_axis(table.columns, axis=1)
    frame = nw.from_native(table)
    names = frame.columns
    return frame.with_columns(as_polars(new, names[j]) for j, new in columns.items()).to_native()


def match_columns(table: Table, names: Sequence[Any] | None, what: str, other: str) -> Table:
    """Put a frame's columns in the order of ``names``."""
    own = column_names(table)
    if own is None or names is None or own == list(names):
        return table
    positions, wanted = {name: j for j, name in enumerate(own)}, set(names)
    faults = {
        "lacks": [name for name in names if name not in positions],
        "also has": [name for name in own if name not in wanted],
    }
    if found := [f"{verb} [{listed(some, 12)}]" for verb, some in faults.items() if some]:
        raise ValueError(
            f"Columns are matched by name, and compared with {other}, {what} "
            f"{' and '.join(found)}. Select or rename columns so that both have the same, or "
            'leave them out. compare(X, Y, schema="report") lists them as findings.'
        )
    return take_columns(table, [positions[name] for name in names])


def _with_named_columns(data: Any, name: str) -> Any:
    """Make a frame of a record array, a dict of columns or a list of dicts."""
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        return pd.DataFrame(list(data))
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {
            field: data[field].reshape(-1, *data.dtype[field].shape) for field in data.dtype.names
        }
    if not isinstance(data, Mapping):
        return data
    columns = {key: _as_cells(values, f"{name}[{key!r}]") for key, values in data.items()}
    if len(lengths := {len(column) for column in columns.values()}) > 1:
        raise ValueError(f"The columns of {name} need one length, but have {sorted(lengths)}.")
    return pd.DataFrame(columns)


def _as_cells(values: Any, name: str) -> Any:
    """Return one cell for each row; that of a matrix is a vector."""
    if isinstance(values, list | Mapping):
        return list(values.values()) if isinstance(values, Mapping) else values
    if pd.api.types.is_scalar(values):
        raise ValueError(f"{name} is one value, and not a column. Pass a single row as [row].")
    table = as_table(values, name)
    if len(table.shape) == 2:
        return list(np.asarray(table))
    return as_pandas(as_columns(table)).iloc[:, 0].reset_index(drop=True)


def _with_plain_dtypes(table: Any) -> Any:
    """Convert the pandas dtypes whose rows cannot be selected, or read as an array."""
    if isinstance(table, pd.Series):
        return _with_plain_dtypes(table.to_frame()).iloc[:, 0].rename(table.name)
    if not any(map(_is_awkward, set(table.dtypes))):
        return table
    check_densifiable(table)
    return pd.DataFrame(
        {name: c.tolist() if _is_awkward(c.dtype) else c for name, c in table.items()}, table.index
    )


def _is_awkward(dtype: Any) -> bool:
    return isinstance(dtype, pd.SparseDtype) or "_view[pyarrow]" in dtype.name


def _from_polars(column: nw.Series[Any]) -> pd.Series:
    dtype, values = column.dtype, column.to_numpy()
    if dtype.is_nested() or values.ndim > 1:
        return pd.Series(column.to_list(), dtype=object)
    if dtype.is_integer() and column.null_count():
        integers = column.fill_null(0).to_numpy()
        return pd.Series(pd.arrays.IntegerArray(integers, column.is_null().to_numpy()))
    series = pd.Series(values, dtype=object if values.dtype == object else None, copy=False)
    if dtype in (nw.Categorical, nw.Enum):
        return series.astype("category")
    zone = getattr(dtype, "time_zone", None)
    return series.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else series


def _has_text(row: Any) -> bool:
    return any(isinstance(cell, str) for cell in (row if isinstance(row, list | tuple) else [row]))
