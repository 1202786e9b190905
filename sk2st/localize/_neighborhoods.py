"""Y's share of the k nearest rows, counted on sites: the distinct rows, with their copies.

Where a site straddles the k-th place, each of its copies counts in part. That is the mean over
all ways to break the tie, so equal rows get equal shares and favour neither sample.
"""

import numpy as np

from .._types import Array
from ..geometry._duplicates import Sites, among_nearest
from ..geometry._label_sums import set_sums


class Neighborhoods:
    """The k rows nearest to each of some points, given their ``nearest`` sites in order.

    Where those sites hold fewer than k rows, all of them count.
    """

    def __init__(self, nearest: Array, sites: Sites, k: int) -> None:
        self.k, nearest = k, nearest[:, :k]
        copies = sites.copies[nearest]
        taken = among_nearest(copies, k)
        self.sizes, is_whole = taken.sum(axis=1), taken == copies
        self.wholes = np.append(0, is_whole.sum(axis=1).cumsum()), nearest[is_whole]
        at = np.nonzero(~is_whole & (taken > 0))
        self.straddling, self.last, self.part = at[0], nearest[at], taken[at] / copies[at]
        unfilled = np.bincount(self.straddling, taken[at] * (1 - self.part), len(nearest))
        #: The sum of the squared weights of the rows, which is 1/k without ties.
        self.concentration = (self.sizes - unfilled) / self.sizes**2

    def fractions(self, counts: Array) -> tuple[Array, Array]:
        """Return Y's rows, of shape (points, B), and all rows, from Y's rows at each site."""
        sums, some = set_sums(*self.wholes, counts, np.min_scalar_type(self.k)), self.straddling
        if len(some):
            sums = sums.astype(float)
            sums[some] = np.minimum(sums[some] + self.part[:, None] * counts[self.last], self.k)
        return sums, self.sizes.astype(float)

    def shares(self, counts: Array) -> Array:
        """Return the one over the other."""
        sums, sizes = self.fractions(counts)
        return sums / sizes[:, None]

    def means(self, totals: Array) -> Array:
        """Return the means of any real numbers, from their totals at each site."""
        sums = set_sums(*self.wholes, totals, np.float64)
        sums[self.straddling] += self.part[:, None] * totals[self.last]
        return sums / self.sizes[:, None]
