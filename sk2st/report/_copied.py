"""Whether a candidate's rows are copies of the reference's, with or without a little noise."""

import numpy as np
from scipy.stats import fisher_exact

from .._types import Array
from ..geometry._neighbors import nearest_neighbors

#: This many rows of each sample are looked up.
N_QUERIES = 500
# A near copy is this many times closer to one row than to any other, whatever the density there.
_CLOSER, _LEVEL = 3, 1e-4


class Originals:
    """The encoded reference, and how often its own rows look like copies of each other."""

    def __init__(self, values: Array) -> None:
        self.values = values
        # A row's nearest is itself.
        self.usual = _copies(self._distances(values[:N_QUERIES], 3)[:, 1:])

    def copied(self, queries: Array) -> Array:
        """Return the shares of near and of exact copies, beyond the usual; 0 if within chance."""
        shares = np.zeros(2)
        for k, both in enumerate(
            zip(_copies(self._distances(queries, 2)), self.usual, strict=True)
        ):
            table = [[own.sum(), (~own).sum()] for own in both]
            if fisher_exact(table, "greater").pvalue < _LEVEL:
                shares[k] = (both[0].mean() - both[1].mean()) / (1 - both[1].mean())
        return shares

    def _distances(self, queries: Array, k: int) -> Array:
        return nearest_neighbors(self.values, k, queries=queries, algorithm="exact")[1]


def _copies(distances: Array) -> Array:
    nearest, second = distances.T
    return np.array([_CLOSER * nearest <= second, nearest <= 1e-5 * np.median(second)])
