"""The nearest-neighbour test of Schilling and Henze."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np

from .._memory import check_memory
from .._parameters import check_count, check_flag, check_size
from .._random import draw_seed
from .._types import Array
from ..base import BaseTwoSampleTest
from ..calibration import Result, Statistic
from ..calibration._asymptotic import require_rows
from ..calibration._laws import log_chi2
from ..calibration._strata import Recentred
from ..geometry._label_sums import column_sums
from ..geometry._neighbors import Metric, nearest_neighbors
from ..samples import Rows, Sample
from ._graph import NeighborGraph

_MIN_ROWS_FOR_LAW = 100
# Three cumulants alone leave p-values near 5σ too small, by a factor of up to about 2.5.
_SKEW_MARGIN = 1.3


@dataclass(eq=False, repr=False)
class NearestNeighborTest(BaseTwoSampleTest):
    """The nearest-neighbour test of Schilling and Henze.

    The statistic is the share of each row's nearest neighbours that come from its own
    sample [1]_. Its scale adapts to the density, so it sees local structure, clumps and
    differences along a manifold without a bandwidth. It is weaker than `MMDTest` against a small,
    smooth change such as a shift, and it misses columns in small units. The test is one-sided: a
    sample that repeats the other's rows does not reject. Equal rows share their places among the
    neighbours.

    After the neighbour search, time grows as rows × neighbours × resamples, and memory as
    rows × neighbours.

    Parameters
    ----------
    n_neighbors : int or "auto", default="auto"
        "auto" is the square root of the number of pooled rows, up to 20. A number must leave out
        at least one of the other rows.
    balanced : bool, default=False
        Whether to weigh the pairs within each sample by the size of the other. This changes
        nothing at equal sizes, and at unequal ones removes noise that comes from hubs.
    metric : str or callable, default="euclidean"
        A metric of `sklearn.metrics.pairwise_distances`.
    algorithm : {"auto", "exact", "pynndescent"}, default="auto"
        The neighbour search. The p-value is exact with an approximate search too.
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    Attributes
    ----------
    n_neighbors_ : int
        The number of neighbours that was used.

    See Also
    --------
    MMDTest : For shifts and other smooth changes.
    DiscrepancyLocalizer : Also says where the samples differ.

    References
    ----------
    .. [1] Schilling (1986). Multivariate two-sample tests based on nearest neighbors. Journal of
       the American Statistical Association 81, 799.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import NearestNeighborTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 200, 2))
    >>> Y /= np.linalg.norm(Y, axis=1, keepdims=True)
    >>> NearestNeighborTest(random_state=0).fit(X, Y).pvalue_
    0.001
    """

    n_neighbors: int | str = "auto"
    _: KW_ONLY
    balanced: bool = False
    metric: Metric = "euclidean"
    algorithm: str = "auto"

    def _learn(self, rows: Rows, rng: np.random.Generator) -> tuple[int, int]:
        check_flag(self.balanced, "balanced")
        return self._count_neighbors(len(rows)), draw_seed(rng)

    def _count_neighbors(self, n_rows: int) -> int:
        if (k := check_count(self.n_neighbors, "n_neighbors")) is None:
            return min(math.isqrt(n_rows), 20)
        # With all the other rows as neighbours, every labelling ties.
        check_size(k, "n_neighbors", n_rows - 2, n_rows)
        check_memory(
            8 * k * n_rows,
            f"NearestNeighborTest's {k:,} neighbours for each of {n_rows:,} rows",
            "Lower n_neighbors, or use MMDTest for differences at a large scale.",
        )
        return k

    def _bind(self, state: tuple[int, int], rows: Rows) -> Statistic:
        k, seed = state
        # New rows may be fewer than those of the fit.
        k = min(k, self._count_neighbors(len(rows)))
        search = partial(
            nearest_neighbors,
            metric=self.metric,
            algorithm=self.algorithm,
            seed=seed,
            device=rows.device,
        )
        return _SameSample(NeighborGraph(rows.matrix, k, search), self.balanced)

    def _describe(self, result: Result) -> None:
        self.n_neighbors_ = result.test.state[0]


class _SameSample(Statistic):
    """The share of edges within a sample, from the edges within Y and the degrees of its rows."""

    tolerance = 1e-12

    def __init__(self, graph: NeighborGraph, balanced: bool) -> None:
        self.graph, self.balanced = graph, balanced

    def __call__(self, labels: Array) -> Array:
        within_y, ends_in_y = self.graph.count(labels)
        weight = self._weight_of_x(column_sums(labels))
        return (2 * (weight * (1 - ends_in_y) + within_y))[:, None]

    def stratified(self, sample: Sample) -> Statistic:
        return Recentred(self, sample)

    def limit(self, observed: Array, n_x: int, n_y: int) -> Array:
        require_rows(min(n_x, n_y), _MIN_ROWS_FOR_LAW)
        if self.graph.sites.tied:
            raise ValueError(
                "Some rows are equal, and the asymptotic law of NearestNeighborTest does not "
                'hold under ties. Use calibration="permutation" or "splitting".'
            )
        weight = float(self._weight_of_x(n_y))
        mean, variance, third = self.graph.cumulants(n_y, weight)
        if variance < 1e-20:
            return np.zeros(1)
        # Neighbours share neighbours, which skews the count far more than a normal tail allows.
        # The shifted χ² with the same three cumulants tends to the normal law as rows are added.
        z = (observed / 2 - weight - mean) / math.sqrt(variance)
        dof = 8 / max(_SKEW_MARGIN * third / variance**1.5, 1e-3) ** 2
        return log_chi2(dof + z * math.sqrt(2 * dof), dof)

    def _weight_of_x(self, n_y: Array | int) -> Array | float:
        """Return the weight of the edges within X; those within Y have the rest."""
        return (n_y - 1) / max(len(self.graph) - 2, 1) if self.balanced else 0.5
