"""The log ratio by which one σ of a nuisance changes the reference's shape."""

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import euclidean_distances

from .._parallel import blocks
from .._random import stream
from .._types import Array
from ..geometry._nystrom import choose_landmarks
from ..geometry._pairs import typical_distance

_CENTRES, _MOMENT_ROWS, _FOLDS = 64, 2**15, 32
# The widths of the Gaussians, as shares of the median distance.
_WIDTHS = 1.5, 0.3
# A term is kept if its z² passes the first, or if the terms up to it gain the second on average.
_CLEAR, _WORTHWHILE = 14, 4

#: Values, and masses that sum to 1.
Simulation = tuple[Array, Array]


class ShapeShift:
    """δ, half the log ratio of two weighted samples, from the terms that stand out from noise.

    Noise in δ would be a misfit that no toy has. So the terms are made orthonormal from the
    smoothest on (columns, squares, wide and then narrow Gaussians), and each is tested.
    """

    def __init__(self, up: Simulation, down: Simulation) -> None:
        values, masses = (np.concatenate(both) for both in zip(up, down, strict=True))
        chosen = stream(0, "shape shift").permutation(len(values))[:_MOMENT_ROWS]
        values, masses = values[chosen], masses[chosen] / masses[chosen].sum()
        self.origin, deviations = values.mean(axis=0), values.std(axis=0)
        self.unit = np.where(deviations > 0, deviations, 1)
        self.centres = choose_landmarks((values - self.origin) / self.unit, _CENTRES)
        self.widths = typical_distance(self.centres) * np.array(_WIDTHS)
        ends = np.cumsum([1, *[values.shape[1]] * 2, *[len(self.centres)] * len(_WIDTHS)])
        terms = self._terms(values)
        sets = _orthonormal(terms.T @ (masses[:, None] * terms), ends)
        by_fold = (self._fold_sums(*up) - self._fold_sums(*down)) / 2
        axes = np.hstack([sets[0], *(own[:, _stand_out(by_fold @ own)] for own in sets[1:])])
        # The samples' difference over their sum is tanh δ. The first step alone takes it for δ.
        gaps, features = by_fold.sum(axis=0) @ axes, terms @ axes
        coefficients = gaps
        for _ in range(30):
            coefficients = (
                coefficients + gaps - masses * np.tanh(features @ coefficients) @ features
            )
        self.coefficients, fitted = axes @ coefficients, features @ coefficients
        self.mean, self.range = masses @ fitted, (fitted.min(), fitted.max())
        # Gaussians that got no coefficient need not be computed again.
        self.widths = self.widths[ends[2:-1] <= np.flatnonzero(axes.any(axis=1))[-1]]

    def __call__(self, values: Array) -> Array:
        """Return δ less its mean, kept within the range that the simulations showed."""
        parts = map(self._terms, (values[block] for block in blocks(len(values), 4096)))
        fitted = np.concatenate([part @ self.coefficients[: part.shape[1]] for part in parts])
        return fitted.clip(*self.range) - self.mean

    def _terms(self, values: Array) -> Array:
        Z = (values - self.origin) / self.unit
        terms = [np.ones((len(Z), 1)), Z, Z**2]
        if len(self.widths):
            squared = euclidean_distances(Z, self.centres, squared=True)
            terms += [np.exp(np.maximum(squared * (-0.5 / own**2), -40)) for own in self.widths]
        return np.hstack(terms)

    def _fold_sums(self, values: Array, masses: Array) -> Array:
        """Return the terms' sums over folds, which spread as the errors of their means do."""
        summing = fold_summing(masses)
        sums = sum(summing[:, at] @ self._terms(values[at]) for at in blocks(len(values), 4096))
        return sums - np.outer(summing.sum(axis=1) - 1 / _FOLDS, np.sum(sums, axis=0))


def fold_summing(masses: Array) -> sparse.csc_array:
    """Return the matrix that takes weighted sums over folds.

    A row's fold follows from its position, so that the noise of shared events cancels.
    """
    folds = stream(0, "folds").integers(_FOLDS, size=len(masses))
    return sparse.csc_array((masses, (folds, range(len(masses)))), (_FOLDS, len(masses)))


def _orthonormal(moments: Array, ends: Array) -> list[Array]:
    """Return orthonormal combinations of each set of terms, apart from the sets before it."""
    sets = [np.eye(len(moments), 1)]
    for k in range(1, len(ends)):
        own, earlier = np.eye(len(moments))[:, ends[k - 1] : ends[k]], np.hstack(sets)
        least = 1e-7 * np.trace(own.T @ moments @ own)
        own = own - earlier @ (earlier.T @ moments @ own)
        variances, axes = np.linalg.eigh(own.T @ moments @ own)
        kept = np.flatnonzero(variances > least)[::-1]
        whitened = own @ axes[:, kept] / np.sqrt(variances[kept])
        # Columns and squares are turned back, so that a change in one column stays one term.
        sets.append(whitened @ axes.T[kept] if k <= 2 and len(kept) == len(axes) else whitened)
    return sets


def _stand_out(by_fold: Array) -> Array:
    """Mark the terms to keep, from their sums over folds."""
    variances = _FOLDS * by_fold.var(axis=0, ddof=1)
    squared = by_fold.sum(axis=0) ** 2 / np.maximum(variances, 1e-20)
    gains = np.append(0, np.cumsum(np.minimum(squared, _CLEAR) - _WORTHWHILE))
    return (squared > _CLEAR) | (np.arange(len(squared)) < gains.argmax())
