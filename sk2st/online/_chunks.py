"""One call's rows of each sample, read without pooling or loading them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Table
from ..samples import Rows
from ..samples._design import encode
from ..samples._read import _is_second_sample, _read_labels
from ..samples._tables import as_columns, as_table, column_names, is_frame, match_columns, take_rows

# Enough rows to tell labels from a second sample.
_HEAD = 10_000


def is_lazy(table: Table) -> bool:
    """Tell whether a table is a Dask collection."""
    return hasattr(table, "__dask_graph__")


@dataclass(frozen=True, eq=False)
class Side:
    """Rows of one sample, which stay where they are until they are asked for."""

    table: Table
    #: 0 for X and 1 for Y.
    label: int
    #: Which of the table's rows belong to it, if not all.
    index: Array | None = None
    #: The coarser precision of the other sample, if it has one.
    rounding: Any = None

    def __len__(self) -> int:
        return self.table.shape[0] if self.index is None else len(self.index)

    def only(self, index: Array) -> "Side":
        """Keep the rows at some increasing positions."""
        if is_lazy(self.table):
            return replace(self, table=self.table[index])
        return replace(self, index=index if self.index is None else self.index[index])

    def values(self, rows: slice = slice(None)) -> Array:
        """Load some rows as finite float64 numbers."""
        if not len(self):
            return np.empty((0, self.table.shape[1]))
        table = _load(self.table, rows if self.index is None else self.index[rows])
        if self.rounding is not None:
            table = table.astype(self.rounding)
        return Rows(table, _in_y=np.broadcast_to(self.label, table.shape[0])).values


class Chunk(NamedTuple):
    """The two samples' rows, either of which may be empty, and the user's labels for them."""

    sides: tuple[Side, Side]
    classes: Array | None = None

    @property
    def rows(self) -> Rows:
        """A table with the chunk's columns."""
        return Rows(self.sides[0].table)

    def conform(self, names: list[Any] | None, n_features: int, owner: str) -> "Chunk":
        """Arrange the columns like those of earlier chunks."""
        X, Y = (
            replace(side, table=Rows(side.table).conform(names, n_features, owner).table)
            for side in self.sides
        )
        return Chunk((X, Y), self.classes)


def read_chunk(X: Any, y: Any, Y: Any, classes: Any = None) -> Chunk:
    """Read two samples, one sample, or labelled rows whose labels are among ``classes``."""
    if y is not None and Y is not None:
        raise ValueError("Both y and Y were given. Pass labels as y or a sample as Y, not both.")
    first, second = _open(X, "X"), _open(Y, "Y") if y is None else _open(y, "y")
    if first is None and second is None:
        raise ValueError("Neither sample has any rows. Pass at least 1 row of X or of Y.")
    if first is None or second is None:
        table = _as_columns(second if first is None else first)
        side, other = Side(table, int(first is None)), np.empty(0, np.intp)
        empty = Side(table, 1 - side.label, other)
        return Chunk((empty, side) if side.label else (side, empty))
    if y is not None and _holds_labels(first, second):
        classes, labels = _match_labels(np.asarray(second), first.shape[0], classes)
        reference, data = (Side(first, k).only(np.flatnonzero(labels == k)) for k in (0, 1))
        return Chunk((reference, data), classes)
    first, second = _as_columns(first), _as_columns(second)
    second = match_columns(second, column_names(first), "Y", "X")
    if first.shape[1] != second.shape[1]:
        raise ValueError(
            f"X has {first.shape[1]} columns and Y has {second.shape[1]}; two samples need the "
            "same columns. If the second argument holds labels, pass it as a 1-D vector."
        )
    # 0.1 in float32 is not 0.1 in float64, and neighbours would tell them apart.
    dtypes = {table.dtype for table in (first, second) if not is_frame(table)}
    mixed = len(dtypes) == 2 and all(dtype.kind == "f" for dtype in dtypes)
    rounding = min(dtypes, key=lambda dtype: dtype.itemsize) if mixed else None
    return Chunk((Side(first, 0, None, rounding), Side(second, 1, None, rounding)))


def _open(data: Any, name: str) -> Table | None:
    """Return a table whose rows can be counted, or None if there are no rows."""
    if data is None:
        return None
    if not is_lazy(data):
        table = as_table(data, name)
    elif hasattr(data, "chunks") and data.ndim in (1, 2):
        table = data.copy().compute_chunk_sizes() if np.isnan(data.size) else data
    else:
        raise ValueError(
            f"{name} must be a Dask array with one row for each observation. Convert a Dask "
            f"frame with {name}.to_dask_array(), or reshape with {name}.reshape(len({name}), -1)."
        )
    return table if table.shape[0] else None


def _as_columns(table: Table) -> Table:
    return table[:, None] if is_lazy(table) and table.ndim == 1 else as_columns(table)


def _holds_labels(X: Table, second: Table) -> bool:
    if len(X.shape) == 2 and len(second.shape) == 1:
        return True
    # Only two columns or fewer, of X's length, can be mistaken for labels; the core then raises.
    if X.shape[0] == second.shape[0] and (second := _as_columns(second)).shape[1] <= 2:
        head = _load(second, slice(_HEAD))
        return not _is_second_sample(head, head)
    return False


def _load(table: Table, rows: slice | Array) -> Table:
    if is_frame(table):
        return take_rows(
            table, np.arange(*rows.indices(len(table))) if isinstance(rows, slice) else rows
        )
    return np.asarray(table[rows]) if is_lazy(table) else table[rows]


def _match_labels(y: Array, n_rows: int, classes: Any) -> tuple[Array, Array]:
    if classes is None or len(y) != n_rows:
        return _read_labels(y, n_rows)
    classes = encode(np.asarray(classes), "classes")[0]
    if len(classes) != 2:
        raise ValueError(f"Only binary classification is supported, but classes is {classes}.")
    labels = y == classes[1]
    if not (labels | (y == classes[0])).all():
        raise ValueError(
            f"y has labels other than {classes.tolist()}, which name this stream's two samples."
        )
    return classes, labels
