"""The localizer's test statistic: the evidence in the heaviest connected patch of high δ̂."""

import math
from copy import copy
from functools import partial

import numpy as np
from scipy import sparse

from .._compiled import compiled
from .._types import Array
from ..calibration import Statistic
from ..calibration._statistic import OfContrasts
from ..calibration._weighted import WeightedNull
from ..design._units import Units
from ..samples import Sample
from ._divergence import ROUNDING, balance_at
from ._estimates import LocalEstimates
from ._noise import Tally
from ._persistence import find_root


class PatchEvidence(Statistic):
    """The largest sum of evidence over connected sites that pass the threshold on one side.

    A site's evidence is the binomial deviance of its share, times its rows up to k. That puts
    both directions, and sites with many copies, on one scale. Where sites are merged, one sample
    may be so rare that its own rows would count for nothing, so the samples are weighted alike,
    and each direction is scaled by what chance gives it.
    """

    tolerance = 1e-4

    def __init__(self, local: LocalEstimates, min_discrepancy: float | None) -> None:
        self.local, self.offsets = local, local.offsets
        self.batch_size, self.prefer = local.smoother.batch_size, local.smoother.prefer
        self.weights = np.minimum(local.sites.copies, local.k) / local.variance
        self.balance, self.below, self.above = 0.5, local.noise.below, local.noise.above
        if min_discrepancy is not None:
            self.balance = balance_at(min_discrepancy)
            slack = ROUNDING if self.balance < 0.5 + 10 * ROUNDING else -ROUNDING
            self.below = self.above = np.full(len(self.weights), slack)
        self.scales = np.ones(2)
        if local.sites.merged:
            usual = np.quantile(self._heaviest(local.chance_tally), 0.9, axis=0)
            self.scales = usual.max() / usual if usual.all() else self.scales

    def __call__(self, labels: Array) -> Array:
        return self._heaviest(self.local.tally(labels)).max(axis=1, keepdims=True)

    @property
    def takes_units(self) -> bool:
        return self.local.is_coarse

    def of_units(self, units: Units) -> Statistic:
        sites, n_units = self.local.sites, len(units.sizes)
        cells = np.bincount(sites.of_row * n_units + units.of_row, minlength=len(sites) * n_units)
        return OfContrasts(self, partial(self._of_units, cells.reshape(-1, n_units).astype(float)))

    def _of_units(self, rows_by_unit: Array, labels: Array) -> Array:
        tally = self.local.tally_of_counts((rows_by_unit @ labels).astype(np.int32))
        return self._heaviest(tally).max(axis=1, keepdims=True)

    def observed(self) -> Array:
        """Return the evidence at each site for the observed labels."""
        return self._by_site(self.local.shares)

    def expecting_more(self, shifts: Array) -> "PatchEvidence":
        """Return the statistic for other expected shares, under which a pure site still passes."""
        other, expected = copy(self), self.local.expected + shifts
        other.offsets = self.offsets + shifts
        other.below = np.minimum(self.below, expected - ROUNDING)
        other.above = np.minimum(self.above, 1 - expected - ROUNDING)
        return other

    def is_marginal(self) -> Array:
        """Mark the sites that would not pass the threshold if one row had the other label."""
        local, sign = self.local, np.sign(self.local.signed)
        shares = np.clip(local.shares - sign * (local.variance + 1 / len(local.sample)), 0, 1)
        return self._by_site(shares) * sign <= 0

    def under_weights(self, sample: Sample, null: WeightedNull) -> Statistic:
        # The estimates of a weighted sample already take contrasts.
        return self

    def stratified(self, sample: Sample) -> Statistic:
        # Each site's share is already judged against what its strata explain.
        return self

    def _by_site(self, shares: Array) -> Array:
        local, priors = self.local, np.array([self.local.prior])
        masses = local.masses(local.observed, priors) if local.sites.merged else None
        tally = Tally(shares[:, None].copy(), np.ones(len(shares)), priors, masses)
        return self._evidence(tally).toarray()[:, 0]

    def _heaviest(self, tally: Tally) -> Array:
        evidence = self._evidence(tally).tocsc()
        return _heaviest_patches(evidence.indptr, evidence.indices, evidence.data, self.local.graph)

    def _evidence(self, tally: Tally) -> sparse.csr_array:
        """Return evidence of shape (sites, B): negative for X's excess, 0 under the threshold."""
        local, shape = self.local, tally.sums.shape
        rule = self.balance, self.below, self.above, self.offsets
        evidence = sparse.csr_array(_weigh(*tally[:3], *rule, self.weights), shape)
        if tally.masses is not None:
            evidence.data *= np.where(evidence.data < 0, *self.scales)
            site, labelling = evidence.tocoo().coords
            evidence.data *= tally.masses[site, labelling] / local.sites.copies[site]
        return evidence


