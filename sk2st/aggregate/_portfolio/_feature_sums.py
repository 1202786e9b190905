"""How far Y's share of a feature's total is from what the null expects.

Each class holds label-free features of the rows. For a batch of labellings it returns each
feature's χ²: its squared standardised sum over Y, which averages 1 under the null.
"""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtri

from ..._compiled import compiled
from ..._parallel import blocks
from ..._types import Array
from ...geometry._label_product import Centred
from ...geometry._label_sums import column_sums, set_sums
from ...samples import Sample
from ...samples._device import Device


class Measure(NamedTuple):
    """For each row, its share of the pooled distribution and of a sum's variance."""

    mass: Array
    variance: Array

    @classmethod
    def uniform(cls, n_rows: int) -> "Measure":
        """Return the measure of unweighted rows."""
        return cls(np.full(n_rows, 1 / n_rows), np.ones(n_rows))

    @classmethod
    def of(cls, sample: Sample) -> "Measure":
        """Return the measure of weighted rows."""
        return cls(sample.masses / 2, sample.masses**2)


class Batch(NamedTuple):
    """Labellings or signed contrasts, with what centres, scales and skews a sum over each."""

    columns: Array
    share: Array
    gain: Array
    tilt: Array

    @classmethod
    def of_contrasts(cls, columns: Array) -> "Batch":
        """Describe signed measures, which are already centred and scaled."""
        zeros = np.zeros(columns.shape[1], np.float32)
        return cls(columns.astype(np.float32), zeros, zeros + 1, zeros)

    @classmethod
    def of_labels(cls, columns: Array) -> "Batch":
        """Describe uint8 labels."""
        share = column_sums(columns) / len(columns)
        gain = 1 / np.sqrt(share * (1 - share))
        return cls(columns, *np.array([share, gain, (1 - 2 * share) * gain / 3], np.float32))


class Moments(NamedTuple):
    """For each feature: any total still to centre its sum by, that sum's precision and its skew."""

    total: Array
    precision: Array
    skew: Array

    @classmethod
    def of(cls, total: Array, second: Array, third: Array, least: float | Array) -> "Moments":
        """Build from central moments; a feature that varies less than ``least`` is silenced."""
        precision = (second > least) / np.sqrt(np.where(second > least, second, 1))
        return cls(*np.array([total, precision, third * precision**3], np.float32))

    def chi2(self, sums: Array, batch: Batch, chosen: slice = slice(None)) -> Array:
        """Turn sums of shape (features, B) into χ², in place."""
        _chi2(sums, *(moment[chosen] for moment in self), *batch[1:])
        return sums


