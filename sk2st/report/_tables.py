"""From the arguments of `compare` to a sample of the columns that are worth comparing."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._text import listed, quoted
from .._types import Table
from ..samples import Rows, Sample
from ..samples._bookkeeping import bookkeeping
from ..samples._encoder import drop_columns
from ..samples._read import is_second_sample, read_sample, resembles_labels
from ..samples._tables import column_names, take_columns, with_columns


def read_tables(
    X: Table, Y: Table, ignore: list[Any], names: Any, seed: int, design: dict[str, Any]
) -> tuple[Sample, Sample, dict[Any, str]]:
    """Read two tables, or one and its labels.

    Return the columns to compare, the same with the row counters and clocks, and what those are.
    """
    if names is not None and (isinstance(names, str) or len(names := [*map(str, names)]) != 2):
        raise ValueError(f'names must be a pair, such as ("May", "June"); got {names!r}.')
    if _are_labels(X, Y):
        ((X, kept),) = drop_columns(ignore, X)
        whole = read_sample(X, Y, seed=seed, **design)
    else:
        (X, kept), (Y, _) = drop_columns(ignore, X, Y)
        whole = read_sample(X, Y=Y, seed=seed, **design)
    if names:
        whole = replace(whole, reading=replace(whole.reading, names=tuple(names)))
    whole = _named(whole, whole.rows.table, whole.rows.names or [f"x{j}" for j in kept])
    columns, series = whole.rows.columns, whole.series()
    found = {column.name: bookkeeping(column, series) for column in columns}
    left_out = {name: what for name, what in found.items() if what and len(columns) > 1}
    if not left_out:
        return whole, whole, {}
    # What such a column misses is still compared, as a column that is otherwise constant.
    gaps = {j: c.missing for j, c in enumerate(columns) if c.name in left_out and c.missing.any()}
    kept = [j for j, column in enumerate(columns) if column.name not in left_out or j in gaps]
    if all(pd.unique(key).size == 1 for j in kept for key in columns[j].keys):
        raise ValueError(
            f"Nothing is left to compare: {describe_left_out(left_out)} would tell any two "
            "batches apart, and no other column varies. To test one of them, pass it alone."
        )
    marks = {j: pd.Series(np.where(missing, np.nan, 0)) for j, missing in gaps.items()}
    for j in gaps:
        left_out[columns[j].name] += "; but its missing values were"
    table = take_columns(with_columns(whole.rows.table, marks), kept)
    return _named(whole, table, [columns[j].name for j in kept]), whole, left_out


def split_columns(sample: Sample, given: list[Any]) -> tuple[Sample, Sample]:
    """Return the sample with the given columns alone, and with the others."""
    names = sample.rows.names or []
    # An array's columns are named after their positions.
    given = [
        name if name in names else f"x{name}" if isinstance(name, Integral) else name
        for name in given
    ]
    if unknown := [name for name in given if name not in names]:
        raise ValueError(
            f"given names {listed(unknown)}, but the columns that are compared are "
            f"{listed(names, 12)}. Row counters, and dates that do not overlap, cannot be given."
        )
    parts = [[j for j, name in enumerate(names) if (name in given) == own] for own in (True, False)]
    if not parts[1]:
        raise ValueError("given names every column, which leaves nothing to compare.")
    first, second = (
        _named(sample, take_columns(sample.rows.table, part), [names[j] for j in part])
        for part in parts
    )
    return first, second


def describe_reading(sample: Sample) -> list[str]:
    """Say what was done to the tables, and what in them may be an accident."""
    notes, columns = list(sample.reading.notes), sample.rows.columns
    blank = np.all([column.missing for column in columns], axis=0)
    if len(columns) > 1 and blank.any():
        (x, y), (first, second) = np.bincount(sample.labels[blank], minlength=2), sample.names
        notes.append(
            f"{first} has {x:,} and {second} has {y:,} wholly blank rows among the others. They "
            "count as missing values; if they only space the file, drop them."
        )
    return notes + [
        f"{quoted(column.name)} holds {listed(column.levels)} among its {column.kind}s. Such words "
        "count as categories."
        for column in columns
        if column.values is not None and column.levels
    ]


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


def _named(sample: Sample, table: Table, names: list[Any]) -> Sample:
    return replace(sample, rows=Rows(table, sample.rows.device, given_names=names))
