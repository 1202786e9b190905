"""The χ² tests of binned counts."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.utils import Tags

from .._parameters import check_option
from .._types import Array
from ..calibration import Statistic
from ..samples import Rows
from ._base import BaseUnivariateTest
from ._binning import DEFAULT_BINS, Cuts, assign_bins, learn_cuts, read_bins
from ._counts import TERMS, Contingency


@dataclass(eq=False, repr=False)
class ChiSquareTest(BaseUnivariateTest):
    """The χ² test of two samples' counts in bins or categories, column by column.

    Both samples are treated as random, as in a contingency table. It sees any difference on the
    scale of a bin, and is the test for categories. It ignores the order of the bins, so it is
    weaker than the ECDF tests on a smooth shift. It misses what happens inside a bin, and
    whatever lies between columns.

    Time grows as rows × columns × resamples, and memory as rows × columns.

    Parameters
    ----------
    statistic : {"pearson", "neyman", "saturated"}, default="pearson"
        The sum over both samples' bins of (O - E)² / E, of (O - E)² / max(O, 1), or of
        2 (E - O + O log(O / E)), which is also called G [1]_. Only the first takes event
        weights, unless there is an ``n_expected``.
    bins : int, array-like or "categories", default=10
        The number of bins with nearly equal pooled counts; or their edges, with one more bin
        for the values beyond each end; or a bin for each distinct value. Text and categorical
        columns always get the last. Tied values share a bin, and empty bins are dropped.
        The default shrinks if it would give each row a bin of its own.
    n_expected : float or None, default=None
        The mean number of rows of Y under the null. If given, the sum is over Y's bins alone,
        with Poisson means E that add up to it, so that a change of rate counts as a difference.
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    Attributes
    ----------
    results_, feature_statistics_, feature_local_pvalues_, feature_pvalues_
        For each column, as in `KolmogorovSmirnovTest`.

    See Also
    --------
    AndersonDarlingTest : Needs no bins, and is stronger on smooth changes.
    GoodnessOfFitTest : Against expected counts in place of a reference.

    References
    ----------
    .. [1] Baker and Cousins (1984). Clarification of the use of chi-square and likelihood
       functions in fits to histograms. Nuclear Instruments and Methods 221, 437.

    Examples
    --------
    >>> from sk2st import ChiSquareTest
    >>> X = ["red"] * 40 + ["green"] * 40
    >>> Y = ["green"] * 40 + ["red"] * 20 + ["blue"] * 20
    >>> test = ChiSquareTest(random_state=0).fit(X, Y)
    >>> round(test.statistic_, 2), test.pvalue_
    (26.67, 0.001)
    """

    statistic: str = "pearson"
    _: KW_ONLY
    bins: Any = DEFAULT_BINS
    n_expected: float | None = None

    def _learn(self, rows: Rows, rng: np.random.Generator) -> list[Cuts]:
        check_option(self.statistic, "statistic", TERMS)
        return learn_cuts(rows, self.bins)

    def _bind(self, state: list[Cuts], rows: Rows) -> Statistic:
        return Contingency(assign_bins(rows, state), self.statistic)

    def misfit(self, ordered: Array, model: Any) -> Array:
        """Return the statistic of each row of sorted values against a distribution."""
        return np.concatenate([self.count_misfit(*self.tally(row, model)) for row in ordered])

    def tally(self, values: Array, model: Any) -> tuple[Array, Array]:
        """Return the counts of some values, and a distribution's probabilities, in each bin."""
        cuts = read_bins(self.bins)
        if cuts is None:
            raise ValueError(
                'bins="categories" needs the model as a dict of expected counts. For a '
                "distribution, give a number of bins or their edges."
            )
        if isinstance(cuts, int):
            edges = np.unique(model.ppf(np.arange(1, cuts) / cuts))
            cuts, on_edges = np.nextafter(edges, np.inf), np.zeros_like(edges)
        else:
            edges = np.asarray(self.bins, dtype=np.float64)
            on_edges = np.append(model.pmf(edges[:-1]), 0)
        below = np.r_[0, model.cdf(edges) - on_edges, 1]
        above = np.r_[1, model.sf(edges) + on_edges, 0]
        # Differences are taken in the nearer tail, where they do not cancel.
        probabilities = np.where(below[:-1] < 0.5, np.diff(below), -np.diff(above))
        counts = np.bincount(cuts.searchsorted(values, side="right"), minlength=len(cuts) + 1)
        return counts, np.maximum(probabilities, 0)

    def count_misfit(self, counts: Array, probabilities: Array) -> Array:
        """Return the one-sample statistic of each row of counts."""
        check_option(self.statistic, "statistic", TERMS)
        counts = np.atleast_2d(counts)
        # A bin that the model rules out counts as very unlikely, which keeps the sum finite.
        total = self.n_expected or counts.sum(axis=1, keepdims=True)
        expected = np.maximum(total * probabilities, 1e-100)
        return TERMS[self.statistic](counts, expected).sum(axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags
