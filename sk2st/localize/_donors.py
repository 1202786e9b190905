"""Regions with groups as the replicates: a moderated t statistic of their log shares.

A group's variance is its counting noise plus a spread between groups. Each set's own estimate of
that is drawn towards what all sets show (Smyth 2004).
"""

from copy import copy
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._types import Array
from ..calibration import Statistic
from ..design._units import Units
from ..samples import Sample
from ..samples._depths import at_matched_depths
from ._estimates import LocalEstimates
from ._populations import Family, populations
from ._regions import Regions

# What all sets show counts as this many groups.
_PRIOR_DOF = 10
_MOST_ROUNDS, _WIDEST_CLUSTER = 24, 0.75


class Shares(NamedTuple):
    """For each set and group, the precision of its log share; and that share, centred, times it."""

    precisions: Array
    weighted: Array
    #: Each set's weighted sum of squares.
    totals: Array


class DonorEvidence(Statistic):
    """The best set's squared standard score, plus twice the log of its prior."""

    tolerance = 1e-7

    def __init__(self, local: LocalEstimates) -> None:
        self.local = local
        unit, _, strata = local.sample.units()
        self.strata = np.unique(strata, return_inverse=True)[1]
        self.summing = sparse.csr_array((np.ones(len(strata)), (self.strata, range(len(strata)))))
        self.dof = max(len(strata) - self.summing.shape[0] - 1, 0) + _PRIOR_DOF
        #: Where each group's label stands in a labelling.
        self.first = np.unique(unit, return_index=True)[1]
        tested = at_matched_depths(local.sample)
        self.unit, self.site = unit[tested], local.sites.of_row[tested]
        self.families = populations(local, len(strata))
        self.bonus = 2 * np.log(np.concatenate([own.priors for own in self.families]))
        self.shares = self._shares(np.ones(len(local.sites), bool))

    def __call__(self, labels: Array) -> Array:
        return self.of_groups(labels[self.first])

    def of_groups(self, labels: Array) -> Array:
        """Return the statistic from one label for each group, which may be any real number."""
        return (self._scores(self.shares, labels) ** 2 + self.bonus[:, None]).max(axis=0)[:, None]

    def of_units(self, units: Units) -> Statistic:
        other = copy(self)
        other.first = units.of_row[self.first]
        return other

    def stratified(self, sample: Sample) -> Statistic:
        # Shares are already compared within strata.
        return self

    def find(self, critical: float) -> tuple[Regions, Array, Array]:
        """Return the regions whose evidence is above a value, with that and their priors' part.

        With few groups the best score is partly luck, so a set gives way to one that also passes
        and moves over twice as many rows the same way. The next is tested among the rows that are
        left, since more of one population is less of every other. Sets that overlap, and change in
        one direction, are one region.
        """
        labels, shares = self.local.sample.labels[self.first, None], self.shares
        sets = [(own, k) for own in self.families for k in range(len(own.priors))]
        of_site, signs = np.full(len(self.local.sites), -1), np.zeros(len(self.local.sites))
        is_open = np.ones(len(of_site), bool)
        found: list[tuple[float, float]] = []
        for _ in range(_MOST_ROUNDS):
            scores = self._scores(shares, labels)[:, 0]
            evidence = scores**2 + self.bonus
            passes = (evidence > critical) & (scores != 0)
            if not passes.any():
                break
            passes &= scores * scores[np.argmax(np.where(passes, evidence, -np.inf))] > 0
            held = passes * self._excesses(is_open)
            best = int(np.argmax(np.where(passes & (2 * held >= held.max()), evidence, -np.inf)))
            (family, k), sign = sets[best], np.sign(scores[best])
            inside = family.members[k, family.cells] > 0
            earlier = of_site[inside & (signs == sign)]
            new = inside & is_open
            of_site[new], signs[new] = earlier.min(initial=len(found)), sign
            # No region can be stronger than one that it depends on.
            found.append((min([evidence[best], *(own[0] for own in found)]), self.bonus[best]))
            # The rest of a gate's cluster would only show the same change from the other side.
            cluster = family.among[k, family.cells] > 0
            is_open &= ~(inside if cluster.mean() > _WIDEST_CLUSTER else cluster)
            shares = self._shares(is_open)
        regions = Regions.from_clusters(self.local, of_site, signs)
        rounds = regions.largest(of_site).astype(int)
        strengths, bonuses = np.reshape(found, (-1, 2))[rounds].T
        return regions, strengths, bonuses

    def _excesses(self, is_open: Array) -> Array:
        """Return how much mass each set gained or lost among some sites, groups counting alike."""
        labels, depths = self.local.sample.labels[self.first], np.bincount(self.unit)
        signed = ((2.0 * labels - 1) / (depths * np.bincount(labels)[labels]))[self.unit]
        by_site = is_open * np.bincount(self.site, signed, len(is_open))
        return np.concatenate(
            [
                abs(own.members @ np.bincount(own.cells, by_site, own.members.shape[1]))
                for own in self.families
            ]
        )

    def _scores(self, shares: Shares, labels: Array) -> Array:
        """Return each set's moderated t on each labelling, as a standard normal score."""
        labels = labels - (self.summing @ labels / self.summing.sum(axis=1)[:, None])[self.strata]
        precisions, slopes = shares.precisions, shares.weighted @ labels
        means = precisions @ labels / np.sqrt(precisions.sum(axis=1, keepdims=True) + 1e-300)
        explained = slopes**2 / (precisions @ labels**2 - means**2 + 1e-9)
        left = _PRIOR_DOF + np.maximum(shares.totals[:, None] - explained, 0)
        return np.sign(slopes) * np.sqrt((self.dof - 0.5) * np.log1p(explained / left)).round(9)

    def _shares(self, is_open: Array) -> Shares:
        """Count each group's rows in each set, among some sites."""
        rows = is_open[self.site]
        counted = [
            self._count(family, self.site[rows], self.unit[rows]) for family in self.families
        ]
        logs, noise = map(np.vstack, zip(*counted, strict=True))
        centred = self._centred(logs, 1 / noise)
        excess = (centred**2 / noise - np.isfinite(noise)).sum(axis=1) + self.summing.shape[0]
        excess /= (1 / noise).sum(axis=1) + 1e-300
        # Whole clusters vary more between groups than the parts of one do.
        spreads = np.concatenate(
            [
                np.full(len(own), max(np.median(own), 0) if len(own) else 0)
                for own in np.split(excess, [len(self.families[0].priors)])
            ]
        )
        precisions = 1 / (noise + spreads[:, None])
        centred = self._centred(logs, precisions)
        return Shares(precisions, precisions * centred, (precisions * centred**2).sum(axis=1))

    def _count(self, family: Family, site: Array, unit: Array) -> tuple[Array, Array]:
        """Return the log odds of each set in each group, and their counting variance."""
        shape = family.members.shape[1], len(self.first)
        table = np.bincount(family.cells[site] * np.intp(shape[1]) + unit, minlength=np.prod(shape))
        inside, among = (own @ table.reshape(shape) for own in (family.members, family.among))
        total = among.sum(axis=1, keepdims=True) + 1e-9
        usual, shares = inside.sum(axis=1, keepdims=True) / total, inside / np.maximum(among, 1)
        # Half a row of a typical group, which keeps the logarithm finite.
        least = 0.5 * shape[1] / total
        slope = 1 / (usual + least) + 1 / (1 - usual + least)
        varies = (among > 0) & (usual > 0) & (usual < 1 - 1e-9)
        noise = np.where(varies, slope**2 * usual * (1 - usual) / np.maximum(among, 1), np.inf)
        return np.log((shares + least) / (1 - shares + least)), noise

    def _centred(self, values: Array, weights: Array) -> Array:
        sums, totals = (self.summing @ own.T for own in (values * weights, weights))
        return values - (sums / (totals + 1e-300))[self.strata].T
