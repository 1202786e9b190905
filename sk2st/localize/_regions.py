"""From δ̂ and thresholds to numbered regions and their table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from .._types import Array
from ._description import Describer, bounds
from ._estimates import LocalEstimates
from ._persistence import Landscape

# A piece was chosen where noise added to its excess, so only this much of that is believed. A gap
# may fall short of it by this many standard errors.
_TRUE_EXCESS, _DEEPEST_DIP = 0.6, 2.5


@dataclass(frozen=True, eq=False)
class Regions:
    """Disjoint sets of sites, numbered from 0."""

    local: LocalEstimates
    #: Each site's region, or -1.
    of_site: Array
    #: Each site's direction, if the regions were found by comparing groups, and not from δ̂.
    signs: Array | None = None

    def __len__(self) -> int:
        return int(self.of_site.max()) + 1

    @classmethod
    def from_clusters(
        cls, local: LocalEstimates, clusters: Array, signs: Array | None = None
    ) -> "Regions":
        """Order clusters by falling contribution to the divergence; -1 is no cluster."""
        regions = cls(
            local, np.unique(np.append(clusters, -1), return_inverse=True)[1][:-1] - 1, signs
        )
        return regions.take(np.argsort(-regions.contributions(), kind="stable"))

    @classmethod
    def of_discrepancy(
        cls, local: LocalEstimates, passes: Array, min_persistence: float, merges_below: bool
    ) -> "Regions":
        """Cluster by persistence, and keep the sites that pass the threshold on δ̂."""
        landscape = (
            local.landscape if merges_below else Landscape(local.signed * passes, local.graph)
        )
        return cls.from_clusters(local, np.where(passes, landscape.clusters(min_persistence), -1))

    @classmethod
    def of_agreement(cls, local: LocalEstimates, max_discrepancy: float) -> "Regions":
        """Return the connected sets of at least k rows under a δ̂, by falling mass."""
        heights = np.abs(local.signed)
        low = (heights == 0) | (heights < max_discrepancy)
        regions = cls.from_clusters(local, Landscape(low * 1.0, local.graph).clusters(np.inf))
        by_mass = np.argsort(-regions.total(local.sample.masses), kind="stable")
        return regions.take(by_mass[regions.total()[by_mass] >= local.k])

    def take(self, chosen: Array) -> "Regions":
        """Keep some regions, numbered in the order given."""
        numbers = np.full(len(self) + 1, -1)
        numbers[chosen] = np.arange(len(chosen))
        return Regions(self.local, numbers[self.of_site], self.signs)

    def with_excess(self) -> "Regions":
        """Drop regions whose own rows do not show the excess, by two standard errors.

        In many columns all neighbours can come from the narrower sample, wherever a row lies.
        """
        sample, (residuals, variances) = self.local.sample, self.local.residuals()
        excess, variance = self.total(residuals) * self.directions(), self.total(variances)
        if sample.n_expected is None:
            variance *= 1 - self.total() / len(sample)
        return self.take(np.flatnonzero(excess > 2 * np.sqrt(variance) + 1e-6))

    def directions(self) -> Array:
        """Return 1 for each region where Y is in excess, and -1 where X is."""
        return self.largest(
            np.sign(self.local.signed) if self.signs is None else self.signs
        ).astype(int)

    def total(self, values: Array | None = None) -> Array:
        """Sum one value for each shuffled row over each region."""
        return np.bincount(self.of_site[self.local.sites.of_row] + 1, values, len(self) + 1)[1:]

    def largest(self, values: Array) -> Array:
        """Return the largest of one value for each site over each region."""
        result = np.full(len(self) + 1, -np.inf)
        np.maximum.at(result, self.of_site, values)
        return result[:-1]

    def contributions(self) -> Array:
        """Return each region's part of the divergence, with the samples weighted alike."""
        local = self.local
        return self.total(local.sample.masses / 2 * np.abs(local.signed)[local.sites.of_row])

    def table(self) -> dict[str, Any]:
        """Return the columns that regions of discrepancy and of agreement have in common."""
        sample, of_row = self.local.sample, self.of_site[self.local.sites.of_row]
        sizes, n_y = self.total(), self.total(sample.labels).astype(int)
        inside = np.flatnonzero(of_row >= 0)
        inside = inside[np.lexsort((sample.order[inside], of_row[inside]))]
        members = np.split(inside, np.cumsum(sizes))[:-1]
        described = list(map(Describer(sample.rows), members)) if members else []
        return {
            "label": np.arange(len(self)),
            "n_x": sizes - n_y,
            "n_y": n_y,
            "mass": self.total(sample.masses / 2),
            "contribution": self.contributions(),
            "rows": [sample.order[rows] for rows in members],
            "columns": [columns for columns, _ in described],
            "description": [text for _, text in described],
            "bounds": [
                bounds(sample.rows, rows, columns)
                for rows, (columns, _) in zip(members, described, strict=True)
            ],
        }

    def diagram(self, min_persistence: float | None) -> tuple[Array, Array]:
        """Return the sites at the peaks of δ̂, and their heights with those of their saddles.

        Given an automatic ``min_persistence``, the landscape is simplified as the regions were.
        Nothing merges across a region's edge, and each region keeps one persistent peak.
        """
        local, of_site = self.local, self.of_site
        if min_persistence is None:
            landscape = local.landscape
        else:
            loops = np.arange(len(of_site), dtype=np.int32)[:, None]
            within = np.where(of_site[local.graph] == of_site[:, None], local.graph, loops)
            landscape = Landscape(local.signed, within)
        lives, region = landscape.births - landscape.deaths, of_site[landscape.peaks]
        kept = lives > 0
        if min_persistence is not None:
            kept &= (region < 0) | (lives < min_persistence)
            kept[np.unique(region, return_index=True)[1]] = True
        return landscape.peaks[kept], np.column_stack([landscape.births, landscape.deaths])[kept]

    def heaviest_parts(self, evidence: Array) -> Array:
        """Return the evidence in each region's heaviest connected part."""
        part = connected_components(self.edges(), directed=False)[1]
        return self.largest(np.bincount(part, np.abs(evidence))[part])

    def split_at_bridges(
        self, evidence: Array, is_significant: Callable[[Array], Array]
    ) -> "Regions":
        """Split the populations that only stray rows hold together.

        δ̂ can be near 1 on two distinct populations and on a row between them, which leaves no
        valley for persistence to see. Such a row is seldom the neighbour of its own neighbours.
        So each set of mutual neighbours that is significant by itself becomes a region, and
        takes the sites that are fewest steps from it.
        """
        edges, mutual = self.edges(), self._mutual_edges()
        core = connected_components(mutual, directed=False)[1]
        is_seed = is_significant(np.bincount(core, np.abs(evidence)))[core] & (self.of_site >= 0)
        if len(np.unique(core[is_seed])) == len(np.unique(self.of_site[is_seed])):
            return self
        seeds = np.flatnonzero(is_seed)
        source = dijkstra(edges, False, seeds, return_predecessors=True, min_only=True)[2]
        clusters = np.where(source < 0, self.of_site, len(self) + core[source.clip(0)])
        return self.from_clusters(self.local, clusters)

    def join_across_gaps(self) -> "Regions":
        """Join regions of one direction unless a significant valley lies between them.

        Noise in δ̂ cuts a faint, broad excess into pieces. The rows along the shortest way from one
        to the next, through mutual neighbours, then fall short of the pieces' excess by no more
        than chance would have it.
        """
        signs, local = self.directions(), self.local
        if max(np.sum(signs > 0), np.sum(signs < 0)) < 2:
            return self
        graph, inside = local.graph, self.of_site >= 0
        residuals = local.sites.count(local.residuals()[0][:, None])[:, 0]
        excess = abs(self.total(local.residuals()[0])) / self.total()
        variances = (self.total(local.residuals()[0] ** 2) / self.total() - excess**2).clip(0)
        edges = Regions(local, np.zeros(len(graph), int))._mutual_edges()
        steps, before, source = dijkstra(edges, True, np.flatnonzero(inside), True, min_only=True)
        owner = np.where(source < 0, -1, self.of_site[source.clip(0)])
        ends = np.column_stack(edges.nonzero())
        ends = ends[owner[ends[:, 0]] < owner[ends[:, 1]]]
        ends = ends[np.argsort(steps[ends].sum(axis=1), kind="stable")]
        pairs, shortest = np.unique(owner[ends], axis=0, return_index=True)
        joined = np.eye(len(self), dtype=bool)
        for (a, b), way in zip(pairs, ends[shortest].tolist(), strict=True):
            for end in way:
                way += [before[end]] if before[end] >= 0 else []
            gap = np.unique(graph[[own for own in way if not inside[own]]])
            gap = gap[~inside[gap]]
            weaker, count = min(a, b, key=lambda own: excess[own]), local.sites.copies[gap].sum()
            shortfall = _TRUE_EXCESS * excess[weaker] * count - signs[a] * residuals[gap].sum()
            is_chance = shortfall < _DEEPEST_DIP * np.sqrt(variances[weaker] * count)
            joined[a, b] = signs[a] == signs[b] and is_chance
        whole = connected_components(joined, directed=False)[1]
        return self.from_clusters(local, np.append(whole, -1)[self.of_site])

    def _mutual_edges(self) -> sparse.csr_array:
        """Return the edges within regions between sites that are each other's neighbours."""
        edges = self.edges()
        mutual = edges.minimum(edges.T)
        if mutual.nnz >= 0.75 * edges.nnz:
            # Rows on a line or a sheet are nearly all mutual, and fewer edges would tear them.
            return mutual
        # Elsewhere the nearer edges suffice, and fewer of them are bridges.
        nearer = self.edges(max(10, 2 * self.local.graph.shape[1] // 3))
        return nearer.minimum(nearer.T)

    def assign(self, points: Any) -> Array:
        """Give each point the region of its nearest neighbour whose lowest δ̂ it reaches."""
        local = self.local
        if self.signs is not None:
            return self.of_site[local.nearest_site(points)]
        signed, site = local.locate(points)
        labels, new = np.append(self.of_site, -1)[site], site < 0
        if len(self) and new.any():
            count = max(local.graph.shape[1], 1)
            near = self.of_site[local.search(local.sites.values, count, queries=points[new])[0]]
            signs = np.append(self.directions(), 0)
            lowest = np.append(-self.largest(-np.abs(local.signed)), np.inf)
            joins = signed[new, None] * signs[near] >= lowest[near] * (1 - 1e-9)
            labels[new] = np.where(joins, near, -1)[range(len(near)), joins.argmax(axis=1)]
        return labels

    def edges(self, degree: int | None = None) -> sparse.csr_array:
        """Return the directed edges of the neighbour graph that stay within a region."""
        graph, region = self.local.graph[:, :degree], self.of_site.astype(np.int32)
        within = (region[graph] == region[:, None]) & (region[:, None] >= 0)
        starts = np.append(0, np.cumsum(within.sum(axis=1))).astype(np.int32)
        return sparse.csr_array((np.ones(starts[-1]), graph[within], starts), (len(graph),) * 2)
