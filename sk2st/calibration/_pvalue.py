"""A p-value with what is known of its precision."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri_exp

from .._types import Array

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
