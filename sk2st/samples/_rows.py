"""The pooled rows without their labels: all that a test may learn from or bind to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._types import Array, Table
from ._device import Device
from ._tables import as_columns, as_table, column_names, is_frame, match_columns, take_rows

MAX_DENSE_CELLS = 2**29


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows as the user gave them, with checked numeric views on demand.

    Attributes
    ----------
    table : array, sparse matrix or data frame
        The rows. Never written to.
    device : Device
        Where matrix products on these rows should run.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import Rows
    >>> Rows(np.array([[1], [2]], dtype="uint8")).values
    array([[1.],
           [2.]])
    """

    table: Table
    device: Device = field(default_factory=Device)
    # Only so that an error can say which sample holds a bad cell.
    _in_y: Array | None = None
    # Names for the columns of an array.
    _names: list[str] | None = None

    def __len__(self) -> int:
        return self.table.shape[0]

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return self.table.shape[1]

    @cached_property
    def names(self) -> list[Any] | None:
        """The column names of a frame, or None."""
        return self._names or column_names(self.table)

    @cached_property
    def matrix(self) -> Any:
        """Finite float64 numbers: a CSR matrix if the table is sparse, else an array."""
        if sparse.issparse(self.table):
            matrix = self._as_floats(self.table)
            if not np.isfinite(matrix.data).all():
                cells = matrix.tocoo()
                first = np.argmin(np.isfinite(cells.data))
                raise self._not_finite(cells.data[first], cells.row[first], cells.col[first])
            return matrix
        matrix = self._frame_as_floats() if is_frame(self.table) else self._as_floats(self.table)
        if not np.isfinite(matrix).all():
            row, column = np.argwhere(~np.isfinite(matrix))[0]
            raise self._not_finite(matrix[row, column], row, column)
        return np.ascontiguousarray(matrix)

    @cached_property
    def values(self) -> Array:
        """Finite float64 numbers in a dense, C-ordered array."""
        if not sparse.issparse(self.table):
            return self.matrix
        check_densifiable(self.table)
        return self.matrix.toarray()

    def take(self, index: Array) -> "Rows":
        """Select rows by position."""
        in_y = None if self._in_y is None else self._in_y[index]
        return Rows(take_rows(self.table, index), self.device, in_y, self._names)

    def with_table(self, table: Table) -> "Rows":
        """Return the same rows in another representation, such as a transformer's output."""
        table = as_columns(as_table(table, "The transformed data"))
        if table.shape[0] != len(self):
            raise ValueError(
                f"A transformer turned {len(self)} rows into {table.shape[0]}, so their labels "
                "are lost. Drop or add rows before the pipeline."
            )
        return Rows(table, self.device, self._in_y)

    def conform(self, names: Sequence[Any] | None, n_features: int, owner: str) -> "Rows":
        """Arrange new rows like those that ``owner`` was fitted on."""
        table = match_columns(self.table, names, "the new data", "the data seen in fit")
        if self.n_features != n_features:
            raise ValueError(
                f"X has {self.n_features} features, but {owner} is expecting {n_features} "
                "features as input. Pass the columns that it was fitted on."
            )
        return replace(self, table=table)

    def _as_floats(self, table: Table) -> Any:
        if table.dtype.kind == "c":
            raise ValueError("Complex data not supported; pass real and imaginary columns.")
        if table.dtype.kind in "USMm":
            raise _not_numbers(f"The data holds {table.dtype}")
        try:
            return table.astype(np.float64, copy=False)
        except ValueError as error:
            raise _not_numbers(f"The data holds text ({error})") from error

    def _frame_as_floats(self) -> Array:
        frame = nw.from_native(self.table)
        for name, dtype in frame.schema.items():
            if not (dtype.is_numeric() or dtype in (nw.Boolean, nw.Object)):
                raise _not_numbers(f"Column {name!r} holds {dtype}")
        plain = frame.to_numpy()
        if plain.dtype == object:
            plain = np.column_stack([as_floats(column) for column in frame.iter_columns()])
        return self._as_floats(plain)

    def _not_finite(self, value: float, row: Any, column: Any) -> ValueError:
        where = "The data" if self._in_y is None else "XY"[self._in_y[row]]
        name = repr(self.names[column]) if self.names else column
        return ValueError(
            f"{where} contains {'NaN' if np.isnan(value) else 'inf'} in column {name}. Drop or "
            "impute it, or use sk2st.compare or MultiTestAggregator(), which treat it as a value."
        )


def check_densifiable(table: Table) -> None:
    """Refuse a sparse matrix whose dense form would be too large."""
    if table.shape[0] * table.shape[1] > MAX_DENSE_CELLS:
        raise ValueError(
            f"This method needs dense rows, and a sparse matrix of shape {table.shape} would "
            "take over 4 GB. Reduce it first, as in sk2st.make_pipeline(TruncatedSVD(50), test)."
        )


def as_floats(column: nw.Series[Any]) -> Array:
    """Return a frame's column as float64, with NaN where it is missing."""
    plain = column.to_numpy()
    if plain.dtype != object:
        return plain.astype(np.float64)
    present = ~column.is_null().to_numpy().astype(bool)
    values = np.full(len(column), np.nan)
    try:
        values[present] = column.drop_nulls().to_numpy()
    except ValueError as error:
        raise _not_numbers(f"Column {column.name!r} holds text") from error
    return values


def _not_numbers(finding: str) -> ValueError:
    return ValueError(
        f"{finding}, but this method needs numbers. Encode it with "
        "sk2st.make_pipeline(sk2st.TableEncoder(), test), or use sk2st.compare."
    )