class Features:
    """Dense features of order one, made a block of rows at a time."""

    def __init__(self, make: Callable[[slice], Array], measure: Measure) -> None:
        self.make, n_rows = make, len(measure.mass)
        head = make(slice(0, 256))
        # Sums of powers cancel less about a rough centre.
        self.origin = head.mean(axis=0)
        self.blocks = blocks(n_rows, int(np.clip(2**19 // max(head.shape[1], 1), 256, 1024)))
        mean, powers = np.zeros(head.shape[1]), np.zeros((3, head.shape[1]))
        for block in self.blocks:
            features = self._block(block)
            variance, squares = measure.variance[block].astype(np.float32), features * features
            mean += measure.mass[block].astype(np.float32) @ features
            powers += [variance @ features, variance @ squares, variance @ (squares * features)]
        whole, (first, second, third) = measure.variance.sum(), powers
        third = third - 3 * mean * second + 3 * mean**2 * first - mean**3 * whole
        second = second - 2 * mean * first + mean**2 * whole
        self.moments = Moments.of(0 * mean, second, third, 1e-8 * whole + 1e-5 * powers[1])

    def __call__(self, batch: Batch) -> Array:
        """Return the χ² of each feature, as (features, B)."""
        centred = Centred(batch.columns, batch.share, Device())
        sums = np.zeros((centred.count, len(self.origin)))
        for block in self.blocks:
            sums += centred.times(block, self._block(block))
        return self.moments.chi2(np.ascontiguousarray(sums.T, np.float32), batch)

    def _block(self, block: slice) -> Array:
        return self.make(block) - self.origin


class Balls:
    """The indicators of sets of rows that all have one size."""

    def __init__(self, members: Array, measure: Measure) -> None:
        self.members, n_rows = members, len(measure.mass)
        mass, inside = np.empty((2, len(members)))
        for block in blocks(len(members), 4096):
            mass[block], inside[block] = (values[members[block]].sum(axis=1) for values in measure)
        outside = measure.variance.sum() - inside
        second, third = (inside * (1 - mass) ** k + outside * (-mass) ** k for k in (2, 3))
        self.moments = Moments.of(mass * n_rows, second, third, 1e-9 * measure.variance.mean())

    def __call__(self, batch: Batch) -> Iterator[Array]:
        """Yield the χ² of a few balls at a time."""
        for block in blocks(len(self.members), 128):
            members = self.members[block]
            bounds = np.arange(len(members) + 1) * members.shape[1]
            sums = set_sums(bounds, members.ravel(), batch.columns)
            yield self.moments.chi2(sums, batch, block)


class Histogram:
    """Functions of one column's quantile bin: four polynomials, then intervals of all widths."""

    N_ORDERS = 4

    def __init__(self, quantiles: Array, measure: Measure) -> None:
        codes = np.searchsorted(_cuts(len(quantiles)), quantiles).astype(np.uint8)
        counts = np.bincount(codes)
        filled = np.flatnonzero(counts)
        self.rows = np.argsort(codes, kind="stable").astype(np.int32)
        self.bounds = np.cumsum([0, *counts[filled]])
        mass, variance = (np.bincount(codes, values)[filled] for values in measure)
        #: Which intervals reach an end of the column.
        self.is_tail, self.basis, self.moments = _basis(
            self.bounds.tobytes(), mass.tobytes(), variance.tobytes()
        )

    def __call__(self, batch: Batch) -> tuple[Array, Array]:
        """Return the χ² of the polynomials, and that of the intervals."""
        sums = self.basis @ set_sums(self.bounds, self.rows, batch.columns)
        chi2 = self.moments.chi2(sums, batch)
        return chi2[: self.N_ORDERS], chi2[self.N_ORDERS :]


def soft_max(chi2: Array) -> Array:
    """Return the log of the features' mean likelihood ratio, which the strongest few decide."""
    return np.log(likelihood(chi2) / len(chi2)) if len(chi2) else chi2.sum(axis=0)


def scan_bands(chi2: Array) -> Array:
    """Return the log Bayes factor for a difference shared by a band of consecutive features."""
    totals = np.cumsum([np.zeros(chi2.shape[1]), *chi2], axis=0)
    by_width = []
    for width in {min(width, len(chi2)) for width in (2, 8, 16, 32)}:
        starts = np.arange(0, len(chi2) - width + 1, max(width // 4, 1))
        # Each feature's mean is drawn with this variance, for a barely detectable total.
        signal = 20 / width
        ratios = signal / (1 + signal) * (totals[starts + width] - totals[starts])
        by_width.append(logsumexp((ratios - width * np.log1p(signal)) / 2, 0, 1 / len(starts)))
    return logsumexp(by_width, axis=0)


@compiled(fastmath=True)
def likelihood(chi2: Array) -> Array:
    """Sum (1 + e/64)^32 over the features: exp(e/2), but it cannot overflow."""
    total = np.zeros(chi2.shape[1])
    for f in range(len(chi2)):
        row = chi2[f]
        for b in range(len(row)):
            term = 1 + row[b] / 64
            for _ in range(5):
                term *= term
            total[b] += term
    return total


@compiled(fastmath=True, error_model="numpy")
def _chi2(
    sums: Array, total: Array, precision: Array, skew: Array, share: Array, gain: Array, tilt: Array
) -> None:
    one, zero = np.float32(1), np.float32(0)
    for f in range(len(sums)):
        row, own_total, own_precision, own_skew = sums[f], total[f], precision[f], skew[f]
        for b in range(len(row)):
            z = (row[b] - share[b] * own_total) * own_precision * gain[b]
            # Bernstein's correction, or rare features of a small sample would drown the rest.
            row[b] = z * z / (one + max(own_skew * tilt[b] * z, zero))


@lru_cache(8)
def _basis(bounds: bytes, masses: bytes, variances: bytes) -> tuple[Array, Array, Moments]:
    """Return a histogram's functions. Columns without ties have the same, and share them."""
    edges, mass, variance = np.frombuffer(bounds, int), *map(np.frombuffer, (masses, variances))
    intervals = _intervals(len(mass))
    basis = np.vstack([_polynomials(edges / edges[-1], Histogram.N_ORDERS), intervals])
    basis -= (basis @ mass)[:, None]
    squares, least = basis * basis, 1e-9 * variance.sum()
    moments = Moments.of(
        np.zeros(len(basis)), squares @ variance, squares * basis @ variance, least
    )
    return intervals[:, 0] | intervals[:, -1], basis.astype(np.float32), moments


@lru_cache(8)
def _cuts(n_rows: int) -> Array:
    """Return the quantiles between bins: even in the bulk, and halving towards both ends."""
    n_bins = int(np.clip(min(2 * n_rows**0.5, n_rows / 8), 4, 128))
    ends = 0.5 ** np.arange(1, 12) / n_bins
    ends = ends[ends * n_rows >= 3]
    return np.concatenate([ends[::-1], np.arange(1, n_bins) / n_bins, 1 - ends])


@cache
def _intervals(n_bins: int) -> Array:
    """Return which bins each interval covers. Wider intervals start less often."""
    spans = [
        (start, start + width)
        for width in (1, 2, 3, 4, 6, 9, 14, 20)
        if width == 1 or 2 * width <= n_bins
        for start in {*range(0, n_bins - width, max(1, width // 2)), n_bins - width}
    ]
    starts, stops = np.array(spans).T[:, :, None]
    return (starts <= np.arange(n_bins)) & (np.arange(n_bins) < stops)


def _polynomials(edges: Array, count: int) -> Array:
    """Return orthonormal polynomials of a score between the rank and the normal score."""
    middle, root = (edges[1:] + edges[:-1]) / 2, np.sqrt(np.diff(edges))
    score = ndtri(middle) / 2 + 3**0.5 * (middle - 0.5)
    powers = np.vander(score, min(count + 1, len(score)), increasing=True)
    polynomials = np.zeros((count, len(score)))
    polynomials[: powers.shape[1] - 1] = np.linalg.qr(powers * root[:, None])[0].T[1:] / root
    return polynomials
