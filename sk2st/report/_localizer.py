"""A localizer that takes tables as they are."""

from dataclasses import replace
from typing import Any

from ..localize import DiscrepancyLocalizer
from ..samples import Rows, Sample, TableEncoder
from ..samples._callers import Callers
from ..samples._encoder import output_name


class TableLocalizer(DiscrepancyLocalizer):
    """A `DiscrepancyLocalizer` that passes every row through a `TableEncoder` first."""

    #: What to call the input columns, if not what the encoder calls them.
    _input_names: list[Any] | None = None

    def _read_fit(self, X: Any, y: Any, Y: Any, **design: Any) -> tuple[Sample, Callers]:
        sample, callers = super()._read_fit(X, y, Y, **design)
        self._encoder = TableEncoder().fit(sample.rows.table)
        return replace(sample, rows=self._conform(sample.rows)), callers

    def _conform(self, rows: Rows) -> Rows:
        encoder = self._encoder
        inputs = self._input_names or encoder.columns_["name"]
        parts = zip(encoder.sources_, encoder._parts, strict=True)
        names = [output_name(inputs[source], part) for source, part in parts]
        return Rows(encoder.transform(rows.table), _names=names)
