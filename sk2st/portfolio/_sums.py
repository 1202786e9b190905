"""How far Y's share of a feature's total is from what the null expects.

Features of the rows are chosen without the labels. For each labelling of a batch, a feature has
a χ²: its squared standardised sum over Y, which averages 1 under the null. Where rows move in
units, features are summed over each unit first, and the labellings never meet the rows.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._compiled import compiled
from .._parallel import blocks
from .._types import Array
from ..calibration._weighted import WeightedNull
from ..design._units import Units
from ..geometry._label_product import Centred
from ..geometry._label_sums import set_sums
from ..samples._device import Device

#: From some rows to float32 features of order one, as (rows, features).
Features = Callable[[slice], Array]
#: About how many features to hold at once, so that their values for a batch stay in cache.
CHUNK = 512
#: The most rows that they hold in all.
CHUNK_ROWS = 2**21


class Moments(NamedTuple):
    """For each feature: the precision of its sum, its skew and its kurtosis."""

    precision: Array
    skew: Array
    kurtosis: Array

    @classmethod
    def of(cls, mean: Array, whole: float, powers: Array, rounding: float = 1e-9) -> "Moments":
        """Build from sums of the first four powers; a constant feature is silenced."""
        one, two, three, four = powers
        second = two - mean * (2 * one - mean * whole)
        third = three - mean * (3 * two - mean * (3 * one - mean * whole))
        fourth = four - mean * (4 * three - mean * (6 * two - mean * (4 * one - mean * whole)))
        varies = second > rounding * (two + 1e-3 * whole)
        squared = varies / np.where(varies, second, 1)
        precision = np.sqrt(squared)
        moments = precision, third * squared * precision, fourth * squared**2
        return cls(*np.array(moments, np.float32).reshape(3, -1))


@dataclass(frozen=True, eq=False)
class Pool:
    """How the rows count, and how they move."""

    n_rows: int
    #: Each row's share of its own sample's weight, if rows are weighted.
    masses: Array | None = None
    units: Units | None = None
    #: Of event weights: each row's variance in a contrast, and Y's share of the effective sizes.
    variances: Array | None = None
    share: float = 0.5
    #: Features that were summed over the units, which later batches use again.
    summed: dict[Hashable, tuple[Array, Moments]] = field(default_factory=dict, init=False)

    @classmethod
    def under(cls, null: WeightedNull) -> Self:
        """Return the pool of rows with event weights, which tends to that of unweighted ones."""
        masses, share = 2 * null.pooled / null.pooled.sum(), null.sizes[1] / null.sizes.sum()
        return cls(len(masses), masses, variances=null.variances, share=share)

    @cached_property
    def unit_variance(self) -> float:
        """The variance of a typical row with an event weight, which `measure` counts as 1."""
        return 1 if self.variances is None else np.average(self.variances, weights=self.variances)

    @cached_property
    def measure(self) -> Array:
        """Each row's share of the pooled distribution and of a sum's variance, as (rows, 2)."""
        if self.masses is None:
            return np.broadcast_to([1 / self.n_rows, 1], (self.n_rows, 2))
        variances = self.masses**2 if self.variances is None else self.variances
        return np.column_stack([self.masses / 2, variances / self.unit_variance])

    @cached_property
    def whole(self) -> float:
        """The total of the rows' shares of a sum's variance."""
        return self.n_rows if self.masses is None else float(self.measure[:, 1].sum())

    def measure_of(self, bounds: Array, rows: Array) -> Array:
        """Sum `measure` over sets of rows, giving (2, sets)."""
        if self.masses is None:
            return self.measure[:1].T * np.diff(bounds)
        return set_sums(bounds, rows, self.measure, np.float64).T


class Batch:
    """Labellings as uint8, or signed contrasts, of a pool's rows or of its units.

    Its methods return χ² in float32, with the labellings in the first axis.
    """

    def __init__(self, columns: Array, pool: Pool) -> None:
        self.pool, self.count = pool, columns.shape[1]
        if columns.dtype == np.uint8:
            n_y = (
                columns.sum(0, np.uint32)
                if pool.units is None
                else pool.units.sizes * 1.0 @ columns
            )
            share = n_y / pool.n_rows
            by_labelling = [share, (share * (1 - share)) ** -0.5, *_corrections(share)]
        else:
            # Contrasts are centred and scaled already.
            columns = columns.astype(np.float32)
            shape = (0, 0) if pool.variances is None else _corrections(np.array(pool.share))
            by_labelling = list(np.outer([0, pool.unit_variance**-0.5, *shape], [1] * self.count))
        self.columns = columns
        self.share, *self.scales = np.array(by_labelling, np.float32)
        self.centred = Centred(columns, self.share, Device())

    def chunks(self, count: int, n_features: int) -> list[slice]:
        """Cut columns of codes, each with some features, into as many as to pass to `bins`."""
        return blocks(count, max(1, min(CHUNK // n_features, CHUNK_ROWS // self.pool.n_rows)))

    def dense(self, features: Features) -> Array:
        """Return the χ² of real-valued features, as (B, features)."""
        if self.pool.units is None:
            return self._chi2(*self._sum_dense(features))
        # A method would refer back to the pool's owner, and keep its rows in memory.
        if (key := getattr(features, "__func__", features)) not in self.pool.summed:
            self.pool.summed[key] = self._sum_dense(features)
        by_unit, moments = self.pool.summed[key]
        return self._chi2(self.centred.times(slice(None), by_unit), moments)

    def sets(self, bounds: Array, rows: Array) -> Array:
        """Return the χ² of the sets ``rows[bounds[s]:bounds[s + 1]]``, as (B, sets)."""
        if (units := self._units_for(len(rows) / (len(bounds) - 1))) is None:
            sums = self._sum_sets(bounds, rows)
        else:
            counts = _count_sets(bounds, rows, units.of_row, len(units.sizes))
            sums = self.centred.times(slice(None), counts.T)
        mass, variance = self.pool.measure_of(bounds, rows)
        return self._chi2(sums, Moments.of(mass, self.pool.whole, np.array([variance] * 4)))

    def bins(self, codes: Array, n_bins: int, basis: Array | None = None) -> Array:
        """Return the χ² of each bin of some columns, as (B, columns, bins).

        ``codes`` has shape (columns, rows). With a ``basis`` of shape (bins, functions), the
        features are those functions of the bin.
        """
        sums, (mass, variance) = self._sum_bins(codes, n_bins)
        powers = np.array([variance] * 4)
        if basis is not None:
            sums = sums.reshape(-1, n_bins) @ basis.astype(np.float32)
            mass, powers = mass @ basis, np.array([variance @ basis**k for k in (1, 2, 3, 4)])
        moments = Moments.of(mass, self.pool.whole, powers)
        return self._chi2(sums.reshape(self.count, -1), moments).reshape(self.count, *mass.shape)

    def _units_for(self, set_size: float) -> Units | None:
        """Return the units, unless sets are so small that adding up their rows is quicker."""
        units = self.pool.units
        return units if units is not None and 5 * set_size > len(units.sizes) else None

    def _chi2(self, sums: Array, moments: Moments) -> Array:
        sums = np.ascontiguousarray(sums, np.float32)
        _standardise(sums, *moments, *self.scales)
        return sums

    def _sum_dense(self, features: Features) -> tuple[Array, Moments]:
        """Return the sums over each unit if there are units, and else over each labelling."""
        pool, head = self.pool, features(slice(0, 256))
        # Sums of powers cancel less about a rough centre.
        origin, width = head.mean(axis=0), head.shape[1]
        moments = np.zeros((5, width))
        sums = np.zeros((self.count if pool.units is None else len(pool.units.sizes), width))
        for block in blocks(pool.n_rows, int(np.clip(2**17 // max(width, 1), 256, 4096))):
            values = np.subtract(features(block), origin, order="C")
            moments += _power_sums(values, pool.measure[block].astype(np.float32))
            if pool.units is None:
                sums += self.centred.times(block, values)
            else:
                _add_to_units(values, pool.units.of_row[block], sums)
        return sums.astype(np.float32), Moments.of(moments[0], pool.whole, moments[1:], 1e-5)

    def _sum_sets(self, bounds: Array, rows: Array) -> Array:
        units = self.pool.units
        members = rows if units is None else units.of_row[rows].astype(np.int32)
        sums = set_sums(bounds, members, self.columns)
        return _less_expected(sums, np.diff(bounds).astype(np.float32), self.share)

    def _sum_bins(self, codes: Array, n_bins: int) -> tuple[Array, Array]:
        """Return sums of shape (B, columns × bins), and the bins' measure (2, columns, bins)."""
        pool, shape = self.pool, (2, len(codes), n_bins)
        if (units := self._units_for(pool.n_rows / n_bins)) is not None:
            counts = _count_bins(codes, n_bins, units.of_row, len(units.sizes))
            sums = self.centred.times(slice(None), counts)
            if pool.masses is None:
                return sums, (pool.measure[:1].T * counts.sum(axis=0, dtype=float)).reshape(shape)
        bounds, rows = _sort_by_bin(codes, n_bins)
        if units is None:
            sums = self._sum_sets(bounds, rows)
        return sums, pool.measure_of(bounds, rows).reshape(shape)


