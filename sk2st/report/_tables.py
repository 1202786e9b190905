"""From the arguments of `compare` to a sample of the columns that are worth comparing."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._text import listed, quoted
from .._types import Table
from ..samples import Rows, Sample
from ..samples._blank_rows import blank_rows
from ..samples._bookkeeping import bookkeeping
from ..samples._encoder import as_list
from ..samples._read import is_second_sample, read_sample, resembles_labels
from ..samples._tables import as_columns, as_table, column_names, take_columns, with_columns


@dataclass(frozen=True, eq=False)
class Tables:
    """Two tables as `compare` reads them."""

    #: The columns that are compared, each with a name.
    sample: Sample
    #: The same with the row counters and clocks.
    whole: Sample
    #: The columns that the user left out.
    ignored: list[Any]
    #: Those that only keep the books, and what each is.
    left_out: dict[Any, str]

    def notes(self) -> list[str]:
        """Say what was done to the tables, and what in them may be an accident."""
        notes, sample = list(self.sample.reading.notes), self.sample
        if sample.rows.n_features > 1 and not sparse.issparse(sample.rows.table):
            x, y = np.bincount(sample.labels[blank_rows(self.whole.rows.table)], minlength=2)
            if x or y:
                notes.append(
                    f"X has {x:,} and Y has {y:,} wholly blank rows among the others. They count "
                    "as missing values; if they only space the file, drop them."
                )
        for column in sample.rows.columns:
            if column.values is not None and column.levels:
                notes.append(
                    f"{quoted(column.name)} holds {listed(column.levels)} among its "
                    f"{column.kind}s. Such words count as categories."
                )
        return notes


def read_tables(X: Any, Y: Any, ignore: Any, seed: int, design: dict[str, Any]) -> Tables:
    """Read two tables, or one and its labels."""
    X, Y, ignore = as_table(X, "X"), as_table(Y, "Y"), as_list(ignore)
    has_labels = _are_labels(X, Y)
    X, names, dropped = _drop(X, ignore)
    if not has_labels:
        Y, _, also = _drop(Y, ignore)
        dropped += also
    if unknown := [name for name in ignore if name not in dropped]:
        raise ValueError(f"ignore names {unknown}, but the other columns are {names[:20]}.")
    whole = read_sample(X, seed=seed, **{"y" if has_labels else "Y": Y}, **design)
    whole = _named(whole, whole.rows.table, whole.rows.names or [f"x{name}" for name in names])
    columns, series = whole.rows.columns, whole.series()
    found = {column.name: bookkeeping(column, series) for column in columns}
    left_out = {name: what for name, what in found.items() if what and len(columns) > 1}
    if not left_out:
        return Tables(whole, whole, ignore, {})
    # What such a column misses is still compared, as a column that is otherwise constant.
    gaps = {j: c.missing for j, c in enumerate(columns) if c.name in left_out and c.missing.any()}
    kept = [j for j, column in enumerate(columns) if column.name not in left_out or j in gaps]
    if all(columns[j].is_constant for j in kept):
        raise ValueError(
            f"Nothing is left to compare: {describe_left_out(left_out)} would tell any two "
            "batches apart, and no other column varies. To test one of them, pass it alone."
        )
    marks = {j: pd.Series(np.where(missing, np.nan, 0)) for j, missing in gaps.items()}
    left_out |= {
        columns[j].name: f"{left_out[columns[j].name]}; but its missing values were" for j in gaps
    }
    table = with_columns(whole.rows.table, marks)
    sample = _named(whole, take_columns(table, kept), [columns[j].name for j in kept])
    return Tables(sample, whole, ignore, left_out)


def describe_left_out(left_out: dict[Any, str]) -> str:
    """Name some columns, with what each is."""
    return ", ".join(f"{quoted(name)} ({what})" for name, what in left_out.items())


def _are_labels(X: Table, second: Table) -> bool:
    """Tell whether a vector beside a table holds its labels, and refuse what could be either."""
    if (len(X.shape), len(second.shape)) != (2, 1) or is_second_sample(X, second):
        return False
    if X.shape[1] > 1:
        return True
    if X.shape[0] != len(second) or not resembles_labels(second):
        return False
    labels, has_names = np.asarray(second), column_names(X) and getattr(second, "name", None)
    is_pooled = np.count_nonzero(labels[1:] != labels[:-1]) == 1 and X.shape[0] > 0
    values = X.toarray() if sparse.issparse(X) else np.asarray(X)
    if not (has_names or is_pooled) and set(values.ravel().tolist()) <= set(labels.tolist()):
        raise ValueError(
            "The second argument could be labels or a second sample. For two samples, pass two "
            "vectors or two tables. For labels, write compare(Z[y == 0], Z[y == 1])."
        )
    return True


def _drop(table: Table, unwanted: list[Any]) -> tuple[Table, list[Any], list[Any]]:
    """Drop columns by name, or by position in an array; return the rest, and both lists."""
    names = column_names(as_columns(table)) or range(as_columns(table).shape[1])
    kept = [j for j, name in enumerate(names) if name not in unwanted]
    if len(kept) < len(names):
        table = take_columns(as_columns(table), kept)
    return table, [names[j] for j in kept], [name for name in names if name in unwanted]


def _named(sample: Sample, table: Table, names: list[Any]) -> Sample:
    return replace(sample, rows=Rows(table, sample.rows.device, given_names=names))
