"""From ``tests`` and ``param_grid`` to the list of tests that a scan runs."""

from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from .._estimators import last_step
from ..base import BaseTwoSampleTest
from ..base._chain import inner_procedure, procedure_of
from ..calibration import Procedure
from ..pipeline import pooling


class Member(NamedTuple):
    """One test of a scan."""

    name: str
    params: dict[str, Any]
    #: A private copy of the user's test or pipeline.
    estimator: Any
    procedure: Procedure


def named_tests(tests: Any) -> list[tuple[str | None, Any]]:
    """Return the entries of ``tests`` as pairs, with None for a missing name."""
    if isinstance(tests, dict):
        return list(tests.items())
    is_named = isinstance(tests, tuple) and len(tests) == 2 and isinstance(tests[0], str)
    entries = tests if isinstance(tests, list | tuple) and not is_named else [tests]
    return [entry if isinstance(entry, tuple) else (None, entry) for entry in entries]


def list_members(tests: Any, param_grid: Any, scan: BaseTwoSampleTest) -> list[Member]:
    """Return a fresh copy of each test at each point of the grid."""
    members, entries = [], named_tests(tests)
    points = list(ParameterGrid({} if param_grid is None else param_grid))
    for name, template in entries:
        procedure_of(template)
        for params in _own_points(points, name, template, dict(entries)):
            estimator = pooling(clone(template).set_params(**clone(params, safe=False)))
            label = _label(name, estimator, params)
            members.append(Member(label, params, estimator, inner_procedure(estimator, scan)))
            last_step(estimator).calibration = scan.calibration
    if not members:
        raise ValueError("tests is empty. Pass at least one test, or None for the default ones.")
    return members


def _own_points(
    points: list[dict[str, Any]], name: str | None, test: Any, named: dict[Any, Any]
) -> list[dict[str, Any]]:
    """Keep ``name__param`` for the member of that name, which the others then do not vary."""
    addressed = {key for point in points for key in point if key.partition("__")[0] in named}
    if not (addressed := addressed - test.get_params().keys()):
        return points
    others = {key for key in addressed if not key.startswith(f"{name}__")}
    short = {key: key.partition("__")[2] for key in addressed}
    own = [{short.get(k, k): v for k, v in p.items() if k not in others} for p in points]
    return list({(*point, *map(id, point.values())): point for point in own}.values())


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
