"""Statistics that compare binned counts with their expectations, and their χ² law."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import kl_div

from .._memory import batch_length
from .._parallel import blocks
from .._types import Array
from ..calibration import Statistic
from ..calibration._asymptotic import require_rows
from ..calibration._laws import binomial_deviance, log_chi2, unless_skewed
from ..calibration._statistic import OfContrasts
from ..calibration._strata import Reweighted
from ..calibration._weighted import WeightedNull
from ..geometry._label_sums import bin_sums, column_sums
from ..samples import Sample

#: Each cell's term, from its observed and expected counts.
TERMS: dict[str, Callable[[Array, Array], Array]] = {
    "pearson": lambda observed, expected: (observed - expected) ** 2 / expected,
    "neyman": lambda observed, expected: (observed - expected) ** 2 / np.maximum(observed, 1),
    "saturated": lambda observed, expected: 2 * kl_div(observed, expected),
}


class Histograms:
    """The occupied bins of several columns, laid end to end."""

    def __init__(self, codes: Array) -> None:
        self.codes, self.n_bins = codes, codes.max(axis=1).astype(np.intp) + 1
        self.starts = np.cumsum([0, *self.n_bins])
        most = int(self.n_bins.max())
        # A column of ids has as many bins as rows, and each bin's term takes several floats.
        self.batch_size = batch_length(64 * most, 256)
        # A block's counts stay in cache, and compiled code returns often enough to be stopped.
        self.block_size = max(1, min(2**8 // most, 2**22 // codes.shape[1]))

    def totals(self, masses: Array | None = None) -> Array:
        """Return the number or the mass of the rows in each bin."""
        return np.concatenate([np.bincount(column, masses) for column in self.codes])

    def add_up(self, labels: Array, term: Callable[[Array, slice], Array]) -> Array:
        """Sum ``term(sums of labels, bins)`` over each column's bins, giving (B, columns)."""
        labels, totals = np.ascontiguousarray(labels), []
        for block in blocks(len(self.codes), self.block_size):
            starts = self.starts[block.start : block.stop + 1]
            local, bins = starts - starts[0], slice(starts[0], starts[-1])
            terms = term(bin_sums(labels, self.codes[block], local), bins)
            totals.append(np.add.reduceat(terms, local[:-1]))
        return np.concatenate(totals).T


class Contingency(Statistic):
    """A statistic of each column's table of two samples by bins."""

    def __init__(self, codes: Array, kind: str) -> None:
        self.histograms, self.kind = Histograms(codes), kind
        self.counts = self.histograms.totals()
        self.width, self.batch_size = len(codes), self.histograms.batch_size
        self.tolerance = 1e-14 * codes.shape[1]

    def __call__(self, labels: Array) -> Array:
        n_y, cell = column_sums(labels), TERMS[self.kind]

        def both_cells(in_y: Array, bins: slice) -> Array:
            counts = self.counts[bins, None]
            expected = counts * n_y / len(labels)
            return cell(in_y, expected) + cell(counts - in_y, counts - expected)

        return self.histograms.add_up(labels, both_cells)

    def expecting(self, weight: float) -> Statistic:
        return _AgainstExpected(self.histograms, self.kind, weight)

    @property
    def takes_weights(self) -> bool:
        # The other statistics are defined on counts.
        return self.kind == "pearson"

    def weighted(self, sample: Sample) -> Statistic:
        return _OfContrasts(self.histograms, sample)

    def under_weights(self, sample: Sample, null: WeightedNull) -> Statistic:
        # Without negative weights, since a bin may hold few rows.
        return self.weighted(sample)

    @property
    def takes_event_weights(self) -> bool:
        return self.takes_weights

    def stratified(self, sample: Sample) -> Statistic:
        counted = OfContrasts(self, self._of_effective_counts)
        counted.batch_size = min(self.batch_size, 64)
        return Reweighted(self.weighted(sample) if self.takes_weights else counted, sample)

    def _of_effective_counts(self, contrasts: Array) -> Array:
        """Return the statistic of two weighted histograms, each scaled to its effective size."""
        # X's masses for every labelling, then Y's.
        masses = np.hstack([np.maximum(-contrasts, 0), np.maximum(contrasts, 0)])
        sizes = 1 / np.einsum("ib,ib->b", masses, masses)
        shares = sizes / np.tile(np.add(*np.split(sizes, 2)), 2)

        def cells(sums: Array, bins: slice) -> Array:
            counts = sums * sizes
            expected = shares * np.tile(np.add(*np.hsplit(counts, 2)), 2)
            return TERMS[self.kind](counts, expected)

        return np.add(*np.split(self.histograms.add_up(masses, cells), 2))

    def limit(self, observed: Array, n_x: int, n_y: int) -> Array:
        share = min(n_x, n_y) / (n_x + n_y)
        least = share * np.minimum.reduceat(self.counts, self.histograms.starts[:-1])
        return log_count_tail(self.kind, observed, self.histograms.n_bins, least, share)


