"""From δ̂ and thresholds to numbered regions and their table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Array
from ..calibration._outcome import Outcome
from ._description import Describer
from ._persistence import Landscape
from ._survey import Survey


@dataclass(frozen=True, eq=False)
class Regions:
    """Disjoint sets of sites, numbered from 0."""

    survey: Survey
    #: Each site's region, or -1.
    of_site: Array

    def __len__(self) -> int:
        return int(self.of_site.max()) + 1

    @classmethod
    def from_clusters(cls, survey: Survey, clusters: Array) -> "Regions":
        """Number some clusters by falling contribution to the divergence; -1 is no cluster."""
        regions = cls(survey, np.unique(np.append(clusters, -1), return_inverse=True)[1][:-1] - 1)
        return regions.take(np.argsort(-regions.contributions(), kind="stable"))

    def take(self, chosen: Array) -> "Regions":
        """Keep some regions, numbered in the order given."""
        numbers = np.full(len(self) + 1, -1)
        numbers[chosen] = np.arange(len(chosen))
        return Regions(self.survey, numbers[self.of_site])

    def total(self, values: Array | None = None) -> Array:
        """Sum one value for each shuffled row over each region."""
        return np.bincount(self.of_site[self.survey.sites.of_row] + 1, values, len(self) + 1)[1:]

    def largest(self, values: Array) -> Array:
        """Return the largest of one value for each site over each region."""
        result = np.full(len(self) + 1, -np.inf)
        np.maximum.at(result, self.of_site, values)
        return result[:-1]

    def contributions(self) -> Array:
        """Return each region's part of the divergence, with the samples weighted alike."""
        survey = self.survey
        return self.total(survey.sample.masses / 2 * np.abs(survey.signed)[survey.sites.of_row])

    def table(self) -> dict[str, Any]:
        """Return the columns that regions of discrepancy and of agreement have in common."""
        sample, of_row = self.survey.sample, self.of_site[self.survey.sites.of_row]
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
        }

    def persistences(self) -> Array:
        """Return the persistence of each region's most persistent peak."""
        landscape = self.survey.landscape
        return self.largest(np.append(landscape.births - landscape.deaths(), 0)[landscape.basins])

    def pvalues(self, evidence: Array, outcome: Outcome) -> Array:
        """Rank each region's heaviest connected part among the heaviest patch of each labelling.

        No part outweighs the observed labelling's heaviest, so none beats the global p-value.
        """
        parts = patches(np.sign(evidence), self.survey.graph) * (len(self) + 1) + self.of_site + 1
        part = np.unique(parts, return_inverse=True)[1]
        weights = self.largest(np.bincount(part, np.abs(evidence))[part])
        maxima = np.sort(outcome.values[:, 0])
        lighter = np.searchsorted(maxima, weights * (1 - 1e-10) - outcome.bound.statistic.tolerance)
        return (len(maxima) - lighter) / len(maxima)

    def assign(self, points: Any) -> Array:
        """Give each point the region of its nearest neighbour whose lowest δ̂ it reaches."""
        survey = self.survey
        signed, site = survey.locate(points)
        labels, new = np.append(self.of_site, -1)[site], site < 0
        if len(self) and new.any():
            count = max(survey.graph.shape[1], 1)
            near = self.of_site[survey.search(survey.sites.values, count, queries=points[new])[0]]
            signs = np.append(self.largest(np.sign(survey.signed)), 0)
            lowest = np.append(-self.largest(-np.abs(survey.signed)), np.inf)
            joins = signed[new, None] * signs[near] >= lowest[near] * (1 - 1e-9)
            labels[new] = np.where(joins, near, -1)[range(len(near)), joins.argmax(axis=1)]
        return labels


def patches(signs: Array, graph: Array) -> Array:
    """Number the connected sets of sites with one sign; sites without a sign get -1."""
    return Landscape(signs.astype(np.float64), graph).clusters(np.inf)
