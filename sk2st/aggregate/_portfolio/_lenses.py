"""Seven lenses, each for one kind of difference.

A lens returns a few statistics, typically one for a difference in a single feature and one
for a difference spread over many. Their ``priors`` say how much each counts. They were
chosen for even power over many kinds of difference, with more on shifts, which are commonest.
"""

from abc import abstractmethod
from copy import copy
from functools import partial
from itertools import combinations
from typing import ClassVar

import numpy as np
from scipy.optimize import brentq

from ..._types import Array
from ...calibration import Statistic
from ...calibration._combine import merge_ties, smooth_minus_log_p
from ...calibration._statistic import OfContrasts
from ...geometry._kernels import Exponential
from ...geometry._nystrom import choose_landmarks
from ...geometry._pairs import Pairs, Points, Scale
from ...samples import Sample
from ...samples._device import Device
from ._feature_sums import (
    Balls,
    Batch,
    Features,
    Histogram,
    Measure,
    likelihood,
    scan_bands,
    soft_max,
)
from ._pairs import ColumnPairs, choose_pairs
from ._views import SUBSET, Views, mid_quantiles, principal_axes

# With this, a statistic of ordinary prior starts to add to the others below about p = 0.003.
_ODDS_PER_PRIOR = 0.0015


class OfViews(Statistic):
    """A statistic that is read from features of a table's views."""

    batch_size = 1024
    tolerance = 1e-5
    has_one_scale = False

    def __init__(self, views: Views) -> None:
        self.views = views
        self.build(Measure.uniform(len(views.values)))

    @abstractmethod
    def build(self, measure: Measure) -> None:
        """Make the features."""

    @abstractmethod
    def _read(self, batch: Batch) -> Array | list[Array]:
        """Return ``width`` statistics, each of shape (B,)."""

    def __call__(self, labels: Array) -> Array:
        return np.asarray(self._read(Batch.of_labels(labels)), dtype=np.float64).T

    def of_contrasts(self, contrasts: Array) -> Array:
        return np.asarray(self._read(Batch.of_contrasts(contrasts)), dtype=np.float64).T

    def weighted(self, sample: Sample) -> Statistic:
        weighted = copy(self)
        weighted.build(Measure.of(sample))
        return OfContrasts(weighted, weighted.of_contrasts)


class Lens(OfViews):
    """A few statistics, reduced to one that is large if at least one of them sees something."""

    priors: ClassVar[tuple[float, ...]]

    def __init__(self, views: Views) -> None:
        super().__init__(views)
        self.width = len(self.priors)

    def reduce(self, values: Array, reference: Array) -> Array:
        # log(1 + odds/p) ignores unremarkable p-values, as min p does, and adds up remarkable
        # ones, as their product does.
        minus_log_p = smooth_minus_log_p(*merge_ties(values, reference, self.tolerance))
        log_odds = np.log(self.priors) + np.log(_ODDS_PER_PRIOR)
        return np.round(np.logaddexp(0, minus_log_p + log_odds).sum(axis=1), 10)


class Shift(Lens):
    """Means: of one column, of many, across correlations, or of all in the same direction."""

    priors = 12, 1, 5, 1

    def build(self, measure: Measure) -> None:
        self.features = Features(self._make, measure)

    def _make(self, rows: slice) -> Array:
        views = self.views
        together = views.values[rows].sum(axis=1, keepdims=True)
        return np.hstack([views.scores[rows], views.components[rows], together])

    def _read(self, batch: Batch) -> list[Array]:
        columns, components, together = np.split(
            self.features(batch), [len(self.views.sources), -1]
        )
        return [soft_max(columns), columns.mean(axis=0), _mean(components), together[0]]


class Spread(Lens):
    """Variances: of one column, of many, or along a principal axis."""

    priors = 1.5, 1.5, 1.5

    def build(self, measure: Measure) -> None:
        scores = self.views.scores
        self.skews = np.einsum("ij,ij,ij->j", scores, scores, scores, dtype=float) / len(scores)
        self.features = Features(self._make, measure)

    def _make(self, rows: slice) -> Array:
        scores = self.views.scores[rows]
        # Less its linear part, the square of a two-valued column is constant.
        squares = scores * (scores - self.skews.astype(np.float32))
        return np.hstack([squares, self.views.components[rows] ** 2])

    def _read(self, batch: Batch) -> list[Array]:
        columns, components = np.split(self.features(batch), [len(self.skews)])
        return [soft_max(columns), columns.mean(axis=0), soft_max(components)]


class Shape(Lens):
    """Skew and kurtosis of the columns, and bumps or gaps in any one of them."""

    priors = 2.5, 2.5

    def build(self, measure: Measure) -> None:
        self.histograms = [Histogram(column, measure) for column in self.views.quantiles]

    def _read(self, batch: Batch) -> list[Array]:
        shapes, bumps = np.zeros((2, batch.columns.shape[1]))
        for histogram in self.histograms:
            orders, intervals = histogram(batch)
            shapes += orders[2:].sum(axis=0)
            bumps += likelihood(intervals) / len(intervals)
        return [shapes / len(self.histograms), np.log(bumps)]


