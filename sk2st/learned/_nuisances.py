"""What is uncertain about a reference: its rate, and its shape."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from .._parameters import check_positive
from .._types import Array, Table
from ..calibration._fingerprints import digest_table
from ..calibration._sources import shifted_rows
from ..samples import Rows
from ..samples._read_design import take_named
from ..samples._tables import as_array, as_columns, as_table


@dataclass(frozen=True)
class RateNuisance:
    """An uncertain expected count, for the ``nuisances`` of `NPLMTest`.

    The count is ``n_expected`` × (1 + ``uncertainty``)^ν, with a standard normal prior on ν [1]_.

    Parameters
    ----------
    uncertainty : float
        The relative uncertainty, such as 0.05.

    See Also
    --------
    ShapeNuisance : For an uncertain shape.

    References
    ----------
    .. [1] d'Agnolo, Grosso, Pierini, Wulzer and Zanetti (2022). Learning new physics from an
       imperfect machine. European Physical Journal C 82, 275.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import NPLMTest, RateNuisance
    >>> X, Y = np.split(np.random.default_rng(0).exponential(size=5650), [5000])
    >>> test = NPLMTest(n_expected=500, nuisances=[RateNuisance(0.3)], n_resamples=99)
    >>> test.set_params(random_state=0).fit(X, Y).pvalue_ > 0.05, test.pulls_.round(1)
    (True, array([1.]))
    """

    uncertainty: float

    @property
    def slope(self) -> float:
        """The change in the log of the count for one σ."""
        return math.log1p(check_positive(self.uncertainty, "RateNuisance's uncertainty"))

    @property
    def fingerprint(self) -> str:
        """What a stored null knows it by."""
        return f"RateNuisance({float(self.uncertainty)})"


@dataclass(frozen=True, eq=False, repr=False)
class ShapeNuisance:
    """An uncertain shape of the reference, for the ``nuisances`` of `NPLMTest`.

    The reference's density is multiplied by exp(ν δ(x)), and scaled to keep its count, with a
    standard normal prior on ν [1]_. δ is half the log ratio of the shifted simulations, as a
    smooth fit that keeps only what stands out from their noise. Their sizes and total weights are
    ignored.

    Parameters
    ----------
    up, down : array-like or data frame, optional
        The reference as simulated at +1σ and at -1σ. By default both are the rows of X. It is
        most precise to shift the same events in the same order.
    up_weight, down_weight : array-like or str, optional
        Their whole event weights, or the name of the column of ``up`` and ``down`` that holds
        those. By default they are X's, row for row.

    See Also
    --------
    RateNuisance : For an uncertain count.

    References
    ----------
    .. [1] d'Agnolo, Grosso, Pierini, Wulzer and Zanetti (2022). Learning new physics from an
       imperfect machine. European Physical Journal C 82, 275.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import NPLMTest, ShapeNuisance
    >>> X, Y = np.split(np.random.default_rng(0).exponential(size=11_000), [10_000])
    >>> scale = ShapeNuisance(1.2 * X, X / 1.2)
    >>> test = NPLMTest(nuisances=[scale], n_resamples=99, random_state=0).fit(X, 1.2 * Y)
    >>> test.pvalue_ > 0.05, test.pulls_.round()
    (True, array([1.]))
    """

    up: Any = None
    down: Any = None
    _: KW_ONLY
    up_weight: Any = None
    down_weight: Any = None

    @property
    def fingerprint(self) -> str:
        """What a stored null knows it by."""
        digests = (
            f"{name}={digest_table(as_columns(as_table(value, name)))[:16]}"
            for name, value in self._given().items()
        )
        return f"ShapeNuisance({', '.join(digests)})"

    def carried(self, carry: Callable[[Any], Table]) -> Self:
        """Return it with its rows passed through the steps of a pipeline."""
        given = self._given()
        carried = {key: carry(given[key]) for key in ("up", "down") if key in given}
        return replace(self, **given | carried)

    def samples(self, reference: Rows, weights: Array | None) -> list[tuple[Array, Array]]:
        """Return the checked values and masses at +1σ and at -1σ, given X in input order."""
        given = self._given()
        if not given or len(given) % 2 or ("up" in given) != ("down" in given):
            raise ValueError("ShapeNuisance needs up and down, or up_weight and down_weight.")
        samples = []
        for name in "up", "down":
            rows = shifted_rows(reference, given[name]) if name in given else reference
            own = given.get(f"{name}_weight", np.ones(len(rows)) if weights is None else weights)
            own = as_array(own).astype(np.float64)
            if own.shape != (len(rows),) or not (np.isfinite(own).all() and own.sum() > 0):
                raise ValueError(
                    f"ShapeNuisance needs {name}_weight with a finite weight for each of "
                    f"{len(rows):,} rows, and a positive sum; got shape {own.shape}. It can be "
                    "left out if X is unweighted, or has as many rows."
                )
            samples.append((rows.values, own / own.sum()))
        return samples

    def _given(self) -> dict[str, Any]:
        """Return the arguments that were given, with any named weights taken from their rows."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        for rows, key in ("up", "up_weight"), ("down", "down_weight"):
            if isinstance(given.get(key), str):
                if rows not in given:
                    raise ValueError(
                        f"{key} can name only a column of {rows}. Without {rows}, pass the "
                        f"weights themselves, as {key}=X[{given[key]!r}], and drop that column."
                    )
                (given[rows],), named = take_named([as_table(given[rows], rows)], {key: given[key]})
                given |= named
        return given

    def __repr__(self) -> str:
        given = (
            f"{name}={value!r}"
            if isinstance(value, str)
            else f"{name}=<{np.shape(value)[0]:,} rows>"
            for name, value in vars(self).items()
            if value is not None
        )
        return f"ShapeNuisance({', '.join(given)})"

    def __sklearn_clone__(self) -> Self:
        # It is never changed, and the members of a scan share its fit if it stays one object.
        return self


Nuisance = RateNuisance | ShapeNuisance


def read_nuisances(nuisances: Any, n_expected: float | None) -> Sequence[Nuisance]:
    """Check the ``nuisances`` parameter of a test."""
    nuisances = [nuisances] if isinstance(nuisances, Nuisance) else nuisances or []
    if not isinstance(nuisances, Sequence) or not all(isinstance(n, Nuisance) for n in nuisances):
        raise TypeError(
            f"nuisances must be a list of RateNuisance and ShapeNuisance; got {nuisances!r}."
        )
    if n_expected is None and any(isinstance(own, RateNuisance) for own in nuisances):
        raise ValueError("A RateNuisance needs n_expected. Without it the rate is free already.")
    return nuisances
