"""Any table as numbers on one scale, without looking at labels."""

import re
from collections import Counter
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from .._types import Array, Table
from ._columns import Column, parse_text, read_columns
from ._read import check_not_empty, read_points
from ._rows import MAX_DENSE_CELLS, Rows

#: The kinds of column that differ between any two batches of rows, and what to call them.
BOOKKEEPING = {"identifier": "an identifier", "timestamp": "a timestamp", "date": "a timestamp"}
_ID_NAME = re.compile(r"(^|[\W_])(id|index|key|uuid)$|^unnamed", re.IGNORECASE)
_UNIX_YEARS = 6e8, 2.5e9  # 1989 to 2049, in seconds


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encode numbers, categories, dates and missing values so that distances make sense.

    - Numbers, booleans, dates and durations are centred on their median, and scaled so that two
      unequal values are on average 1 apart. Unlike a standard deviation, that does not inflate
      a mostly constant column. Values far outside the bulk are squeezed in, keeping their order.
    - Categories and strings get an indicator for each frequent value and one for the rest. If
      there are too many, their alphabetical rank is added; but if they spell numbers or ISO
      dates, they are read as those.
    - Missing values get an indicator, and are otherwise put at the median.

    It ignores labels, so it is safe in front of any test in a `Pipeline`.

    Parameters
    ----------
    ignore : column or list of columns, optional
        Names, or positions in an array, to leave out.
    max_categories : int, default=32
        The most values of one column that get an indicator.

    Attributes
    ----------
    columns_ : dict of columns
        For each input column its ``name``, its ``n_missing``, and the ``kind`` that it was read
        as: "number", "boolean", "date", "duration", "category", "identifier", "timestamp"
        (a number that looks like Unix time), "constant", "empty" or "ignored".
    sources_ : ndarray of int
        For each output column, the input column that it came from.

    Examples
    --------
    >>> import pandas as pd
    >>> from sk2st import TableEncoder
    >>> table = pd.DataFrame({"mass": [1e9, 3e9, None, 1e9], "kind": ["e", "mu", "e", "mu"]})
    >>> encoder = TableEncoder().fit(table)
    >>> encoder.columns_["kind"]
    ['number', 'category']
    >>> encoder.get_feature_names_out().tolist()
    ['mass', 'mass missing', 'kind=e', 'kind=mu', 'kind=other']
    """

    def __init__(self, ignore: Any = None, *, max_categories: int = 32) -> None:
        self.ignore = ignore
        self.max_categories = max_categories

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's scale or categories.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            The table.
        y : None
            Ignored.

        Returns
        -------
        self : TableEncoder
            The fitted encoder.
        """
        check_scalar(self.max_categories, "max_categories", Integral, min_val=1)
        rows = read_points(X, None)
        check_not_empty(rows.table)
        self._names, self.n_features_in_ = rows.names, rows.n_features
        self.__dict__.pop("feature_names_in_", None)
        if rows.names and all(isinstance(name, str) for name in rows.names):
            self.feature_names_in_ = np.array(rows.names, dtype=object)
        names = rows.names or [f"x{j}" for j in range(rows.n_features)]
        kept = self._kept(rows)
        self._codecs = {
            j: _codec(column, names[j], self.max_categories)
            for j, column in zip(kept, read_columns(rows.table, kept), strict=True)
        }
        codecs = [self._codecs.get(j) for j in range(rows.n_features)]
        self.columns_ = {
            "name": list(names),
            "kind": [codec.kind if codec else "ignored" for codec in codecs],
            "n_missing": [codec.n_missing if codec else 0 for codec in codecs],
        }
        self.sources_ = np.repeat(kept, [len(codec.outputs) for codec in self._codecs.values()])
        self._parts = [part for codec in self._codecs.values() for part in codec.outputs]
        return self

    def transform(self, X: Any) -> Array:
        """Encode a table that has the columns seen in fit.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            The table. A frame's columns may come in any order.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
            Finite numbers.
        """
        check_is_fitted(self)
        rows = read_points(X, self.n_features_in_)
        rows = rows.conform(self._names, self.n_features_in_, type(self).__name__)
        if len(self.sources_) * len(rows) > MAX_DENSE_CELLS:
            raise ValueError(
                f"{len(rows):,} rows encoded as {len(self.sources_):,} columns would take over "
                "4 GB. Use fewer rows, leave columns out with ignore=, or use StreamingMMDTest."
            )
        encoded, start = np.empty((len(self.sources_), len(rows))), 0
        columns = read_columns(rows.table, list(self._codecs))
        for codec, column in zip(self._codecs.values(), columns, strict=True):
            codec.encode(column, encoded[start : (start := start + len(codec.outputs))])
        return np.ascontiguousarray(encoded.T)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the output columns.

        Parameters
        ----------
        input_features : None
            Ignored: names come from the table seen in fit.

        Returns
        -------
        ndarray of str
            Names such as "mass", "mass missing" and "kind=mu".
        """
        check_is_fitted(self)
        names = self.columns_["name"]
        return np.array(
            [
                output_name(names[j], part)
                for j, part in zip(self.sources_, self._parts, strict=True)
            ],
            dtype=object,
        )

    def _read_one(self, table: Table, position: int) -> Column:
        """Return one input column in its own units, as numbers if it was read so."""
        column = next(read_columns(table, [position]))
        was_parsed = column.kind == "category" and isinstance(self._codecs[position], _Numbers)
        return parse_text(column) if was_parsed else column

    def _kept(self, rows: Rows) -> list[int]:
        names = rows.names or list(range(rows.n_features))
        ignore = [] if self.ignore is None else self.ignore
        ignore = [ignore] if isinstance(ignore, str | Integral) else list(ignore)
        if unknown := [name for name in ignore if name not in names]:
            raise ValueError(f"ignore names {unknown}, but the columns are {names[:20]}.")
        kept = [j for j, name in enumerate(names) if name not in ignore]
        if not kept:
            raise ValueError("ignore names every column, which leaves nothing to compare.")
        return kept

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def output_name(column: Any, part: str) -> str:
    """Name what encodes a column itself (""), a category of it ("=mu"), or another part."""
    return f"{column} {part}" if part[:1].isalpha() else f"{column}{part}"


def _codec(column: Column, name: Any, max_categories: int) -> "_Numbers | _Categories":
    if column.kind != "category":
        return _Numbers(column, name)
    levels = set(column.values) - {None}
    if len(levels) > max_categories:
        # One stray "?" makes text of a whole column of a CSV file, and so does any date.
        head = parse_text(Column("category", sorted(levels, key=str)[:: len(levels) // 200 + 1]))
        if np.isnan(head.values).mean() < 0.1:
            return _Numbers(parse_text(column), name)
    return _Categories(column, max_categories)


class _Numbers:
    """A centre, a fence past which values are squeezed, and a scale."""

    def __init__(self, column: Column, name: Any) -> None:
        self.n_missing = int(np.isnan(column.values).sum())
        self.outputs = [""] + ["missing"] * bool(self.n_missing)
        ordered = np.sort(column.values)[: len(column.values) - self.n_missing]
        finite = ordered[np.isfinite(ordered)]
        self.centre = finite[len(finite) // 2] if len(finite) else 0.0
        deviations = np.abs(finite[finite != self.centre] - self.centre)
        self.fence, self.scale = 1.0, 1.0
        if len(deviations):
            # About seven standard deviations, if the column is normal.
            rank = int(0.9 * (len(deviations) - 1))
            self.fence = 4.3 * np.partition(deviations, rank)[rank]
            self.scale = _mean_gap(self._squeezed(ordered))
        self.kind = _number_kind(column.kind, str(name), ordered)

    def encode(self, column: Column, out: Array) -> None:
        values = (parse_text(column) if column.kind == "category" else column).values
        missing = np.isnan(values)
        out[0] = np.where(missing, 0, self._squeezed(values) / self.scale)
        out[1:] = missing

    def _squeezed(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            values = (values - self.centre) / self.fence
        far = np.flatnonzero(np.abs(values) > 1)
        values[far] = 2 * np.sign(values[far]) - 1 / values[far]
        return values


class _Categories:
    """The values that get an indicator, and a rank for all if there are too many."""

    def __init__(self, column: Column, max_categories: int) -> None:
        counts = Counter(column.values)
        self.n_missing = counts[None]
        n_levels, n_present = len(counts.keys() - {None}), len(column.values) - self.n_missing
        self.kind = "constant" if n_levels == 1 else "category"
        if n_present >= 20 and n_levels >= 0.95 * n_present:
            self.kind = "identifier"
        repeated = sorted((level for level, count in counts.items() if count > 1), key=str)
        frequent = sorted(repeated, key=lambda level: -counts[level])[:max_categories]
        self.slots = {level: slot for slot, level in enumerate(frequent)}
        self.outputs = ["missing" if level is None else f"={level}" for level in frequent]
        self.outputs.append("=other")
        self.ranks = {}
        if len(repeated) > len(frequent):
            self.ranks = {level: 3 * rank / len(repeated) for rank, level in enumerate(repeated)}
            self.outputs.append("alphabetical")

    def encode(self, column: Column, out: Array) -> None:
        values = column.values
        if column.kind != "category":
            values = [None if value != value else value for value in values.tolist()]
        other = len(self.slots)
        out[:] = 0
        # Two different categories are then 1 apart, as two unequal numbers are.
        out[[self.slots.get(value, other) for value in values], np.arange(len(values))] = 0.5**0.5
        if self.ranks:
            out[-1] = [self.ranks.get(value, 1.5) for value in values]


def _mean_gap(ordered: Array) -> float:
    """Return the mean distance between two unequal values, from their sorted list."""
    n, gaps = len(ordered), np.diff(ordered)
    below = np.arange(1.0, n)
    runs = np.diff(np.flatnonzero(gaps), prepend=-1, append=n - 1).astype(float)
    return 2 * gaps @ (below * (n - below)) / (n * n - runs @ runs)


def _number_kind(kind: str, name: str, ordered: Array) -> str:
    """Recognise numeric columns that differ between any two batches of rows by construction."""
    if len(ordered) == 0 or ordered[0] == ordered[-1]:
        return "constant" if len(ordered) else "empty"
    if kind != "number" or len(ordered) < 20 or (ordered[1:] > ordered[:-1]).mean() < 0.9:
        return kind
    low, high = ordered[0], ordered[-1]
    if any(
        _UNIX_YEARS[0] * unit < low and high < _UNIX_YEARS[1] * unit for unit in (1, 1e3, 1e6, 1e9)
    ):
        return "timestamp"
    if np.isfinite([low, high]).all() and not (ordered % 1).any():
        consecutive = (np.diff(ordered) == 1).mean() > 0.9
        return "identifier" if consecutive or _ID_NAME.search(name) else kind
    return kind
