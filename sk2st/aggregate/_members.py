"""From ``tests`` and ``param_grid`` to the list of tests that a scan runs."""

from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from ..base import BaseTwoSampleTest
from ..base._chain import as_test
from ..pipeline import Pipeline as PooledPipeline


class Member(NamedTuple):
    """One test of a scan."""

    name: str
    params: dict[str, Any]
    #: A private copy of the user's test or pipeline.
    estimator: Any
    #: The same, as the engine sees it.
    test: BaseTwoSampleTest


def list_members(tests: Any, param_grid: Any) -> list[Member]:
    """Return a fresh copy of each test at each point of the grid."""
    if isinstance(tests, dict):
        tests = list(tests.items())
    is_named = isinstance(tests, tuple) and len(tests) == 2 and isinstance(tests[0], str)
    entries = tests if isinstance(tests, list | tuple) and not is_named else [tests]
    if not entries:
        raise ValueError("tests is empty. Pass at least one test, or None for the default ones.")
    members = []
    for entry in entries:
        name, template = entry if isinstance(entry, tuple) else (None, entry)
        as_test(template)
        for params in ParameterGrid({} if param_grid is None else param_grid):
            estimator = _pooling(clone(template).set_params(**clone(params, safe=False)))
            test = as_test(estimator)
            members.append(Member(_label(name, estimator, params), params, estimator, test))
    return members


def _pooling(estimator: Any) -> Any:
    """Swap a stock pipeline for ours, so that the best member can score two new samples."""
    return PooledPipeline(estimator.steps) if isinstance(estimator, Pipeline) else estimator


def _label(name: str | None, estimator: Any, params: dict[str, Any]) -> str:
    if name is None and not params and not isinstance(estimator, Pipeline):
        return " ".join(repr(estimator).split())
    if name is None:
        steps = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
        name = " > ".join(type(step).__name__ for step in steps)
    settings = ", ".join(
        f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in params.items()
    )
    return f"{name}({settings})" if settings else name
