"""Finding and seeding the parts of scikit-learn estimators."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline


def last_step(estimator: Any) -> Any:
    """Return the estimator at the end of any nested pipelines."""
    return last_step(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def seeded_clone(estimator: Any, rng: np.random.Generator) -> Any:
    """Clone an estimator or a splitter, and seed each ``random_state`` in it that is None."""
    copy = clone(estimator, safe=False)
    for name, value in copy.get_params().items() if hasattr(copy, "get_params") else [("", copy)]:
        if name.rpartition("__")[2] == "random_state" and value is None:
            copy.set_params(**{name: int(rng.integers(2**31))})
        elif hasattr(value, "get_n_splits"):
            seed = int(rng.integers(2**31))
            if getattr(value, "random_state", seed) is None:
                value.random_state = seed
    return copy