def _corrections(share: Array) -> tuple[Array, Array]:
    """Return the tilt and the flatness of one label, from Y's share of the rows."""
    variance = share * (1 - share)
    return (1 - 2 * share) * variance**-0.5 / 3, np.maximum(3 - 0.5 / variance, 0)


@compiled(fastmath=True, error_model="numpy")
def _standardise(
    sums: Array,
    precision: Array,
    skew: Array,
    kurtosis: Array,
    gain: Array,
    tilt: Array,
    flatness: Array,
) -> None:
    """Turn sums into χ², corrected so that each is close to -2 log of its tail probability."""
    one, zero = np.float32(1), np.float32(0)
    for b in range(len(sums)):
        row, own_gain, own_tilt, own_flatness = sums[b], gain[b], tilt[b], flatness[b]
        for f in range(len(row)):
            z = row[f] * precision[f] * own_gain
            # Edgeworth's term, continued so that n rows all in one of two even samples give
            # 2n log 2.
            depth = min(z * z * kurtosis[f], one)
            lighter = one + own_flatness * depth * (np.float32(1 / 6) + np.float32(0.22) * depth)
            # Bernstein's term, or rare features of a small sample would drown the rest.
            row[f] = z * z * lighter / (one + max(skew[f] * own_tilt * z, zero))


