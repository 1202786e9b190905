"""The columns that are watched, from the reference and then from each batch."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._estimators import seeded_clone
from .._text import listed
from .._types import Array, Table
from ..base._steps import fit_steps, transform
from ..samples import Rows, Sample
from ..samples._blank_rows import trailing_blanks
from ..samples._bookkeeping import bookkeeping
from ..samples._columns import Column, factorize, read_columns
from ..samples._encoder import drop_columns
from ..samples._frozen import check_frozen
from ..samples._read import check_not_empty, read_points
from ..samples._tables import as_array, as_columns, as_pandas, as_table, take_columns, take_rows

DATES = "dates"


class Reader:
    """Selects the reference's columns from any batch, and passes them through a transformer."""

    def __init__(self, reference: Rows, ignore: list[Any], groups: Any) -> None:
        self.given = reference.names or [*range(reference.n_features)]
        self.key = _key(groups, reference)
        self.left_out = ignore if self.key is None else [*ignore, self.key]
        ((_, kept),) = drop_columns(self.left_out, reference.table)
        self.kept = [self.given[j] for j in kept]
        self.has_names = reference.names is not None
        #: What the kept columns are called, and then what the watched ones are.
        self.input_names = self.kept if self.has_names else [f"x{j}" for j in kept]
        self.names, self.steps = self.input_names, list[Any]()

    def read(self, data: Any) -> tuple[Table, pd.Series | None]:
        """Return the kept columns without trailing blank rows, and the column of periods."""
        rows = read_points(data, len(self.kept))
        check_not_empty(rows.table)
        if len(rows) > 1 and (blank := trailing_blanks(rows.table)).any():
            rows = rows.take(np.flatnonzero(~blank))
        names = rows.names if self.has_names else None
        if names is None and rows.n_features == len(self.given):
            names = self.given
        if names == self.kept:
            return rows.table, None
        periods = None
        if names is not None:
            if self.key is not None and self.key in names:
                periods = _cells(rows.table, names.index(self.key))
            kept = [j for j, name in enumerate(names) if name not in self.left_out]
            rows = Rows(take_columns(rows.table, kept))
        wanted = self.kept if self.has_names else None
        return rows.conform(wanted, len(self.kept), "DriftMonitor").table, periods

    def learn(self, transformer: Any, table: Table, training: Array, rng: Any) -> Rows:
        """Fit any transformer on some rows, and return all the rows as they are watched."""
        if transformer is not None:
            part = Sample.unlabelled(Rows(take_rows(table, training)))
            self.steps = fit_steps([seeded_clone(transformer, rng)], part, relabels=False)[0]
            output = self._transformed(table)
            # The training rows come again as a second sample, which the check needs.
            both = np.r_[: table.shape[0], training]
            labels = np.arange(len(both)) >= table.shape[0]
            check_frozen(self.steps[0], take_rows(table, both), take_rows(output, both), labels)
            table, self.names = output, _output_names(self.steps[0], Rows(output))
        return Rows(table, given_names=self.names)

    def columns(self, table: Table) -> Iterable[Column]:
        """Return the watched columns of what `read` gave."""
        return read_columns(self._transformed(table) if self.steps else table, names=self.names)

    def _transformed(self, table: Table) -> Table:
        return as_columns(as_table(transform(self.steps, table), "The transformed data"))


def one_for_each(groups: Any, n_rows: int) -> pd.Series:
    """Read periods that were given beside the table."""
    labels = as_array(groups)
    if labels.shape != (n_rows,):
        raise ValueError(
            f"groups must name a column, or have one value for each of the {n_rows} rows; got "
            f"shape {labels.shape}."
        )
    return pd.Series(labels)


def number_periods(labels: pd.Series) -> Array:
    """Return each row's period, counted in the order in which they appear."""
    codes, _ = factorize(labels)
    if (codes < 0).any():
        raise ValueError("groups has missing values. Give every row its period, or drop the row.")
    return codes


def _key(groups: Any, reference: Rows) -> Any:
    """Return the column that holds the periods, whether it was named or passed; or None."""
    names = reference.names or [*range(reference.n_features)]
    if isinstance(groups, str | Integral):
        if groups not in names:
            raise ValueError(f"groups is {groups!r}, but the columns are {listed(names, 20)}.")
        return groups
    name = getattr(groups, "name", None)
    if name in (reference.names or ()):
        held = _cells(reference.table, names.index(name))
        return name if np.array_equal(as_array(held), as_array(groups)) else None
    return None


def _cells(table: Table, position: int) -> pd.Series:
    column = take_columns(table, [position])
    return as_pandas(column.toarray() if sparse.issparse(column) else column).iloc[:, 0]


def find_clocks(columns: list[Column]) -> dict[int, str]:
    """Say which columns move on by nature, and what they are."""
    whole = np.arange(len(columns[0].missing))
    found = {}
    for j, column in enumerate(columns if len(columns) > 1 else []):
        what = DATES if column.kind == "date" else None
        for series in [whole, whole], np.array_split(whole, 2):
            what = what or bookkeeping(column, series)
        if what:
            found[j] = what
    return found


def take_cells(columns: list[Column], rows: Array) -> list[Column]:
    """Select rows of typed columns, and forget the categories of the other rows."""
    return [_take(column, rows) for column in columns]


def _take(column: Column, rows: Array) -> Column:
    codes: Any = None if column.codes is None else column.codes[rows]
    if column.values is not None:
        return replace(column, values=column.values[rows], codes=codes)
    used, codes = np.unique(np.append(-1, codes), return_inverse=True)
    return replace(column, codes=codes[1:] - 1, levels=[column.levels[k] for k in used[1:]])


def _output_names(step: Any, output: Rows) -> list[Any]:
    # A step may lack the method, or have it and fail for want of one in a part.
    with suppress(AttributeError):
        return output.names or step.get_feature_names_out().tolist()
    return [f"output {j}" for j in range(output.n_features)]
