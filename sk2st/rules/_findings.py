"""From the scores of all rules to a short list of different ones."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..calibration import PreparedTest, Result
from ..portfolio._evidence import largest
from ..samples import Rows, Sample
from ._scan import NO_RULE, EachRule, RuleScan
from ._variables import Condition, columns_of

# Of the rules on the same variables, this many are looked at; and in all, this many.
_EACH_SINGLE, _EACH_JOINED, _EXAMINED = 12, 3, 300


def list_rules(result: Result, most: int) -> dict[str, Any]:
    """Return the strongest rules as a table, less those that stronger ones account for."""
    scan, sample = result.test.statistic, result.test.sample
    assert isinstance(scan, RuleScan)
    assert result.pvalue is not None
    listed: list[tuple[list[Condition], Array, float]] = []
    remaining = Remaining(sample)
    for rule, pvalue in _strongest(scan, result) if scan.lists else ():
        if len(listed) == most or (listed and pvalue > 0.5):
            break
        rows = np.flatnonzero(np.logical_and.reduce([condition.holds() for condition in rule]))
        if remaining.claim(rows):
            listed.append((rule, rows, pvalue))
    in_y = np.array([sample.labels[rows].sum() for _, rows, _ in listed], int)
    pvalues = np.maximum([pvalue for _, _, pvalue in listed], result.pvalue.value)
    return {
        "rule": [" and ".join(map(str, rule)) for rule, _, _ in listed],
        "columns": [columns_of(rule) for rule, _, _ in listed],
        "n_x": np.array([len(rows) for _, rows, _ in listed], int) - in_y,
        "n_y": in_y,
        "adjusted_pvalue": np.minimum(pvalues * result.n_trials, 1),
        "rows": [sample.input_positions(rows) for _, rows, _ in listed],
    }


def no_rules() -> dict[str, Any]:
    """Return the same table without rows."""
    counts = np.empty(0, int)
    numbers = {"n_x": counts, "n_y": counts, "adjusted_pvalue": np.empty(0)}
    return {"rule": [], "columns": [], **numbers, "rows": []}


class Remaining:
    """The rows that no listed rule has picked out."""

    def __init__(self, sample: Sample) -> None:
        self.labels, self.masses = sample.labels, sample.balanced().masses.astype(np.float32)
        self.left, self.totals = self.masses.copy(), np.ones(2)

    def claim(self, rows: Array) -> bool:
        """Take a rule's rows, unless most of its χ² goes with the rows that were taken before."""
        labels, left = self.labels[rows], self.left[rows]
        own = _chi2(labels, self.masses[rows], np.ones(2))
        if self.totals.min() < 1e-6 or _chi2(labels, left, self.totals) < own / 2:
            return False
        self.totals -= np.bincount(labels, left, 2)
        self.left[rows] = 0
        return True


def _chi2(labels: Array, masses: Array, totals: Array) -> float:
    shares, squares = (np.bincount(labels, masses**k, 2) / totals**k for k in (1, 2))
    return (shares[1] - shares[0]) ** 2 / max(squares @ np.maximum(1 - shares, 0.01), 1e-300)


def _score_each(rows: Rows, scan: RuleScan, sample: Sample) -> Array:
    return PreparedTest(EachRule(scan), sample).observed()[0]


def _strongest(scan: RuleScan, result: Result) -> Iterator[tuple[list[Condition], float]]:
    """Yield the best few rules on each set of variables, by rising adjusted p-value."""
    observed = result.test.sample.rows.shared(_score_each, scan, result.test.sample)
    by_list = np.split(observed, np.cumsum([*map(len, scan.penalties)])[:-1])
    families, found = [*scan.weights], []
    for candidates, scores in zip(scan.lists, by_list, strict=True):
        order = largest(scores, 32 * _EXAMINED)
        place = pd.Series(order).groupby(candidates.subjects[order]).cumcount().to_numpy()
        order = order[place < (_EACH_JOINED if candidates.rule(0)[1:] else _EACH_SINGLE)]
        column = families.index(candidates.family)
        found += [(scores[k], column, candidates, k) for k in order[:_EXAMINED].tolist()]
    scores, family = (np.array([entry[k] for entry in found]) for k in (0, 1))
    alone = np.full((len(found), scan.width), NO_RULE)
    alone[range(len(found)), family] = scores
    # Summed in another order, the best of a family must still tie with the calibrated value.
    alone += np.where(alone > NO_RULE, result.values[0] - alone.max(axis=0), 0)
    null = np.sort(scan.reduce(result.values, result.values))
    reached = len(null) - null.searchsorted(scan.reduce(alone, result.values))
    pvalues = np.maximum(reached, 1) / len(null)
    best = np.lexsort((-scores, pvalues))[:_EXAMINED]
    rules = [found[k][2].rule(found[k][3]) for k in best]
    plainness = [math.prod(own.variable.plainness for own in rule) for rule in rules]
    for k in np.lexsort((-scores[best].clip(0) * plainness, pvalues[best])):
        yield rules[k], pvalues[best[k]]
