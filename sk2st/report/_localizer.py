"""A localizer that takes tables as they are."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._random import draw_seed
from ..localize import DiscrepancyLocalizer
from ..samples import Rows, Sample
from ..samples._callers import Callers
from ..samples._columns import read_columns
from ..samples._encoding import Encoding
from ..samples._tables import column_names


class TableLocalizer(DiscrepancyLocalizer):
    """A `DiscrepancyLocalizer` that encodes every row as `TableEncoder` does."""

    def fit_sample(self, sample: Sample, encoding: Encoding, given: list[Any]) -> Self:
        """Fit on a sample whose columns are among those ``given``, as later rows may have them."""
        self._encoding, self._given = encoding, given
        return self.fit(replace(sample, order=np.argsort(np.argsort(sample.order)), copies=None))

    def _read_fit(self, X: Any, y: Any, Y: Any, **design: Any) -> tuple[Sample, Callers]:
        if isinstance(X, Sample):
            self._forget()
            sample, callers, self._seed = X, Callers(), draw_seed(self.random_state)
        else:
            sample, callers = super()._read_fit(X, y, Y, **design)
            self._encoding = Encoding(sample.rows.columns)
            self._given = sample.rows.names or [*range(sample.rows.n_features)]
        self._inputs = sample.rows.names or self._given
        return replace(sample, rows=self._conform(sample.rows)), callers

    def _conform(self, rows: Rows) -> Rows:
        names = column_names(rows.table)
        if names is None or not set(self._inputs) & set(names):
            names = self._inputs if rows.n_features == len(self._inputs) else self._given
        positions = dict(zip(names, range(rows.n_features), strict=False))
        if len(names) != rows.n_features or not positions.keys() >= set(self._inputs):
            raise ValueError(f"The rows need the columns that were compared: {self._inputs[:20]}.")
        columns = read_columns(rows.table, [positions[name] for name in self._inputs])
        encoded = np.ascontiguousarray(self._encoding.encode(columns, len(rows)).T)
        return Rows(encoded, _names=self._encoding.output_names(self._inputs))
