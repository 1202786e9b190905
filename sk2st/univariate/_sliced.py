"""One-dimensional tests on random projections."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logsumexp
from sklearn.utils import check_scalar

from .._memory import check_memory
from .._parameters import check_option
from .._types import Array
from ..base import BaseTwoSampleTest
from ..base._chain import inner_procedure
from ..calibration import PreparedTest, Procedure, Result, Statistic
from ..calibration._strata import within_strata
from ..design._units import Units
from ..geometry._rounding import rounding_errors
from ..samples import Rows, Sample
from ._base import BaseUnivariateTest
from ._chi_square import ChiSquareTest
from ._wasserstein import Wasserstein, WassersteinTest


class Slices(NamedTuple):
    """Unit directions, the point that projects to 0, and what the 1D test learned."""

    directions: Array
    origin: Array
    inner: Any = None

    def project(self, rows: Rows) -> Rows:
        """Return the rows' coordinates along the directions."""
        # Each coordinate is kept twice in float64: as a value, and as a sweep's weight.
        size = 16 * len(rows) * len(self.directions)
        check_memory(size, "SlicedTest's projections", "Lower n_projections.")
        columns = np.ascontiguousarray(self.directions.T)
        if sparse.issparse(rows.matrix):
            return Rows(rows.matrix @ columns - self.origin @ columns)
        # Unlike a BLAS product, einsum rounds equal rows alike, so that they stay tied.
        return Rows(np.einsum("ij,jk->ik", rows.matrix - self.origin, columns))


@dataclass(eq=False, repr=False)
class SlicedTest(BaseTwoSampleTest):
    """The sliced Wasserstein test, or any one-dimensional test along random directions.

    The statistic is the mean [1]_ or the maximum over the directions. It sees shifts, changes of
    spread and changes of correlation, as far as some direction shows them. It misses fine
    structure, differences in a few of many columns, and columns in small units: scale those with
    `make_pipeline`.

    Time grows as rows × projections × (resamples + columns), and memory as rows × projections,
    which may be at most 2²⁸.

    Parameters
    ----------
    test : one-dimensional test or None, default=None
        A `KolmogorovSmirnovTest`, `CramerVonMisesTest`, `AndersonDarlingTest`, `MoranTest`,
        `ChiSquareTest` or `WassersteinTest`. None is the last, which gives the sliced
        Wasserstein distance of order 1. Only its statistic is used.
    n_projections : int, default=100
        The number of directions, which are uniform on the sphere.
    combine : {"mean", "max"}, default="mean"
        The maximum suits a difference that few directions show.
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    Attributes
    ----------
    directions_ : ndarray of shape (n_projections, n_features)
        The unit directions.
    projection_statistics_ : ndarray of shape (n_projections,)
        The statistic along each.

    See Also
    --------
    PrincipalDifferenceTest : Learns one direction, which suits a few of many columns.
    EnergyTest : Sees much the same, with no directions to draw.

    References
    ----------
    .. [1] Rabin, Peyré, Delon and Bernot (2011). Wasserstein barycenter and its application to
       texture mixing. Scale Space and Variational Methods in Computer Vision, 435.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import SlicedTest
    >>> x, y, noise = np.random.default_rng(0).normal(size=(3, 200))
    >>> X, Y = np.c_[x, noise + x], np.c_[y, noise - y]
    >>> test = SlicedTest(random_state=0).fit(X, Y)
    >>> test.pvalue_, test.directions_[test.projection_statistics_.argmax()].shape
    (0.001, (2,))
    """

    test: BaseUnivariateTest | None = None
    n_projections: int = 100
    _: KW_ONLY
    combine: str = "mean"

    def _inner(self) -> Procedure:
        test = WassersteinTest() if self.test is None else self.test
        if not isinstance(test, BaseUnivariateTest):
            raise TypeError(
                "test must be a one-dimensional test, such as KolmogorovSmirnovTest() or "
                f"WassersteinTest(); got {test!r}."
            )
        return inner_procedure(test, self)

    def _learn(self, rows: Rows, rng: np.random.Generator) -> Slices:
        check_scalar(self.n_projections, "n_projections", Integral, min_val=1)
        check_option(self.combine, "combine", ["mean", "max"])
        directions = rng.normal(size=(self.n_projections, rows.matrix.shape[1]))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        procedure, test = self._inner(), self.test
        # Measuring from a row keeps the digits of columns that lie far from 0. Bins with given
        # edges refer to the plain projections.
        has_edges = isinstance(test, ChiSquareTest) and np.ndim(test.bins) > 0
        plain = has_edges or sparse.issparse(rows.matrix)
        slices = Slices(directions, 0 * directions[0] if plain else rows.matrix[0].copy())
        if not isinstance(test, ChiSquareTest):
            return slices
        projected = Sample.unlabelled(slices.project(rows))
        return slices._replace(inner=procedure.prepare(projected, 0).state)

    def _bind(self, state: Slices, rows: Rows) -> Statistic:
        projected = Sample.unlabelled(state.project(rows))
        each = self._inner().fixed(state.inner).prepare(projected, 0).statistic
        if isinstance(each, Wasserstein) and not sparse.issparse(rows.matrix):
            # The projections no longer show how the columns were rounded.
            each.tolerance = 2 * abs(state.directions) @ rounding_errors(rows.matrix)
        return Sliced(each, self.combine)

    def _describe(self, result: Result) -> None:
        test: Any = result.test
        self.directions_ = test.state.directions
        self.projection_statistics_ = PreparedTest(test.statistic.each, test.sample).observed()[0]


class Sliced(Statistic):
    """The mean or the maximum of a statistic that has a value for each projection."""

    def __init__(self, each: Statistic, combine: str) -> None:
        self.each, self.combine = each, combine
        self.batch_size, self.tolerance = each.batch_size, float(np.max(each.tolerance))

    def __call__(self, labels: Array) -> Array:
        return getattr(np, self.combine)(self.each(labels), axis=1, keepdims=True)

    @property
    def takes_weights(self) -> bool:
        return self.each.takes_weights

    @property
    def takes_units(self) -> bool:
        return self.each.takes_units

    def of_units(self, units: Units) -> Statistic:
        return Sliced(self.each.of_units(units), self.combine)

    @property
    def has_law(self) -> bool:
        return self.combine == "max" and self.each.has_law

    def weighted(self, sample: Sample) -> Statistic:
        return Sliced(self.each.weighted(sample), self.combine)

    def stratified(self, sample: Sample) -> Statistic:
        return Sliced(within_strata(self.each, sample), self.combine)

    def limit(self, observed: Array, n_x: int, n_y: int) -> Array:
        # The union bound holds however the projections depend on each other.
        laws = self.each.limit(np.repeat(observed, self.each.width), n_x, n_y)
        return np.minimum(logsumexp(laws, keepdims=True), 0)