@compiled(fastmath=True)
def _power_sums(values: Array, measure: Array) -> Array:
    """Return each feature's sum by mass, and the sums of its first four powers by variance."""
    sums = np.zeros((5, values.shape[1]), np.float32)
    mean, one, two, three, four = sums[0], sums[1], sums[2], sums[3], sums[4]
    for i in range(len(values)):
        row, mass, variance = values[i], measure[i, 0], measure[i, 1]
        for f in range(len(row)):
            mean[f] += mass * row[f]
            one[f] += variance * row[f]
        for f in range(len(row)):
            square = row[f] * row[f]
            two[f] += variance * square
            three[f] += variance * square * row[f]
            four[f] += variance * square * square
    return sums


@compiled()
def _add_to_units(values: Array, unit: Array, sums: Array) -> None:
    for i in range(len(values)):
        row, total = values[i], sums[unit[i]]
        for f in range(len(row)):
            total[f] += row[f]


@compiled()
def _less_expected(sums: Array, sizes: Array, share: Array) -> Array:
    centred = np.empty((len(share), len(sizes)), np.float32)
    for first in range(0, len(sizes), 64):
        for b in range(len(share)):
            for s in range(first, min(first + 64, len(sizes))):
                centred[b, s] = sums[s, b] - share[b] * sizes[s]
    return centred


@compiled()
def _count_sets(bounds: Array, rows: Array, unit: Array, n_units: int) -> Array:
    counts = np.zeros((len(bounds) - 1, n_units), np.int32)
    for s in range(len(counts)):
        own = counts[s]
        for row in rows[bounds[s] : bounds[s + 1]]:
            own[unit[np.uint32(row)]] += 1
    return counts.astype(np.float32)


@compiled()
def _count_bins(codes: Array, n_bins: int, unit: Array, n_units: int) -> Array:
    counts = np.empty((n_units, len(codes) * n_bins), np.float32)
    for j in range(len(codes)):
        own, column = np.zeros((n_units, n_bins), np.int32), codes[j]
        for i in range(len(unit)):
            own[unit[i], column[i]] += 1
        for u in range(n_units):
            for k in range(n_bins):
                counts[u, j * n_bins + k] = own[u, k]
    return counts


@compiled()
def _sort_by_bin(codes: Array, n_bins: int) -> tuple[Array, Array]:
    """Return the bins of several columns as sets of rows."""
    bounds = np.zeros(len(codes) * n_bins + 1, np.int64)
    for j in range(len(codes)):
        for code in codes[j]:
            bounds[j * n_bins + code + 1] += 1
    bounds = np.cumsum(bounds)
    rows, places = np.empty(codes.size, np.int32), bounds.copy()
    for j in range(len(codes)):
        for i, code in enumerate(codes[j]):
            rows[places[j * n_bins + code]] = i
            places[j * n_bins + code] += 1
    return bounds, rows
