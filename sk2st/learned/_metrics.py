"""Classification metrics of fixed scores, for many labellings at once.

Each is a sum over Y's rows of one term a row, rescaled by the two sizes. All are one-sided: a
classifier that does worse than chance is no evidence of a difference.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import log_ndtr
from scipy.stats import hypergeom, rankdata

from .._types import Array
from ..calibration import Statistic
from ..calibration._combine import standardize
from ..calibration._statistic import OfContrasts, signed
from ..calibration._strata import Recentred
from ..calibration._weighted import WeightedNull
from ..geometry._label_sums import weighted_sums
from ..samples import Sample

#: Each metric from the sums of the terms over X and over Y, and the two sizes.
METRICS: dict[str, Callable[..., Array]] = {
    # Of ranks: the chance that a row of Y scores higher than a row of X, with ties as half.
    "auc": lambda in_x, in_y, n_x, n_y: (in_y - n_y * (n_y + 1) / 2) / (n_y * n_x),
    # Of the rows that the classifier calls Y's: the share that go to their own sample.
    "accuracy": lambda in_x, in_y, n_x, n_y: (n_x - in_x + in_y) / (n_x + n_y),
    # Of the rows where Y is the denser: one minus the mean of the two error rates.
    "misclassification": lambda in_x, in_y, n_x, n_y: (1 + in_y / n_y - in_x / n_x) / 2,
    # Of the scores themselves: the mean estimated log ratio over Y.
    "likelihood_ratio": lambda in_x, in_y, n_x, n_y: in_y / n_y,
}


class Metric(Statistic):
    """A metric of scores that estimate log[p_Y(x) / p_X(x)].

    Parameters
    ----------
    name : str
        One of `METRICS`.
    scores : ndarray of shape (rows,)
        The scores.
    threshold : float
        The score above which a row is more likely Y's, given the sizes of the samples.
    """

    batch_size = 1024

    def __init__(self, name: str, scores: Array, threshold: float) -> None:
        if name == "likelihood_ratio":
            terms, self.tolerance = scores, 1e-11
        elif name == "auc":
            terms = rankdata(scores)
        else:
            terms = scores > (threshold if name == "accuracy" else 0)
        self.name, self.n, self.terms = name, len(scores), terms.astype(np.float64)

    def _of_sum(self, in_y: Array, n_y: Array) -> Array:
        """Return the metric, an increasing linear function of the sum over Y."""
        return METRICS[self.name](self.terms.sum() - in_y, in_y, self.n - n_y, n_y)

    def __call__(self, labels: Array) -> Array:
        in_y, n_y = weighted_sums(labels, np.column_stack([self.terms, np.ones(self.n)])).T
        return self._of_sum(in_y, n_y)[:, None]

    def under_weights(self, sample: Sample, null: WeightedNull) -> Statistic:
        # Each sample counts as its effective number of rows, both in sums and in ranks.
        counts, terms = sample.masses * null.sizes[sample.labels], self.terms
        if self.name == "auc":
            tied = np.unique(terms, return_inverse=True)[1]
            totals = np.bincount(tied, counts)
            terms = (totals.cumsum() - totals / 2 + 0.5)[tied]
        weighted = OfContrasts(self, partial(self._of_contrasts, terms, counts @ terms, null.sizes))
        weighted.tolerance = 1e-11
        return signed(weighted, null)

    def _of_contrasts(self, terms: Array, total: Array, sizes: Array, contrasts: Array) -> Array:
        n_x, n_y = sizes
        in_y = n_y * (total + n_x * terms @ contrasts) / (n_x + n_y)
        return METRICS[self.name](total - in_y, in_y, n_x, n_y)[:, None]

    def stratified(self, sample: Sample) -> Statistic:
        return Recentred(self, sample)

    def limit(self, observed: Array, n_x: int, n_y: int) -> Array:
        at_zero, at_total = self._of_sum(np.array([0.0, self.n]), np.array(n_y))
        in_y = self.n * (observed - at_zero) / (at_total - at_zero)
        return _log_tail_of_sum(in_y, self.terms, n_y)


def _log_tail_of_sum(observed: Array, terms: Array, size: int) -> Array:
    """Return the log chance that ``size`` terms, drawn without replacement, reach a sum."""
    n, (distinct, counts) = len(terms), np.unique(terms, return_counts=True)
    if len(distinct) == 1:
        return np.zeros_like(observed)
    if len(distinct) == 2:
        high = np.round((observed - size * distinct[0]) / np.ptp(distinct))
        return np.minimum(hypergeom.logsf(high - 1, n, counts[1], size), 0)
    # Gaps between the terms make the sum move in steps, so it is lowered by half of a typical one.
    gaps, below = np.diff(distinct), np.cumsum(counts[:-1]) / n
    step = np.average(gaps, weights=gaps * below * (1 - below))
    factor = np.sqrt(size * (n - size) / (n - 1))
    z = (observed - step / 2 - size * terms.mean()) / (factor * terms.std())
    skewness = (standardize(terms, terms) ** 3).mean() * (n - 2 * size) / (n - 2) / factor
    if skewness > 1e-6:
        # Wilson and Hilferty's cube root, for the gamma law with the sum's first three moments.
        z = 6 / skewness * (np.cbrt(1 + skewness * z / 2) - 1) + skewness / 6
    return log_ndtr(-z)
