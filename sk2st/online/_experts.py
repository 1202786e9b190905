"""Nearest-neighbour guesses of a row's sample, from a bounded memory of earlier rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._parallel import blocks
from .._types import Array
from ..geometry._pairs import Pairs, Points, Scale
from ..samples._device import Device
from ._cells import Cells, Placing

# Each expert consults n^a of the n remembered rows.
_EXPONENTS = np.array([0.3, 0.5, 0.7, 0.9])
# Half of the experts count only Y's latest rows, so that a late change is not diluted.
_LATEST = 128
# Imaginary neighbours that shrink each guess toward the null.
_PRIOR_NEIGHBORS = 2
# Distances this close tie, so that a value stored in float32 stays beside its float64 self.
_RELATIVE_TIE, _ABSOLUTE_TIE = 1e-3, 1e-6

N_EXPERTS = 2 * len(_EXPONENTS)


@dataclass(frozen=True, eq=False)
class Memory:
    """The latest rows of each sample, oldest first."""

    x: Array
    y: Array
    #: The most rows to keep of each.
    limit: int
    #: What the rows' cells are, if they need not be finite numbers.
    cells: Cells | None = None
    #: How many rows of Y it has ever been given.
    n_y_seen: int = 0

    def __len__(self) -> int:
        return len(self.x) + len(self.y)

    def extended(self, x: Array, y: Array) -> "Memory":
        """Remember more rows, and forget the oldest."""
        kept = (np.concatenate(pair)[-self.limit :] for pair in ((self.x, x), (self.y, y)))
        return Memory(next(kept), next(kept), self.limit, self.cells, self.n_y_seen + len(y))

    def log_ratios(self, values: Array) -> Array:
        """Return each expert's log density ratio of Y to X at each row, as (rows, experts)."""
        if not (len(self.x) and len(self.y) and len(values)):
            return np.zeros((len(values), N_EXPERTS))
        values = self._placing(values)
        parts = [self._count(values[block]) for block in blocks(len(values), 32)]
        density = np.log(np.concatenate(parts) / self._shares + _PRIOR_NEIGHBORS)
        return (density[..., 1:] - density[..., :1]).reshape(len(values), N_EXPERTS)

    def consensus(self, values: Array) -> Array:
        """Return one score a row: the experts' sum, with each one's noise made about equal."""
        precision = np.sqrt(self._neighbors[:, None] * self._shares[1:]).ravel()
        return (self.log_ratios(values) * precision).sum(axis=1)

    @cached_property
    def _neighbors(self) -> Array:
        return np.ceil(len(self) ** _EXPONENTS).astype(np.intp)

    @cached_property
    def _members(self) -> Array:
        """Which remembered rows are X's, Y's and Y's latest, as (rows, 3)."""
        position, n_x = np.arange(len(self)), len(self.x)
        latest = position >= max(n_x, len(self) - _LATEST)
        return np.column_stack([position < n_x, position >= n_x, latest]).astype(np.float32)

    @cached_property
    def _shares(self) -> Array:
        return self._members.sum(axis=0, dtype=np.float64) / max(len(self), 1)

    @cached_property
    def _placing(self) -> Callable[[Array], Array]:
        return Placing(self.cells, np.concatenate([self.x, self.y])) if self.cells else np.asarray

    @cached_property
    def _points(self) -> Points:
        values = self._placing(np.concatenate([self.x, self.y]))
        return Points(values, Scale(values[:: 1 + len(values) // 128], Device()))

    def _count(self, values: Array) -> Array:
        """Count the members of each kind within each expert's radius, as (rows, radii, 3).

        The widest expert reaches nearly half of the memory, where no tree or graph would help.
        Counting by radius also takes tied rows as a block.
        """
        squared = Pairs(Points(values, self._points.scale), self._points).squared32
        radii = np.sort(squared, axis=1).take(self._neighbors - 1, axis=1)
        radii = radii * (1 + _RELATIVE_TIE) + _ABSOLUTE_TIE
        within = (squared[:, None, :] <= radii[:, :, None]).astype(np.float32)
        counts = within.reshape(-1, len(self)) @ self._members
        return counts.reshape(len(values), -1, 3)
