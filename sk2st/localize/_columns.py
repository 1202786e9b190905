"""A second view of many columns: the few in which the pooled rows have a dense clump.

Noisy columns drown a clump in a few others. It shows in the pooled rows, so choosing those columns
needs no labels, and spoils no p-value.
"""

from typing import Any

import numpy as np

from .._types import Array
from ..calibration import Statistic
from ..calibration._weighted import WeightedNull
from ..geometry._duplicates import Search
from ..portfolio._bins import coded
from ..rules._boxes import ranked_boxes
from ..rules._variables import Range
from ..samples import Rows, Sample
from ._evidence import PatchEvidence

_FEWEST_COLUMNS, _MOST_COLUMNS, _MOST_CHOSEN, _FITTED_ROWS = 8, 128, 6, 20_000
# In standard deviations; chance gives the best of all boxes about 4.5.
_LEAST_EXCESS = 6
# The second view's evidence counts this much, so that it costs the first little power.
_HANDICAP = 0.6


def clumped_columns(values: Array) -> list[int]:
    """Return the columns of the densest boxes of some shuffled rows, if any stand out."""
    if not _FEWEST_COLUMNS <= values.shape[1] <= _MOST_COLUMNS:
        return []
    rows = Rows(values[:_FITTED_ROWS])
    found = ranked_boxes([*map(Range, coded(rows))], len(rows), _MOST_COLUMNS)
    found.sort(key=lambda box: -box[0])
    least = max(_LEAST_EXCESS, 0.8 * found[0][0]) if found else 0
    sides = (side for excess, box in found if excess >= least for side in box)
    return [*dict.fromkeys(side.variable.part.source for side in sides)][:_MOST_CHOSEN]


def search_in(
    columns: list[int], search: Search, data: Array, k: int, queries: Any = None
) -> tuple[Array, Array]:
    """Search for neighbours in some columns alone."""
    return search(data[:, columns], k, queries=None if queries is None else queries[:, columns])


class EitherView(Statistic):
    """The heaviest patch in all the columns or in a few, each judged by what chance gives it."""

    tolerance = PatchEvidence.tolerance

    def __init__(self, whole: PatchEvidence, part: PatchEvidence) -> None:
        self.views, self.batch_size = (whole, part), whole.batch_size
        labels = whole.local.labellings("views", 32)
        usual = np.quantile([view(labels)[:, 0] for view in self.views], 0.9, axis=1)
        part.weights *= _HANDICAP * (usual[0] / usual[1] if usual.all() else 1)

    def __call__(self, labels: Array) -> Array:
        return np.maximum(*(view(labels) for view in self.views))

    def strongest(self) -> PatchEvidence:
        """Return the view that has the observed value."""
        return max(self.views, key=lambda view: view(view.local.observed)[0, 0])

    def under_weights(self, sample: Sample, null: WeightedNull) -> Statistic:
        return self

    def stratified(self, sample: Sample) -> Statistic:
        return self
