"""Several samples at once: their names, their pooled rows, and p-values that pay for them all."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from .._types import Array
from ..calibration._combine import holm
from ..calibration._pvalue import TINY
from ..samples import Sample, pool
from ..samples._read import read_sample


def by_name(samples: Any) -> dict[Any, Any]:
    """Return samples by their names, or by their positions if they have none."""
    return dict(samples if isinstance(samples, Mapping) else enumerate(samples))


def read_several(first: Any, *others: Any, seed: int) -> Sample:
    """Read one sample against all the others, so that a test can learn from every row."""
    return read_sample(first, Y=reduce(lambda X, Y: pool(X, Y)[0], others), seed=seed)


def pvalue_columns(logs: Array) -> dict[str, Array]:
    """Return the local p-values with these logarithms, and those adjusted by Holm's rule."""
    # Rounded, since 0.05 must not come back from its logarithm as slightly more.
    return {
        key: np.array([max(float(f"{p:.12g}"), TINY) for p in np.exp(own)])
        for key, own in (("local_pvalue", logs), ("adjusted_pvalue", holm(logs)))
    }
