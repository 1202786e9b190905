"""Which columns differ, and how."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from .._text import quoted
from .._types import Array
from ..calibration import PreparedTest
from ..calibration._combine import step_down
from ..calibration._permutation import permute
from ..portfolio._bins import coded
from ..portfolio._evidence import OfFeatures
from ..portfolio._shape import Smooth
from ..portfolio._shift import category_shares
from ..portfolio._sums import Batch
from ..portfolio._views import Views
from ..rules._candidates import singles
from ..rules._variables import by_column, column_variables
from ..samples import Rows, Sample
from ._changes import Change, column_changes, column_divergence
from ._shares import Weighing

_FEW_UNITS = 32


class ColumnEvidence(OfFeatures):
    """For each input column, its largest χ² of a mean, a spread, a shape, its shares or a rule."""

    def __init__(self, rows: Rows, views: Views) -> None:
        super().__init__(len(rows))
        self.width, self.sources, self.smooth = rows.n_features, views.sources, Smooth(views)
        self.singles = singles(rows.shared(column_variables))
        self.categories = [part for part in rows.shared(coded) if part.levels]

    def values(self, batch: Batch) -> Array:
        best = np.zeros((self.width, batch.count))
        for sources, chi2 in self._by_source(batch):
            for source, own in zip(sources, chi2.T, strict=True):
                np.maximum(best[source], own, out=best[source])
        return best.T

    def _by_source(self, batch: Batch) -> Iterator[tuple[Sequence[int] | Array, Array]]:
        for outputs, polynomials, cosines in self.smooth(batch):
            mean, spread = polynomials[..., 0] + 2 * np.log(2), polynomials[..., 1]
            shape = np.maximum(0.7 * np.einsum("bok->bo", polynomials), cosines.max(axis=2)) - 1.5
            yield self.sources[outputs], np.maximum(np.maximum(mean, spread), shape)
        yield [part.source for part in self.categories], category_shares(self.categories, batch)
        for rules in self.singles:
            sources, count = (own.part.source for own in rules.variables), len(rules.spans)
            for chi2 in rules.chi2(batch):
                strongest = chi2.reshape(batch.count, -1, count).max(axis=2) - 2 * np.log(count)
                yield [*islice(sources, strongest.shape[1])], strongest


def column_pvalues(
    sample: Sample, views: Views, n_resamples: int, seed: int
) -> tuple[Array, Array]:
    """Return each column's p-value, adjusted for the others, and its evidence."""
    result = permute(PreparedTest(ColumnEvidence(sample.rows, views), sample), n_resamples, seed)
    pvalues = result.column_pvalues()[1]
    if len(sample.units()[1]) <= _FEW_UNITS:
        # With few groups, chance takes some column as far as its own null reaches. Its χ² is lower.
        pvalues = step_down(result.values, has_one_scale=True)
    return pvalues, result.values[0]


def describe_columns(sample: Sample, described: Array) -> tuple[Array, list[list[Change]]]:
    """Return each column's divergence, and the changes of some."""
    views, variables, weighing = Views.of(sample.rows), by_column(sample.rows), Weighing(sample)
    changes = [
        column_changes(weighing, own, views, j) if j in described else []
        for j, own in enumerate(variables)
    ]
    sizes = [
        max([column_divergence(weighing, variables[j]), *(change.bits for change in own)])
        for j, own in enumerate(changes)
    ]
    return np.array(sizes), changes


def column_table(
    rows: Rows, pvalues: Array, evidence: Array, sizes: Array, changes: list[list[Change]]
) -> dict[str, Any]:
    """Return each column's reading, adjusted p-value, effect size and change, strongest first."""
    order, read = np.lexsort((-evidence, pvalues)), Views.of(rows).encoding
    return {
        "name": [rows.columns[j].name for j in order],
        "position": order,
        "kind": [read.kinds[j] for j in order],
        "n_missing": np.array(read.n_missing)[order],
        "pvalue": pvalues[order],
        "adjusted_pvalue": pvalues[order],
        "effect_size": sizes[order],
        "change": ["; ".join(change.text for change in changes[j]) for j in order],
    }


def describe_suspects(table: dict[str, Any], sample: Sample, ignored: list[Any]) -> list[str]:
    """Point out columns that look as if they only kept the books, but were compared."""
    suspects, by_name = {}, {column.name: column for column in sample.rows.columns}
    for name, kind in zip(table["name"], table["kind"], strict=True):
        column = by_name[name]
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
