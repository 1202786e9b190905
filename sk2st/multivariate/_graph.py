"""The nearest-neighbour graph of the pooled rows, and its edge counts under relabelling."""

from typing import Any

import numpy as np
from scipy import sparse

from .._compiled import compiled
from .._memory import batch_length
from .._parallel import blocks
from .._types import Array
from ..geometry._duplicates import Search, Sites, among_nearest
from ..geometry._label_sums import weighted_sums

# About a tenth of a second of compiled work for a batch of labellings.
_EDGES_AT_ONCE = 2**20


class NeighborGraph:
    """Edges from each row to its k nearest, with weights that sum to one.

    Equal rows form one site. Where only some of a site's rows fit among the k, all of them share
    those places, so that no tie is broken.
    """

    def __init__(self, data: Any, k: int, search: Search) -> None:
        self.sites = sites = Sites(data)
        self.neighbors = sites.nearest(k, search)
        # Column 0 is the site itself, where a row's copies are its nearest neighbours.
        others = sites.copies[self.neighbors]
        others[:, 0] -= 1
        #: The weight of the edge from one row of a site to one row of each neighbour.
        self.weights = among_nearest(others, k) / np.maximum(others, 1) / (k * len(self))
        outgoing = self.weights * sites.copies[:, None]
        incoming = np.bincount(self.neighbors.ravel(), outgoing.ravel())
        self.degrees = (1 / len(self) + incoming - self.weights[:, 0])[sites.of_row]

    def __len__(self) -> int:
        return len(self.sites.of_row)

    def count(self, labels: Array) -> tuple[Array, Array]:
        """Return for each labelling the weight of the edges within Y, and of the ends in Y.

        Labels may be real numbers, and an edge then counts by the product of its ends.
        """
        counts, within = self.sites.count(np.ascontiguousarray(labels)), np.zeros(labels.shape[1])
        for part in blocks(len(counts), max(1, _EDGES_AT_ONCE // self.neighbors.shape[1])):
            within += _within(counts, self.neighbors[part], self.weights[part])
        if labels.dtype.kind == "f" and self.sites.tied:
            # A row's edge to itself was taken off as its label, which should be its square.
            within += self.weights[self.sites.of_row, 0] @ (labels - labels**2)
        return within, weighted_sums(labels, self.degrees[:, None])[:, 0]

    def cumulants(self, n_y: int, weight: float) -> tuple[float, float, float]:
        """Return three cumulants of (edges within Y) - weight × (ends in Y), if no rows are equal.

        It is a quadratic form in the labels plus a linear one. The mean and the variance are
        exact under permutation; the third cumulant takes the labels to be independent.
        """
        n, k = len(self), self.neighbors.shape[1] - 1
        share, edge = n_y / n, 1 / (n * k)
        label_variance = share * (1 - share)
        skew = (1 - 2 * share) / np.sqrt(label_variance)
        starts = np.arange(0, n * k + 1, k)
        directed = sparse.csr_array(
            (np.full(n * k, edge), self.neighbors[:, 1:].ravel(), starts), shape=(n, n)
        )
        A = (directed + directed.T) / 2
        hubs, squares = self.degrees - 2 / n, A.power(2).sum(axis=1)
        linear = ((n_y - 1) / (n - 2) - weight) * hubs * np.sqrt(label_variance)
        mean = n_y * (n_y - 1) / (n * (n - 1)) - 2 * weight * share
        pairs = n_y * (n_y - 1) * (n - n_y) * (n - n_y - 1) / (n * (n - 1) * (n - 2) * (n - 3))
        quadratic = 2 * squares.sum() - hubs @ hubs / (n - 2) - 2 / (n * (n - 1))
        variance = pairs * quadratic + linear @ linear * n / (n - 1)
        parts = blocks(n, batch_length(12 * min(n, 4 * k**2), 1024))
        triangles = sum((A[part] @ A).multiply(A[part]).sum() for part in parts)
        third = (
            label_variance**3 * (8 * triangles + 4 * skew**2 * (A.data**3).sum())
            + 12 * skew * label_variance**2 * linear @ squares
            + 6 * label_variance * linear @ (A @ linear)
            + skew * (linear**3).sum()
        )
        return mean, variance, third


@compiled()
def _within(counts: Array, neighbors: Array, weights: Array) -> Array:
    """Sum weight × count × neighbour's count over some sites, leaving out each row with itself."""
    totals, near = np.zeros(counts.shape[1]), np.empty(counts.shape[1])
    for i in range(len(neighbors)):
        for b in range(len(near)):
            near[b] = -weights[i, 0]
        for j in range(neighbors.shape[1]):
            weight, other = weights[i, j], counts[neighbors[i, j]]
            if weight:
                for b in range(len(near)):
                    near[b] += weight * other[b]
        own = counts[neighbors[i, 0]]
        for b in range(len(near)):
            totals[b] += near[b] * own[b]
    return totals
