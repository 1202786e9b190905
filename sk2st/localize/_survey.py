"""All that the localizer measures before any threshold is chosen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._random import stream
from .._types import Array
from ..calibration._schemes import Exchange
from ..geometry._duplicates import distinct_rows
from ..geometry._label_sums import column_sums
from ..samples import Sample
from ._divergence import signed_discrepancy
from ._neighborhoods import Neighborhoods, Sites
from ._persistence import Landscape
from ._regressors import Counted, Multiplexer, NeighborRegressor, Refitted, Search, predict_shares

# Default neighbour lists stay within the first size where they can; none may pass the second.
_USUAL_ENTRIES, _MOST_ENTRIES = 2**26, 2**28


@dataclass(frozen=True)
class Plan:
    """How to estimate δ̂. None leaves a size to the data, and no repeats means no multiplexer."""

    n_neighbors: int | None
    n_graph_neighbors: int | None
    regressor: Any
    n_repeats: int
    search: Search


class Survey:
    """The sites of a sample, their neighbour graph, and δ̂ on them.

    Attributes
    ----------
    smoother : callable
        Maps labels of shape (rows, B) to Y's shares at the sites, of shape (sites, B).
    shares, signed : ndarray
        The observed share and signed δ̂ at each site.
    variance : ndarray
        The variance of each share when rows are exchanged, over that of one label.
    """

    def __init__(self, sample: Sample, plan: Plan, seed: int) -> None:
        self.sample, self.search, self.seed = sample, plan.search, seed
        self.prior, matrix = sample.n_y / len(sample), sample.rows.matrix
        self.sites = sites = Sites(matrix)
        self.k = k = min(plan.n_neighbors or _default_k(sample, bool(plan.n_repeats)), len(sample))
        # On a line, one chance gap cuts a graph of 15 neighbours in two.
        usual = min(30 if matrix.shape[1] == 1 else 15, max(2, len(sites) // 4))
        degree = min(plan.n_graph_neighbors or usual, len(sites) - 1)
        counts = plan.regressor is None and not plan.n_repeats
        nearest = self._nearest(max(k - 1, degree) if counts else degree)
        self.graph = nearest[:, 1 : degree + 1].copy()
        regressor = NeighborRegressor(k, plan.search) if plan.regressor is None else plan.regressor
        self.smoother: Counted | Refitted
        if counts:
            self.smoother = Counted(sites, Neighborhoods(nearest, sites, k))
            self.regressor = regressor.fit_sites(sites, sample.labels)
            self.shares = self.smoother(sample.labels[:, None])[:, 0]
            concentration = self.smoother.neighborhoods.concentration
        else:
            if plan.n_repeats:
                regressor = Multiplexer(regressor, plan.n_repeats, seed)
            self.smoother = Refitted(sites, matrix, regressor)
            self.regressor = self.smoother.fit(sample.labels)
            self.shares = predict_shares(self.regressor, sites.values)
            concentration = 1 / np.maximum(sites.copies, k)
        self.variance = np.maximum(concentration - 1 / len(sample), 1 / len(sample) ** 2)
        self.signed = signed_discrepancy(self.shares, self.prior)

    @cached_property
    def landscape(self) -> Landscape:
        """The basins of δ̂."""
        return Landscape(self.signed, self.graph)

    def per_row(self, values: Array) -> Array:
        """Give each pooled row, in input order, the value of its site."""
        return values[self.sample.in_input_order(self.sites.of_row)]

    def pilot(self) -> tuple[Array, Array, Array]:
        """Return shares, priors and divergences of labellings that are used for no p-value."""
        sample = self.sample
        least = 16 if sample.strata is None else 64
        count = int(np.clip(2**17 // len(sample), least, max(least, self.smoother.batch_size)))
        seed = int(stream(self.seed, "pilot").integers(2**63))
        labels = Exchange(sample).draw(seed, range(count))
        shares, priors = self.smoother(labels), column_sums(labels) / len(sample)
        in_y = self.sites.count(labels)
        masses = in_y / priors + (self.sites.copies[:, None] - in_y) / (1 - priors)
        heights = np.abs(signed_discrepancy(shares, priors))
        return shares, priors, np.einsum("sb,sb->b", masses, heights) / (2 * len(sample))

    def locate(self, points: Any) -> tuple[Array, Array]:
        """Return the signed δ̂ at some points, and the site that each equals, or -1."""
        values = self.sites.values
        if sparse.issparse(values):
            points = sparse.csr_matrix(points)
            both = sparse.vstack([values, points], format="csr")
        else:
            points = points.toarray() if sparse.issparse(points) else points
            both = np.vstack([values, points])
        site = distinct_rows(both)[1][len(self.sites) :]
        new = site >= len(self.sites)
        site[new] = -1
        signed = self.signed[site]
        if new.any():
            shares = predict_shares(self.regressor, points[new])
            signed[new] = signed_discrepancy(shares, self.prior)
        return signed, site

    def _nearest(self, count: int) -> Array:
        """Return each site, followed by its nearest others."""
        n_sites = len(self.sites)
        own, count = np.arange(n_sites, dtype=np.int32)[:, None], min(count, n_sites - 1)
        if n_sites * count > _MOST_ENTRIES:
            raise ValueError(
                f"{count} neighbours for each of {n_sites:,} rows would not fit in memory. Lower "
                "n_neighbors or n_graph_neighbors, or pass a regressor."
            )
        return np.hstack([own, self.search(self.sites.values, count)[0]]) if count else own


def _default_k(sample: Sample, multiplexed: bool) -> int:
    """Return the cube root of a balanced sample's size, enlarged to hold as many of the rarer."""
    # Counted from each row's chance of being Y's, and so within strata. Sizes vary when groups
    # move, and k must not reveal which labelling was observed.
    scheme = Exchange(sample)
    units = np.diff(scheme.bounds)
    chances = scheme.to_rows(np.repeat(scheme.quotas / units, units))
    balanced = 2 * np.minimum(chances, 1 - chances).sum()
    k = balanced ** (1 / 3)
    if not multiplexed:
        k = max(k, min(k * len(sample) / balanced, 1000, _USUAL_ENTRIES / len(sample)))
    return max(2, round(k))
