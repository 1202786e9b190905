"""Arrays, sparse matrices and data frames: recognised, selected from, and matched by column."""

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
    series = nw.from_native(table, series_only=True)
    return series.alias(series.name or "value").to_frame().to_native()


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
    names = column_names(as_columns(table)) or range(as_columns(table).shape[1])
    kept = [j for j, name in enumerate(names) if name not in unwanted]
    if len(kept) < len(names):
        table = as_columns(table)
        table = nw.from_native(table)[:, kept].to_native() if is_frame(table) else table[:, kept]
    return table, [names[j] for j in kept], [name for name in names if name in unwanted]
