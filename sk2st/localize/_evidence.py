"""The localizer's test statistic: the evidence in the heaviest connected patch of high δ̂."""

import math

import numpy as np

from .._compiled import compiled
from .._types import Array
from ..calibration import Statistic
from ..calibration._weighted import WeightedNull
from ..samples import Sample
from ._divergence import ROUNDING, balance_at, signed_discrepancy
from ._estimates import LocalEstimates
from ._persistence import find_root

# The share of sites that pass the default threshold on each side, at least, by chance alone.
_CHANCE = 0.02


class Noise:
    """What shares look like when nothing differs, from labellings that are independent of the data.

    Attributes
    ----------
    bias : float
        The mean of the estimated divergence.
    below, above : ndarray
        How far each site's share must lie from the expected one to be unusual.
    min_discrepancy : float
        The least δ̂ that this asks of a typical site.
    min_persistence : float
        The most that the largest fluctuation could move δ̂ by, at any level.
    """

    def __init__(self, local: LocalEstimates) -> None:
        shares, priors, divergences = local.pilot()
        self.bias, prior = float(divergences.mean()), float(priors.mean())
        expected, deviation = local.expected(priors), np.sqrt(local.variance)
        # Where a stratum is mostly one sample, shares vary less.
        usual = np.clip(prior + local.offsets, 0.01 * prior, 1 - 0.01 * (1 - prior))
        deviation *= np.sqrt(usual * (1 - usual) / (prior * (1 - prior)))
        scores = (shares - expected) / deviation[:, None]
        # With a handful of sites, a strict threshold would leave most of the level unspent.
        tail = max(_CHANCE, 0.25 / len(shares))
        low, high = np.quantile(scores, [tail, 1 - tail], method="nearest")
        self.below = np.maximum(-low * deviation - ROUNDING, ROUNDING)
        self.above = np.maximum(high * deviation - ROUNDING, ROUNDING)
        bounds = np.clip([usual - self.below, usual + self.above], 0, 1)
        typical = np.median(np.abs(signed_discrepancy(bounds, usual)), axis=1)
        self.min_discrepancy = float(typical.min())
        swing = np.quantile(np.abs(_angle(shares) - _angle(expected)).max(axis=0), 0.95)
        self.min_persistence = _largest_change(swing, np.median(np.minimum(usual, 1 - usual)))


class PatchEvidence(Statistic):
    """The largest sum of evidence over connected sites that pass the threshold on one side.

    A site's evidence is the binomial deviance of its share, times its rows up to k. That puts
    both directions, and sites with many copies, on one scale. Where sites are merged, one sample
    is so rare that its own rows would count for nothing, so the samples are weighted alike,
    and each direction is scaled by what chance gives it.
    """

    tolerance = 1e-4

    def __init__(self, local: LocalEstimates, min_discrepancy: float | None) -> None:
        self.local, self.noise = local, (noise := Noise(local))
        self.batch_size, self.prefer = local.smoother.batch_size, local.smoother.prefer
        self.weights = np.minimum(local.sites.copies, local.k) / local.variance
        self.balance, self.below, self.above = 0.5, noise.below, noise.above
        if min_discrepancy is not None:
            self.balance = balance_at(min_discrepancy)
            slack = ROUNDING if self.balance < 0.5 + 10 * ROUNDING else -ROUNDING
            self.below = self.above = np.full(len(self.weights), slack)
        self.scales = np.ones(2)
        if local.sites.merged:
            evidence = self._of_labels(local.labellings("scales", 32))
            sides = np.minimum(evidence, 0), np.maximum(evidence, 0)
            usual = np.quantile([_heaviest_patches(side, local.graph) for side in sides], 0.9, 1)
            self.scales = usual.max() / usual if usual.all() else self.scales

    def __call__(self, labels: Array) -> Array:
        return _heaviest_patches(self._of_labels(labels), self.local.graph)[:, None]

    def _of_labels(self, labels: Array) -> Array:
        return self._by_site(labels, self.local.smoother(labels), self.local.priors(labels))

    def observed(self, prior: float) -> Array:
        """Return the evidence at each site for the observed labels, against some prior."""
        return self._by_site(self.local.observed, self.local.shares[:, None], np.array([prior]))[0]

    def is_marginal(self) -> Array:
        """Mark the sites that would not pass the threshold if one row had the other label."""
        local, sign = self.local, np.sign(self.local.signed)
        shares = np.clip(local.shares - sign * (local.variance + 1 / len(local.sample)), 0, 1)
        evidence = self._by_site(local.observed, shares[:, None], np.array([local.prior]))[0]
        return evidence * sign <= 0

    def under_weights(self, sample: Sample, null: WeightedNull) -> Statistic:
        # The estimates of a weighted sample already take contrasts.
        return self

    def stratified(self, sample: Sample) -> Statistic:
        # Each site's share is already judged against what its strata explain.
        return self

    def _by_site(self, labels: Array, shares: Array, priors: Array) -> Array:
        """Return evidence of shape (B, sites): negative for X's excess, 0 under the threshold."""
        evidence = np.zeros(shares.shape[::-1], np.float32)
        sites = self.below, self.above, self.local.offsets, self.weights
        _weigh(np.ascontiguousarray(shares), priors, self.balance, *sites, evidence)
        if self.local.sites.merged:
            evidence *= self.local.masses(labels, priors).T / self.local.sites.copies
            evidence *= np.where(evidence < 0, *self.scales)
        return evidence


