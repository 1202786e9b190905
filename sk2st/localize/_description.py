"""The columns that set a region apart, in words."""

from typing import Any

import numpy as np
from scipy import sparse

from .._types import Array
from ..samples import Rows

_MOST_COLUMNS = 4
_MOST_BOUNDED = 10
# The rows are shuffled, and more than these would change no word.
_ENOUGH = 100_000
_RANGE = 0.02, 0.5, 0.98


class Describer:
    """Compares some of the rows with all the others, column by column."""

    def __init__(self, rows: Rows) -> None:
        self.names, self.matrix = rows.matrix_names, rows.matrix
        # Moments are taken about a central value and in each column's own unit, so that they
        # neither cancel nor overflow.
        self.centre = self.reach = None
        if sparse.issparse(self.matrix):
            unit = abs(self.matrix).max(axis=0).toarray().ravel()
        else:
            # Sorting first is quicker than selecting alone.
            low, self.centre, high = np.quantile(np.sort(self.matrix[:1000].T), _RANGE, 1)
            # One wild value would otherwise set its column's scale, and hide the column.
            self.reach = np.where(high > low, 2 * (high - low), np.inf)
            ends = [end(self.matrix[:_ENOUGH], axis=0) - self.centre for end in (np.min, np.max)]
            unit = np.minimum(np.abs(ends).max(axis=0), self.reach)
        self.unit = np.where(unit > 0, unit, 1)
        self.mean, self.variance = self._moments(self.matrix[:_ENOUGH])

    def _moments(self, matrix: Any) -> tuple[Array, Array]:
        ones = np.full(matrix.shape[0], 1 / matrix.shape[0])
        if self.reach is None:
            matrix = matrix @ sparse.diags(1 / self.unit)
            squares = ones @ matrix.multiply(matrix)
        else:
            matrix = matrix - self.centre
            matrix.clip(-self.reach, self.reach, out=matrix)
            matrix /= self.unit
            squares = np.einsum("ij,ij->j", matrix, matrix) / len(ones)
        mean = ones @ matrix
        return mean, np.maximum(squares - mean**2, 0)

    def __call__(self, members: Array) -> tuple[list[Any], str]:
        """Return the columns that stand out most on these rows, and a phrase for them."""
        mean, variance = self._moments(self.matrix[members[:: 1 + len(members) // _ENOUGH]])
        overall = np.where(self.variance > 1e-15, self.variance, np.inf)
        others = max(self.matrix.shape[0] - len(members), 1) / self.matrix.shape[0]
        shifts = (mean - self.mean) / others / np.sqrt(overall)
        strength, words = np.abs(shifts), (shifts > 0, "high", "low")
        if strength.max() < 0.5:
            # A core or a shell differs in spread alone.
            ratios = np.where(np.isfinite(overall), variance / overall, 1)
            strength, words = np.abs(np.log(ratios + 1e-3)), (ratios > 1, "extreme", "central")
        strong = np.flatnonzero(strength >= max(0.5, strength.max() / 2))
        chosen = strong[np.argsort(-strength[strong], kind="stable")[:_MOST_COLUMNS]].tolist()
        columns = [self.names[column] for column in chosen] if self.names else chosen
        is_more, more, less = words
        phrases = [
            f"{name if isinstance(name, str) else f'x{name}'} {more if is_more[column] else less}"
            for name, column in zip(columns, chosen, strict=True)
        ]
        return columns, ", ".join(phrases) or "no single column"


def bounds(rows: Rows, members: Array, notable: list[Any]) -> dict[Any, tuple[float, float]]:
    """Return the range of some rows in each column; of many columns, in the notable ones."""
    names = rows.matrix_names or range(rows.matrix.shape[1])
    chosen = names if len(names) <= _MOST_BOUNDED else notable
    values = rows.in_own_units.matrix[members][:, [names.index(name) for name in chosen]]
    values = values.toarray() if sparse.issparse(values) else values
    ranges = zip(values.min(axis=0).tolist(), values.max(axis=0).tolist(), strict=True)
    return dict(zip(chosen, ranges, strict=True))
