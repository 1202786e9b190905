"""One table from two, whatever their containers and dtypes."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from .._types import Table
from ._reconcile import Notes, reconcile, rewrite
from ._tables import (
    as_columns,
    as_pandas,
    as_polars,
    column_names,
    is_frame,
    match_columns,
    with_columns,
)


def matched(X: Table, Y: Table) -> tuple[Table, Table]:
    """Return two tables with the same columns in the same order."""
    has_vector = 1 in (len(X.shape), len(Y.shape))
    X, Y = as_columns(X), as_columns(Y)
    if not has_vector:
        Y = match_columns(Y, column_names(X), "Y", "X")
    if X.shape[1] != Y.shape[1]:
        raise ValueError(
            f"X has {X.shape[1]} columns and Y has {Y.shape[1]}; two samples need the same "
            "columns. If the second argument holds labels, pass it as a 1-D vector."
        )
    return X, Y


def stack(X: Table, Y: Table) -> tuple[Table, Notes]:
    """Put Y's rows under X's, in X's kind of frame if it is one, and `reconcile` them."""
    X, Y = matched(X, Y)
    labels = np.repeat([0, 1], [X.shape[0], Y.shape[0]])
    if sparse.issparse(X) or sparse.issparse(Y):
        return reconcile(sparse.vstack([*map(sparse.csr_array, (X, Y))], format="csr"), labels)
    if not (is_frame(X) or is_frame(Y)):
        kinds = {X.dtype.kind, Y.dtype.kind}
        if kinds <= set("biufc") or len(kinds) == 1:
            return reconcile(np.concatenate(_at_half_precision(X, Y)), labels)
    like = X if is_frame(X) else Y
    x, y = (as_pandas(t).set_axis(column_names(like) or range(X.shape[1]), axis=1) for t in (X, Y))
    pairs = enumerate(zip(x.dtypes, y.dtypes, strict=True))
    retyped = {j: _concat(x.iloc[:, j], y.iloc[:, j]) for j, (a, b) in pairs if a != b}
    same = [j for j in range(x.shape[1]) if j not in retyped]
    frame = pd.concat([t.iloc[:, same] if retyped else t for t in (x, y)], ignore_index=True)
    if retyped:
        frame = pd.concat([frame, *retyped.values()], axis=1).iloc[:, np.argsort([*same, *retyped])]
    rewritten, notes = rewrite(frame, labels, set(retyped))
    frame = with_columns(frame, rewritten)
    if is_frame(like) and not isinstance(like, pd.DataFrame):
        return _stack_polars(X, Y, frame, set(rewritten)), notes
    return frame if is_frame(like) else frame.to_numpy(), notes


def _at_half_precision(x: Any, y: Any) -> list[Any]:
    """Round both as float16 if one is, since too many numbers have its few digits by chance."""
    if np.float16 in (x.dtype, y.dtype) and x.dtype.kind == y.dtype.kind:
        return [x.astype(np.float16).astype(np.float32), y.astype(np.float16).astype(np.float32)]
    return [x, y]


def _concat(x: pd.Series, y: pd.Series) -> pd.Series:
    """Join two dtypes of one column without loss, as objects where no dtype holds both."""
    parts, dtypes = _at_half_precision(x, y), (x.dtype, y.dtype)
    if all(isinstance(dtype, pd.DatetimeTZDtype) for dtype in dtypes):
        parts = [part.dt.tz_convert("UTC") for part in parts]
    elif not any({x.dtype.kind, y.dtype.kind} <= set(kinds) for kinds in ("if", "uf", "M", "m")):
        parts = [part.astype(object) for part in parts]
    cells = pd.concat(parts, ignore_index=True)
    return cells.astype("category") if "category" in dtypes else cells


def _stack_polars(X: Table, Y: Table, pooled: pd.DataFrame, rewritten: set[int]) -> Table:
    """Return the pooled rows as a polars frame, in the dtypes that both samples had."""
    kept: dict[str, Any] = {}
    if type(X) is type(Y):
        x, y = nw.from_native(X), nw.from_native(Y)
        pairs = enumerate(zip(x.schema.items(), y.schema.items(), strict=True))
        if same := [j for j, (a, b) in pairs if a == b and j not in rewritten]:
            kept = nw.concat([x[:, same], y[:, same]]).to_dict()
    columns = {
        name: kept[name] if name in kept else as_polars(cells, name)
        for name, cells in pooled.items()
    }
    native = {name: series.to_native() for name, series in columns.items()}
    return nw.from_dict(native, backend="polars").to_native()
