"""One call's rows of each sample, read without pooling or loading them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Table
from ..samples import Rows
from ..samples._read import is_second_sample, read_labels
from ..samples._read_design import encode
from ..samples._rounding import tie_rounded
from ..samples._rows import NotFiniteError
from ..samples._stacking import matched
from ..samples._tables import as_array, as_columns, as_table, is_dask, is_frame, take_rows

# Enough rows to tell labels from a second sample.
_HEAD = 10_000
_PRECEDENT_CELLS = 2**12


@dataclass(frozen=True, eq=False)
class Side:
    """Rows of one sample, which stay where they are until they are asked for."""

    table: Table
    #: 0 for X and 1 for Y.
    label: int
    #: Which of the table's rows belong to it, if not all.
    index: Array | None = None
    #: The stream's first rows, whose rounding all later values take.
    precedent: Array | None = None

    def __len__(self) -> int:
        return self.table.shape[0] if self.index is None else len(self.index)

    def only(self, index: Array) -> "Side":
        """Keep the rows at some increasing positions."""
        if is_dask(self.table):
            return replace(self, table=self.table[index])
        return replace(self, index=index if self.index is None else self.index[index])

    def values(self, rows: slice = slice(None)) -> Array:
        """Load some rows as finite float64 numbers."""
        if not len(self):
            is_plain = not is_frame(self.table)
            width = self.table.shape[1] if is_plain else len(Rows(self.table).sources)
            return np.empty((0, width))
        table = _load(self.table, rows if self.index is None else self.index[rows])
        try:
            values = Rows(table).values
        except NotFiniteError as error:
            raise error.within("XY"[self.label]) from None
        return values if self.precedent is None else _rounded_like(values, self.precedent)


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

    def head(self) -> Array:
        """Return a copy of the first rows of X, or of Y if there are none."""
        side = self.sides[0] or self.sides[1]
        return side.values(slice(max(64, _PRECEDENT_CELLS // self.rows.n_features))).copy()

    def rounded_like(self, precedent: Array) -> "Chunk":
        """Make values equal to earlier ones from which they differ only by rounding."""
        # Rounding gives nothing away in rows that never tie.
        if len(precedent) > 1 and np.diff(np.sort(precedent.T)).all():
            return self
        X, Y = (replace(side, precedent=precedent) for side in self.sides)
        return Chunk((X, Y), self.classes)


def read_chunk(X: Any, y: Any, Y: Any, classes: Any = None) -> Chunk:
    """Read two samples, one sample, or labelled rows whose labels are among ``classes``."""
    if y is not None and Y is not None:
        raise ValueError("Both y and Y were given. Pass labels as y or a sample as Y, not both.")
    first, second = _open(X, "X"), _open(Y, "Y") if y is None else _open(y, "y")
    if first is None and second is None:
        raise ValueError("Neither sample has any rows. Pass at least 1 row of X or of Y.")
    if first is None or second is None:
        table = as_columns(second if first is None else first)
        side, other = Side(table, int(first is None)), np.empty(0, np.intp)
        empty = Side(table, 1 - side.label, other)
        return Chunk((empty, side) if side.label else (side, empty))
    if y is not None and _holds_labels(first, second):
        classes, labels = _match_labels(as_array(second), first.shape[0], classes)
        reference, data = (Side(first, k).only(np.flatnonzero(labels == k)) for k in (0, 1))
        return Chunk((reference, data), classes)
    first, second = matched(first, second)
    return Chunk((Side(first, 0), Side(second, 1)))


def _rounded_like(values: Array, precedent: Array) -> Array:
    n_known = len(precedent)
    labels = np.repeat([0, 1], [n_known, len(values)])
    if tied := tie_rounded(np.vstack([precedent, values]), labels):
        values = values.copy()
    for j, column in tied.items():
        known, first = np.unique(column[:n_known], return_index=True)
        place = known.searchsorted(column[n_known:]).clip(max=len(known) - 1)
        np.copyto(values[:, j], precedent[first[place], j], where=known[place] == column[n_known:])
    return values


def _open(data: Any, name: str) -> Table | None:
    """Return a table whose rows can be counted, or None if there are no rows."""
    if data is None:
        return None
    if not is_dask(data):
        table = as_table(data, name)
    elif hasattr(type(data), "chunks") and data.ndim in (1, 2):
        table = data.copy().compute_chunk_sizes() if np.isnan(data.size) else data
    else:
        raise ValueError(
            f"{name} must be a Dask array with one row for each observation. Convert a Dask "
            f"frame with {name}.to_dask_array(), or reshape with {name}.reshape(len({name}), -1)."
        )
    return table if table.shape[0] else None


def _holds_labels(X: Table, second: Table) -> bool:
    if len(X.shape) == 2 and len(second.shape) == 1:
        return not is_second_sample(X, second)
    # Only two columns or fewer, of X's length, can be mistaken for labels; the core then raises.
    if X.shape[0] == second.shape[0] and (second := as_columns(second)).shape[1] <= 2:
        head = _load(second, slice(_HEAD))
        return not is_second_sample(head, head)
    return False


def _load(table: Table, rows: slice | Array) -> Table:
    if is_frame(table):
        return take_rows(
            table, np.arange(*rows.indices(len(table))) if isinstance(rows, slice) else rows
        )
    return as_array(table[rows]) if is_dask(table) else table[rows]


def _match_labels(y: Array, n_rows: int, classes: Any) -> tuple[Array, Array]:
    if classes is None or len(y) != n_rows:
        return read_labels(y, n_rows)
    classes = encode(np.asarray(classes), "classes")[0]
    if len(classes) != 2:
        raise ValueError(f"Only binary classification is supported, but classes is {classes}.")
    labels = y == classes[1]
    if not (labels | (y == classes[0])).all():
        raise ValueError(
            f"y has labels other than {classes.tolist()}, which name this stream's two samples."
        )
    return classes, labels
