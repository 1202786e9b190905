"""A localizer that takes tables as they are."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..localize import DiscrepancyLocalizer
from ..localize._estimates import LocalEstimates
from ..samples import Rows, Sample
from ..samples._columns import read_columns
from ..samples._encoding import Encoding
from ..samples._read import read_points
from ..samples._tables import column_names


class TableLocalizer(DiscrepancyLocalizer):
    """A `DiscrepancyLocalizer` that encodes every row as `TableEncoder` does."""

    #: The columns that new rows have, if some were left out of the fit.
    given: list[Any] | None = None

    def _estimate(self, sample: Sample, seed: int) -> LocalEstimates:
        rows = sample.rows
        if not self.__sklearn_is_fitted__():
            self._encoding = Encoding(rows.columns)
            self._inputs = rows.names or [*range(rows.n_features)]
        return super()._estimate(replace(sample, rows=self._encoded(rows)), seed)

    def _read_points(self, X: Any) -> Rows:
        return self._encoded(read_points(X, self._require("n_features_in_")))

    def _conform(self, rows: Rows) -> Rows:
        return rows

    def _encoded(self, rows: Rows) -> Rows:
        names = column_names(rows.table)
        if names is None or not set(self._inputs) & set(names):
            names = self._inputs if rows.n_features == len(self._inputs) else self.given or []
        positions = dict(zip(names, range(rows.n_features), strict=False))
        if len(names) != rows.n_features or not positions.keys() >= set(self._inputs):
            raise ValueError(f"The rows need the columns that were compared: {self._inputs[:20]}.")
        columns = read_columns(rows.table, [positions[name] for name in self._inputs])
        encoded = np.ascontiguousarray(self._encoding.encode(columns, len(rows)).T)
        return Rows(encoded, given_names=self._encoding.names)
