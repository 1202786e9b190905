"""Columns that were added, dropped or retyped."""

from collections.abc import Container, Iterator
from typing import Any

import numpy as np

from .._text import printable
from .._types import Table
from ..samples import Rows, pool
from ..samples._columns import read_columns
from ..samples._tables import column_names, take_columns
from ._findings import Finding


def schema_changes(X: Table, Y: Table, skipped: Container[Any]) -> Iterator[tuple[Finding, bool]]:
    """Yield what changed in the columns of two frames, and if that column can still be compared."""
    x, y = column_names(X) or [], column_names(Y) or []
    for name in dict.fromkeys([*x, *y] if x and y else ()):
        if name in skipped:
            continue
        if name not in x or name not in y:
            yield _finding(name, "added" if name in y else "dropped"), False
            continue
        both = take_columns(X, [x.index(name)]), take_columns(Y, [y.index(name)])
        before, after = map(_kind, both)
        if before and after and before != after:
            yield _finding(name, f"retyped, {before} -> {after}"), _can_pool(*both)


def _finding(name: Any, text: str) -> Finding:
    return Finding(f"{printable(name)}: the column was {text}", (name,), np.nan, np.nan)


def _kind(table: Table) -> str | None:
    (column,) = read_columns(table)
    return None if column.missing.all() else column.kind.replace("category", "text")


def _can_pool(x: Table, y: Table) -> bool:
    try:
        return bool(Rows(pool(x, y)[0]).columns)
    except ValueError:
        return False
