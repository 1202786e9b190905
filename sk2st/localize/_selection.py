"""Which regions to report, and their p-values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._types import Array
from ._donors import DonorEvidence
from ._evidence import PatchEvidence
from ._regions import Regions
from ._settings import Thresholds


@dataclass(frozen=True, eq=False)
class Ranks:
    """Ranks a region's evidence among the greatest that each labelling has anywhere.

    No region outweighs the observed labelling's greatest, so none gets a p-value below the
    global one, and when nothing differs the chance that any passes a level is at most that level.
    """

    tolerance: float
    #: The statistic on every labelling, the observed one included.
    maxima: Array
    n_trials: float
    #: The global p-value, which splitting may have estimated above its rank.
    least: float
    #: The levels that splitting passed on its way there, with their p-values.
    ladder: Array

    def pvalues(self, sums: Array) -> Array:
        """Return the p-values of some sums of evidence."""
        slack = self.tolerance + 1e-10 * abs(self.maxima).max()
        as_heavy = len(self.maxima) - np.searchsorted(np.sort(self.maxima), sums - slack)
        pvalues = as_heavy / len(self.maxima)
        if len(self.ladder):
            levels, chances = self.ladder.T
            climbed = np.append(1, chances)[levels.searchsorted(sums - slack)]
            pvalues = np.where(as_heavy == 1, np.minimum(pvalues, climbed), pvalues)
        # The heaviest patch is the test's statistic, so it has the test's p-value.
        pvalues = np.where(sums + slack >= self.maxima[0], 0, pvalues)
        return np.clip(self.n_trials * pvalues, self.least, 1)

    def critical(self, level: float) -> float:
        """Return the evidence that a region needs to be significant."""
        return float(np.quantile(self.maxima[1:], max(1 - level / self.n_trials, 0)))

    def limit(self, level: float) -> float:
        """Return a value that the evidence of every significant region is above."""
        rank = min(int(level / self.n_trials * len(self.maxima)), len(self.maxima) - 1)
        return float(np.sort(self.maxima)[-1 - max(rank, 1)] - 2 * self.tolerance)


@dataclass(frozen=True, eq=False)
class RegionTest:
    """Judges regions of δ̂ by the evidence in their heaviest connected parts."""

    statistic: PatchEvidence
    #: The observed evidence at each site.
    evidence: Array
    pvalues: Callable[[Array], Array]

    def significant(self, regions: Regions, level: float) -> tuple[Regions, Array]:
        """Return the regions whose p-value is at most the level, and those p-values."""
        return _keep(regions, self.pvalues(regions.heaviest_parts(self.evidence)), level)

    def refined(self, regions: Regions, level: float) -> tuple[Regions, Array]:
        """Return the significant regions, after the rules of an automatic ``min_persistence``.

        tests/studies/regions.py measures what each rule buys.
        """
        regions = regions.with_excess()
        regions = regions.split_at_bridges(self.evidence, lambda sums: self.pvalues(sums) <= level)
        regions, pvalues = self.significant(regions, level)
        pvalues = np.maximum(pvalues, self._among_the_rest(regions))
        pieces, pvalues = _keep(regions, pvalues, level)
        regions = pieces.join_across_gaps()
        return regions, -regions.largest(-np.append(pvalues, 1)[pieces.of_site])

    def _among_the_rest(self, regions: Regions) -> Array:
        """Return each region's p-value once the rows of the stronger ones are taken out.

        An excess of one sample in a region is a slight excess of the other everywhere else, and
        that would lift chance patches over the line. Against an expected count it is not.
        """
        local = regions.local
        if len(regions) < 2 or local.sample.n_expected:
            return np.zeros(len(regions))
        order, residuals = np.argsort(-regions.heaviest_parts(self.evidence)), local.residuals()[0]
        own = np.stack([regions.total(), regions.total(residuals)])
        stronger = own[:, order].cumsum(axis=1)[:, np.argsort(order)] - own
        n_left, excess = np.array([[len(residuals)], [residuals.sum()]]) - stronger
        shifts = np.append(excess / n_left, 0)[regions.of_site]
        evidence = self.statistic.expecting_more(shifts).observed()
        sums = regions.heaviest_parts(evidence * (evidence * self.evidence > 0))
        # A region that is most of what is left has nothing to stand out from.
        return np.where((stronger[0] > 0) & (2 * own[0] < n_left), self.pvalues(sums), 0)


class Selection(NamedTuple):
    """The regions that are reported, and how close each came to being missed."""

    regions: Regions
    pvalues: Array | None
    #: The part of each region's standard score that it needed.
    cuts: Array
    #: The sites that would be in no region if one row had the other label.
    is_marginal: Array


def select_patches(
    statistic: PatchEvidence, ranks: Ranks | None, thresholds: Thresholds, min_persistence: float
) -> Selection:
    """Return the clusters of δ̂ that pass the thresholds and the level."""
    local, (_, persistence, level) = statistic.local, thresholds
    evidence, explicit = statistic.observed(), persistence is not None
    regions = Regions.of_discrepancy(local, evidence != 0, min_persistence, explicit)
    pvalues, critical = None, ranks.critical(level) if ranks and level else 0
    if ranks:
        test = RegionTest(statistic, evidence, ranks.pvalues)
        select = test.significant if explicit else test.refined
        regions, pvalues = select(regions, 1 if level is None else level)
    cuts = np.sqrt(np.minimum(critical / np.maximum(regions.heaviest_parts(evidence), 1e-300), 1))
    return Selection(regions, pvalues, cuts, statistic.is_marginal())


def select_populations(statistic: DonorEvidence, ranks: Ranks, level: float) -> Selection:
    """Return the populations whose shares differ between the samples' groups."""
    regions, evidence, bonus = statistic.find(ranks.limit(level))
    pvalues = ranks.pvalues(evidence)
    cuts = np.sqrt(np.clip((ranks.critical(level) - bonus) / (evidence - bonus), 0, 1))
    nowhere = np.zeros(len(regions.of_site), bool)
    return Selection(*_keep(regions, pvalues, level), cuts[pvalues <= level], nowhere)


def _keep(regions: Regions, pvalues: Array, level: float) -> tuple[Regions, Array]:
    kept = np.flatnonzero(pvalues <= level)
    return regions.take(kept), pvalues[kept]
