"""Any table as numbers on one scale, without looking at labels."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from .._types import Array, Table
from ._columns import read_columns
from ._encoding import Encoding
from ._read import check_not_empty, read_points
from ._rows import Rows
from ._tables import as_columns, column_names, take_columns


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encode numbers, categories, dates and missing values so that distances make sense.

    - Numbers, booleans, dates and durations are centred on their median, and scaled so that two
      unequal values are on average 1 apart. Unlike a standard deviation, that does not inflate
      a mostly constant column. Values far outside the bulk are squeezed in, keeping their order.
      A column of vectors gives one number for each component.
    - Categories and strings get an indicator for each frequent value and one for the rest. If
      there are too many, their alphabetical rank is added.
    - Strings that spell plain numbers or ISO dates are read as those. Other formats raise.
    - Strings that hardly repeat add their length, their kinds of character and their hashed
      words, and those like "100x200" their numbers. An identifier adds only its pattern's.
    - Missing values get an indicator, and are otherwise put at the median.

    It ignores labels, so it is safe in front of any test in a `Pipeline`.

    Parameters
    ----------
    ignore : column or list of columns, optional
        Names, or positions in an array, to leave out.
    max_categories : int, default=32
        The most values of one column that get an indicator. Fewer do where the output would
        otherwise pass 67 million cells.

    Attributes
    ----------
    columns_ : dict of columns
        For each input column its ``name``, its ``n_missing``, and the ``kind`` that it was read
        as: "number", "boolean", "date", "duration", "vector", "category", "text", "identifier",
        "timestamp" (a number that looks like Unix time), "constant", "empty" or "ignored".
    sources_ : ndarray of int
        For each output column, the input column that it came from.
    n_features_in_, feature_names_in_
        The number of columns seen in fit, and their names if they have any.

    See Also
    --------
    compare : Takes a raw table, with no encoding.
    make_pipeline : Puts the encoder in front of a test.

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
        rows.record_columns(self)
        self._names, names = rows.names, rows.names or [f"x{j}" for j in range(rows.n_features)]
        ((table, self._kept),) = drop_columns(as_list(self.ignore), rows.table)
        columns = Rows(table, given_names=[names[j] for j in self._kept]).columns
        self._encoding = Encoding(columns, self.max_categories)
        # By this a pipeline tells that a frozen encoder was fitted on a sample that is tested.
        self._mean = self._encoding.encode(columns, len(rows)).mean(axis=1)
        kinds, n_missing = np.full(len(names), "ignored", object), np.zeros(len(names), int)
        kinds[self._kept], n_missing[self._kept] = self._encoding.kinds, self._encoding.n_missing
        self.columns_ = {"name": [*names], "kind": [*kinds], "n_missing": n_missing.tolist()}
        self.sources_ = np.array(self._kept)[self._encoding.sources]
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
        encoded = self._encoding.encode(read_columns(rows.table, self._kept), len(rows))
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
        return np.array(self._encoding.names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def as_list(ignore: Any) -> list[Any]:
    """Return None, one column or several as a list."""
    return [] if ignore is None else [ignore] if isinstance(ignore, str | Integral) else [*ignore]


def drop_columns(ignore: list[Any], *tables: Table) -> list[tuple[Table, list[int]]]:
    """Return each table without some columns, by name or position, and the positions left."""
    names = [column_names(table) or range(table.shape[1]) for table in map(as_columns, tables)]
    if unknown := [name for name in ignore if not any(name in own for own in names)]:
        raise ValueError(f"ignore names {unknown}, but the columns are {[*names[0][:20]]}.")
    kept = [[j for j, name in enumerate(own) if name not in ignore] for own in names]
    if ignore and not all(kept):
        raise ValueError("ignore names every column, which leaves nothing to compare.")
    pairs = zip(tables, kept, strict=True)
    return [(take_columns(as_columns(t), own) if ignore else t, own) for t, own in pairs]