@compiled(inline="always")
def _limits(prior: float, offset: float, balance: float) -> tuple[float, float, float]:
    """Return a site's expected share, and the shares under and over it that have a balance."""
    q = min(max(prior + offset, ROUNDING / 2), 1 - ROUNDING / 2)
    if balance == 0.5:
        return q, q, q
    low = q * (1 - balance) / (q * (1 - balance) + (1 - q) * balance)
    return q, low, q * balance / (q * balance + (1 - q) * (1 - balance))


@compiled()
def _weigh(
    sums: Array,
    sizes: Array,
    priors: Array,
    balance: float,
    below: Array,
    above: Array,
    offsets: Array,
    weights: Array,
) -> tuple[Array, Array, Array]:
    """Return the signed evidence that passes the threshold, in compressed rows."""
    # Few sites pass, and the rest of this memory is never touched.
    amounts, columns = np.empty(sums.size, np.float32), np.empty(sums.size, np.int32)
    starts, unusual = np.zeros(len(sums) + 1, np.int32), np.empty(len(priors) + 1, np.uint32)
    marks, count = np.empty(len(priors), np.uint8), 0
    least, most = priors.min(), priors.max()
    for site in range(len(sums)):
        row, size, under, over = sums[site], sizes[site], below[site], above[site]
        # A sieve without branches, which lets through whatever could pass under any prior.
        low = (_limits(most, offsets[site], balance)[1] - under + ROUNDING) * size
        high = (_limits(least, offsets[site], balance)[2] + over - ROUNDING) * size
        for b in range(len(row)):
            marks[b] = (row[b] <= low) | (row[b] >= high)
        found = np.uint64(0)
        for b in range(len(row)):
            unusual[found] = b
            found += marks[b]
        for b in unusual[:found]:
            p = row[b] / size
            q, low, high = _limits(priors[b], offsets[site], balance)
            if ((p <= low - under) | (p >= high + over)) and abs(p - q) > ROUNDING:
                deviance = p * math.log(p / q) if p > 0 else 0.0
                deviance += (1 - p) * math.log((1 - p) / (1 - q)) if p < 1 else 0.0
                amount = max(2 * weights[site] * deviance, ROUNDING)
                amounts[count], columns[count] = math.copysign(amount, p - q), b
                count += 1
        starts[site + 1] = count
    return amounts[:count], columns[:count], starts


@compiled()
def _heaviest_patches(starts: Array, sites: Array, amounts: Array, graph: Array) -> Array:
    """Return each labelling's heaviest patch of X's excess and of Y's, as (B, 2)."""
    heaviest, totals = np.zeros((len(starts) - 1, 2)), np.empty(len(graph))
    # Each passing site's place in its list, counted from 1 and signed by its direction.
    places, parents = np.zeros(len(graph), np.int32), np.empty(len(graph), np.int32)
    joined = np.empty(graph.shape[1] + 1, np.int32)
    for b in range(len(heaviest)):
        passing, own = sites[starts[b] : starts[b + 1]], amounts[starts[b] : starts[b + 1]]
        for i, site in enumerate(passing):
            places[site], parents[i], totals[i] = math.copysign(i + 1, own[i]), i, abs(own[i])
        for i, site in enumerate(passing):
            root = find_root(parents, i)
            side, found = int(own[i] > 0), np.uint64(0)
            for neighbor in graph[site]:
                joined[found] = place = places[np.uint32(neighbor)] * (2 * side - 1)
                found += np.uint64(place > 0)
            for place in joined[:found]:
                other = find_root(parents, place - 1)
                if other != root:
                    if totals[other] > totals[root]:
                        root, other = other, root
                    parents[other] = root
                    totals[root] += totals[other]
            heaviest[b, side] = max(heaviest[b, side], totals[root])
        places[passing] = 0
    return heaviest
