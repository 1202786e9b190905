"""The result of a calibration."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property

import numpy as np

from .._types import Array
from ._combine import holm, merge_ties, ranks, standardize, step_down
from ._prepared import PreparedTest
from ._pvalue import TINY, PValue


@dataclass(frozen=True, eq=False)
class Result:
    """A test's values on the observed labels and under the null, and its p-value.

    A calibration makes one with `ranked` or `from_law`. Every fitted attribute, and the summary,
    come from it.

    Attributes
    ----------
    prepared : PreparedTest or None
        What was tested, also read as `test`. None in ``result_``, which keeps no rows.
    values : ndarray of shape (1 + draws, width)
        Row 0 is observed; there may be no others.
    statistics : ndarray of shape (1 + draws,)
        One number for each row of ``values``.
    pvalue : object or None
        Its ``value``, ``log``, ``interval`` and ``floor``, before any trial factor.
    kind : str
        "permutation" (any random labellings), "enumeration" (of all labellings), "splitting",
        "resampling" (any other draws), "law", or "none".
    draws : str
        Where the null came from, as in "999 permutations".
    notes : tuple of str
        Further clauses on that.
    n_trials : float
        The trial factor of an enclosing search or scan.
    withheld : str or None
        Why there is no p-value.

    See Also
    --------
    Calibration : Makes one.

    Examples
    --------
    >>> from sk2st import EnergyTest
    >>> result = EnergyTest().fit([1, 2, 3], [4, 5, 6]).result_
    >>> result.kind, result.draws, result.pvalue.floor
    ('enumeration', 'all 20 permutations', 0.1)
    """

    prepared: PreparedTest | None
    values: Array
    statistics: Array
    pvalue: PValue | None = None
    kind: str = "none"
    draws: str = ""
    _: KW_ONLY
    notes: tuple[str, ...] = ()
    n_trials: float = 1
    withheld: str | None = None
    #: Each column's log p-value, if it comes from a law and not from ranks.
    law: Array | None = None
    #: Of toys: the degrees of freedom and the scale of each column's χ² law, if it fits them.
    tail: Array | None = None
    #: Of splitting: rising levels of the statistic, and the chance of each, as (levels, 2).
    ladder: Array = field(default_factory=lambda: np.empty((0, 2)))
    #: Of a scan: each member's result, and its p-value adjusted for the others.
    members: tuple["Result", ...] = ()
    adjusted: Array = field(default_factory=lambda: np.empty(0))
    seed: int = 0
    #: For the summary: what was compared, and lines to follow the p-value.
    title: str = ""
    details: tuple[str, ...] = ()
    #: The rest of a fit that was put off.
    finish: Callable[[], object] | None = None

    @classmethod
    def deferred(cls, test: PreparedTest | None, finish: Callable[[], object]) -> "Result":
        """Stand for a result that ``finish`` gives if anything is read."""
        return cls(test, np.empty((0, 0)), np.empty(0), finish=finish)

    @classmethod
    def uncalibrated(cls, test: PreparedTest | None, values: Array) -> "Result":
        """Report the statistic alone; of several, the largest."""
        return cls(test, values, values.max(axis=1))

    @classmethod
    def ranked(
        cls, test: PreparedTest | None, values: Array, draws: str, kind: str = "resampling"
    ) -> "Result":
        """Rank row 0 of ``values`` among all its rows, which the null makes exchangeable."""
        reduced = (
            test.statistic.reduce(values, values) if test else merge_ties(values, values)[0][:, 0]
        )
        statistics = values.max(axis=1) if _has_one_scale(test) else reduced
        pvalue = PValue.from_ranks(reduced, complete=kind == "enumeration")
        return cls(test, values, statistics, pvalue, kind, draws)

    @classmethod
    def from_law(cls, test: PreparedTest | None, values: Array, law: Array, draws: str) -> "Result":
        """Take each column's log p-value from a law, and pay for the columns by Bonferroni."""
        law = np.ravel(law)
        if law.shape != values.shape[1:] or not (law <= 1e-9).all():
            raise ValueError(f"A law must give one log p-value for each column; got {law}.")
        statistics = values.max(axis=1) if _has_one_scale(test) else values[:, np.argmin(law)]
        pvalue = PValue.from_log(holm(law).min())
        return cls(test, values, statistics, pvalue, "law", draws, law=law)

    @property
    def test(self) -> PreparedTest:
        """What was tested, while the result still holds it."""
        if self.prepared is None:
            raise AttributeError("result_ keeps no rows. Read result.test in _describe(result).")
        return self.prepared

    @property
    def method(self) -> str:
        """How the p-value was obtained, to follow the word "from"."""
        return "; ".join([self.draws, *self.notes])

    def without_rows(self) -> "Result":
        """Return a small copy, for an estimator to keep."""
        return replace(self, prepared=None, values=self.values[:1].copy(), members=())

    def parts(self) -> list["Result"]:
        """Return each member's own result on the same draws."""
        results, start = [], 0
        for part in self.test.parts:
            columns = slice(start, start := start + part.statistic.width)
            values = self.values[:, columns]
            if self.pvalue is None:
                results.append(Result.uncalibrated(part, values))
            elif self.law is None:
                kind = "permutation" if self.kind == "splitting" else self.kind
                results.append(Result.ranked(part, values, self.draws, kind))
            else:
                results.append(Result.from_law(part, values, self.law[columns], self.draws))
            if self.tail is not None:
                results[-1] = replace(results[-1], tail=self.tail[columns])
        return results

    def column_pvalues(self) -> tuple[Array, Array]:
        """Return each column's own p-value, and the same adjusted for all the columns."""
        if self.law is not None:
            return np.maximum(np.exp(self.law), TINY), np.maximum(np.exp(holm(self.law)), TINY)
        values = self._merged
        return ranks(values[:1], values)[0] / len(values), step_down(values)

    def score(self) -> float:
        """Return the statistic in null standard deviations; of several, the most extreme."""
        if len(self.values) == 1:
            return math.nan if self.pvalue is None else self.pvalue.zscore
        largest = _in_null_deviations(self._merged).max(axis=1, keepdims=True)
        return float(_in_null_deviations(np.round(largest, 10))[0, 0])

    @cached_property
    def _merged(self) -> Array:
        tolerance = self.prepared.statistic.tolerance if self.prepared else 0.0
        return merge_ties(self.values, self.values, tolerance)[0]


def _in_null_deviations(values: Array) -> Array:
    # Counting the observed row in the spread would cap the score at √B. It is counted only
    # where the null draws all tie.
    null = values[1:]
    varies = np.ptp(null, axis=0) > 0
    return np.where(varies, standardize(values, null), standardize(values, values))


def _has_one_scale(test: PreparedTest | None) -> bool:
    return test is None or test.statistic.width == 1 or test.statistic.has_one_scale
