"""The Wasserstein test."""

from typing import Any

import numpy as np

from .._types import Array
from ..calibration import Statistic
from ..geometry._rounding import rounding_errors
from ..samples import Rows
from ._base import BaseUnivariateTest
from ._distance import EcdfDistance


class WassersteinTest(BaseUnivariateTest):
    """The Wasserstein (earth mover's) distance test, column by column.

    The statistic is ∫ ``|F_Y - F_X|`` dx [1]_: how far mass must move on average, in the column's
    units. It sees shifts, changes of spread and mass that moved far. Heavy tails drown it, it is
    weak on fine structure, and it misses whatever lies between columns.

    Each column is sorted once. Time then grows as rows × columns × resamples, and memory as
    rows × columns.

    Parameters
    ----------
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    Attributes
    ----------
    results_, feature_statistics_, feature_local_pvalues_, feature_pvalues_
        For each column, as in `KolmogorovSmirnovTest`.

    See Also
    --------
    AndersonDarlingTest : Uses ranks alone, so heavy tails do not drown it.
    SlicedTest : The same distance along random directions, for several columns.

    References
    ----------
    .. [1] Ramdas, García Trillos and Cuturi (2017). On Wasserstein two-sample testing and related
       families of nonparametric tests. Entropy 19, 47.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import WassersteinTest
    >>> X = np.arange(50.0)
    >>> test = WassersteinTest(random_state=0).fit(X, X + 20)
    >>> test.statistic_, test.pvalue_
    (20.0, 0.001)
    """

    def _bind(self, state: None, rows: Rows) -> Statistic:
        return Wasserstein(rows.values)

    def misfit(self, ordered: Array, model: Any) -> Array:
        """Return the statistic of each row of sorted values against a distribution."""
        n = ordered.shape[1]
        return abs(ordered - model.ppf((np.arange(n) + 0.5) / n)).mean(axis=1)


class Wasserstein(EcdfDistance):
    """∫ ``|F_Y - F_X|`` dx for each column."""

    power = 1

    def __init__(self, values: Array) -> None:
        super().__init__(values)
        # The distance is a mean of differences, and either of two distances may be off.
        self.tolerance = 2 * rounding_errors(values)

    def _weigh(self, ordered: Array) -> Array:
        return np.diff(ordered)
