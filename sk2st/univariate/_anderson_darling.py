"""The Anderson-Darling test."""

from typing import Any

import numpy as np

from .._types import Array
from ..calibration import Statistic
from ..samples import Rows
from ._base import BaseUnivariateTest
from ._distance import QuadraticDistance


class AndersonDarlingTest(BaseUnivariateTest):
    """The two-sample Anderson-Darling test, column by column.

    The statistic is A² = n_x n_y / N × ∫ (F_Y - F_X)² / (H (1 - H)) dH for each column, with H
    the pooled distribution function [1]_: the squared gap, in units of its variance. It sees
    shifts, changes of spread and differences in the tails, in any units, and is the best first
    choice for one column. It is weak on narrow bumps in the bulk, and misses whatever lies
    between columns.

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
    CramerVonMisesTest : Gives the tails less weight.
    MoranTest : For narrow bumps and gaps.

    References
    ----------
    .. [1] Pettitt (1976). A two-sample Anderson-Darling rank statistic. Biometrika 63, 161.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import AndersonDarlingTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 200))
    >>> AndersonDarlingTest(random_state=0).fit(X, 2 * Y).pvalue_
    0.001
    """

    def _bind(self, state: None, rows: Rows) -> Statistic:
        return AndersonDarling(rows.values)

    def misfit(self, ordered: Array, model: Any) -> Array:
        """Return the statistic of each row of sorted values against a distribution."""
        n = ordered.shape[1]
        below, above = model.log_tails(ordered)
        return -n - (below + above[:, ::-1]) @ np.arange(1.0, 2 * n, 2) / n

    def misfit_limit(self, observed: Array, n: int) -> Array:
        """Return the asymptotic log p-values of `misfit`."""
        return AndersonDarling.continuous_limit(observed, n)


class AndersonDarling(QuadraticDistance):
    """The Anderson-Darling statistic of each column."""

    eigenvalues = 1 / (np.arange(1, 41) * np.arange(2, 42))
    mean = 1.0

    @staticmethod
    def emphasis(pooled: Array) -> Array:
        return 1 / (pooled * (1 - pooled))
