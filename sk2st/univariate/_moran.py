"""Moran's spacings test."""

from copy import copy
from typing import Any, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, gammaln, log_ndtr, polygamma

from .._types import Array
from ..calibration import Statistic
from ..calibration._asymptotic import require_rows
from ..calibration._strata import chances
from ..design._units import Units
from ..geometry._ecdf import log_spacings, sort_columns
from ..samples import Rows, Sample
from ._base import BaseUnivariateTest
from ._models import LOG_RULED_OUT
from ._sweep import Sweep

_LARGE_STRATUM = 20


class MoranTest(BaseUnivariateTest):
    """Moran's spacings test in a two-sample form, column by column.

    It adapts the one-sample test [1]_ to how unevenly Y's rows are spaced among X's. The
    statistic is -Σ log((S_i + 1) / (N + 1)), where S_i rows of X lie in the i-th of the n_y + 1
    intervals between rows of Y. Within a run of ties, Y's rows count as evenly spread. It sees
    narrow clumps, gaps and ripples wherever they are, best against a large reference. It is much
    weaker than the other tests on smooth shifts, weaker still with ``groups`` of unequal sizes,
    and misses whatever lies between columns.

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
    AndersonDarlingTest : Much stronger on smooth changes.
    ChiSquareTest : For bumps of a known width, and for categories.

    References
    ----------
    .. [1] Moran (1951). The random division of an interval, part II. Journal of the Royal
       Statistical Society B 13, 147.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import MoranTest
    >>> rng = np.random.default_rng(0)
    >>> X, Y = rng.random(2000), rng.random(200)
    >>> MoranTest(random_state=0).fit(X, np.round(Y, 2)).pvalue_
    0.001
    """

    def _bind(self, state: None, rows: Rows) -> Statistic:
        return Moran(rows.values)

    def misfit(self, ordered: Array, model: Any) -> Array:
        """Return the statistic of each row of sorted values against a distribution."""
        logs = _log_spacings(*model.log_tails(ordered))
        # Tied values share the spacing that leads up to them.
        for i in np.flatnonzero((ordered[:, 1:] == ordered[:, :-1]).any(axis=1)):
            _, first, counts = np.unique(ordered[i], return_index=True, return_counts=True)
            logs[i, :-1] = np.repeat(logs[i, first] - np.log(counts), counts)
        return -logs.sum(axis=1)

    def misfit_limit(self, observed: Array, n: int) -> Array:
        """Return the asymptotic log p-values of `misfit`."""
        require_rows(n, 5, "rows")
        return np.array([_log_tail(value, n + 1) for value in observed])


class Moran(Sweep):
    """Moran's statistic of each column."""

    def __init__(self, values: Array) -> None:
        self.width = values.shape[1]
        self.order = np.empty(values.shape[::-1], np.uint32)
        self.ends, self.lengths = np.ones(self.order.shape, bool), np.ones(len(values))
        for block, order, ordered in sort_columns(values):
            self.order[block], self.ends[block, :-1] = order, ordered[:, 1:] != ordered[:, :-1]

    def __call__(self, labels: Array) -> Array:
        normalizers = (self.n_y(labels) + 1) * np.log(self.order.shape[1] + 1)
        return normalizers[:, None] - log_spacings(labels, self.order, self.ends, self.lengths)

    def of_units(self, units: Units) -> Self:
        other = super().of_units(units)
        other.lengths = np.bincount(units.of_row, self.lengths) / units.sizes
        return other

    def stratified(self, sample: Sample) -> Statistic:
        # Each row counts by its chance of being Y's, so Y is evenly spaced under the null.
        stratified, lengths = copy(self), chances(sample)
        stratified.lengths = lengths / lengths.mean()
        # Large strata are swept in turn. Small ones have too few spacings, and are swept as one.
        unit, _, strata = sample.units()
        parts = np.where(np.bincount(strata)[strata] >= _LARGE_STRATUM, strata, -1)[unit]
        by_part = np.argsort(parts[self.order], kind="stable")
        stratified.order = np.take_along_axis(self.order, by_part, axis=1)
        runs = np.take_along_axis(self.ends.cumsum(axis=1) - self.ends, by_part, axis=1)
        stratified.ends = np.ones_like(self.ends)
        stratified.ends[:, :-1] = (np.diff(runs) != 0) | (np.diff(np.sort(parts)) != 0)
        return stratified


def _log_spacings(below: Array, above: Array) -> Array:
    """Return the log probabilities before, between and after sorted values, from their tails."""
    # Differences are taken in the nearer tail, where they do not cancel.
    larger = np.minimum(below[:, 1:], above[:, :-1])
    smaller = np.where(below[:, 1:] <= above[:, :-1], below[:, :-1], above[:, 1:])
    with np.errstate(divide="ignore"):
        between = larger + np.log(-np.expm1(np.minimum(smaller - larger, 0)))
    between[np.isinf(between)] = LOG_RULED_OUT
    return np.hstack([below[:, :1], between, above[:, -1:]])


def _log_tail(value: float, m: int) -> float:
    """Return log P(-Σ log D ≥ value) for m uniform spacings D, by the saddle-point method.

    With a = 1 - t, the moment generating function is Γ(m) Γ(a)^m / Γ(m a).
    """

    def tilted_mean(log_a: float) -> float:
        return m * (digamma(m * np.exp(log_a)) - digamma(np.exp(log_a)))

    if value <= tilted_mean(10):
        return 0.0
    a = np.exp(brentq(lambda log_a: tilted_mean(log_a) - value, -30, 10))
    rate = (1 - a) * value - gammaln(m) - m * gammaln(a) + gammaln(m * a)
    root = np.sign(1 - a) * np.sqrt(2 * max(rate, 0))
    wald = (1 - a) * np.sqrt(m * polygamma(1, a) - m**2 * polygamma(1, m * a))
    # At the mean the correction is 0/0, and negligible beside a p-value near one half.
    return float(log_ndtr(-root - (np.log(wald / root) / root if abs(root) > 0.01 else 0)))
