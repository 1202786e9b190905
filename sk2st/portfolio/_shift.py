"""Changes of the means, and of the shares of categories."""

from typing import Any

import numpy as np

from .._types import Array
from ..calibration import Statistic
from ..samples import Rows
from ._base import TableTest
from ._bins import Coded, coded
from ._evidence import Evidence, as_one_feature, mean, soft_max
from ._sums import Batch
from ._views import Layout, Views, score_axes


class ShiftTest(TableTest):
    """A normal-scores test of location, which also compares the shares of categories.

    It compares the means of normal scores [1]_. It looks for a shift in one column, in many,
    along or across their correlations, and of all in one direction. It misses whatever leaves the
    means alone. It takes any table as it is, in time linear in the rows.

    Parameters
    ----------
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    See Also
    --------
    PrincipalDifferenceTest : Names the columns that moved.
    default_tests : The portfolio that it belongs to.

    References
    ----------
    .. [1] van der Waerden (1952). Order tests for the two-sample problem and their power.
       Indagationes Mathematicae 14, 453.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import ShiftTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 200, 10))
    >>> Y[:, 3] += 0.7
    >>> ShiftTest(random_state=0).fit(X, Y).pvalue_
    0.001
    """

    def _learn(self, rows: Rows, rng: np.random.Generator) -> Any:
        return rows.shared(Layout), rows.shared(score_axes)

    def _bind(self, state: Any, rows: Rows) -> Statistic:
        layout, axes = state
        return Shift(Views.of(rows, layout), axes, [c for c in rows.shared(coded) if c.levels])


class Shift(Evidence):
    """Standardised differences of means."""

    name = "shift"

    def __init__(self, views: Views, axes: Array, categories: list[Coded]) -> None:
        super().__init__(len(views.values))
        self.numbers, self.scores, self.axes = views.values, views.scores, axes
        self.categories = categories

    def read(self, batch: Batch) -> dict[str, Array]:
        columns, components, together = np.split(
            batch.dense(self._features), [len(self.axes), -1], axis=1
        )
        return {
            "one column": soft_max(columns),
            "many columns": mean(columns),
            "all axes": mean(components),
            "a leading axis": soft_max(components, 1 / np.arange(1, components.shape[1] + 1)),
            "all one way": together[:, 0],
            "categories": soft_max(category_shares(self.categories, batch)),
        }

    def _features(self, rows: slice) -> Array:
        scores, together = self.scores[rows], self.numbers[rows].sum(axis=1, keepdims=True)
        return np.hstack([scores, scores @ self.axes, together])


def category_shares(categories: list[Coded], batch: Batch) -> Array:
    """Return what compares with one χ² for each column of categories, as (B, columns)."""
    values = np.zeros((batch.count, len(categories)))
    for j, category in enumerate(categories):
        codes, count = category.frequent(2)
        n_bins = min(count + 1, len(category.counts))
        total = batch.bins(codes[None], n_bins).sum(axis=(1, 2))
        values[:, j] = as_one_feature(total * (n_bins - 1) / n_bins, n_bins - 1)
    return values
