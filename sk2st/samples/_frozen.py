"""Whether a frozen step shows that it was fitted on one of the samples that it transforms.

Such a step suits that sample better than it does new rows, so the two would always differ.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator

from .._types import Array, Table
from ._read import read_points

#: About how often a step that was fitted on other rows may match by chance.
_CHANCE = 1e-7
_MIN_ROWS = 10
_MOST_SPARSE_CELLS = 2**22


def check_frozen(step: Any, before: Table, after: Table, labels: Any) -> None:
    """Raise if a step centres one sample exactly, or stores its statistics or its best fit."""
    parts = step.get_params().values() if hasattr(step, "get_params") else ()
    if not any(isinstance(part, FrozenEstimator) for part in (step, *parts)):
        return
    inputs, outputs, stored = _numbers(before), _numbers(after), list(_stored(step, set()))
    # Each part of a ColumnTransformer answers for its own columns alone.
    slices = getattr(step, "output_indices_", {"all": slice(None)})
    blocks = [outputs[:, own] for own in slices.values()]
    means = [matrix.mean(axis=0, dtype=float) for matrix in stored]
    claims = [(v, t) for v, t in product(means, [inputs, *blocks]) if t.shape[1] == len(v)]
    claims += [(np.zeros(block.shape[1]), block) for block in blocks]
    bases = [m for m in stored if len(m) > 1 and m.shape == (outputs.shape[1], inputs.shape[1])]
    _, codes = np.unique(labels, return_inverse=True)
    for name, own in ("reference", codes == 0), ("data", codes == 1):
        if own.sum() >= _MIN_ROWS and (
            any(table.size and _describes(vector, table, own) for vector, table in claims)
            or any(_is_best_fit(basis, inputs, outputs, own) for basis in bases)
        ):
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
    if not len(vector):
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


def _is_best_fit(basis: Array, inputs: Array, outputs: Array, in_sample: Array) -> bool:
    """Tell whether components, or centres, fit one sample by least squares, and not the pool.

    The residuals of such a fit are orthogonal to its coefficients, while on other rows the
    products of the two sum to about one standard error.
    """
    # The coefficients of k-means pick the nearest centre.
    for codes in outputs, 1.0 * (outputs == outputs.min(axis=1, keepdims=True)):
        residuals, zscores = inputs - codes @ basis, []
        for own, left in (codes[in_sample], residuals[in_sample]), (codes, residuals):
            errors = np.sqrt((own**2).T @ left**2)
            # A zero in the basis may be held there by a constraint.
            free = (basis != 0) & (errors > 0)
            zscores.append(np.median(abs(own.T @ left)[free] / errors[free]) if free.any() else 1)
        # Correlated columns count as fewer.
        gram = residuals[:200] @ residuals[:200].T
        n_sums = max(len(basis) * gram.trace() ** 2 / max((gram**2).sum(), 1e-300), 1)
        if zscores[0] < min(_CHANCE ** (2 / n_sums) / 3, 0.2, zscores[1] / 2 - 1e-4):
            return True
    return False


def _numbers(table: Table) -> Array:
    """Return finite numbers as a dense table, and any other table without its columns."""
    with suppress(TypeError, ValueError):
        if not sparse.issparse(table) or np.prod(table.shape) <= _MOST_SPARSE_CELLS:
            return read_points(table, 1).values
    return np.empty((0, 0))


def _stored(value: Any, seen: set[int]) -> Iterator[Array]:
    """Yield the matrices that an estimator or its parts hold, with a vector as one row."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.ndim in (1, 2):
        if value.size and np.isfinite(value).all():
            yield np.atleast_2d(value)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _stored(item, seen)
    elif hasattr(value, "fit") and id(value) not in seen:
        seen.add(id(value))
        yield from _stored(list(getattr(value, "__dict__", {}).values()), seen)
