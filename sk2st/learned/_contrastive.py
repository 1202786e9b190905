"""Embeddings learned by contrast."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from array_api_compat import array_namespace
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils import Tags, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._parameters import check_option, check_positive
from .._random import draw_seed, stream
from .._types import Array, RandomStateLike
from ..samples._device import Device, is_foreign, on_host
from . import _networks as networks
from ._networks import Tensor, as_tensor
from ._scaling import Scaling

_SWAPPED_SHARE = 0.3
_NOISE = 0.2


@dataclass(eq=False, repr=False)
class ContrastiveEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Contrastive learning (SimCLR or supervised) of a few coordinates for the rows.

    A network is trained to give two distorted views of a row (SimCLR [1]_), or any two rows of a
    class (the supervised loss [2]_), a higher cosine similarity than other pairs. A test in these
    coordinates ignores what the training declared irrelevant, and so needs fewer rows for the
    rest. It needs the ``torch`` extra to fit, but not to transform.

    Train the supervised form on rows that will not be tested, and put it in front of a test
    inside `sklearn.frozen.FrozenEstimator`. Training takes a time that does not depend on the
    number of rows.

    Parameters
    ----------
    n_components : int, default=8
        The number of coordinates. About one for each class is enough.
    loss : {"simclr", "supervised"}, default="simclr"
        Whether a row's partners are only its own other view, or all views of its class ``y``.
    augment : callable or None, default=None
        ``augment(rows, rng)`` returns a distorted version of an array of rows, in the same shape
        and units, given a `numpy.random.Generator`. None suits tables: it swaps 30% of the
        cells for those of other rows, and adds noise of a fifth of each column's deviation.
    temperature : float, default=0.2
        What the cosine similarities are divided by.
    hidden_layer_sizes : tuple of int, default=(128, 128)
        The widths of the ReLU layers. They get standardised columns.
    max_iter : int, default=500
        The number of gradient steps.
    learning_rate : float, default=0.01
        The size of Adam's first steps.
    batch_size : int, default=128
        The most rows in one step. Each gives two views.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the weights, the batches and the distortions.

    Attributes
    ----------
    loss_curve_ : ndarray of shape (max_iter,)
        The loss at each step.
    n_iter_ : int
        The number of steps taken.
    n_features_in_ : int
        The number of columns seen in fit.
    feature_names_in_ : ndarray of str
        Their names, if they have any.

    See Also
    --------
    DeepKernelTest : Learns a representation from the two samples themselves.
    make_pipeline : Puts the embedding in front of a test.

    References
    ----------
    .. [1] Chen et al. (2020). A simple framework for contrastive learning of visual
       representations. ICML, arXiv:2002.05709.
    .. [2] Khosla et al. (2020). Supervised contrastive learning. arXiv:2004.11362.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.frozen import FrozenEstimator
    >>> from sk2st import ContrastiveEmbedding, MMDTest, make_pipeline
    >>> images, digits = load_digits(return_X_y=True)
    >>> embedding = ContrastiveEmbedding(loss="supervised", max_iter=50, random_state=0)
    >>> frozen = FrozenEstimator(embedding.fit(images[:900], digits[:900]))
    >>> X, Y = images[900:1400], images[1400:][digits[1400:] < 7]
    >>> make_pipeline(frozen, MMDTest(random_state=0)).fit(X, Y).pvalue_
    0.001
    """

    n_components: int = 8
    _: KW_ONLY
    loss: str = "simclr"
    augment: Callable[[Array, np.random.Generator], Array] | None = None
    temperature: float = 0.2
    hidden_layer_sizes: tuple[int, ...] = (128, 128)
    max_iter: int = 500
    learning_rate: float = 0.01
    batch_size: int = 128
    random_state: RandomStateLike = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows.
        y : array-like of shape (n_rows,), optional
            The class of each row, for the supervised loss. SimCLR ignores it.

        Returns
        -------
        self : object
            The fitted embedding.
        """
        self._check_parameters()
        device = Device.of(X)
        X, classes = self._read(_from_device(X), _from_device(y))
        rng, scaling = stream(draw_seed(self.random_state), "learn"), Scaling(X)
        curve: list[Tensor] = []

        def loss(weights: list[Tensor]) -> Tensor:
            rows = rng.choice(len(X), min(len(X), self.batch_size), replace=False)
            views = np.vstack([self._view(X, rows, scaling, rng) for _ in range(2)])
            embedded = networks.forward(weights, as_tensor(views, device), lambda h: h.relu())
            value = contrastive_loss(embedded, np.tile(classes[rows], 2), self.temperature)
            curve.append(value.detach())
            return value

        start = networks.initial_weights(
            [X.shape[1], *self.hidden_layer_sizes, self.n_components], rng
        )
        self._weights = networks.minimize(loss, start, self.max_iter, self.learning_rate, device)
        self._scaling, self._n_features_out = scaling, self.n_components
        self.loss_curve_ = on_host(array_namespace(*curve).stack(curve)).astype(np.float64)
        self.n_iter_ = self.max_iter
        return self

    def transform(self, X: Any) -> Array:
        """Embed rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            Their coordinates, of unit length: the loss shapes only the directions.
        """
        check_is_fitted(self, "loss_curve_")
        X = validate_data(self, _from_device(X), dtype=np.float64, reset=False)
        return normalize(
            networks.predict(self._weights, self._scaling(X), lambda h: np.maximum(h, 0))
        )

    def _check_parameters(self) -> None:
        networks.check_training(self)
        check_scalar(self.n_components, "n_components", Integral, min_val=1)
        check_scalar(self.batch_size, "batch_size", Integral, min_val=2)
        check_option(self.loss, "loss", ["simclr", "supervised"])
        check_positive(self.temperature, "temperature")
        if not (self.augment is None or callable(self.augment)):
            raise TypeError(
                f"augment must be a function augment(rows, rng) or None; got {self.augment!r}."
            )

    def _read(self, X: Any, y: Any) -> tuple[Array, Array]:
        """Return the rows, and a code that is equal for rows that should be close."""
        if self.loss == "simclr":
            X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
            return X, np.arange(len(X))
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(y)
        names, classes = np.unique(y, return_inverse=True)
        if len(names) == 1:
            raise ValueError(
                'y has one class, so nothing to contrast. Add classes, or use loss="simclr".'
            )
        return X, classes

    def _view(self, X: Array, rows: Array, scaling: Scaling, rng: np.random.Generator) -> Array:
        """Return distorted, standardised rows."""
        batch = X[rows]
        if self.augment is None:
            row, column = np.nonzero(rng.random(batch.shape) < _SWAPPED_SHARE)
            batch[row, column] = X[rng.integers(len(X), size=len(row)), column]
            return scaling(batch) + rng.normal(0, _NOISE, batch.shape)
        view = on_host(self.augment(batch, rng)).astype(np.float64)
        if view.shape != batch.shape or not np.isfinite(view).all():
            raise ValueError(
                f"augment must return finite rows of the shape that it was given, {batch.shape}; "
                f"got {'NaN or inf' if view.shape == batch.shape else view.shape}."
            )
        return scaling(view)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.loss == "supervised"
        return tags


def _from_device(data: Any) -> Any:
    return on_host(data) if is_foreign(data) else data


def contrastive_loss(embedded: Tensor, codes: Array, temperature: float) -> Tensor:
    """Return the mean -log chance that a row picks a partner, by softmax of cosine similarity.

    Partners are the other rows with its code, and every row has at least one.
    """
    import torch

    unit = embedded / embedded.norm(dim=1, keepdim=True).clamp(min=1e-12)
    own = torch.eye(len(codes), dtype=torch.bool, device=unit.device)
    logits = (unit @ (unit.T / temperature)).masked_fill(own, -1e9)
    moved = torch.as_tensor(codes, device=unit.device)
    partners = ((moved == moved[:, None]) & ~own).to(unit.dtype)
    shares = partners / partners.sum(dim=1, keepdim=True)
    return -(logits.log_softmax(dim=1) * shares).sum() / len(codes)
