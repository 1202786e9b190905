"""Equal values made equal in pooled rows, however each sample wrote them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._text import listed, quoted
from .._types import Array, Table
from ._columns import factorize, read_column, read_levels, write_column
from ._parsing import parse_text
from ._rounding import tie_rounded
from ._spelling import merge_spellings
from ._tables import as_pandas, is_frame, with_columns

Notes = list[str]
_ROUNDED = "In {}, the samples were rounded differently. Values that differ only by that are equal."


def reconcile(table: Table, labels: Array) -> tuple[Table, Notes]:
    """Give one spelling and one rounding to the values of pooled rows, and say what changed."""
    if not (labels.any() and not labels.all()):
        return table, []
    if sparse.issparse(table):
        # The stored values are treated as one column.
        owners = np.repeat(labels, np.diff(table.indptr))
        data, notes = reconcile(table.data[:, None], owners)
        if notes:
            table = sparse.csr_array((data[:, 0], table.indices, table.indptr), table.shape)
        return table, [_ROUNDED.format("the stored values")] if notes else []
    if is_frame(table) or table.dtype.kind in "OUS":
        rewritten, notes = rewrite(as_pandas(table), labels, set())
        return with_columns(table, rewritten), notes
    tied = tie_rounded(table, labels) if table.dtype.kind == "f" else {}
    return with_columns(table, tied), _note_rounding([*tied])


def rewrite(frame: pd.DataFrame, labels: Array, retyped: set[int]) -> tuple[dict[int, Any], Notes]:
    """Return new cells for the columns that need them, by position."""
    rewritten: dict[int, Any] = {}
    notes, floats = [], []
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OU":
            cells, own = _respell(frame.columns[j], frame.iloc[:, j], labels, j in retyped)
            notes += own
            if cells is not None:
                rewritten[j], dtype = cells, cells.dtype
        if dtype.kind == "f":
            floats.append(j)
    if not floats:
        return rewritten, notes
    numbers = with_columns(frame, rewritten).iloc[:, floats]
    tied = tie_rounded(numbers.to_numpy(np.float64, na_value=np.nan), labels)
    rewritten |= {floats[k]: pd.Series(cells) for k, cells in tied.items()}
    return rewritten, notes + _note_rounding([frame.columns[floats[k]] for k in tied])


def _respell(
    name: Any, cells: pd.Series, labels: Array, retyped: bool
) -> tuple[pd.Series | None, Notes]:
    """Return a column of objects or categories in one spelling and type; None if it has them."""
    try:
        codes, levels = factorize(cells)
    except (TypeError, NotImplementedError):
        # Nested cells are for whatever reads the column to take or refuse.
        return None, []
    is_declared, types = cells.dtype == "category", set(map(type, levels))
    if types == {float} or (retyped and str not in types):
        column = read_levels(name, codes, levels)
        is_label = is_declared and all(v.is_integer() for v in levels if type(v) is float)
        if column and column.kind != "text":
            return None if is_label else write_column(column), []
    merged, notes = merge_spellings(name, codes, levels, labels)
    new = cells.astype(object) if merged is None else pd.Series(merged, dtype=object)
    if len(types) > 1 and (retyped or merged is not None):
        return _in_one_type(name, cells, new, labels, notes)
    return None if merged is None else new.astype("category" if is_declared else cells.dtype), notes


def _in_one_type(
    name: Any, cells: pd.Series, merged: pd.Series, labels: Array, notes: Notes
) -> tuple[pd.Series, Notes]:
    """Settle a column that is text in one sample and numbers, say, in the other."""
    is_declared = cells.dtype == "category"
    column = read_column(name, merged.astype("category") if is_declared else merged)
    parsed = parse_text(column)
    if parsed.codes is None:
        return write_column(parsed), [f"{quoted(name)} is partly text, read as {parsed.kind}s."]
    x, y = (cells[(labels == side) & cells.notna().to_numpy()].head(1).tolist() for side in (0, 1))
    shared = np.intersect1d(column.codes[labels == 0], column.codes[labels == 1])
    has_numbers = parsed.values is not None and np.unique(labels[~np.isnan(parsed.values)]).size > 1
    if x and y and not (has_numbers or (shared >= 0).any()):
        raise ValueError(
            f"Column {quoted(name)} holds {type(x[0]).__name__} in X, such as {quoted(x[0])}, "
            f"but {type(y[0]).__name__} in Y, such as {quoted(y[0])}. Convert one to the other."
        )
    return write_column(column), notes


def _note_rounding(names: list[Any]) -> Notes:
    noun = "columns" if len(names) > 1 else "column"
    return [_ROUNDED.format(f"{noun} {listed(names)}")] if names else []
