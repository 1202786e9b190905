"""An excess or a hole among a few neighbouring rows."""

import numpy as np

from .._parallel import blocks
from .._types import Array
from ..calibration import Statistic
from ..geometry._cells import Neighbourhoods, neighbourhoods
from ..samples import Rows
from ._base import TableTest
from ._evidence import Evidence, by_rank, likelihood
from ._sums import CHUNK, Batch
from ._views import Layout, Views

_SIZES = {"small": 16, "medium": 48, "large": 144}


class ClusterTest(TableTest):
    """A scan statistic over balls of 16, 48 and 144 neighbouring rows.

    Like a spatial scan [1]_, it finds an excess or a hole in one ball, above all a tight one,
    or small ones in many. It misses faint, broad changes, bumps in a few of many columns, and
    rows with so many copies that they fill a ball. It takes any table as it is, in time close to
    linear in the rows.

    Parameters
    ----------
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    See Also
    --------
    DiscrepancyLocalizer : Also says where the samples differ.
    default_tests : The portfolio that it belongs to.

    References
    ----------
    .. [1] Kulldorff (1997). A spatial scan statistic. Communications in Statistics: Theory and
       Methods 26, 1481.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import ClusterTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 500, 5))
    >>> Y[:30] = 0.5 + 0.1 * Y[:30]
    >>> ClusterTest(random_state=0).fit(X, Y).pvalue_
    0.001
    """

    def _bind(self, state: Layout, rows: Rows) -> Statistic:
        return Clusters(rows.shared(neighbourhoods_of, Views.of(rows, state)))


class Clusters(Evidence):
    """Y's share of each ball."""

    name = "clusters"

    def __init__(self, near: Neighbourhoods) -> None:
        super().__init__(len(near.isolation))
        self.balls, self.priors = near.balls, [*map(by_rank, near.tightness)]

    def read(self, batch: Batch) -> dict[str, Array]:
        statistics = {}
        for size, balls, prior in zip(_SIZES, self.balls, self.priors, strict=True):
            ratios, total = np.zeros((2, batch.count))
            for chunk in blocks(len(balls), CHUNK):
                bounds = np.arange(len(balls[chunk]) + 1) * balls.shape[1]
                chi2 = batch.sets(bounds, balls[chunk].ravel())
                ratios += likelihood(chi2, prior[chunk])
                total += chi2.sum(axis=1)
            statistics[f"one {size} ball"] = np.log1p(ratios)
            statistics[f"many {size} balls"] = total / max(len(balls), 1)
        return statistics


def neighbourhoods_of(rows: Rows, views: Views) -> Neighbourhoods:
    """Return balls of the three sizes, or of a quarter of the rows if that is less."""
    sizes = [max(2, min(size, len(rows) // 4)) for size in _SIZES.values()]
    return neighbourhoods(views.values, sizes)
