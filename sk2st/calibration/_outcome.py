"""The result of a calibration."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, ndtri_exp

from .._types import Array
from ._base import Bound
from ._combine import holm, merge_ties, ranks, standardize, step_down

TINY = float(np.finfo(float).tiny)


def clopper_pearson(successes: int, trials: int, confidence: float = 0.95) -> tuple[float, float]:
    """Return the exact confidence interval of a binomial proportion."""
    tail, failures = (1 - confidence) / 2, trials - successes
    low = betaincinv(successes, failures + 1, tail) if successes else 0
    high = betaincinv(successes + 1, failures, 1 - tail) if failures else 1
    return float(low), float(high)


@dataclass(frozen=True)
class PValue:
    """A p-value with what is known of its precision."""

    value: float
    log: float
    #: A 95% interval for its Monte Carlo error.
    interval: tuple[float, float]
    #: The least value that this calibration could have given.
    floor: float = TINY

    @classmethod
    def from_log(cls, log: float) -> "PValue":
        """Make a p-value that has no Monte Carlo error."""
        value = max(math.exp(log), TINY)
        return cls(value, float(log), (value, value))

    @classmethod
    def from_ranks(cls, statistics: Array, complete: bool = False) -> "PValue":
        """Rank the first of some exchangeable statistics; ``complete`` if there are no others."""
        total, rank = len(statistics), int((statistics >= statistics[0]).sum())
        value = rank / total
        if complete:
            floor = float((statistics == statistics.max()).mean())
            return cls(value, math.log(value), (value, value), floor)
        return cls(value, math.log(value), clopper_pearson(rank - 1, total - 1), 1 / total)

    def times(self, factor: float) -> "PValue":
        """Pay a trial factor."""
        low, high = (min(1.0, factor * end) for end in self.interval)
        log = min(0.0, self.log + math.log(factor))
        return PValue(min(1.0, factor * self.value), log, (low, high), min(1, factor * self.floor))

    @property
    def at_floor(self) -> bool:
        """Whether only the calibration's resolution keeps it from being smaller."""
        return TINY < self.value <= self.floor * (1 + 1e-9) and self.value < 1

    @property
    def zscore(self) -> float:
        """Φ⁻¹(1 - p), with p = 1 moved in by half a step so that it is finite."""
        step = min(max(self.floor, 1e-15), 0.5)
        return float(-ndtri_exp(min(self.log, math.log1p(-step / 2))))


@dataclass(frozen=True, eq=False)
class Outcome:
    """A test's values on the observed labels and under the null, and its p-value."""

    bound: Bound
    #: Shape (1 + B, width). Row 0 is observed; there may be no others.
    values: Array
    #: The one number that is ranked, for each row of ``values``.
    statistics: Array
    #: None if the statistic alone was asked for.
    pvalue: PValue | None = None
    #: How the p-value was obtained, to follow the word "from".
    method: str = ""
    #: Whether ``values`` covers every possible labelling.
    complete: bool = False
    #: Each column's log p-value, if it comes from a law and not from ranks.
    law: Array | None = None

    @classmethod
    def uncalibrated(cls, bound: Bound, values: Array) -> "Outcome":
        """Report the statistic alone; of several, the largest."""
        return cls(bound, values, values.max(axis=1))

    @classmethod
    def ranked(cls, bound: Bound, values: Array, method: str, complete: bool = False) -> "Outcome":
        """Rank row 0 of ``values`` among all its rows."""
        reduced = bound.statistic.reduce(values, values)
        statistics = values[:, 0] if values.shape[1] == 1 else reduced
        return cls(
            bound, values, statistics, PValue.from_ranks(reduced, complete), method, complete
        )

    @classmethod
    def from_law(cls, bound: Bound, values: Array, law: Array, method: str) -> "Outcome":
        """Take each column's log p-value from a law, and pay for the columns by Bonferroni."""
        pvalue = PValue.from_log(holm(law).min())
        return cls(bound, values, values[:, np.argmin(law)], pvalue, method, law=law)

    def parts(self) -> list["Outcome"]:
        """Return each member's own outcome on the same draws."""
        outcomes, start = [], 0
        for part in self.bound.parts:
            columns = slice(start, start := start + part.statistic.width)
            values = self.values[:, columns]
            if self.pvalue is None:
                outcomes.append(Outcome.uncalibrated(part, values))
            elif self.law is None:
                method = self.method.partition(";")[0]
                outcomes.append(Outcome.ranked(part, values, method, self.complete))
            else:
                outcomes.append(Outcome.from_law(part, values, self.law[columns], self.method))
        return outcomes

    def column_pvalues(self) -> tuple[Array, Array]:
        """Return each column's own p-value, and the same adjusted for all the columns."""
        if self.law is not None:
            return np.maximum(np.exp(self.law), TINY), np.maximum(np.exp(holm(self.law)), TINY)
        values = self._merged
        return ranks(values[:1], values)[0] / len(values), step_down(values)

    def rebound(self, bound: Bound) -> "Outcome":
        """Return the same result, attributed to an equivalent bound test."""
        return replace(self, bound=bound)

    def score(self) -> float:
        """Return the statistic in null standard deviations; of several, the most extreme."""
        if len(self.values) == 1:
            return math.nan if self.pvalue is None else self.pvalue.zscore
        largest = _in_null_deviations(self._merged).max(axis=1, keepdims=True)
        return float(_in_null_deviations(np.round(largest, 10))[0, 0])

    @cached_property
    def _merged(self) -> Array:
        return merge_ties(self.values, self.values, self.bound.statistic.tolerance)[0]


def _in_null_deviations(values: Array) -> Array:
    # Counting the observed row in the spread would cap the score at √B. It is counted only
    # where the null draws all tie.
    null = values[1:]
    varies = np.ptp(null, axis=0) > 0
    return np.where(varies, standardize(values, null), standardize(values, values))
