"""The default classifier: a few quick models, weighted by how well each predicts unseen rows."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics.pairwise import euclidean_distances

from .._parallel import blocks
from .._types import Array
from ..geometry._nystrom import choose_landmarks
from ..geometry._pairs import typical_distance
from ._scaling import Scaling

Function = Callable[[Array], Array]

_MAX_FEATURES = 256
_MAX_CELLS = 2**25
_MIN_ROWS_FOR_TREES = 200
# Ridge penalties, as shares of the largest eigenvalue.
_PENALTIES = np.array([10, 0.3, 0.01, 3e-4])


class Blend(ClassifierMixin, BaseEstimator):
    """Ridge regressions on four kinds of features, and boosted trees, stacked.

    Linear features see shifts; squares and products see changes of scale and correlation;
    Gaussian bumps of two widths see local excesses; trees see a few columns among many. The
    ridge models' leave-one-out predictions cost nothing, so stacking needs no rows of its own.
    It takes finite numbers and the labels 0 and 1.
    """

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: Array, y: Array) -> Self:
        """Fit on rows that are in random order."""
        self.classes_, self.n_features_in_ = np.array([0, 1]), X.shape[1]
        self._scaling = Scaling(X)
        Z, share = self._scaling(X), y.mean()
        target = (y - share) / y.std()
        models = [_ridge(features, Z, target) for features in _feature_maps(_tamed(Z))]
        if len(y) >= _MIN_ROWS_FOR_TREES and np.bincount(y).min() >= 4:
            models.append(_trees(Z, y, self.random_state))
        unseen = np.column_stack([predictions for _, predictions in models])
        deviations = unseen.std(axis=0)
        scales = 1 / np.where(deviations > 1e-12, deviations, np.inf)
        unseen *= scales
        # A signal too weak to show in training may still show in the test, so every model
        # keeps a weight of the order of the noise.
        weights = nnls(unseen, target)[0] + 0.25 / np.sqrt(len(y))
        # The slope of linear discriminant analysis turns the regression into log odds.
        slope = 1 / (y.std() * max(1 - (unseen @ weights).var(), 0.1))
        self._functions = [function for function, _ in models]
        self._weights, self._prior = slope * weights * scales, logit(share)
        return self

    def decision_function(self, X: Array) -> Array:
        """Return the log odds of class 1."""
        odds = np.full(len(X), self._prior)
        for block in blocks(len(X), 8192):
            Z = self._scaling(np.asarray(X[block], dtype=np.float64))
            for function, weight in zip(self._functions, self._weights, strict=True):
                odds[block] += weight * function(Z)
        return odds

    def predict_proba(self, X: Array) -> Array:
        """Return the probabilities of the two classes."""
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: Array) -> Array:
        """Return the more probable class."""
        return (self.decision_function(X) > 0).astype(int)


def _tamed(Z: Array) -> Array:
    """Pull in the tails, which would otherwise dominate least squares."""
    return 2 * np.arcsinh(Z / 2)


def _feature_maps(Z: Array) -> list[Function]:
    n, d = Z.shape
    most = int(np.clip(_MAX_CELLS // n, 16, _MAX_FEATURES))
    maps: list[Function] = [np.array, np.square]
    if 0 < d * (d - 1) // 2 <= 2 * most:
        maps.append(_products)
    landmarks = choose_landmarks(Z, most)
    wide = typical_distance(landmarks)
    # In many dimensions even the nearest landmarks are far away.
    narrow = typical_distance(landmarks, 0.02) / 2
    return maps + [partial(_bumps, landmarks, width) for width in (wide / 2, narrow)]


def _products(Z: Array) -> Array:
    first, second = np.triu_indices(Z.shape[1], 1)
    return Z[:, first] * Z[:, second]


def _bumps(landmarks: Array, width: float, Z: Array) -> Array:
    exponent = euclidean_distances(Z, landmarks, squared=True)
    exponent *= -0.5 / width**2
    return np.exp(np.maximum(exponent, -60, out=exponent), out=exponent)


def _ridge(features: Function, Z: Array, target: Array) -> tuple[Function, Array]:
    """Return the ridge regression with the best penalty, and its leave-one-out predictions."""
    F = features(_tamed(Z))
    mean = F.mean(axis=0)
    F -= mean
    tall = len(F) >= F.shape[1]
    eigenvalues, vectors = np.linalg.eigh(F.T @ F if tall else F @ F.T)
    kept = eigenvalues > max(1e-6 * eigenvalues[-1], 1e-12)
    top, eigenvalues, vectors = eigenvalues[-1], eigenvalues[kept], vectors[:, kept]
    basis = F @ (vectors / np.sqrt(eigenvalues)) if tall else vectors
    shrinkage = eigenvalues[:, None] / (eigenvalues[:, None] + top * _PENALTIES)
    coordinates = shrinkage * (target @ basis)[:, None]
    leverage = np.square(basis) @ shrinkage
    unseen = (basis @ coordinates - leverage * target[:, None]) / (1 - leverage)
    best = np.argmin(np.square(unseen - target[:, None]).sum(axis=0))
    coefficients = F.T @ (basis @ (coordinates[:, best] / eigenvalues))
    return partial(_linear, features, mean, coefficients), unseen[:, best]


def _linear(features: Function, mean: Array, coefficients: Array, Z: Array) -> Array:
    return (features(_tamed(Z)) - mean) @ coefficients


def _trees(Z: Array, y: Array, seed: int | None) -> tuple[Function, Array]:
    """Return the mean of trees boosted on two halves, and each half's prediction by the other."""
    first = np.where(y, np.cumsum(y), np.cumsum(1 - y)) % 2 == 0
    models, unseen = [], np.empty(len(y))
    for half in (first, ~first):
        model = HistGradientBoostingClassifier(
            learning_rate=0.15,
            max_iter=int(np.clip(np.sqrt(len(y)) / 2, 10, 100)),
            max_leaf_nodes=int(np.clip(np.sqrt(len(y)) / 6, 4, 31)),
            min_samples_leaf=10,
            l2_regularization=1.0,
            max_bins=int(np.clip(np.sqrt(len(y)), 16, 255)),
            early_stopping=False,
            random_state=seed,
        )
        models.append(model.fit(Z[half], y[half]))
        unseen[~half] = model.predict_proba(Z[~half])[:, 1] - y[half].mean()
    return partial(_mean_excess, models, y.mean()), unseen


def _mean_excess(models: list[HistGradientBoostingClassifier], share: float, Z: Array) -> Array:
    return np.mean([model.predict_proba(Z)[:, 1] for model in models], axis=0) - share
