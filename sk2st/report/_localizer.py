"""A localizer that takes tables as they are."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._types import Array
from ..calibration import Result
from ..localize import DiscrepancyLocalizer
from ..localize._estimates import LocalEstimates
from ..rules._narrowing import narrow_down
from ..rules._variables import column_variables, columns_of
from ..samples import Rows, Sample
from ..samples._columns import read_columns
from ..samples._encoding import Encoding
from ..samples._read import read_points
from ..samples._tables import column_names

_MOST_BOUNDED = 32


class TableLocalizer(DiscrepancyLocalizer):
    """A `DiscrepancyLocalizer` that encodes every row as `TableEncoder` does."""

    #: The columns that new rows have, if some were left out of the fit.
    given: list[Any] | None = None

    def _estimate(self, sample: Sample, seed: int) -> LocalEstimates:
        rows = sample.rows
        if not self.__sklearn_is_fitted__():
            self._encoding, self._raw = Encoding(rows.columns), rows
            self._inputs = rows.names or [*range(rows.n_features)]
        return super()._estimate(replace(sample, rows=self._encoded(rows)), seed)

    def _describe(self, result: Result) -> None:
        super()._describe(result)
        if hasattr(self, "regions_"):
            worded = [*map(self._word, self.regions_["rows"], self.regions_["columns"])]
            self.regions_["columns"] = [columns for columns, _ in worded]
            self.regions_["bounds"] = [*map(self._bounds, self.regions_["rows"])]
            self.regions_["description"] = [text for _, text in worded]

    def _word(self, positions: Array, outputs: list[str]) -> tuple[list[Any], str]:
        """Describe a region by conditions on the columns whose encodings set it apart."""
        encoding, rows = self._encoding, np.argsort(self.sample_.order)[positions]
        sources = [*dict.fromkeys(encoding.sources[encoding.names.index(own)] for own in outputs)]
        variables = [
            own for own in self._raw.shared(column_variables) if own.part.source in sources
        ]
        if rule := narrow_down(variables, rows, np.ones(len(rows)), 4):
            held = np.logical_and.reduce([condition.holds() for condition in rule]).sum()
            in_part = ", in part" if held > 2 * len(rows) else ""
            return [*columns_of(rule)], " and ".join(map(str, rule)) + in_part
        names = [self._inputs[source] for source in sources]
        return (
            names,
            f"several ranges of {', '.join(map(str, names))}" if names else "no single column",
        )

    def _bounds(self, positions: Array) -> dict[Any, tuple[Any, Any]]:
        """Return a region's range in the user's units, for the first columns that have those."""
        rows, bounds = np.argsort(self.sample_.order)[positions], {}
        for column in self._raw.columns[:_MOST_BOUNDED]:
            if column.values is not None and column.kind != "vector":
                ends = [limit.reduce(column.values[rows]) for limit in (np.fmin, np.fmax)]
                bounds[column.name] = tuple(column.cells(np.array(ends)).tolist())
        return bounds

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
