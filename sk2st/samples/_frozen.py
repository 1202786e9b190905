"""Whether a frozen step shows that it was fitted on one of the samples that it transforms.

Such a step suits that sample better than it does new rows, so the two would always differ.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator

from .._types import Array, Table
from ._read import read_points

#: About how often a step that was fitted on other rows may match by chance.
_CHANCE = 1e-7
_MIN_ROWS = 10


def check_frozen(step: Any, before: Table, after: Table, labels: Any) -> None:
    """Raise if a step centres one sample exactly, or stores one sample's own statistics."""
    parts = step.get_params().values() if hasattr(step, "get_params") else ()
    if not any(isinstance(part, FrozenEstimator) for part in (step, *parts)):
        return
    tables = [_numbers(before), outputs := _numbers(after)]
    claims = [(t, v) for v in _stored(step, set()) for t in tables if t.shape[1] == len(v)]
    # A ColumnTransformer centres only the columns of one of its parts.
    for block in getattr(step, "output_indices_", {"all": slice(None)}).values():
        claims.append((outputs[:, block], np.zeros(outputs.shape[1])[block]))
    _, codes = np.unique(labels, return_inverse=True)
    for code, name in enumerate(["reference", "data"]):
        if any(table.size and _describes(vector, table, codes == code) for table, vector in claims):
            raise ValueError(
                f"A FrozenEstimator was fitted on the very rows of the {name} that are tested, "
                "so the samples would differ by that alone. Fit it on other rows, or write "
                "sk2st.make_pipeline(sk2st.FitOnReference(step), test)."
            )


def _describes(vector: Array, pooled: Array, in_sample: Array) -> bool:
    """Tell whether a vector is a statistic of one sample, beyond chance, and not of the pool."""
    varies = np.ptp(pooled[in_sample], axis=0) > 0
    vector, pooled = vector[varies], pooled[:, varies]
    rows = np.sort(pooled[in_sample], axis=0)
    if len(rows) < _MIN_ROWS or not len(vector):
        return False
    deviation, gaps, root = rows.std(axis=0), np.diff(rows, axis=0), np.sqrt(len(rows))
    # All columns must match, so many of them leave room for float32's rounding in each.
    slack = min(_CHANCE ** (1 / len(vector)), 0.01) * deviation / root

    def differing_from_pool(statistic: Any, tolerance: Array) -> Array:
        if (abs(statistic(rows, axis=0) - vector) > tolerance).any():
            return np.zeros(len(vector), bool)
        return abs(statistic(pooled, axis=0) - vector) > tolerance

    # With ties, other rows often have the same extremes, and sometimes the same sums.
    untied, spacing = gaps.all(axis=0), gaps.min(axis=0, where=gaps > 0, initial=np.inf)
    sums_are_rare = untied.any() or np.minimum(spacing / (deviation * root), 1).prod() < _CHANCE
    moments = differing_from_pool(np.mean, slack) | differing_from_pool(np.var, slack * deviation)
    ranks = [differing_from_pool(rank, slack / len(rows)) for rank in (np.min, np.max, np.median)]
    return bool((sums_are_rare and moments.any()) or np.logical_and(untied, ranks).any())


def _numbers(table: Table) -> Array:
    """Return a dense table of finite numbers as float64, and any other without its columns."""
    with suppress(TypeError, ValueError):
        if not sparse.issparse(table):
            return read_points(table, 1).values
    return np.empty((0, 0))


def _stored(value: Any, seen: set[int]) -> Iterator[Array]:
    """Yield the vectors that an estimator or its parts hold, and the mean row of each matrix."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.ndim in (1, 2):
        if value.size and np.isfinite(value).all():
            yield np.atleast_2d(value).mean(axis=0, dtype=float)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _stored(item, seen)
    elif hasattr(value, "fit") and id(value) not in seen:
        seen.add(id(value))
        yield from _stored(list(getattr(value, "__dict__", {}).values()), seen)
