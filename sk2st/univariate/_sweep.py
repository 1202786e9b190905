"""What the statistics that walk along sorted columns have in common."""

from copy import copy
from typing import Self

from .._types import Array
from ..calibration import Statistic
from ..design._units import Units
from ..geometry._label_sums import column_sums

# From here on the rows' labels outgrow the cache, and each step would wait for memory.
_MANY_ROWS = 2**15


class Sweep(Statistic):
    """A statistic that reads the labels in each column's sort order."""

    #: For each column, where each step finds its label.
    order: Array
    #: The rows that each label stands for, if they are bundled.
    sizes: Array | None = None

    @property
    def takes_units(self) -> bool:
        return self.order.shape[1] >= _MANY_ROWS

    def of_units(self, units: Units) -> Self:
        other = copy(self)
        other.order, other.sizes = units.of_row.astype(self.order.dtype)[self.order], units.sizes
        return other

    def n_y(self, labels: Array) -> Array:
        """Return the rows that each labelling gives to Y."""
        return column_sums(labels) if self.sizes is None else self.sizes.astype(float) @ labels
