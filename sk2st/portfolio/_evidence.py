"""Statistics that are read from features' χ², and the evidence that they add up to."""

from abc import abstractmethod
from copy import copy
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from .._compiled import compiled
from .._types import Array
from ..calibration import Statistic
from ..calibration._combine import merge_ties, smooth_minus_log_p, standardize
from ..calibration._weighted import WeightedNull
from ..design._units import Units
from ..samples import Sample
from ._sums import Batch, Pool
from ._weights import WEIGHTS


class OfFeatures(Statistic):
    """A statistic that sees the labels only through sums of features."""

    batch_size = 1024
    tolerance = 1e-5
    has_one_scale = False

    def __init__(self, n_rows: int) -> None:
        self.pool = Pool(n_rows)

    @abstractmethod
    def values(self, batch: Batch) -> Array:
        """Return values of shape (B, width)."""

    def __call__(self, labels: Array) -> Array:
        return self.values(Batch(labels, self.pool)).astype(np.float64)

    def weighted(self, sample: Sample) -> Self:
        return self._of_pool(replace(self.pool, masses=sample.masses))

    def under_weights(self, sample: Sample, null: WeightedNull) -> Self:
        return self._of_pool(Pool.under(null))

    def of_units(self, units: Units) -> Self:
        return self._of_pool(replace(self.pool, units=units))

    def _of_pool(self, pool: Pool) -> Self:
        other = copy(self)
        other.pool = pool
        return other


class Evidence(OfFeatures):
    """A few named statistics, reduced to one that is large if any of them sees something."""

    #: Which of the fitted weights are its own.
    name: ClassVar[str]
    is_evidence = True

    def __init__(self, n_rows: int) -> None:
        super().__init__(n_rows)
        self.weights = WEIGHTS[self.name]
        self.width = len(self.weights)

    @abstractmethod
    def read(self, batch: Batch) -> dict[str, Array]:
        """Return each statistic by its name, with shape (B,)."""

    def values(self, batch: Batch) -> Array:
        statistics = self.read(batch)
        return np.column_stack([statistics[name] for name in self.weights])

    def log_odds(self, values: Array, reference: Array) -> Array:
        """Return log(1/p) for each statistic, less the log of how many others it repeats.

        In one column, say, all the statistics of a mean are the same, and should count once.
        """
        values, reference = merge_ties(values, reference, self.tolerance)
        found = smooth_minus_log_p(values, reference)
        null = found if reference is values else smooth_minus_log_p(reference, reference)
        null = standardize(*[np.minimum(null, 6)] * 2)
        repeats = np.square(np.maximum(null.T @ null / len(null), 0)).sum(axis=1)
        return found - np.log(np.maximum(repeats, 1))

    def terms(self, values: Array, reference: Array) -> Array:
        """Return log(1 + weight/p) for each statistic.

        Their sum ignores unremarkable p-values, as the minimum does, and adds up remarkable
        ones, as the product does.
        """
        return np.logaddexp(0, self.log_odds(values, reference) + np.log([*self.weights.values()]))

    def reduce(self, values: Array, reference: Array) -> Array:
        return np.round(self.terms(values, reference).sum(axis=1), 10)


def mean(chi2: Array) -> Array:
    """Return the mean χ² of some features, which suits a difference spread over them all."""
    return chi2.sum(axis=1, dtype=float) / max(chi2.shape[1], 1)


def soft_max(chi2: Array, prior: Array | None = None) -> Array:
    """Return the log of the features' mean likelihood ratio, which the strongest few decide."""
    return np.log1p(likelihood(chi2, prior) / max(chi2.shape[1], 1))


def likelihood(chi2: Array, prior: Array | None = None) -> Array:
    """Sum the features' likelihood ratios, about exp(χ²/2), each times its prior."""
    prior = np.ones(chi2.shape[1]) if prior is None else prior
    return _likelihood(np.ascontiguousarray(chi2, np.float32), prior.astype(np.float64))


def as_one_feature(total: Array, dof: Array | float) -> Array:
    """Turn a sum of ``dof`` χ² into twice its log Bayes factor, which compares with one χ².

    The alternative gives every feature a random mean, of a size that is just detectable.
    """
    signal = 7 / np.sqrt(np.maximum(dof, 1))
    return np.maximum(signal / (1 + signal) * total - dof * np.log1p(signal), -40)


def by_rank(interest: Array) -> Array:
    """Return priors of mean about 1: half spread evenly, and half on the most interesting few.

    A change in one sample often leaves a trace in the pooled rows, which is free to use.
    """
    ordered = np.sort(interest)
    rank = len(ordered) - ordered.searchsorted(interest)
    return 0.5 + 0.2 * len(ordered) * rank**-1.5


def shrunk(zscores: Array) -> Array:
    """Damp the standardised values that noise could give, and keep the larger ones."""
    return zscores**3 / (zscores**2 + 3)


def largest(values: Array, count: int) -> Array:
    """Return where the largest values are, in falling order; ties go by position."""
    kept = np.arange(len(values))
    if len(values) > count:
        kept = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return kept[np.argsort(-values[kept], kind="stable")[:count]]


@compiled(fastmath=True)
def _likelihood(chi2: Array, prior: Array) -> Array:
    """Sum (1 + χ²/64)^32, which cannot overflow as exp(χ²/2) would."""
    totals = np.empty(len(chi2))
    for b in range(len(chi2)):
        row, total = chi2[b], 0.0
        for f in range(len(row)):
            term = 1 + row[f] / 64
            for _ in range(5):
                term *= term
            total += prior[f] * term
        totals[b] = total
    return totals
