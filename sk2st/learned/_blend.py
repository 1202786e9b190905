"""The default classifier: a few quick models, weighted by how well each predicts unseen rows."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, logit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics.pairwise import euclidean_distances

from .._memory import batch_length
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
    """Dense and sparse regressions on several kinds of features, and boosted trees, stacked.

    Linear features see shifts; squares and products see changes of scale and correlation;
    Gaussian bumps of two widths see local excesses; trees see steps and interactions. The
    regressions' leave-one-out predictions cost nothing, so stacking needs no rows of its own.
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
        damped = _arcsinh(Z)
        models = [_regressions(features, damped, target) for features in _feature_maps(damped)]
        if len(y) >= _MIN_ROWS_FOR_TREES and np.bincount(y).min() >= 4:
            models.append(_trees(Z, y, self.random_state))
        unseen = np.column_stack([predictions for _, predictions in models])
        deviations = unseen.std(axis=0)
        scales = 1 / np.where(deviations > 1e-12, deviations, np.inf)
        unseen = (unseen - unseen.mean(axis=0)) * scales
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
        for block in blocks(len(X), batch_length(8 * self.n_features_in_, 8192)):
            Z = self._scaling(np.asarray(X[block], dtype=np.float64))
            predictions = np.column_stack([function(Z) for function in self._functions])
            odds[block] += predictions @ self._weights
        return odds

    def predict_proba(self, X: Array) -> Array:
        """Return the probabilities of the two classes."""
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: Array) -> Array:
        """Return the more probable class."""
        return (self.decision_function(X) > 0).astype(int)


def _arcsinh(Z: Array) -> Array:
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


def _regressions(features: Function, damped: Array, target: Array) -> tuple[Function, Array]:
    """Return a dense and a sparse model of some features, with their leave-one-out predictions."""
    F = features(damped)
    mean = F.mean(axis=0)
    F -= mean
    weights, unseen = map(np.column_stack, zip(_ridge(F, target), _sparse(F, target), strict=True))
    # A model that only memorises its rows predicts next to nothing for others, and scaling that
    # up would make a signal of rounding and of the intercept.
    unseen *= unseen.std(axis=0) > 0.1 * (F @ weights).std(axis=0)
    return partial(_linear, features, mean, weights), unseen


def _sparse(F: Array, target: Array) -> tuple[Array, Array]:
    """Average the regressions on one feature each, by the chance that it is the right one."""
    norms = np.linalg.norm(F, axis=0)
    scales = 1 / np.where(norms > 1e-6, norms, np.inf)
    zscores, unseen = (target @ F) * scales, np.empty(len(F))
    for block in blocks(len(F), 1024):
        rows = F[block] * (scales * len(F) / (len(F) - 1))
        unseen[block] = (_posterior_mean(zscores - rows * target[block, None]) * rows).sum(axis=1)
    return _posterior_mean(zscores) * scales, unseen


def _posterior_mean(z: Array) -> Array:
    # For one effect of about two standard errors, at a place that is not known.
    return z * softmax(0.4 * np.square(z), axis=-1)


def _ridge(F: Array, target: Array) -> tuple[Array, Array]:
    """Regress on all features, with the penalty that predicts left-out rows best."""
    tall = len(F) >= F.shape[1]
    eigenvalues, vectors = np.linalg.eigh(F.T @ F if tall else F @ F.T)
    kept = eigenvalues > max(1e-6 * eigenvalues[-1], 1e-12)
    top, eigenvalues, vectors = eigenvalues[-1], eigenvalues[kept], vectors[:, kept]
    basis = F @ (vectors / np.sqrt(eigenvalues)) if tall else vectors
    shrinkage = eigenvalues[:, None] / (eigenvalues[:, None] + top * _PENALTIES)
    coordinates = shrinkage * (target @ basis)[:, None]
    leverage = np.square(basis) @ shrinkage + 1 / len(F)
    unseen = (basis @ coordinates - leverage * target[:, None]) / (1 - leverage)
    # The mean of the other rows' targets would give each row's own away.
    unseen += target[:, None] / (len(F) - 1)
    best = np.argmin(np.square(unseen - target[:, None]).sum(axis=0))
    return F.T @ (basis @ (coordinates[:, best] / eigenvalues)), unseen[:, best]


def _linear(features: Function, mean: Array, coefficients: Array, Z: Array) -> Array:
    return (features(_arcsinh(Z)) - mean) @ coefficients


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
