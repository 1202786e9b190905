"""The localizer's test statistic: the evidence in the heaviest connected patch of high δ̂."""

import math

import numpy as np

from .._compiled import compiled
from .._types import Array
from ..calibration import Statistic
from ..geometry._label_sums import column_sums
from ._divergence import ROUNDING, balance_at, reweigh, signed_discrepancy
from ._persistence import find_root
from ._survey import Survey

# The share of sites that pass the default threshold on each side, at least, by chance alone.
_CHANCE = 0.02


class Noise:
    """What shares look like when nothing differs, from labellings that are independent of the data.

    Attributes
    ----------
    bias : float
        The mean of the estimated divergence.
    offsets : ndarray
        How far each site's share lies from the prior on average. Only strata make it other than 0.
    below, above : ndarray
        How far each site's share must lie from the prior to be unusual.
    min_discrepancy : float
        The least δ̂ that this asks of a typical site.
    min_persistence : float
        The most that the largest fluctuation could move δ̂ by, at any level.
    """

    def __init__(self, survey: Survey) -> None:
        shares, priors, divergences = survey.pilot()
        self.bias, prior = float(divergences.mean()), float(priors.mean())
        gaps, spread = shares - priors, np.sqrt(survey.variance)
        self.offsets = np.zeros(len(gaps)) if survey.sample.strata is None else gaps.mean(axis=1)
        # Where a stratum is mostly one sample, shares vary less.
        usual = np.clip(prior + self.offsets, 0.01 * prior, 1 - 0.01 * (1 - prior))
        spread = spread * np.sqrt(usual * (1 - usual) / (prior * (1 - prior)))
        scores = (gaps - self.offsets[:, None]) / spread[:, None]
        # With a handful of sites, a strict threshold would leave most of the level unspent.
        tail = max(_CHANCE, 0.25 / len(gaps))
        low, high = np.quantile(scores, [tail, 1 - tail], method="nearest")
        self.below = np.maximum(-low * spread - self.offsets - ROUNDING, ROUNDING)
        self.above = np.maximum(high * spread + self.offsets - ROUNDING, ROUNDING)
        typical = np.clip([prior - np.median(self.below), prior + np.median(self.above)], 0, 1)
        self.min_discrepancy = float(np.abs(signed_discrepancy(typical, prior)).min())
        extremes = np.stack([shares.min(axis=0), shares.max(axis=0)])
        swing = np.quantile(np.abs(_angle(extremes) - _angle(priors)).max(axis=0), 0.95)
        self.min_persistence = _largest_change(swing, prior)


class PatchEvidence(Statistic):
    """The largest sum of evidence over connected sites that pass the threshold on one side.

    A site's evidence is the binomial deviance of its share, times its rows up to k. That puts
    both directions, and sites with many copies, on one scale.
    """

    tolerance = 1e-4

    def __init__(self, survey: Survey, noise: Noise, min_discrepancy: float | None) -> None:
        self.smoother, self.graph, self.offsets = survey.smoother, survey.graph, noise.offsets
        self.batch_size, self.prefer = self.smoother.batch_size, self.smoother.prefer
        self.weights = np.minimum(survey.sites.copies, survey.k) / survey.variance
        self.balance, self.below, self.above = 0.5, noise.below, noise.above
        if min_discrepancy is not None:
            self.balance = balance_at(min_discrepancy)
            slack = ROUNDING if self.balance < 0.5 + 10 * ROUNDING else -ROUNDING
            self.below = self.above = np.full(len(self.weights), slack)

    def __call__(self, labels: Array) -> Array:
        evidence = self.by_site(self.smoother(labels), column_sums(labels) / len(labels))
        return _heaviest_patches(evidence, self.graph)[:, None]

    def by_site(self, shares: Array, priors: Array) -> Array:
        """Return evidence of shape (B, sites): negative for X's excess, 0 under the threshold."""
        lows, highs = (reweigh(share, 0.5, priors) for share in (1 - self.balance, self.balance))
        evidence = np.zeros(shares.shape[::-1], np.float32)
        sites = self.below, self.above, self.offsets, self.weights
        _weigh(np.ascontiguousarray(shares), priors, lows, highs, *sites, evidence)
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
    lows: Array,
    highs: Array,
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
            if (p <= lows[b] - under) | (p >= highs[b] + over):
                q = min(max(priors[b] + offsets[site], ROUNDING), 1 - ROUNDING)
                deviance = p * math.log(p / q) if p > 0 else 0.0
                deviance += (1 - p) * math.log((1 - p) / (1 - q)) if p < 1 else 0.0
                amount = max(2 * weights[site] * deviance, ROUNDING)
                evidence[b, site] = math.copysign(amount, p - priors[b])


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
