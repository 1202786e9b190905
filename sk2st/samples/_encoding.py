"""Typed columns as one matrix of numbers, learned without labels."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._memory import check_memory
from .._types import Array
from ._codecs import Categories, Circle, Codec, Numbers, Text
from ._columns import Column
from ._rows import Rows
from ._tables import MAX_EXPANDED_CELLS

ID_NAME = re.compile(r"(^|[\W_])(id|index|key|uuid)$|^unnamed", re.IGNORECASE)
_UNIX_YEARS = 6e8, 2.5e9  # 1989 to 2049, in seconds


class Encoding:
    """The codecs of some columns.

    Attributes
    ----------
    kinds : list of str
        What each column was read as; `TableEncoder` lists the kinds.
    sources : ndarray of int
        For each output, the column that it came from.
    parts, names : list of str
        What each output is of its column ("", "=mu", "missing"), and its name ("kind=mu").
    """

    def __init__(
        self,
        columns: Sequence[Column],
        max_categories: int = 32,
        categories: type[Categories] = Categories,
    ) -> None:
        self.n_missing = [int(column.missing.sum()) for column in columns]
        # The rank of a category stands in for the indicators that there is no room for.
        room = MAX_EXPANDED_CELLS // len(columns[0].missing) - len(columns)
        n_categorical = sum(column.values is None for column in columns)
        most = int(np.clip(room // max(n_categorical, 1) - 1, 1, max_categories))
        most = most if categories is Categories else max_categories
        self.codecs = [_codecs(column, most, categories) for column in columns]
        self.kinds = [*map(_kind, columns, self.codecs)]
        parts = [[part for codec in own for part in codec.parts] for own in self.codecs]
        self.sources = np.repeat(np.arange(len(columns)), [*map(len, parts)])
        self.parts = [part for own in parts for part in own]
        pairs = zip(columns, parts, strict=True)
        self.names = [output_name(column.name, part) for column, own in pairs for part in own]

    def encode(self, columns: Iterable[Column], n_rows: int, dtype: Any = np.float64) -> Array:
        """Return finite numbers of shape (outputs, rows)."""
        table = f"{n_rows:,} rows encoded as {len(self.parts):,} columns"
        advice = "Use fewer rows, leave columns out with ignore=, or use StreamingMMDTest."
        check_memory(8 * len(self.parts) * n_rows, table, advice)
        encoded, start = np.empty((len(self.parts), n_rows), dtype), 0
        for (first, *others), column in zip(self.codecs, columns, strict=True):
            if isinstance(first, Numbers):
                column = first.parsed(column)
            for codec in first, *others:
                codec.encode(column, encoded[start : (start := start + len(codec.parts))])
        return encoded


def encode_rows(rows: Rows) -> Array:
    """Return any rows as numbers of shape (rows, outputs), with two for a column of categories."""
    return Encoding(rows.columns, categories=Circle).encode(rows.columns, len(rows)).T


def output_name(column: Any, part: str) -> str:
    """Name what encodes a column itself (""), a category of it ("=mu"), or another part."""
    return f"{column} {part}" if part[:1].isalpha() else f"{column}{part}"


def _codecs(column: Column, max_categories: int, categories: type[Categories]) -> list[Codec]:
    if column.values is not None:
        words = [] if column.codes is None else [Categories(column, max_categories)]
        return [Numbers(column), *words]
    counts = np.bincount(column.codes[column.codes >= 0])
    # An indicator says nothing of a value that occurs once.
    is_free = np.count_nonzero(counts == 1) >= max(4, counts.sum() / 10)
    return [categories(column, max_categories), *([Text(column)] if is_free else [])]


def _kind(column: Column, codecs: list[Codec]) -> str:
    if column.values is not None:
        return number_kind(column)
    if len(column.levels) < 2:
        return "constant" if column.levels else "empty"
    n_present, text = np.count_nonzero(column.codes >= 0), codecs[-1]
    if isinstance(text, Text) and n_present >= 20:
        if not text.is_identifier and len(column.levels) >= n_present / 2:
            return "text"
        if len(column.levels) >= 0.95 * n_present:
            return "identifier"
    return "category"


def number_kind(column: Column) -> str:
    """Recognise numbers that look as if they differed between any two batches of rows."""
    ordered = np.sort(column.values[~np.isnan(column.values)])
    if len(ordered) == 0 or ordered[0] == ordered[-1]:
        return "constant" if len(ordered) else "empty"
    if column.kind != "number" or len(ordered) < 20 or (ordered[1:] > ordered[:-1]).mean() < 0.9:
        return column.kind
    low, high = column.cells(ordered[[0, -1]])
    if any(_UNIX_YEARS[0] * u < low and high < _UNIX_YEARS[1] * u for u in (1, 1e3, 1e6, 1e9)):
        return "timestamp"
    if np.isfinite([low, high]).all() and (np.rint(ordered) == ordered).all():
        consecutive = (np.diff(ordered) == 1).mean() > 0.9
        return "identifier" if consecutive or ID_NAME.search(str(column.name)) else "number"
    return "number"