class Tails(Lens):
    """How far rows lie from the centre, and how isolated or clumped they are."""

    priors = 1.5, 1.5, 3, 2, 1.5

    def build(self, measure: Measure) -> None:
        near = self.views.neighbourhoods
        summaries = self.views.radii, near.isolation, near.looseness
        self.histograms = [Histogram(mid_quantiles(values), measure) for values in summaries]

    def _read(self, batch: Batch) -> list[Array]:
        readings = [histogram(batch) for histogram in self.histograms]
        ends = [
            soft_max(intervals[histogram.is_tail])
            for histogram, (_, intervals) in zip(self.histograms, readings, strict=True)
        ]
        return [*readings[0][0][:2], *ends]


class Dependence(Lens):
    """The correlation of a pair of columns, and third-order interactions."""

    priors = 3, 2

    def build(self, measure: Measure) -> None:
        scores = self.views.scores
        self.pairs = ColumnPairs(scores, choose_pairs(scores, self.views.sources))
        self.base = scores if scores.shape[1] <= 10 else self.views.components[:, :8]
        indices = range(self.base.shape[1])
        curved = [(i, i, k) for i in indices for k in indices if k != i]
        self.triples = np.array([*curved, *combinations(indices, 3)], int).reshape(-1, 3).T
        head = self.base[:SUBSET]
        self.means = (head.T @ head / len(head))[*self.triples[:2]]
        self.features = Features(self._make, measure)

    def _make(self, rows: slice) -> Array:
        first, second, third = np.ascontiguousarray(self.base[rows].T)[self.triples]
        return np.vstack([self.pairs(rows).T, (first * second - self.means[:, None]) * third]).T

    def _read(self, batch: Batch) -> list[Array]:
        pairs, triples = np.split(self.features(batch), [len(self.pairs.first)])
        return [soft_max(pairs), soft_max(triples)]


class Structure(Lens):
    """Smooth differences of any form, through a Gaussian kernel's leading eigenfunctions.

    The statistics are a kernel Fisher discriminant, for coarse differences, and a scan over
    bands of consecutive eigenfunctions, for differences at one finer scale.
    """

    priors = 2.5, 9
    N_LANDMARKS, N_FUNCTIONS, RIDGE_RANK = 192, 96, 20

    def build(self, measure: Measure) -> None:
        values = self.views.values
        landmarks = choose_landmarks(values, self.N_LANDMARKS).astype(np.float64)
        self.landmarks = Points(landmarks, Scale(landmarks, Device()))
        self.kernel = Exponential(self._bandwidth(values))
        head = self._similarities(slice(SUBSET))
        # A landmark's similarity to itself would be an outlier among its similarities to others.
        self.caps = np.partition(head, -2, axis=0)[-2]
        head = np.minimum(head, self.caps).astype(np.float64)
        variances, axes = principal_axes(head - head.mean(axis=0), self.N_FUNCTIONS)
        # The similarities' variances are the squares of the kernel's eigenvalues.
        eigenvalues = np.sqrt(np.maximum(variances, 1e-8 * variances[0] + 1e-12))
        self.axes = (axes / eigenvalues).astype(np.float32)
        ridge = eigenvalues[: self.RIDGE_RANK][-1]
        self.filter = eigenvalues / (eigenvalues + ridge) / len(eigenvalues)
        self.features = Features(self._make, measure)

    def _bandwidth(self, values: Array) -> float:
        """Return the σ at which unequal rows have a mean similarity of a tenth."""
        scale = self.landmarks.scale
        squared = Pairs(Points(values[-128:], scale), self.landmarks).squared().ravel()
        squared = squared[squared > 1e-9]
        if not len(squared):
            return scale.unit
        excess = partial(_mean_similarity, squared, 0.1)
        return scale.unit * np.exp(brentq(excess, -15, 30, xtol=0.01))

    def _similarities(self, rows: slice) -> Array:
        points = Points(self.views.values[rows], self.landmarks.scale)
        return self.kernel.tile(Pairs(points, self.landmarks))

    def _make(self, rows: slice) -> Array:
        return np.minimum(self._similarities(rows), self.caps) @ self.axes

    def _read(self, batch: Batch) -> list[Array]:
        chi2 = self.features(batch)
        return [self.filter @ chi2, scan_bands(chi2)]


class Clusters(Lens):
    """An excess or a hole among a few neighbouring rows, in one place or in many."""

    priors = 5, 1.5, 0.5, 1

    def build(self, measure: Measure) -> None:
        self.balls = [Balls(members, measure) for members in self.views.neighbourhoods.balls]

    def _read(self, batch: Batch) -> Array:
        *ratios, mean = np.zeros((self.width, batch.columns.shape[1]))
        for balls, ratio in zip(self.balls, ratios, strict=True):
            for chi2 in balls(batch):
                ratio += likelihood(chi2)
                if balls is self.balls[0]:
                    mean += chi2.sum(axis=0) / len(balls.members)
        return np.vstack([np.log1p(ratios), mean])


def _mean(chi2: Array) -> Array:
    return chi2.sum(axis=0) / max(len(chi2), 1)


def _mean_similarity(squared: Array, target: float, log_sigma: float) -> float:
    return np.exp(np.maximum(-0.5 * squared * np.exp(-2 * log_sigma), -60)).mean() - target


LENSES: dict[str, type[Lens]] = {
    "shift": Shift,
    "spread": Spread,
    "shape": Shape,
    "tails": Tails,
    "dependence": Dependence,
    "structure": Structure,
    "clusters": Clusters,
}
