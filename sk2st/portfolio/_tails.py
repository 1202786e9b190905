"""Changes in how far out, how isolated or how clumped rows are."""

from typing import Any

import numpy as np

from .._types import Array
from ..calibration import Statistic
from ..geometry._cells import Neighbourhoods
from ..samples import Rows
from ._base import TableTest
from ._bins import quantile_bins
from ._clusters import neighbourhoods_of
from ._evidence import Evidence, soft_max
from ._sums import Batch
from ._views import Layout, Views, ranked, value_axes


class TailTest(TableTest):
    """A test of the share of rows that lie far out, alone or in clumps.

    Rows are ranked by their Mahalanobis distance, by the distance to their neighbours, and by
    that distance relative to the next ones. It finds outliers, heavy tails and near-copies, and
    misses changes in the bulk. It takes any table as it is, in time close to linear in the rows.

    Parameters
    ----------
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    See Also
    --------
    AndersonDarlingTest : For the tails of one column.
    default_tests : The portfolio that it belongs to.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import TailTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 500, 10))
    >>> Y[:40] *= 3
    >>> TailTest(random_state=0).fit(X, Y).pvalue_
    0.001
    """

    def _learn(self, rows: Rows, rng: np.random.Generator) -> Any:
        return rows.shared(Layout), rows.shared(value_axes)

    def _bind(self, state: Any, rows: Rows) -> Statistic:
        layout, axes = state
        views = Views.of(rows, layout)
        return Tails(views.squared_distances(axes), rows.shared(neighbourhoods_of, views))


class Tails(Evidence):
    """Shares of the rows beyond each of many quantiles."""

    name = "tails"

    def __init__(self, radii: Array, near: Neighbourhoods) -> None:
        super().__init__(len(radii))
        self.scores = ranked(radii)[0][:, None]
        summaries = {"far out": radii, "isolated": near.isolation, "clumped": near.looseness}
        self.binned = {name: quantile_bins(values) for name, values in summaries.items()}

    def read(self, batch: Batch) -> dict[str, Array]:
        distance, spread = batch.dense(self._features).T
        statistics = {"distance": distance, "spread of distance": spread}
        for name, (codes, counts, _) in self.binned.items():
            below = counts.cumsum()[:-1] / len(codes)
            cuts = np.flatnonzero(np.minimum(below, 1 - below) <= 0.2)
            # Each halving of the tail counts alike.
            prior = np.minimum(counts[1:], counts[:-1])[cuts] / np.minimum(below, 1 - below)[cuts]
            chi2 = batch.bins(codes[None], len(counts), np.arange(len(counts))[:, None] <= cuts)
            statistics[name] = soft_max(chi2[:, 0], prior / len(codes))
        return statistics

    def _features(self, rows: slice) -> Array:
        return np.hstack([self.scores[rows], self.scores[rows] ** 2])