class _AgainstExpected(Statistic):
    """The Poisson form: Y's counts against those that X predicts, each row of it for ``weight``."""

    def __init__(self, histograms: Histograms, kind: str, weight: float) -> None:
        self.histograms, self.term, self.weight = histograms, TERMS[kind], weight
        self.width, self.batch_size = len(histograms.codes), min(histograms.batch_size, 128)
        self.counts, self.tolerance = histograms.totals(), 1e-14 * histograms.codes.shape[1]

    def __call__(self, labels: Array) -> Array:
        def cells(in_y: Array, bins: slice) -> Array:
            return self._cells(in_y, self.weight * (self.counts[bins, None] - in_y))

        return self.histograms.add_up(labels, cells)

    def under_weights(self, sample: Sample, null: WeightedNull) -> Statistic:
        return OfContrasts(self, partial(self._of_contrasts, null))

    def _of_contrasts(self, null: WeightedNull, contrasts: Array) -> Array:
        signed = contrasts * null.sizes[1]
        both = np.maximum(np.hstack([signed, -signed]), 0)
        return self.histograms.add_up(both, lambda sums, _: self._cells(*np.hsplit(sums, 2)))

    def _cells(self, observed: Array, expected: Array) -> Array:
        # A bin that X lacks expects half a row of X, which keeps the sum finite.
        return self.term(observed, np.where(expected > 0, expected, self.weight / 2))


class _OfContrasts(Statistic):
    """Pearson's statistic of a signed measure, with variances from the pooled measure."""

    def __init__(self, histograms: Histograms, sample: Sample) -> None:
        masses, size = sample.pooled_masses()
        shares = histograms.totals(masses)
        self.histograms, self.precisions = histograms, size / np.where(shares > 0, shares, np.inf)
        self.width, self.batch_size = len(histograms.codes), min(histograms.batch_size, 64)
        self.tolerance = 1e-12

    def __call__(self, labels: Array) -> Array:
        return self.histograms.add_up(labels, lambda sums, at: self.precisions[at, None] * sums**2)


def log_count_tail(kind: str, observed: Array, n_bins: Array, least: Array, share: float) -> Array:
    """Return log p-values by the χ² law, refusing counts that are too small for it.

    ``least`` is each table's smallest expected count, and ``share`` the smaller sample's part of
    the pooled rows.
    """
    # Small counts bias each cell's term, and the biases add up faster than the law widens.
    floor, factor = {"pearson": (5, 0.5), "saturated": (10, 5), "neyman": (100, 30)}[kind]
    needed = np.where(n_bins > 1, np.maximum(floor, factor * np.sqrt(n_bins)), 0)
    worst = np.argmin(least - needed)
    require_rows(least[worst], needed[worst], "rows of each sample expected in every bin")
    law = log_chi2(observed, n_bins - 1)
    if kind == "saturated":
        return law
    # The likeliest way to a large value is for the smallest count alone to stray.
    rest = np.minimum(np.maximum(n_bins - 2, 0), observed)
    term, others = observed - rest, least * (1 - share) / share
    if kind == "pearson":
        excess = np.sqrt(term * least * (1 - share))
    else:
        # The negative root of term = excess² (1 / (least + excess) + 1 / (others - excess)).
        a, b, c = least + others + term, term * (others - least), term * least * others
        excess = (b - np.sqrt(b**2 + 4 * a * c)) / (2 * a)
    return unless_skewed(law, log_chi2(rest + binomial_deviance(excess, least, share), n_bins - 1))
