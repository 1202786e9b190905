"""The pooled rows without their labels: all that a test may learn from or bind to."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from .._text import quoted
from .._types import Array, Table
from ._columns import MAX_EXACT, Column, as_floats, check_resolved, read_columns
from ._device import Device
from ._parsing import parse_text
from ._tables import (
    as_columns,
    as_pandas,
    as_table,
    check_densifiable,
    column_names,
    is_frame,
    match_columns,
    take_rows,
)

Made = TypeVar("Made")


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows as the user gave them, with checked numeric views on demand.

    Attributes
    ----------
    table : array, sparse matrix or data frame
        The rows. Never written to.
    device : Device
        Where matrix products on these rows should run.

    See Also
    --------
    Sample : Rows with their labels and design.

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
    #: Names for the columns of an array.
    given_names: list[Any] | None = field(default=None, kw_only=True)
    #: The same rows before steps that keep their columns, such as a scaler.
    unscaled: "Rows | None" = field(default=None, kw_only=True)
    _shared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return self.table.shape[0]

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return self.table.shape[1]

    @cached_property
    def names(self) -> list[Any] | None:
        """The column names of a frame, or None."""
        return self.given_names or column_names(self.table)

    @cached_property
    def columns(self) -> list[Column]:
        """The typed columns, with text that spells numbers or dates read as those."""
        return [*map(parse_text, read_columns(self.table, names=self.names))]

    @cached_property
    def matrix(self) -> Any:
        """Finite float64 numbers: a CSR matrix if the table is sparse, else an array."""
        if sparse.issparse(self.table):
            matrix = as_floats(self.table)
            if not np.isfinite(matrix.data).all():
                cells = matrix.tocoo()
                first = np.argmin(np.isfinite(cells.data))
                raise NotFiniteError(self, cells.data[first], cells.row[first], cells.col[first])
            return matrix
        matrix = self._dense()
        if not (matrix.min(initial=0) > -MAX_EXACT and matrix.max(initial=0) < MAX_EXACT):
            if not np.isfinite(matrix).all():
                row, column = np.argwhere(~np.isfinite(matrix))[0]
                raise NotFiniteError(self, matrix[row, column], row, self.sources[column])
            for column in self.columns:
                check_resolved(column)
        return np.ascontiguousarray(matrix)

    @cached_property
    def sources(self) -> Array:
        """For each column of `matrix`, the table's; a column of vectors has several."""
        if sparse.issparse(self.table) or self._is_numeric():
            return np.arange(self.n_features)
        widths = [c.values[0].size if c.kind == "vector" else 1 for c in self.columns]
        return np.repeat(np.arange(self.n_features), widths)

    @cached_property
    def matrix_names(self) -> list[Any] | None:
        """The names of the columns of `matrix`, or None."""
        if self.names is None or len(self.sources) == self.n_features:
            return self.names
        widths = zip(self.names, np.bincount(self.sources), strict=True)
        return [f"{name}[{k}]" if n > 1 else name for name, n in widths for k in range(n)]

    @cached_property
    def values(self) -> Array:
        """Finite float64 numbers in a dense, C-ordered array."""
        if not sparse.issparse(self.table):
            return self.matrix
        check_densifiable(self.table)
        return self.matrix.toarray()

    def take(self, index: Array) -> "Rows":
        """Select rows by position."""
        unscaled = None if self.unscaled is None else self.unscaled.take(index)
        return replace(self, table=take_rows(self.table, index), unscaled=unscaled)

    @cached_property
    def in_own_units(self) -> "Rows":
        """The rows as the user had them, if those are numbers in the same columns."""
        if self.unscaled is None or not self.unscaled._is_numeric():
            return self
        table = self.unscaled.table
        return Rows(as_floats(table if sparse.issparse(table) else np.asarray(table)))

    def shared(self, make: Callable[..., Made], *args: Any) -> Made:
        """Return ``make(rows, *args)``, which is computed once for these rows.

        The members of a scan all get the same rows, so they can share what they learn or bind
        through this. Arguments count as equal if they are the same objects.
        """
        key = make, *map(id, args)
        if key not in self._shared:
            # Keeping the arguments keeps their ids from being used again.
            self._shared[key] = make(self, *args), args
        return self._shared[key][0]

    def with_table(self, table: Table) -> "Rows":
        """Return the same rows in another representation, such as a transformer's output."""
        table = as_columns(as_table(table, "The transformed data"))
        if table.shape[0] != len(self):
            raise ValueError(
                f"A transformer turned {len(self)} rows into {table.shape[0]}, so their labels "
                "are lost. Drop or add rows before the pipeline."
            )
        return Rows(table, self.device)

    def record_columns(self, estimator: Any) -> None:
        """Set an estimator's ``n_features_in_``, and its ``feature_names_in_`` if all are text."""
        estimator.n_features_in_ = self.n_features
        vars(estimator).pop("feature_names_in_", None)
        if self.names and all(isinstance(name, str) for name in self.names):
            estimator.feature_names_in_ = np.array(self.names, dtype=object)

    def conform(self, names: Sequence[Any] | None, n_features: int, owner: str) -> "Rows":
        """Arrange new rows like those that ``owner`` was fitted on."""
        table = match_columns(self.table, names, "the new data", "the data seen in fit")
        if self.n_features != n_features:
            raise ValueError(
                f"X has {self.n_features} features, but {owner} is expecting {n_features} "
                "features as input. Pass the columns that it was fitted on."
            )
        return replace(self, table=table)

    def _is_numeric(self) -> bool:
        dtypes = as_pandas(self.table).dtypes if is_frame(self.table) else [self.table.dtype]
        return all(isinstance(dtype, np.dtype) and dtype.kind in "biufc" for dtype in set(dtypes))

    def _dense(self) -> Array:
        if self._is_numeric():
            return as_floats(np.asarray(self.table))
        for column in self.columns:
            if column.kind not in ("number", "boolean", "vector") or column.codes is not None:
                held = f"text, such as {quoted(column.levels[0])}" if column.levels else None
                raise ValueError(
                    f"Column {quoted(column.name)} holds {held or column.kind + 's'}, but this "
                    "method needs numbers. Encode it with "
                    "sk2st.make_pipeline(sk2st.TableEncoder(), test), or use sk2st.compare."
                )
        return np.column_stack([column.cells(column.values) for column in self.columns])


class NotFiniteError(ValueError):
    """Raised for a cell that a method on numbers cannot take."""

    def __init__(self, rows: Rows, value: float, row: Any, column: Any) -> None:
        self.rows, self.row = rows, row
        name = quoted(rows.names[column]) if rows.names else column
        self.finding = (
            f"contains {'NaN' if np.isnan(value) else 'inf'} in column {name}. Drop or impute "
            "it, or use sk2st.compare or MultiTestAggregator(), which treat it as a value."
        )
        super().__init__(f"The data {self.finding}")

    def within(self, name: str) -> ValueError:
        """Return the same error for a sample whose name is known."""
        return ValueError(f"{name} {self.finding}")

    def __reduce__(self) -> Any:
        # A worker sends back the message without the rows.
        return ValueError, self.args
