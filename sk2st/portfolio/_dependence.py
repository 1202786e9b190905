"""Changes in how columns depend on each other."""

from itertools import combinations
from typing import Any

import numpy as np

from .._types import Array
from ..calibration import Statistic
from ..samples import Rows
from ._base import TableTest
from ._bins import coded
from ._evidence import Evidence, by_rank, mean, soft_max
from ._pairs import ColumnPairs, choose_pairs
from ._sums import Batch
from ._two_way import Patterns, TwoWayTables
from ._views import SUBSET, Layout, Views, score_axes

# Third-order products are of the columns themselves up to this many, and else of leading axes.
_FEW_COLUMNS, _N_AXES = 10, 8


class DependenceTest(TableTest):
    """A test of correlations, of two-way tables, and of third-order products.

    It looks at one pair of columns, at many, and at whether all correlations grew or shrank.
    Pairs that depend on each other in the pooled rows count for more, and of many only those
    are tested. It sees nothing in one column alone. It takes any table as it is, in time linear
    in the rows.

    Parameters
    ----------
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    See Also
    --------
    StructureTest : For smooth differences of any form, in many columns at once.
    default_tests : The portfolio that it belongs to.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import DependenceTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 300, 10))
    >>> Y[:, 1] = 0.6 * Y[:, 0] + 0.8 * Y[:, 1]
    >>> DependenceTest(random_state=0).fit(X, Y).pvalue_
    0.001
    """

    def _learn(self, rows: Rows, rng: np.random.Generator) -> Any:
        return rows.shared(Layout), rows.shared(score_axes)

    def _bind(self, state: Any, rows: Rows) -> Statistic:
        layout, axes = state
        return Dependence(Views.of(rows, layout), axes, TwoWayTables(rows.shared(coded), len(rows)))


class Dependence(Evidence):
    """Standardised differences in the means of products, and in the counts of cells."""

    name = "dependence"

    def __init__(self, views: Views, axes: Array, tables: TwoWayTables) -> None:
        super().__init__(len(views.values))
        self.scores, self.tables = views.scores, tables
        indices, strength = choose_pairs(self.scores, views.sources)
        self.pairs, self.prior = ColumnPairs(self.scores, indices), by_rank(strength)
        # Each correlation, less what chance would give one of so many pairs.
        n_head, correlations = min(len(self.scores), SUBSET), 2 * self.pairs.halves[:, 0]
        chance = np.sqrt(np.log(max(len(axes), 2)) / n_head)
        excess = np.maximum(abs(correlations) - chance, 0.05 * abs(correlations))
        self.direction = (np.sign(correlations) * excess).astype(np.float32)
        self.emphasis = np.minimum(excess, 2 * chance) / (2 * chance * max(len(excess), 1))
        self.patterns = Patterns(views.bins, indices)
        self.axes, self.triples = _third_order(axes)
        head = self.scores[:SUBSET] @ self.axes
        self.means = (head.T @ head / len(head))[*self.triples[:2]]

    def read(self, batch: Batch) -> dict[str, Array]:
        pairs, triples, together = np.split(
            batch.dense(self._features), [len(self.prior), -1], axis=1
        )
        tables, (bands, pooled) = self.tables(batch), self.patterns(batch)
        return {
            "one correlation": soft_max(pairs, self.prior),
            "many correlations": mean(pairs),
            "the strong correlations": pairs @ self.emphasis,
            "all stronger or weaker": together[:, 0],
            "third order": soft_max(triples),
            "one table": soft_max(tables, self.tables.prior),
            "many tables": mean(tables),
            "one pattern": soft_max(bands),
            "the pooled pattern": soft_max(pooled, self.patterns.prior),
        }

    def _features(self, rows: slice) -> Array:
        first, second, third = (self.axes.T @ self.scores[rows].T)[self.triples]
        first *= second
        first -= self.means[:, None]
        first *= third
        pairs = self.pairs(rows).T
        return np.vstack([pairs, first, self.direction @ pairs]).T


def _third_order(axes: Array) -> tuple[Array, Array]:
    """Return some axes, and triples of them to multiply."""
    n_columns = len(axes)
    base = axes[:, :_N_AXES] if n_columns > _FEW_COLUMNS else np.eye(n_columns, dtype=np.float32)
    indices = range(base.shape[1])
    triples = [(i, i, k) for i in indices for k in indices if k != i] + [*combinations(indices, 3)]
    if 3 < n_columns <= _FEW_COLUMNS:
        # A correlation that varies along the leading axis.
        base = np.hstack([base, axes[:, :1]])
        triples += [(*pair, n_columns) for pair in combinations(indices, 2)]
    return base, np.array(triples, int).reshape(-1, 3).T
