"""One call's rows of each sample, read without pooling or loading them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from pandas.api.types import is_scalar

from .._text import quoted
from .._types import Array, Table
from ..samples import Rows
from ..samples._blank_rows import trailing_blanks
from ..samples._bookkeeping import bookkeeping
from ..samples._columns import read_columns
from ..samples._read import as_lazy_table, check_not_empty, check_sizes, read_arguments
from ..samples._rounding import tie_rounded
from ..samples._rows import NotFiniteError
from ..samples._stacking import matched
from ..samples._tables import as_array, as_columns, is_dask, is_frame, take_rows
from ._cells import Cells

ONE_ROW = (
    "Pass a single row in a list, as in partial_fit([x], [y]) or partial_fit(Y=[row.to_dict()]), "
    "or as frame.iloc[[i]]."
)
_PRECEDENT_CELLS, _TYPED_ROWS = 2**12, 2**14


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
    #: How to read cells of any type; without it they must be finite numbers.
    cells: Cells | None = None
    #: Whether the table is what `values` gave.
    is_loaded: bool = False

    def __len__(self) -> int:
        return self.table.shape[0] if self.index is None else len(self.index)

    def only(self, index: Array) -> "Side":
        """Keep the rows at some increasing positions."""
        if is_dask(self.table):
            return replace(self, table=self.table[index])
        return replace(self, index=index if self.index is None else self.index[index])

    def emptied(self) -> "Side":
        """Keep no rows."""
        return self.only(np.empty(0, np.intp))

    def without_blanks(self) -> "Side":
        """Drop the blank rows that a spreadsheet leaves at the end."""
        if len(self) < 2 or is_dask(self.table):
            return self
        blank = trailing_blanks(self.table if self.index is None else self.load(slice(None)))
        return self.only(np.flatnonzero(~blank)) if blank.any() else self

    def values(self, rows: slice = slice(None)) -> Array:
        """Load some rows as float64 numbers."""
        if self.is_loaded:
            return (self.table if self.index is None else self.table[self.index])[rows]
        if not len(self):
            if self.cells:
                return np.empty((0, len(self.cells.kinds)))
            is_plain = not is_frame(self.table)
            width = self.table.shape[1] if is_plain else len(Rows(self.table).sources)
            return np.empty((0, width))
        table = self.load(rows)
        values = self.cells(table) if self.cells else _as_numbers(Rows(table), "XY"[self.label])
        return values if self.precedent is None else _rounded_like(values, self.precedent)

    def load(self, rows: slice) -> Table:
        """Load some rows as they are."""
        return _load(self.table, rows if self.index is None else self.index[rows])


class Chunk(NamedTuple):
    """The two samples' rows, either of which may be empty, and the user's labels for them."""

    sides: tuple[Side, Side]
    classes: Array | None = None

    @property
    def rows(self) -> Rows:
        """A table with the chunk's columns: X's, or Y's if X has no rows."""
        return Rows((self.sides[0] or self.sides[1]).table)

    def conform(self, names: list[Any] | None, n_features: int, owner: str) -> "Chunk":
        """Arrange the columns like those of earlier chunks."""
        X, Y = (
            replace(side, table=Rows(side.table).conform(names, n_features, owner).table)
            for side in self.sides
        )
        return Chunk((X, Y), self.classes)

    def typed(self, cells: Cells | None = None) -> "Chunk":
        """Let the cells be of any type: those of earlier chunks, or else of the first rows."""
        X, Y = (side.without_blanks() for side in self.sides)
        cells = cells or Cells(Rows((X or Y).load(slice(_TYPED_ROWS))))
        return Chunk((replace(X, cells=cells), replace(Y, cells=cells)), self.classes)

    def head(self) -> Array:
        """Return a copy of the first rows of X, or of Y if there are none."""
        side = self.sides[0] or self.sides[1]
        return side.values(slice(max(64, _PRECEDENT_CELLS // self.rows.n_features))).copy()

    def check_columns(self, precedent: Array, owner: str) -> None:
        """Refuse a frame with a row counter or a clock, given the first rows of the stream."""
        side = self.sides[1] or self.sides[0]
        if not is_frame(side.table) or side.table.shape[1] == 1:
            return
        head = side.values(slice(len(precedent)))
        # A few rows of one sample can be consecutive numbers by chance.
        if len(head) < 16 and np.array_equal(head, precedent, equal_nan=True):
            return
        values = np.vstack([precedent, head])
        series = np.split(np.arange(len(values)), [len(precedent)])
        plain = read_columns(values, names=Rows(side.table).matrix_names)
        for column in side.cells.columns(values) if side.cells else plain:
            if what := bookkeeping(column, series):
                raise ValueError(
                    f"Column {quoted(column.name)} ({what}) would make {owner} tell any two "
                    "batches apart. Drop it from every chunk."
                )

    def rounded_like(self, precedent: Array) -> "Chunk":
        """Make values equal to earlier ones from which they differ only by rounding."""
        # Rounding gives nothing away in rows that never tie.
        if len(precedent) > 1 and np.diff(np.sort(precedent.T)).all():
            return self
        X, Y = (replace(side, precedent=precedent) for side in self.sides)
        return Chunk((X, Y), self.classes)


def read_whole(X: Any, y: Any, Y: Any) -> Chunk:
    """Read the arguments of ``fit``."""
    chunk = _read_both(X, y, Y)
    check_sizes(chunk.rows.table, map(len, chunk.sides))
    return chunk


def read_chunk(X: Any, y: Any, Y: Any, classes: Any) -> Chunk:
    """Read two samples, one sample, or labelled rows whose labels are among ``classes``."""
    given = {"X": X, "y": y, "Y": Y}
    for name, data in given.items():
        if isinstance(data, Mapping) and data and all(map(is_scalar, data.values())):
            raise ValueError(f"{name} is a dict of single values. {ONE_ROW}")
    tables = {name: as_lazy_table(data, name) for name, data in given.items() if data is not None}
    tables = {name: table for name, table in tables.items() if table.shape[0]}
    if not tables:
        raise ValueError("Neither sample has any rows. Pass at least 1 row of X or of Y.")
    if len(tables) > 1:
        chunk = _read_both(tables.get("X"), tables.get("y"), tables.get("Y"), classes)
    else:
        table, none = as_columns(*tables.values()), np.empty(0, np.intp)
        of_x, of_y = (None, none) if "X" in tables else (none, None)
        chunk = Chunk((Side(table, 0, of_x), Side(table, 1, of_y)))
    check_not_empty(chunk.rows.table)
    return chunk


def _read_both(X: Any, y: Any, Y: Any, classes: Any = None) -> Chunk:
    X, second, classes = read_arguments(X, y, Y, classes, lazy=True)
    if classes is None:
        X, Y = matched(X, second)
        return Chunk((Side(X, 0), Side(Y, 1)))
    X, Y = (Side(X, k).only(np.flatnonzero(second == k)) for k in (0, 1))
    return Chunk((X, Y), classes)


def _as_numbers(rows: Rows, name: str) -> Array:
    try:
        return rows.values
    except NotFiniteError as error:
        raise error.within(name) from None
    except ValueError:
        # The usual advice is a pipeline, which has no partial_fit.
        for column in rows.columns:
            if column.codes is not None or column.kind in ("date", "duration"):
                raise ValueError(
                    f"Column {quoted(column.name)} of {name} does not hold numbers, which this "
                    "test needs. Fit encoder = sk2st.TableEncoder().fit(other_rows) on rows that "
                    "are not tested, and pass encoder.transform(chunk) for every chunk of both "
                    "samples."
                ) from None
        raise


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


def _load(table: Table, rows: slice | Array) -> Table:
    if is_frame(table):
        return take_rows(
            table, np.arange(*rows.indices(len(table))) if isinstance(rows, slice) else rows
        )
    return as_array(table[rows]) if is_dask(table) else table[rows]
