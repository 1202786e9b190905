"""The principal difference test."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from .._types import Array
from ..base import BaseTwoSampleTest
from ..calibration import Result, Statistic
from ..calibration._cells import unweighted
from ..geometry._rounding import rounding_errors
from ..samples import Rows, Sample
from ..univariate._wasserstein import Wasserstein
from ._directions import best_direction, potential
from ._one_sided import OneSided


class Projection(NamedTuple):
    """A direction, and along it a piecewise linear function that was higher on Y."""

    centre: Array
    direction: Array
    knots: Array
    heights: Array


@dataclass(eq=False, repr=False)
class PrincipalDifferenceTest(BaseTwoSampleTest):
    """Principal differences analysis: a test along the sparse direction of greatest difference.

    On part of the rows it seeks the unit vector that maximises the 2-Wasserstein distance between
    the projected samples, less an L1 penalty [1]_. The statistic is the earth mover's distance
    between the other rows' projections. It sees a change of location, spread or shape along one
    direction, even among many columns, and names the columns involved. It misses differences that
    are spread over many directions, drowned by heavy tails, or in columns with small units: rank
    or scale the columns with `make_pipeline`.

    Time grows as rows × (columns + log rows) × ``max_iter``, and memory as rows × columns.

    Parameters
    ----------
    alpha : float, default=1.5
        The L1 penalty on each column, in standard errors of its mean difference. A shift of
        fewer than that many standard errors leaves a column out. 0 gives a dense direction.
    test_size : float, default=0.5
        The share of rows that is tested.
    max_iter : int, default=30
        The number of gradient steps from each of up to six starts.
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results. ``statistic_`` is made negative
        if the tested rows differ in the opposite way to the training rows.

    Attributes
    ----------
    direction_ : ndarray of shape (n_features,)
        The unit vector, with its largest entry positive.
    support_ : ndarray of bool, of shape (n_features,)
        The columns that it uses. The p-value is for the direction as a whole, not for each.
    n_iter_ : int
        The number of steps taken.

    See Also
    --------
    SlicedTest : For a difference along many directions; it holds no rows out.
    ShiftTest : For means alone, in columns of any units.

    References
    ----------
    .. [1] Mueller and Jaakkola (2015). Principal differences analysis: interpretable
       characterization of differences between distributions. arXiv:1510.08956.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import PrincipalDifferenceTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 400, 50))
    >>> Y[:, 7] *= 2
    >>> test = PrincipalDifferenceTest(random_state=0).fit(X, Y)
    >>> test.pvalue_, int(test.direction_.argmax())
    (0.001, 7)
    """

    alpha: float = 1.5
    _: KW_ONLY
    test_size: float = 0.5
    max_iter: int = 30

    def project(self, X: Any) -> Array:
        """Project rows on ``direction_``.

        Parameters
        ----------
        X : array-like of shape (n_points, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_points,)
            Their coordinates along it.
        """
        return self._read_points(X).values @ self._state.direction

    def _train(self, sample: Sample, rng: np.random.Generator) -> Projection:
        if not (isinstance(self.alpha, Real) and 0 <= float(self.alpha) < np.inf):
            raise ValueError(f"alpha must be a number from 0 up; got {self.alpha!r}.")
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        sample = unweighted(sample)
        centre = np.median(sample.rows.values, axis=0)
        values = sample.rows.values - centre
        X, Y = values[sample.labels == 0], values[sample.labels == 1]
        scale = abs(values).max() or 1.0
        direction = best_direction(X / scale, Y / scale, self.alpha, self.max_iter, rng)
        knots, heights = potential(X @ direction / scale, Y @ direction / scale)
        return Projection(centre, direction, scale * knots, heights)

    def _bind(self, state: Projection, rows: Rows) -> Statistic:
        projected = (rows.values - state.centre) @ state.direction
        witness = np.interp(projected, state.knots, state.heights)
        distance = Wasserstein(projected[:, None])
        # The projections no longer show how the columns were rounded.
        distance.tolerance = 2 * abs(state.direction) @ rounding_errors(rows.values)
        return OneSided(distance, witness)

    def _describe(self, result: Result) -> None:
        self.direction_ = result.test.state.direction
        self.support_ = self.direction_ != 0
        self.n_iter_, self._names = self.max_iter, result.test.sample.rows.matrix_names

    def _details(self) -> list[str]:
        names, used = self._names or range(len(self.support_)), int(self.support_.sum())
        largest = np.argsort(-abs(self.direction_), kind="stable")[: min(used, 5)]
        terms = ", ".join(f"{names[j]!r} ({self.direction_[j]:+.2f})" for j in largest)
        return [f"The direction uses {used} of {len(names)} columns, led by {terms}."]
