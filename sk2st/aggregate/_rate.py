"""The member of a scan that compares Y's number of rows with the expected one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import kl_div, logsumexp
from scipy.stats import poisson

from .._types import Array
from ..base import BaseTwoSampleTest
from ..base._procedure import Single
from ..calibration import Calibration, Procedure, Result, Statistic
from ..calibration._base import StatisticAlone
from ..design._support import FEATURES, check_support
from ..geometry._label_sums import column_sums
from ..samples import Rows, Sample


@dataclass(eq=False, repr=False)
class RateTest(BaseTwoSampleTest):
    """The exact two-sided test of a Poisson count. It needs no draws, and takes none."""

    n_expected: float = 1.0

    def procedure(self) -> Procedure:
        """Return the procedure, which has its own law whatever the calibration."""
        return _ByLaw(**vars(super().procedure()))

    def _bind(self, state: None, rows: Rows) -> Statistic:
        return _Deviance(self.n_expected)


class _Deviance(Statistic):
    def __init__(self, n_expected: float) -> None:
        self.n_expected = n_expected

    def __call__(self, labels: Array) -> Array:
        return 2 * kl_div(column_sums(labels), self.n_expected)[:, None]

    def of_contrasts(self, contrasts: Array) -> Array:
        return 2 * self.n_expected * kl_div(1 + contrasts.sum(axis=0), 1)[:, None]


class _ByLaw(Single):
    labellings = None

    def calibrate(self, calibration: Calibration, sample: Sample, count: int, seed: int) -> Result:
        check_support("MultiTestAggregator", sample.features | {"n_expected"}, FEATURES)
        test = self.prepare(sample, seed)
        if isinstance(calibration, StatisticAlone):
            return Result.uncalibrated(test, test.observed())
        law = np.array([_log_two_sided(sample.n_y, test.sample.n_expected or 0)])
        return Result.from_law(test, test.observed(), law, "the Poisson law of Y's size")

    def fixed(self, state: None) -> Single:
        return self

    def apart(self, count: int) -> Iterator[tuple[Procedure, int]]:
        return iter(())


def _log_two_sided(count: int, mean: float) -> float:
    """Return the log of twice the nearer tail, summed term by term since scipy's underflows."""
    steps = np.arange(100 + int(10 * np.sqrt(mean)))
    counts = count + steps if count > mean else count - steps
    return min(0.0, np.log(2) + logsumexp(poisson.logpmf(counts, mean)))
