"""A test behind label-blind transformers, as one test."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._types import Array, Table
from ..calibration._base import Bound, Calibration
from ..calibration._outcome import Outcome
from ..samples import Rows, Sample
from ..samples._supervision import may_use_labels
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
        steps, transformed = self._fit_steps(sample)
        return _wrap(steps, self.test._prepare(transformed, seed), sample)

    def _reuse(self, state: Any, sample: Sample) -> Bound:
        steps, inner = state
        transformed = sample.with_table(transform(steps, sample.rows.table))
        return _wrap(steps, self.test._reuse(inner, transformed), sample)

    def _against(self, state: Any, reference: Rows) -> Callable[[Sequence[Rows], int], Array]:
        steps, inner = state
        transformed = reference.with_table(transform(steps, reference.table))
        return partial(_through, steps, self.test._against(inner, transformed))

    def _labelling_key(self) -> Hashable:
        return self.test._labelling_key()

    def _learns_from_labels(self) -> bool:
        return self.test._learns_from_labels()

    def _run(self, calibration: Calibration, sample: Sample, count: int, seed: int) -> Outcome:
        if calibration.draws_rows:
            return super()._run(calibration, sample, count, seed)
        steps, transformed = self._fit_steps(sample)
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

    def _fit_steps(self, sample: Sample) -> tuple[list[Any], Sample]:
        steps, table = fit_blind([step for _, step in self.pipeline.steps[:-1]], sample.rows.table)
        return steps, sample.with_table(table)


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


def fit_blind(steps: list[Any], table: Table) -> tuple[list[Any], Table]:
    """Fit copies of some transformers without labels; return them and the transformed rows."""
    fitted = []
    for step in steps:
        if _is_active(step):
            step, table = clone(step), _as_input(step, table)
            try:
                at_once = hasattr(step, "fit_transform")
                table = (
                    step.fit_transform(table) if at_once else step.fit(table, None).transform(table)
                )
            except (TypeError, ValueError) as error:
                if not may_use_labels(step):
                    raise
                raise ValueError(
                    f"{type(step).__name__} failed without labels ({error}). sk2st withholds "
                    "them from the steps before a test, because learning from them would "
                    "invalidate the p-value. Fit the step on other rows and wrap it in "
                    "FrozenEstimator, or put it in the classifier of a ClassifierTest."
                ) from error
        fitted.append(step)
    return fitted, table


def transform(steps: list[Any], table: Table) -> Table:
    """Pass rows through fitted transformers."""
    for step in filter(_is_active, steps):
        table = step.transform(_as_input(step, table))
    return table


def _as_input(step: Any, table: Table) -> Table:
    """Give one column as a vector to a step that takes no tables, such as a text vectoriser."""
    takes_tables = not hasattr(step, "__sklearn_tags__") or get_tags(step).input_tags.two_d_array
    return table if takes_tables or np.shape(table)[1:] != (1,) else np.asarray(table)[:, 0]


def _is_active(step: Any) -> bool:
    return step not in (None, "passthrough")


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
