"""Whether a pipeline step can have learned from the labels that it was shown."""

import dis
import inspect
from typing import Any

from sklearn.base import TransformerMixin
from sklearn.utils import get_tags


def may_use_labels(step: Any) -> bool:
    """Return False only for a step, with all its parts, that is known to ignore ``y``."""
    home = type(step).__module__
    if home.startswith("sklearn.frozen"):
        return False
    parameters = step.get_params(deep=False) if hasattr(step, "get_params") else {}
    if any(may_use_labels(part) for part in _estimators_in(list(parameters.values()))):
        return True
    if home.startswith("sklearn.feature_selection"):
        # Univariate selectors use the labels without being tagged for it.
        return type(step).__name__ != "VarianceThreshold"
    if home.startswith("sklearn."):
        labels = inspect.signature(step.fit).parameters.get("y")
        is_demanded = labels is not None and labels.default is labels.empty
        return is_demanded or get_tags(step).target_tags.required
    return any(_reads_second_argument(type(step), name) for name in ("fit", "fit_transform"))


def _estimators_in(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [estimator for item in value for estimator in _estimators_in(item)]
    return [value] if hasattr(value, "fit") else []


def _reads_second_argument(owner: type, name: str) -> bool:
    method = inspect.unwrap(getattr(owner, name, TransformerMixin.fit_transform))
    if method is inspect.unwrap(TransformerMixin.fit_transform):
        return False
    code = getattr(method, "__code__", None)
    if code is None or code.co_argcount < 3:
        return True
    labels = code.co_varnames[2]
    return any(
        labels in (step.argval if isinstance(step.argval, tuple) else (step.argval,))
        for step in dis.get_instructions(code)
        if "LOAD_FAST" in step.opname or step.opname == "MAKE_CELL"
    )
