"""The procedure of a pipeline: label-blind transformers, then a test."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._estimators import last_step
from .._types import Array, Table
from ..calibration import Calibration, PreparedTest, Procedure, Result
from ..calibration._base import Against
from ..calibration._names import as_calibration
from ..calibration._reference import DataSet
from ..calibration._sources import shifted_rows
from ..design._support import FEATURES, UnsupportedError, check_support
from ..samples import Rows, Sample
from ._steps import apply_steps, fit_steps, is_training_row, train_sizes, transform
from ._test import BaseTwoSampleTest


@dataclass(frozen=True, eq=False)
class Chain(Procedure):
    """Its state is the fitted steps and the test's, so toys and new rows pass through them too."""

    estimator: Pipeline
    steps: list[Any]
    test: Procedure
    are_fitted: bool = False
    #: The steps of any enclosing pipelines.
    before: tuple[Callable[[Any], Table], ...] = ()

    def __post_init__(self) -> None:
        if train_sizes(self.steps) and self.tests_rate:
            check_support("FitOnReference", ["n_expected"], FEATURES - {"n_expected"})

    @property
    def learns_from_labels(self) -> bool:
        return self.test.learns_from_labels

    @property
    def n_expected(self) -> float | None:
        return self.test.n_expected

    @property
    def tests_rate(self) -> bool:
        return self.test.tests_rate

    @property
    def n_nuisances(self) -> int:
        return self.test.n_nuisances

    @property
    def keeps_rows(self) -> bool:
        return self.test.keeps_rows

    @property
    def labellings(self) -> Hashable:
        own, sizes = self.test.labellings, train_sizes(self.steps)
        return (sizes, own) if sizes and own else own

    def prepare(self, sample: Sample, seed: int) -> PreparedTest:
        steps, transformed = self._transformed(sample, seed)
        return _wrap(steps, self._test(steps, sample).prepare(transformed, seed), sample)

    def learn_only(self, sample: Sample, seed: int) -> PreparedTest:
        steps, transformed = self._transformed(sample, seed)
        return _wrap(steps, self._test(steps, sample).learn_only(transformed, seed), sample)

    def fixed(self, state: Any) -> "Chain":
        return Chain(self.estimator, state[0], self.test.fixed(state[1]), are_fitted=True)

    def behind(self, steps: Callable[[Any], Table]) -> "Chain":
        return replace(self, before=(*self.before, steps))

    def against(self, state: Any, reference: Rows) -> Against:
        steps, inner = state
        reference = reference.take(np.flatnonzero(tested := ~is_training_row(steps, reference)))
        transformed = reference.with_table(transform(steps, reference.table))
        return partial(_through, steps, tested, self.test.against(inner, transformed))

    def calibrate(self, calibration: Calibration, sample: Sample, count: int, seed: int) -> Result:
        if calibration.draws_rows:
            return super().calibrate(calibration, sample, count, seed)
        steps, transformed = self._transformed(sample, seed)
        result = self._test(steps, sample).calibrate(calibration, transformed, count, seed)
        return replace(result, prepared=_wrap(steps, result.test, sample))

    def adopt(self, result: Result) -> None:
        names, given = zip(*self.estimator.steps, strict=True)
        self.estimator.steps = list(zip(names, [*result.test.state[0], given[-1]], strict=True))
        self.test.adopt(replace(result, prepared=result.test.parts[0]))

    def _test(self, steps: list[Any], sample: Sample) -> Procedure:
        test = self.test
        for earlier in self.before:
            test = test.behind(earlier)
        return test.behind(partial(_transform_like, steps, sample.rows))

    def _transformed(self, sample: Sample, seed: int) -> tuple[list[Any], Sample]:
        if self.are_fitted:
            return self.steps, apply_steps(self.steps, sample)
        relabels = not as_calibration(last_step(self.estimator).calibration).draws_rows
        return fit_steps(self.steps, sample, seed, relabels=relabels)


def ends_in_test(estimator: Any) -> bool:
    """Tell whether an estimator is a test of two whole samples, or a pipeline that ends in one."""
    return isinstance(last_step(estimator), BaseTwoSampleTest)


def procedure_of(estimator: Any) -> Procedure:
    """Return the procedure of a test, or of any pipeline that ends in one."""
    if not ends_in_test(estimator):
        raise TypeError(
            "Expected a two-sample test, such as MMDTest(), or a pipeline that ends in one; "
            f"got {estimator!r}."
        )
    if not isinstance(estimator, Pipeline):
        return estimator.procedure()
    *steps, last = (step for _, step in estimator.steps)
    return Chain(estimator, steps, procedure_of(last))


def inner_procedure(inner: Any, outer: BaseTwoSampleTest) -> Procedure:
    """Return a part's procedure, unless a calibration of its own would be ignored."""
    procedure, own = procedure_of(inner), last_step(inner).calibration
    if own != "permutation" and repr(own) != repr(outer.calibration):
        raise ValueError(
            f"An inner test has calibration={own!r}, but only the whole is calibrated. Set that "
            f"calibration on {type(outer).__name__} instead."
        )
    return procedure


def _wrap(steps: list[Any], inner: PreparedTest, sample: Sample) -> PreparedTest:
    tested, state = sample.narrowed_to(inner.sample), (steps, inner.state)
    return PreparedTest(inner.statistic, tested, state, (inner,), inner.name)


def _transform_like(steps: list[Any], reference: Rows, table: Any) -> Table:
    return transform(steps, shifted_rows(reference, table).table)


def _through(
    steps: list[Any], tested: Array, against: Against, data: Sequence[DataSet], seed: int
) -> Array:
    """Pass data sets through the steps; ``tested`` marks the reference's rows that are left."""
    if not tested.all():
        if data[0].positions is not None:
            raise UnsupportedError(
                "FitOnReference does not support toys that are held out of the reference. Pass "
                "Toys(sampler), or use the transformer as a plain step."
            )
        data = [d if d.weights is None else d._replace(weights=d.weights[tested]) for d in data]
    data = [d._replace(rows=d.rows.with_table(transform(steps, d.rows.table))) for d in data]
    return against(data, seed)
