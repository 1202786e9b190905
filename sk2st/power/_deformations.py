"""Small changes of a sample by which tests are compared, after Grossi, Letizia and Torre (2025)."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._parameters import check_option
from .._random import draw_seed, stream
from .._types import Array, RandomStateLike, Table
from ..samples import Rows
from ..samples._tables import as_columns, as_table, is_frame

Deformation = Callable[[Any, float, np.random.Generator], Any]


def _shuffle(X: Array, size: float, rng: np.random.Generator) -> Array:
    shuffled, chosen = X.copy(), rng.permutation(len(X))[: round(size * len(X))]
    shuffled[chosen] = rng.permuted(X[chosen], axis=0)
    return shuffled


_KINDS: dict[str, Deformation] = {
    "shift": lambda X, size, rng: X + size * rng.uniform(-1, 1, X.shape[1]),
    "scale": lambda X, size, rng: X + (X - X.mean(axis=0)) * size * rng.uniform(0, 1, X.shape[1]),
    "shuffle": _shuffle,
    "power_up": lambda X, size, rng: np.sign(X) * np.abs(X) ** (1 + size),
    "power_down": lambda X, size, rng: np.sign(X) * np.abs(X) ** (1 - size),
    "gaussian_noise": lambda X, size, rng: X + size * rng.normal(size=X.shape),
    "uniform_noise": lambda X, size, rng: X + size * rng.uniform(-1, 1, X.shape),
}

#: The names that `deform` accepts.
DEFORMATIONS = tuple(_KINDS)


def deform(
    X: Any, deformation: str | Deformation, size: float, *, random_state: RandomStateLike = None
) -> Table:
    """Return a copy of some rows, changed by an amount ε that is ``size``.

    These are the deformations by which Grossi, Letizia and Torre compare tests [1]_.

    ================ ====================================================================
    "shift"          Add to each column one draw from U(-ε, ε).
    "scale"          Stretch each column about its mean by one draw from U(1, 1 + ε).
    "shuffle"        Shuffle each column within a share ε of the rows; marginals stay.
    "power_up"       Raise magnitudes to the power 1 + ε, keeping signs.
    "power_down"     Raise magnitudes to the power 1 - ε, keeping signs.
    "gaussian_noise" Add to each cell a normal draw of deviation ε.
    "uniform_noise"  Add to each cell a draw from U(-ε, ε).
    ================ ====================================================================

    Parameters
    ----------
    X : array-like or data frame
        Numeric rows. Sizes are in the columns' own units, so standardise them first.
    deformation : str or callable
        One of the names above, or a function ``deformation(X, size, rng)`` that returns new rows.
    size : float
        ε. 0 changes nothing; "shuffle" and "power_down" go up to 1.
    random_state : int, RandomState, Generator or None, default=None
        The seed of the draws.

    Returns
    -------
    ndarray or data frame
        The deformed rows; a frame if ``X`` is one.

    See Also
    --------
    least_deformation : The least size that a test detects.
    sensitivity_table : The power of several tests against each.

    References
    ----------
    .. [1] Grossi, Letizia and Torre (2025). Refereeing the referees: evaluating two-sample tests
       for validating generators in precision sciences. Machine Learning: Science and Technology
       6, 015052.

    Examples
    --------
    >>> from sk2st.power import deform
    >>> deform([[-2.0, 3.0]], "power_up", 1)
    array([[-4.,  9.]])
    """
    largest = largest_size(deformation)
    if not (isinstance(size, Real) and 0 <= float(size) <= largest and math.isfinite(size)):
        limits = "0 or more" if math.isinf(largest) else f"from 0 to {largest:g}"
        raise ValueError(f"size must be a finite number, {limits}; got {size!r}.")
    rng = stream(draw_seed(random_state), "deformation")
    if callable(deformation):
        return deformation(X, size, rng)
    table = as_table(X, "X")
    rows = Rows(as_columns(table))
    deformed = _KINDS[deformation](rows.values, size, rng)
    if is_frame(table) and rows.names:
        columns = dict(zip(rows.names, deformed.T, strict=True))
        return nw.from_dict(columns, backend=nw.get_native_namespace(table)).to_native()
    return deformed.reshape(table.shape)


def largest_size(deformation: str | Deformation) -> float:
    """Check a deformation, and return the largest size that has a meaning for it."""
    if not callable(deformation):
        check_option(deformation, "deformation", DEFORMATIONS, "a function (X, size, rng)")
    return 1.0 if deformation in ("shuffle", "power_down") else math.inf
