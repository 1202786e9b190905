"""The fitted estimator that a display is drawn from."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._estimators import last_step


def fitted_step(estimator: Any, kind: type = object) -> Any:
    """Return a fitted estimator of some kind, or the one at the end of a pipeline."""
    step = last_step(estimator)
    check_is_fitted(step)
    if not isinstance(step, kind):
        raise TypeError(f"The estimator must be a fitted {kind.__name__}; got {step!r}.")
    return step
