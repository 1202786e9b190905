"""Changes within the subpopulations that the pooled rows fall into."""

from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import cdist, pdist

from .._types import Array
from ..calibration import Statistic
from ..samples import Rows
from ._base import TableTest
from ._evidence import Evidence, mean, soft_max
from ._sums import Batch
from ._views import SUBSET, Layout, Views, value_axes

# Populations are found among this many rows, along this many axes.
_LINKED_ROWS, _LINKED_AXES = 512, 16
_MAX_POPULATIONS, _LEAST_ROWS, _N_AXES = 16, 20, 4


class MixtureTest(TableTest):
    """A test of the sizes, centres, spreads and correlations of subpopulations.

    Ward's method [1]_ cuts the pooled rows into 2 to 16 populations, where its tree has the
    widest gap. Centres and correlations are compared along four leading axes. It adds little
    where the rows form one cloud. It takes any table as it is, in time linear in the rows.

    Parameters
    ----------
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    See Also
    --------
    DiscrepancyLocalizer : Also says which populations differ.
    default_tests : The portfolio that it belongs to.

    References
    ----------
    .. [1] Ward (1963). Hierarchical grouping to optimize an objective function. Journal of the
       American Statistical Association 58, 236.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import MixtureTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 300, 2))
    >>> X[:100] += 30
    >>> Y[:100] = 30 + 2 * Y[:100]
    >>> MixtureTest(random_state=0).fit(X, Y).pvalue_
    0.001
    """

    def _learn(self, rows: Rows, rng: np.random.Generator) -> Any:
        return rows.shared(Layout), Populations(Views.of(rows).values, rows.shared(value_axes))

    def _bind(self, state: Any, rows: Rows) -> Statistic:
        layout, populations = state
        return Mixture(Views.of(rows, layout).values, populations)


class Populations:
    """The centres of some populations, and their deviations along each axis."""

    def __init__(self, values: Array, axes: Array) -> None:
        axes = axes[:, :_LINKED_AXES] / np.linalg.norm(axes[:, :_LINKED_AXES], axis=0)
        is_narrow = values.shape[1] <= _N_AXES or not axes.size
        self.axes = np.eye(len(axes), min(len(axes), _N_AXES), dtype="f4") if is_narrow else axes
        head = self._placed(values[:SUBSET])
        tree = ward(pdist(head[:_LINKED_ROWS]))
        heights = tree[::-1, 2][: np.clip(len(head) // _LEAST_ROWS, 2, _MAX_POPULATIONS)] + 1e-9
        count = 2 + np.argmax(heights[:-1] / heights[1:])
        members = fcluster(tree, count, "maxclust")
        for _ in range(3):
            present = np.unique(members)
            self.centres = np.array([head[: len(members)][members == k].mean(0) for k in present])
            members = self._nearest(head)
        squares = [np.square(head[members == k] - c).sum(0) for k, c in enumerate(self.centres)]
        sizes = np.bincount(members, minlength=len(squares))[:, None]
        self.deviations = np.sqrt(squares / np.maximum(sizes, 1) + 1e-8).astype(np.float32)

    def locate(self, values: Array) -> tuple[Array, Array]:
        """Return each row's population, and its standardised offsets from the centre."""
        points = self._placed(values)
        members = self._nearest(points)
        return members, np.clip((points - self.centres[members]) / self.deviations[members], -4, 4)

    def _placed(self, values: Array) -> Array:
        # einsum, because BLAS rounds a row by its position, which would split equal rows.
        return np.einsum("ij,jk->ik", values, self.axes)

    def _nearest(self, points: Array) -> Array:
        return cdist(points, self.centres, "sqeuclidean").argmin(axis=1)


class Mixture(Evidence):
    """Standardised differences in the first two moments of each population."""

    name = "mixture"

    def __init__(self, values: Array, populations: Populations) -> None:
        super().__init__(len(values))
        self.numbers, self.populations = values, populations
        self.n_axes = min(populations.axes.shape[1], _N_AXES)

    def read(self, batch: Batch) -> dict[str, Array]:
        chi2 = batch.dense(self._features).reshape(batch.count, len(self.populations.centres), -1)
        sizes, spreads, centres, products = (
            part.reshape(batch.count, -1) for part in np.split(chi2, [1, 2, 2 + self.n_axes], 2)
        )
        return {
            "sizes": mean(sizes),
            "one spread": soft_max(spreads),
            "centres": mean(centres),
            "correlations": mean(products),
        }

    def _features(self, rows: slice) -> Array:
        members, offsets = self.populations.locate(self.numbers[rows])
        first, second = np.triu_indices(self.n_axes, 1)
        squares = np.einsum("ij,ij->i", offsets, offsets) / offsets.shape[1]
        products = offsets[:, first] * offsets[:, second]
        own = np.column_stack([squares**0, squares - 1, offsets[:, : self.n_axes], products])
        features = np.zeros((len(own), len(self.populations.centres), own.shape[1]), np.float32)
        features[np.arange(len(own)), members] = own
        return features.reshape(len(own), -1)
