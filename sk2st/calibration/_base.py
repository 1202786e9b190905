"""The two sides of the engine: a procedure prepares a statistic, and a calibration judges it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from .._types import Array, Table
from ..design._support import FEATURES, check_support
from ..samples import Rows, Sample
from ._prepared import PreparedTest
from ._reference import DataSet
from ._result import Result

#: From some data sets and a seed to their values against one reference, as (data sets, width).
Against = Callable[[Sequence[DataSet], int], Array]


class Procedure(ABC):
    """What a test does to a sample, apart from calibration. Its ``procedure()`` returns it.

    Pipelines and scans are procedures that hold procedures. Only `adopt` changes an estimator.

    Attributes
    ----------
    estimator : test or pipeline
        Whose procedure it is.

    See Also
    --------
    BaseTwoSampleTest : Builds the procedure of a new test for you.
    PreparedTest : What a procedure makes of a sample.

    Examples
    --------
    >>> from sk2st import ClassifierTest, NPLMTest
    >>> ClassifierTest().procedure().learns_from_labels
    True
    >>> NPLMTest(n_expected=9).procedure().n_expected
    9.0
    """

    estimator: Any

    @property
    def keeps_rows(self) -> bool:
        """Whether it allows for the groups' depths itself, so that they need no thinning."""
        return False

    @property
    def learns_from_labels(self) -> bool:
        """Whether what it learns depends on the labels, so that each toy must learn it again."""
        return False

    @property
    def n_expected(self) -> float | None:
        """The Poisson mean of Y's size, if it tests that too."""
        return None

    @property
    def tests_rate(self) -> bool:
        """Whether it, or any of its members, has an expected count."""
        return self.n_expected is not None

    @property
    def n_nuisances(self) -> int:
        """The number of uncertain parameters of the reference that it fits."""
        return 0

    @property
    @abstractmethod
    def labellings(self) -> Hashable:
        """Equal for procedures that can share draws; None if it can share them with no other."""

    @abstractmethod
    def prepare(self, sample: Sample, seed: int) -> PreparedTest:
        """Learn from a sample, and bind the statistic to the rows that are tested."""

    def learn_only(self, sample: Sample, seed: int) -> PreparedTest:
        """Do as `prepare` does, for a fit whose statistic will not be evaluated."""
        return self.prepare(sample, seed)

    @abstractmethod
    def fixed(self, state: Any) -> "Procedure":
        """Return the procedure that uses what was learned, and tests all rows."""

    @abstractmethod
    def adopt(self, result: Result) -> None:
        """Make the estimator the fitted one that a result describes."""

    def behind(self, steps: Callable[[Any], Table]) -> "Procedure":
        """Return the procedure after some steps, through which any rows of its own must pass."""
        return self

    def against(self, state: Any, reference: Rows) -> Against:
        """Return the statistic, with what was learned, as a function of Y alone."""
        return partial(one_by_one, self.fixed(state), reference)

    def calibrate(
        self, calibration: "Calibration", sample: Sample, count: int, seed: int
    ) -> Result:
        """Return the result on an arranged sample, from ``count`` draws."""
        wanted = sample.features | ({"n_expected"} if self.n_expected else set())
        wanted |= {"nuisances"} if self.n_nuisances else set()
        name = f"{type(self.estimator).__name__} with {calibration.name}"
        check_support(name, wanted, calibration.supports, "Your own calibration needs supports.")
        return calibration.run(self, sample, count, seed)

    def apart(self, count: int) -> Iterator[tuple["Procedure", int]]:
        """Yield the procedures that `calibrate` runs on draws of their own, and how many."""
        yield self, count


class Calibration(BaseEstimator):
    """Base class of all calibrations, and the way to add your own.

    Write `calibrate`, which turns a `PreparedTest` into a `Result`. One that needs to prepare
    the test again, as on simulated rows, overrides `run` instead.

    Attributes
    ----------
    supports : set of str
        Which of "sample_weight", "groups", "strata", "n_expected" and "nuisances" it allows for.
        A design with any other is refused.
    draws_rows : bool
        Whether it draws rows of its own, which must pass through a pipeline's steps.

    See Also
    --------
    Procedure : What prepares the test that it calibrates.
    BaseTwoSampleTest : The base class for a new statistic.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import Calibration, EnergyTest, Result
    >>> class Rotation(Calibration):
    ...     def calibrate(self, test, n_resamples, seed):
    ...         in_time = test.sample.in_input_order(test.sample.labels)
    ...         turned = np.column_stack([np.roll(in_time, k) for k in range(len(in_time))])
    ...         values = test.evaluate(turned[test.sample.positions])
    ...         return Result.ranked(test, values, "rotations")
    >>> EnergyTest(calibration=Rotation()).fit(np.arange(20), np.arange(20, 40)).pvalue_
    0.05
    """

    supports: ClassVar[frozenset[str] | set[str]] = frozenset()
    draws_rows: ClassVar[bool] = False

    @property
    def name(self) -> str:
        """What errors call it."""
        return type(self).__name__

    def arrange(self, sample: Sample) -> Sample:
        """Add to the sample whatever dependence between rows this calibration was told of."""
        return sample

    def run(self, procedure: Procedure, sample: Sample, n_resamples: int, seed: int) -> Result:
        """Prepare a test on an arranged sample, and calibrate it."""
        return self.calibrate(procedure.prepare(sample, seed), n_resamples, seed)

    def calibrate(self, test: PreparedTest, n_resamples: int, seed: int) -> Result:
        """Return the p-value of a prepared test, with the draws that it rests on."""
        raise NotImplementedError(f"{self.name} must define calibrate, which returns a Result.")

    def for_score(self) -> "Calibration":
        """Return a calibration that gives the same ``score()``, which needs no small p-value."""
        return self


class StatisticAlone(Calibration):
    """No draws, and no p-value."""

    supports = FEATURES | {"nuisances"}
    name = "n_resamples=0"

    def calibrate(self, test: PreparedTest, n_resamples: int, seed: int) -> Result:
        return Result.uncalibrated(test, test.observed())


def resamples_for(n_resamples: int, n_trials: float) -> int:
    """Raise a number of resamples until p = 0.01 is in reach after paying for the trials."""
    return n_resamples if n_trials == 1 else max(n_resamples, round(100 * n_trials) - 1)


def one_by_one(procedure: Procedure, reference: Rows, data: Sequence[DataSet], seed: int) -> Array:
    """Return a test's values on some data sets, by preparing it on each in turn."""
    samples = (own.beside(reference, seed) for own in data)
    return np.concatenate([procedure.prepare(sample, seed).observed() for sample in samples])
