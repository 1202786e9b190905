"""Changes of the variances."""

from typing import Any

import numpy as np

from .._types import Array
from ..calibration import Statistic
from ..samples import Rows
from ._base import TableTest
from ._evidence import Evidence, mean, soft_max
from ._sums import Batch
from ._views import SUBSET, Layout, Views, ranked, score_axes


class SpreadTest(TableTest):
    """A normal-scores test of scale.

    It compares the variances of normal scores [1]_. It looks at one column, at many, along the
    principal axes, and at the rank of a row's distance from the pooled mean, which follows a
    common change of scale. It misses shifts, and a large one hides a change of spread. It takes
    any table as it is, in time linear in the rows.

    Parameters
    ----------
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    See Also
    --------
    TailTest : For a few rows that lie far out.
    default_tests : The portfolio that it belongs to.

    References
    ----------
    .. [1] Klotz (1962). Nonparametric tests for scale. Annals of Mathematical Statistics 33, 498.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import SpreadTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 200, 10))
    >>> Y *= 1.25
    >>> SpreadTest(random_state=0).fit(X, Y).pvalue_
    0.001
    """

    def _learn(self, rows: Rows, rng: np.random.Generator) -> Any:
        return rows.shared(Layout), rows.shared(score_axes)

    def _bind(self, state: Any, rows: Rows) -> Statistic:
        layout, axes = state
        return Spread(Views.of(rows, layout), axes)


class Spread(Evidence):
    """Standardised differences of mean squares."""

    name = "spread"

    def __init__(self, views: Views, axes: Array) -> None:
        super().__init__(len(views.values))
        self.scores, self.axes, head = views.scores, axes, views.scores[:SUBSET]
        self.skews = np.einsum("ij,ij,ij->j", head, head, head) / len(head)
        self.distances = ranked(views.squared_distances())[0]

    def read(self, batch: Batch) -> dict[str, Array]:
        columns, components, distance = np.split(
            batch.dense(self._features), [len(self.axes), -1], axis=1
        )
        return {
            "one column": soft_max(columns),
            "many columns": mean(columns),
            "one axis": soft_max(components),
            "common scale": distance[:, 0],
        }

    def _features(self, rows: slice) -> Array:
        scores = self.scores[rows]
        # Less its linear part, the square of a two-valued column is constant.
        squares = scores * (scores - self.skews)
        return np.hstack([squares, (scores @ self.axes) ** 2, self.distances[rows, None]])
