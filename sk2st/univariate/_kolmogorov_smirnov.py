"""The Kolmogorov-Smirnov test."""

from typing import Any

import numpy as np

from .._types import Array
from ..calibration import Statistic
from ..calibration._asymptotic import require_rows
from ..calibration._laws import log_kolmogorov
from ..geometry._ecdf import SUPREMUM
from ..samples import Rows
from ._base import BaseUnivariateTest
from ._distance import MIN_ROWS_FOR_LAW, EcdfDistance


class KolmogorovSmirnovTest(BaseUnivariateTest):
    """The two-sample Kolmogorov-Smirnov test, column by column.

    The statistic is the largest gap between two empirical distribution functions [1]_. It sees a
    shift or a change of shape in the bulk, in any units. It is weak in the tails and on narrow
    bumps, and misses whatever lies between columns, such as a correlation.

    Each column is sorted once. Time then grows as rows × columns × resamples, and memory as
    rows × columns.

    Parameters
    ----------
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    Attributes
    ----------
    results_ : dict of columns
        For each ``column``: its ``statistic``, ``local_pvalue`` and ``adjusted_pvalue``.
    feature_statistics_, feature_local_pvalues_, feature_pvalues_ : ndarray of shape (n_features,)
        Those three as arrays. The last is adjusted for having tested all the columns.

    See Also
    --------
    AndersonDarlingTest : Stronger in the tails, and usually on shifts.
    SlicedTest : Also sees what lies between columns.

    References
    ----------
    .. [1] Hodges (1958). The significance probability of the Smirnov two-sample test. Arkiv för
       Matematik 3, 469.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import KolmogorovSmirnovTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 200, 3))
    >>> test = KolmogorovSmirnovTest(random_state=0).fit(X, Y + [0, 1, 0])
    >>> test.pvalue_, test.feature_pvalues_ <= 0.01
    (0.001, array([False,  True, False]))
    """

    def _bind(self, state: None, rows: Rows) -> Statistic:
        return KolmogorovSmirnov(rows.values)

    def misfit(self, ordered: Array, model: Any) -> Array:
        """Return the statistic of each row of sorted values against a distribution."""
        n = ordered.shape[1]
        return abs(model.cdf(ordered) - (np.arange(n) + 0.5) / n).max(axis=1) + 0.5 / n

    def misfit_limit(self, observed: Array, n: int) -> Array:
        """Return the asymptotic log p-values of `misfit`."""
        return log_kolmogorov(np.sqrt(n) * observed)


class KolmogorovSmirnov(EcdfDistance):
    """sup |F_Y - F_X| for each column."""

    power = SUPREMUM

    def limit(self, observed: Array, n_x: int, n_y: int) -> Array:
        require_rows(min(n_x, n_y), MIN_ROWS_FOR_LAW)
        # Ties hide some of the gaps, so with them the law errs towards large p-values.
        return log_kolmogorov(np.sqrt(n_x * n_y / (n_x + n_y)) * observed)

    def _weigh(self, ordered: Array) -> Array:
        return ordered[:, 1:] != ordered[:, :-1]