def _angle(share: Array | float) -> Array:
    """Return the scale on which a share's noise is the same at every level."""
    return np.arcsin(np.sqrt(share))


def _largest_change(swing: float, prior: float) -> float:
    """Return the most that δ̂ can rise on one side of the prior while the angle moves by a swing."""
    centre, rises = _angle(prior), []
    for end in (0, np.pi / 2):
        tops = np.linspace(centre, end, 200)
        feet = tops - np.clip(tops - centre, -swing, swing)
        top, foot = np.abs(signed_discrepancy(np.sin([tops, feet]) ** 2, prior))
        rises.append((top - foot).max())
    return float(max(rises))


@compiled()
def _weigh(
    shares: Array,
    priors: Array,
    balance: float,
    below: Array,
    above: Array,
    offsets: Array,
    weights: Array,
    evidence: Array,
) -> None:
    for site in range(len(shares)):
        under, over = below[site], above[site]
        for b in range(len(priors)):
            p = shares[site, b]
            q = low = high = min(max(priors[b] + offsets[site], ROUNDING / 2), 1 - ROUNDING / 2)
            if balance != 0.5:
                low = q * (1 - balance) / (q * (1 - balance) + (1 - q) * balance)
                high = q * balance / (q * balance + (1 - q) * (1 - balance))
            if ((p <= low - under) | (p >= high + over)) and abs(p - q) > ROUNDING:
                deviance = p * math.log(p / q) if p > 0 else 0.0
                deviance += (1 - p) * math.log((1 - p) / (1 - q)) if p < 1 else 0.0
                amount = max(2 * weights[site] * deviance, ROUNDING)
                evidence[b, site] = math.copysign(amount, p - q)


@compiled()
def _heaviest_patches(evidence: Array, graph: Array) -> Array:
    heaviest, totals = np.zeros(len(evidence)), np.empty(len(graph))
    parents, passing = np.empty(len(graph), np.int32), np.empty(len(graph) + 1, np.int32)
    for b in range(len(evidence)):
        row, count = evidence[b], 0
        for site in range(len(row)):
            passing[count] = site
            count += row[site] != 0
        for site in passing[:count]:
            parents[site], totals[site] = site, abs(row[site])
        for site in passing[:count]:
            root = find_root(parents, site)
            for edge in range(graph.shape[1]):
                if row[site] * row[graph[site, edge]] > 0:
                    other = find_root(parents, graph[site, edge])
                    if other != root:
                        if totals[other] > totals[root]:
                            root, other = other, root
                        parents[other] = root
                        totals[root] += totals[other]
            heaviest[b] = max(heaviest[b], totals[root])
    return heaviest
