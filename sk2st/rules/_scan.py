"""The statistic of a scan over rules: the strongest rule of each family."""

from collections.abc import Iterator

import numpy as np

from .._types import Array
from ..portfolio._evidence import Evidence, OfFeatures
from ..portfolio._sums import Batch
from ..samples import Rows
from ._boxes import dense_boxes
from ._candidates import Candidates, combined, singles
from ._relations import relations
from ._variables import Range, column_variables

#: The score of a family that has no rules.
NO_RULE = -100.0


class RuleScan(Evidence):
    """A rule's score is its χ², less twice the log of how many rules share its family's prior."""

    name = "rules"

    def __init__(self, rows: Rows) -> None:
        super().__init__(n_rows := len(rows))
        variables = [*rows.shared(column_variables), *rows.shared(relations)]
        lists: list[Candidates] = [
            *singles(variables),
            combined(variables, n_rows, 2),
            combined(variables, n_rows, 3),
            *dense_boxes([own for own in variables if isinstance(own, Range)], n_rows),
        ]
        self.lists = [own for own in lists if len(own.prior)]
        totals = dict.fromkeys(self.weights, 0.0)
        for own in self.lists:
            totals[own.family] += own.prior.sum()
        self.penalties = [2 * np.log(totals[c.family] / c.prior, dtype="f4") for c in self.lists]

    def scores(self, batch: Batch) -> Iterator[tuple[str, Array]]:
        """Yield a family, and the scores of its next few rules as (B, rules)."""
        for candidates, penalties in zip(self.lists, self.penalties, strict=True):
            start = 0
            for chi2 in candidates.chi2(batch):
                chi2 -= penalties[start : (start := start + chi2.shape[1])]
                yield candidates.family, chi2

    def read(self, batch: Batch) -> dict[str, Array]:
        best = {family: np.full(batch.count, NO_RULE) for family in self.weights}
        for family, scores in self.scores(batch):
            best[family] = np.maximum(best[family], scores.max(axis=1))
        return best

    def log_odds(self, values: Array, reference: Array) -> Array:
        return np.where(values > NO_RULE, super().log_odds(values, reference), -np.inf)

    def reduce(self, values: Array, reference: Array) -> Array:
        # The largest, so that the test's p-value is that of its strongest rule.
        return np.round(self.terms(values, reference).max(axis=1), 10)


class EachRule(OfFeatures):
    """The score of every rule of a scan."""

    def __init__(self, scan: RuleScan) -> None:
        super().__init__(scan.pool.n_rows)
        self.scan, self.width = scan, sum(map(len, scan.penalties))

    def values(self, batch: Batch) -> Array:
        return np.hstack([scores for _, scores in self.scan.scores(batch)])
