"""Which columns, and which pairs of columns, differ."""

from typing import Any

import numpy as np

from .._text import quoted
from .._types import Array
from ..aggregate._portfolio._feature_sums import Batch, Histogram, Measure, likelihood
from ..aggregate._portfolio._lenses import OfViews
from ..aggregate._portfolio._views import Views
from ..calibration import PreparedTest
from ..calibration._permutation import permute
from ..samples import Sample
from ._changes import column_divergence, describe_change


class ColumnEvidence(OfViews):
    """For each input column, the evidence of a change in mean, spread or shape, or of a bump."""

    def build(self, measure: Measure) -> None:
        self.histograms = [Histogram(column, measure) for column in self.views.quantiles]
        self.width = len(self.views.columns)

    def _read(self, batch: Batch) -> Array:
        ratios = np.zeros((self.width, batch.columns.shape[1]))
        for source, histogram in zip(self.views.sources, self.histograms, strict=True):
            orders, intervals = histogram(batch)
            ratios[source] += 2 * likelihood(orders[:1]) + likelihood(orders[1:2])
            ratios[source] += likelihood(0.7 * orders.sum(axis=0, keepdims=True)) / 2
            ratios[source] += likelihood(intervals) / len(intervals)
        return np.log1p(ratios)


def column_table(sample: Sample, views: Views, n_resamples: int, seed: int) -> dict[str, Any]:
    """Return each column's reading, adjusted p-value, effect size and change, strongest first."""
    result = permute(PreparedTest(ColumnEvidence(views), sample), n_resamples, seed)
    pvalues = result.column_pvalues()[1]
    order = np.lexsort((-result.values[0], pvalues))
    read, masses = views.encoding, sample.balanced().masses
    return {
        "name": [views.columns[j].name for j in order],
        "position": order,
        "kind": [read.kinds[j] for j in order],
        "n_missing": np.array(read.n_missing)[order],
        "pvalue": pvalues[order],
        "effect_size": np.array([column_divergence(sample, masses, views, j) for j in order]),
        "change": [describe_change(sample, masses, views, j) for j in order],
    }


def describe_suspects(table: dict[str, Any], sample: Sample, ignored: list[Any]) -> list[str]:
    """Point out columns that look as if they only kept the books, but were compared."""
    suspects = {}
    for position, kind in zip(table["position"], table["kind"], strict=True):
        column = sample.rows.columns[position]
        cells = column.codes if column.values is None else column.values
        if kind in ("identifier", "timestamp") and column.values is not None:
            suspects[column.name] = "an identifier" if kind == "identifier" else "a timestamp"
        elif np.array_equal(cells != cells[0], sample.labels != sample.labels[0]):
            suspects[column.name] = "the name of the batch"
    if not suspects:
        return []
    looks = ", and ".join(f"{quoted(name)} looks like {what}" for name, what in suspects.items())
    return [
        f"{looks}. Such a column tells batches apart and little else; to leave it out, pass "
        f"ignore={[*ignored, *suspects]}."
    ]
