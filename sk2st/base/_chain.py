"""A test behind label-blind transformers, as one test."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._types import Array
from ..calibration._base import Bound, Calibration
from ..calibration._names import as_calibration
from ..calibration._outcome import Outcome
from ..samples import Rows, Sample
from ._steps import apply_steps, fit_steps, is_training_row, train_sizes, transform
from ._test import BaseTwoSampleTest


class Chain(BaseTwoSampleTest):
    """The engine's view of a pipeline that ends in a test.

    Its state is the fitted steps and the test's state, so that toys and new rows pass through
    the steps too. Fitting it leaves the pipeline, and the test at its end, fitted.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.test = as_test(pipeline.steps[-1][1])
        for name in BaseTwoSampleTest().get_params():
            setattr(self, name, getattr(self.test, name))

    def _prepare(self, sample: Sample, seed: int) -> Bound:
        steps, transformed = self._fit_steps(sample, seed)
        return _wrap(steps, self.test._prepare(transformed, seed), sample)

    def _reuse(self, state: Any, sample: Sample) -> Bound:
        steps, inner = state
        return _wrap(steps, self.test._reuse(inner, apply_steps(steps, sample)), sample)

    def _against(self, state: Any, reference: Rows) -> Callable[[Sequence[Rows], int], Array]:
        steps, inner = state
        reference = reference.take(np.flatnonzero(~is_training_row(steps, reference)))
        transformed = reference.with_table(transform(steps, reference.table))
        return partial(_through, steps, self.test._against(inner, transformed))

    def _labelling_key(self) -> Hashable:
        key, sizes = self.test._labelling_key(), train_sizes(self._steps())
        return (sizes, key) if sizes and key else key

    def _expects_count(self) -> bool:
        return self.test._expects_count()

    def _learns_from_labels(self) -> bool:
        return self.test._learns_from_labels()

    def _run(self, calibration: Calibration, sample: Sample, count: int, seed: int) -> Outcome:
        if calibration.draws_rows:
            return super()._run(calibration, sample, count, seed)
        steps, transformed = self._fit_steps(sample, seed)
        outcome = self.test._run(calibration, transformed, count, seed)
        return outcome.rebound(_wrap(steps, outcome.bound, sample))

    def _postpone(self, bound: Bound, seed: int) -> None:
        super()._postpone(bound, seed)
        names = [name for name, _ in self.pipeline.steps]
        steps = [*bound.state[0], self.pipeline.steps[-1][1]]
        self.pipeline.steps = list(zip(names, steps, strict=True))
        self.test._postpone(bound.parts[0], seed)
        self.test._pending = self._finish

    def _adopt(
        self, outcome: Outcome, seed: int, n_trials: float = 1, withheld: str | None = None
    ) -> None:
        super()._adopt(outcome, seed, n_trials, withheld)
        self.test._adopt(outcome.rebound(outcome.bound.parts[0]), seed, n_trials, withheld)

    def _steps(self) -> list[Any]:
        return [step for _, step in self.pipeline.steps[:-1]]

    def _fit_steps(self, sample: Sample, seed: int) -> tuple[list[Any], Sample]:
        if train_sizes(self._steps()) and self.test._expects_count():
            raise ValueError(
                "FitOnReference does not support n_expected. Use the transformer as a plain step."
            )
        relabels = not as_calibration(self.calibration).draws_rows
        return fit_steps(self._steps(), sample, seed, relabels=relabels)


def ends_in_test(estimator: Any) -> bool:
    """Tell whether an estimator is a test, or a pipeline that ends in one."""
    if isinstance(estimator, Pipeline):
        return ends_in_test(estimator.steps[-1][1])
    return isinstance(estimator, BaseTwoSampleTest)


def as_test(estimator: Any) -> BaseTwoSampleTest:
    """Return a test as it is, and a pipeline as a `Chain`."""
    if not ends_in_test(estimator):
        raise TypeError(
            "Expected a two-sample test, such as MMDTest(), or a pipeline that ends in one; "
            f"got {estimator!r}."
        )
    return Chain(estimator) if isinstance(estimator, Pipeline) else estimator


def _wrap(steps: list[Any], inner: Bound, sample: Sample) -> Bound:
    tested = sample.narrowed_to(inner.sample)
    return replace(inner, state=(steps, inner.state), sample=tested, parts=(inner,))


def _through(
    steps: list[Any],
    evaluate: Callable[[Sequence[Rows], int], Array],
    data: Sequence[Rows],
    seed: int,
) -> Array:
    return evaluate([rows.with_table(transform(steps, rows.table)) for rows in data], seed)
