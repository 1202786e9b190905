"""The localizer's estimates at each site, which depend on no threshold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._memory import check_memory
from .._parameters import check_size
from .._random import stream
from .._types import Array
from ..calibration._strata import chances
from ..calibration._weighted import WeightedNull
from ..design._support import UnsupportedError
from ..geometry._duplicates import Search, Sites, distinct_rows
from ..geometry._label_sums import column_sums
from ..geometry._neighbors import EXACT_ROWS, TREE_COLUMNS, nearest_by_product
from ..geometry._sparse import stored_like
from ..samples import Sample
from ._divergence import expected_shares, signed_discrepancy
from ._forest import RandomProjectionForest
from ._neighborhoods import Neighborhoods
from ._noise import Noise, Tally
from ._persistence import Landscape
from ._regressors import (
    Counted,
    InCells,
    Multiplexer,
    NeighborRegressor,
    Refitted,
    Weighted,
    predict_shares,
)

# The default k keeps all the neighbour lists within this length where it can.
_USUAL_ENTRIES = 2**26
# A distance, and an index with its copy.
_BYTES_PER_NEIGHBOR = 16
# More sites than this, for each row of a balanced sample or in all, add nothing that the rarer
# sample could resolve.
_SITES_PER_ROW, _FEWEST_SITES = 8, 2048
# Where no search is both quick and exact, this many sites stand for all the rows.
_SITES_OF_LONG_ROWS = 4096


@dataclass(frozen=True)
class Plan:
    """How to estimate δ̂. None leaves a size to the data, and no repeats means no multiplexer."""

    n_neighbors: int | None
    n_graph_neighbors: int | None
    regressor: Any
    n_repeats: int
    search: Search
    is_euclidean: bool
    #: Whether many long rows may be merged, and the columns that the search is confined to.
    may_merge: bool
    columns: list[int] | None = None


class LocalEstimates:
    """The sites of a sample, their neighbour graph, and δ̂ on them.

    Attributes
    ----------
    smoother : callable
        Maps labellings of shape (rows, B) to Y's shares at the sites, of shape (sites, B). With
        event weights, a labelling is given as its contrast, here and in all the methods.
    observed : ndarray of shape (rows, 1)
        The observed labelling.
    shares, signed : ndarray
        The observed share and signed δ̂ at each site.
    chances : ndarray
        Each row's chance of being Y's under the null, given the observed sizes.
    offsets : ndarray
        How far each site's share lies from the prior on average, by strata or weights.
    is_coarse : bool
        Whether a few thousand sites stand for very many rows.
    variance : ndarray
        The variance of each share when rows are exchanged, over that of one label.
    """

    def __init__(self, sample: Sample, plan: Plan, seed: int) -> None:
        self.sample, self.search, self.seed = sample, plan.search, seed
        self.plan = plan
        self.sites = sites = Sites(matrix := sample.rows.matrix)
        self.null = null = None if sample.weights is None else WeightedNull(sample)
        self.observed = (null.observed if null else sample.labels)[:, None]
        n_y = sample.n_expected or sample.n_y
        self.prior = null.chances.mean() if null else n_y / (n_y + sample.n_x)
        # Sizes are counted from the chances, and so within strata. The observed ones vary when
        # groups move, and k must not reveal which labelling was observed.
        chance = null.chances if null else chances(sample)
        if sample.n_expected and not null:
            chance = np.full(len(sample), self.prior)
        n_balanced = 2 * np.minimum(chance, 1 - chance).sum()
        self.chances = np.clip(chance - chance.mean() + self.prior, 0, 1)
        counts = plan.regressor is None and not plan.n_repeats
        if null and not counts:
            raise UnsupportedError(
                "DiscrepancyLocalizer does not support sample_weight with a regressor or with "
                'balance="multiplex". Leave those at their defaults.'
            )
        most_sites = max(_FEWEST_SITES, round(_SITES_PER_ROW * n_balanced))
        is_plain = counts and plan.is_euclidean and not sparse.issparse(matrix)
        is_long = (
            is_plain and plan.may_merge and matrix.shape[1] > TREE_COLUMNS and not plan.columns
        )
        self.is_coarse = is_long and not plan.n_neighbors and len(sites) > EXACT_ROWS
        if self.is_coarse:
            sites.merge(_SITES_OF_LONG_ROWS, nearest_by_product)
        elif counts and not plan.n_neighbors and len(sites) > 2 * most_sites:
            sites.merge(most_sites, plan.search)
        self.counts_dense_rows = is_plain and not sites.merged and not plan.columns
        self.k = k = _choose_k(plan, sites, n_balanced)
        check_size(plan.n_graph_neighbors or 0, "n_graph_neighbors", len(sample) - 1, len(sample))
        # On a line, one chance gap cuts a graph of 15 neighbours in two.
        usual = min(30 if matrix.shape[1] == 1 else 15, max(2, len(sites) // 4))
        degree = min(plan.n_graph_neighbors or usual, len(sites) - 1)
        # Merged sites vary in size, so twice the usual number are searched to find k rows.
        reach = 2 * k * len(sites) // len(sample) if sites.merged else k - 1
        n_searched = min(max(reach, degree) if counts else degree, len(sites) - 1)
        check_memory(
            _BYTES_PER_NEIGHBOR * len(sites) * n_searched,
            f"DiscrepancyLocalizer's {n_searched} neighbours for each of {len(sites):,} rows",
            "Lower n_neighbors or n_graph_neighbors, or pass a regressor.",
        )
        nearest = sites.nearest(n_searched, plan.search)
        self.graph = nearest[:, 1 : degree + 1].copy()
        regressor = NeighborRegressor(k, plan.search) if plan.regressor is None else plan.regressor
        self.smoother: Counted | InCells | Refitted | Weighted
        if counts:
            counted = Counted(sites, neighborhoods := Neighborhoods(nearest, sites, k))
            self.smoother = Weighted(counted, null.weights) if null else counted
            self.regressor = regressor.fit_sites(sites, sample.labels)
            self.shares = self.smoother(self.observed)[:, 0]
            concentration = neighborhoods.concentration
            if sites.merged:
                # Many sites have no row of the rare sample, and chance must not rank them.
                concentration = 1 / np.maximum(sites.copies, neighborhoods.sizes)
        else:
            if plan.n_repeats:
                regressor = Multiplexer(regressor, plan.n_repeats, seed)
            self.smoother = Refitted(sites, matrix, regressor)
            self.regressor = self.smoother.fit(sample.labels)
            if isinstance(regressor, RandomProjectionForest):
                self.smoother = InCells(sites, self.regressor.apply(sites.values))
            self.shares = predict_shares(self.regressor, sites.values)
            concentration = 1 / np.maximum(sites.copies, k)
        self.variance = np.maximum(concentration - 1 / len(sample), 1 / len(sample) ** 2)
        self.offsets = np.zeros(len(sites))
        if isinstance(self.smoother, Weighted):
            self.offsets = self.smoother.expected - self.prior
            self.variance *= self.smoother.inflation
        elif np.ptp(chance):
            labels = self.labellings("offsets", 64)
            self.offsets = self.smoother(labels).mean(axis=1) - labels.mean()
        self.expected = expected_shares(self.offsets, self.prior)[:, 0]
        self.signed = signed_discrepancy(self.shares, self.expected)

    @cached_property
    def noise(self) -> Noise:
        """What chance does to the shares."""
        labels = self.labellings("pilot", 16 if self.sample.strata is None else 64)
        pilot = self.tally(labels)
        pilot = pilot._replace(masses=self.masses(labels, pilot.priors))
        return Noise(pilot, self.offsets, self.variance)

    @cached_property
    def chance_tally(self) -> Tally:
        """More labellings that are used for no p-value."""
        return self.tally(self.labellings("scales", 32))

    @cached_property
    def landscape(self) -> Landscape:
        """The basins of δ̂."""
        return Landscape(self.signed, self.graph)

    def per_row(self, values: Array) -> Array:
        """Give each pooled row, in input order, the value of its site."""
        return values[self.sample.in_input_order(self.sites.of_row)]

    def tally(self, labels: Array) -> Tally:
        """Return what the sites see of some labellings."""
        if isinstance(self.smoother, Counted):
            return self.tally_of_counts(self.sites.count(labels))
        priors, shares = self._priors(labels), np.ascontiguousarray(self.smoother(labels))
        masses = self.masses(labels, priors) if self.sites.merged else None
        return Tally(shares, np.ones(len(shares)), priors, masses)

    def tally_of_counts(self, in_y: Array) -> Tally:
        """Return the same from Y's rows at each site, if neighbours are counted."""
        assert isinstance(self.smoother, Counted)
        priors = self._priors(in_y)
        masses = self._balanced(in_y, priors) if self.sites.merged else None
        return Tally(*self.smoother.neighborhoods.fractions(in_y), priors, masses)

    def _priors(self, counts: Array) -> Array:
        if self.null or self.sample.n_expected:
            return np.full(counts.shape[1], self.prior)
        return column_sums(counts) / len(self.sample)

    def residuals(self) -> tuple[Array, Array]:
        """Return each row's label less its chance, and the variance of that under the null."""
        if not self.null:
            return self.sample.labels - self.chances, self.chances * (1 - self.chances)
        unit = 2 * self.null.weights.mean()
        return self.null.observed / unit, self.null.weights.prod(axis=1) / unit**2

    def masses(self, labels: Array, priors: Array) -> Array:
        """Return the rows at each site, weighted so that each sample counts for half of all."""
        if self.null:
            return self.sites.count(abs(labels)) * len(labels) / 2
        return self._balanced(self.sites.count(labels), priors)

    def _balanced(self, in_y: Array, priors: Array) -> Array:
        return (in_y / priors + (self.sites.copies[:, None] - in_y) / (1 - priors)) / 2

    def locate(self, points: Any) -> tuple[Array, Array]:
        """Return the signed δ̂ at some points, and the site that each equals, or -1."""
        values = self.sites.values
        if self.sites.merged:
            site = self.nearest_site(points)
            return self.signed[site], site
        points = stored_like(points, values)
        stack = sparse.vstack if sparse.issparse(values) else np.vstack
        site = distinct_rows(stack([values, points]))[1][len(self.sites) :]
        new = site >= len(self.sites)
        site[new] = -1
        signed = self.signed[site]
        if new.any() and self.null:
            signed[new] = self.signed[self.nearest_site(points[new])]
        elif new.any():
            shares = predict_shares(self.regressor, points[new])
            near = self.nearest_site(points[new]) if self.offsets.any() else 0
            signed[new] = signed_discrepancy(shares, self.expected[near])
        return signed, site

    def labellings(self, purpose: str, least: int) -> Array:
        """Return ``least`` or more random labellings that are used for no p-value."""
        count = np.clip(2**17 // len(self.sample), least, max(least, self.smoother.batch_size))
        seed = int(stream(self.seed, purpose).integers(2**63))
        labels = (self.null or self.sample).scheme().draw(seed, range(count))
        return self.null.contrasts(labels) if self.null else labels

    def nearest_site(self, points: Any) -> Array:
        """Return the site that is nearest to each point."""
        return self.search(self.sites.values, 1, queries=points)[0][:, 0]


def _choose_k(plan: Plan, sites: Sites, n_balanced: float) -> int:
    """Return the given k, or a balanced size's cube root, enlarged to hold as many rare rows."""
    n_rows, k = len(sites.of_row), n_balanced ** (1 / 3)
    if plan.n_neighbors:
        # A neighbourhood of all the rows that are counted is the same everywhere.
        counted = round(n_balanced) if plan.n_repeats else n_rows
        check_size(plan.n_neighbors, "n_neighbors", counted - 1, n_rows)
        return plan.n_neighbors
    if not plan.n_repeats:
        most = _USUAL_ENTRIES / n_rows
        if sites.merged:
            most = _USUAL_ENTRIES / 2 * n_rows / len(sites) ** 2
        k = max(k, min(k * n_rows / n_balanced, most))
    return max(2, round(k))
