"""The Cramér-von Mises test."""

from typing import Any

import numpy as np

from .._types import Array
from ..calibration import Statistic
from ..samples import Rows
from ._base import BaseUnivariateTest
from ._distance import QuadraticDistance


class CramerVonMisesTest(BaseUnivariateTest):
    """The two-sample Cramér-von Mises test, column by column.

    The statistic is n_x n_y / N × ∫ (F_Y - F_X)² dH, with H the pooled distribution
    function [1]_. It sees broad differences in the bulk, in any units, usually better than
    Kolmogorov-Smirnov. It is weak in the tails and on narrow bumps, and misses whatever lies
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
    AndersonDarlingTest : Stronger in the tails.
    KolmogorovSmirnovTest : Its statistic reads as a difference in shares of rows.

    References
    ----------
    .. [1] Anderson (1962). On the distribution of the two-sample Cramér-von Mises criterion.
       Annals of Mathematical Statistics 33, 1148.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import CramerVonMisesTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 200))
    >>> CramerVonMisesTest(random_state=0).fit(X, Y + 0.6).pvalue_
    0.001
    """

    def _bind(self, state: None, rows: Rows) -> Statistic:
        return CramerVonMises(rows.values)

    def misfit(self, ordered: Array, model: Any) -> Array:
        """Return the statistic of each row of sorted values against a distribution."""
        n = ordered.shape[1]
        return ((model.cdf(ordered) - (np.arange(n) + 0.5) / n) ** 2).sum(axis=1) + 1 / (12 * n)

    def misfit_limit(self, observed: Array, n: int) -> Array:
        """Return the asymptotic log p-values of `misfit`."""
        return CramerVonMises.continuous_limit(observed, n)


class CramerVonMises(QuadraticDistance):
    """The Cramér-von Mises statistic of each column."""

    eigenvalues = 1 / (np.pi * np.arange(1, 41)) ** 2
    mean = 1 / 6

    @staticmethod
    def emphasis(pooled: Array) -> Array:
        return np.ones_like(pooled)
