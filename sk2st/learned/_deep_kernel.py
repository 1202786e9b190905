"""MMD with a kernel that is learned for power."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import check_scalar

from .._parallel import blocks
from .._types import Array
from ..base import BaseTwoSampleTest
from ..calibration import Result, Statistic
from ..calibration._cells import unweighted
from ..geometry._pairs import typical_distance
from ..kernel import MMDTest
from ..samples import Rows, Sample
from ..samples._device import on_host
from . import _networks as networks
from ._networks import Tensor, as_tensor
from ._one_sided import OneSided
from ._scaling import Scaling

# The widths that training may start from, as shares of the median distance.
_WIDTHS = 2.0 ** np.arange(1, -7.5, -0.5)
_WITNESS_ROWS = 1024


@dataclass(eq=False, repr=False)
class DeepKernelTest(BaseTwoSampleTest):
    """Deep-kernel MMD: a neural network learns the kernel from part of the rows.

    The kernel is [(1 - ε) exp(-‖φ(x) - φ(y)‖²/s_φ) + ε] exp(-‖x - y‖²/s_q), on standardised
    columns. The network φ, both scales and ε are trained to maximise MMD² over its standard
    deviation [1]_, and the other rows are tested. It sees differences that are
    fine or confined to part of the space, which a median bandwidth blurs. It needs some hundreds
    of rows to learn from; for a plain shift `MMDTest` is stronger. It needs the ``torch`` extra.

    Training takes a time that does not depend on the number of rows. The test then costs what
    `MMDTest` does.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int, default=(32, 32, 32)
        The widths of φ's softplus layers.
    n_components : int, default=16
        The number of φ's outputs.
    test_size : float, default=0.5
        The share of rows that is tested.
    max_iter : int, default=100
        The number of gradient steps.
    learning_rate : float, default=0.003
        The size of Adam's first steps.
    batch_size : int, default=256
        The most rows of each sample in one step.
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results. ``statistic_`` is the unbiased
        MMD², made negative if the tested rows differ in the opposite way to the training rows.

    Attributes
    ----------
    kernel_ : callable
        The learned kernel, from two arrays of rows to their kernel matrix. It can be given to
        `MMDTest` for rows that it was not trained on.
    n_iter_ : int
        The number of steps taken.

    See Also
    --------
    MMDTest : The same statistic with a fixed kernel, on all the rows.
    MultiTestAggregator : A scan over bandwidths, which holds no rows out.

    References
    ----------
    .. [1] Liu, Xu, Lu, Zhang, Gretton and Sutherland (2020). Learning deep kernels for
       non-parametric two-sample tests. ICML, arXiv:2002.09116.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import DeepKernelTest
    >>> rng = np.random.default_rng(0)
    >>> X, Y = rng.choice([-20, 20], (2, 200, 2)) + rng.normal(size=(2, 200, 2))
    >>> Y += rng.normal(0, 2, Y.shape)
    >>> DeepKernelTest(max_iter=20, random_state=0).fit(X, Y).pvalue_
    0.001
    """

    hidden_layer_sizes: tuple[int, ...] = (32, 32, 32)
    _: KW_ONLY
    n_components: int = 16
    test_size: float = 0.5
    max_iter: int = 100
    learning_rate: float = 0.003
    batch_size: int = 256

    def _train(self, sample: Sample, rng: np.random.Generator) -> "_Learned":
        networks.check_training(self)
        check_scalar(self.n_components, "n_components", Integral, min_val=1)
        check_scalar(self.batch_size, "batch_size", Integral, min_val=2)
        sample = unweighted(sample)
        scaling = Scaling(sample.rows.values)
        Z = scaling(sample.rows.values)
        X, Y = Z[sample.labels == 0], Z[sample.labels == 1]
        size, device = min(len(X), len(Y), self.batch_size), sample.rows.device

        def batch() -> Tensor:
            return as_tensor(
                np.vstack([rng.choice(A, size, replace=False) for A in (X, Y)]), device
            )

        network = networks.initial_weights(
            [Z.shape[1], *self.hidden_layer_sizes, self.n_components], rng
        )
        s_phi = 2 * typical_distance(networks.predict(network, Z[:256], _softplus)) ** 2
        s_q = _best_scale(Z, [batch() for _ in range(min(4, len(Z) // (2 * size)))])
        *network, scalars = networks.minimize(
            lambda weights: -_criterion(_gram(weights, batch())),
            [*network, np.array([-np.log(s_phi), -np.log(s_q), 0])],
            self.max_iter,
            self.learning_rate,
            device,
        )
        kernel = DeepKernel(scaling, network, scalars)
        seen = [sample.rows.values[sample.labels == side][:_WITNESS_ROWS] for side in (0, 1)]
        return _Learned(kernel, *map(kernel.embed, seen))

    def _bind(self, state: "_Learned", rows: Rows) -> Statistic:
        kernel, embedded = state.kernel.of_embedded, state.kernel.embed(rows.values)
        sample = Sample.unlabelled(rows.with_table(embedded))
        statistic = MMDTest(kernel).procedure().prepare(sample, 0).statistic
        witness = [
            kernel(embedded[part], state.Y).mean(axis=1)
            - kernel(embedded[part], state.X).mean(axis=1)
            for part in blocks(len(rows), 1024)
        ]
        return OneSided(statistic, np.concatenate(witness))

    def _describe(self, result: Result) -> None:
        self.kernel_, self.n_iter_ = result.test.state.kernel, self.max_iter


class DeepKernel:
    """A trained kernel, from its network and (-log s_φ, -log s_q, logit ε)."""

    def __init__(self, scaling: Scaling, network: list[Array], scalars: Array) -> None:
        self.scaling, self.network = scaling, network
        self.rates, self.epsilon = np.exp(scalars[:2]), expit(scalars[2])

    def __call__(self, A: Any, B: Any) -> Array:
        return self.of_embedded(*(self.embed(on_host(rows).astype(float)) for rows in (A, B)))

    def embed(self, values: Array) -> Array:
        """Return the rows (φ(x)/√s_φ, x/√s_q)."""
        Z, (deep, plain) = self.scaling(values), np.sqrt(self.rates)
        return np.hstack([deep * networks.predict(self.network, Z, _softplus), plain * Z])

    def of_embedded(self, A: Array, B: Array) -> Array:
        """Return the kernel matrix of embedded rows."""
        width = len(self.network[-1])
        deep, plain = (
            np.exp(-np.minimum(euclidean_distances(A[:, at], B[:, at], squared=True), 30))
            for at in (slice(width), slice(width, None))
        )
        return ((1 - self.epsilon) * deep + self.epsilon) * plain


class _Learned(NamedTuple):
    kernel: DeepKernel
    #: Some embedded training rows of each sample, whose difference is the witness.
    X: Array
    Y: Array


def _softplus(values: Array) -> Array:
    return np.logaddexp(0, values)


def _gaussian(rows: Tensor, rate: Tensor | float) -> Tensor:
    norms = rows.square().sum(dim=1)
    squared = (norms + norms[:, None]).addmm(rows, rows.T, alpha=-2)
    return (squared * -rate).clamp(-30, 0).exp()


def _gram(weights: list[Tensor], rows: Tensor) -> Tensor:
    """Return the kernel matrix of some standardised rows, with its gradient."""
    from torch.nn.functional import softplus

    *network, (deep, plain, odds) = weights
    features, epsilon = networks.forward(network, rows, softplus), odds.sigmoid()
    mixture = (1 - epsilon) * _gaussian(features - features.mean(dim=0), deep.exp()) + epsilon
    return mixture * _gaussian(rows, plain.exp())


def _criterion(gram: Tensor) -> Tensor:
    """Return MMD² over its standard deviation, for X's rows followed by as many of Y's."""
    size = len(gram) // 2
    K = gram.view(2, size, 2, size)
    H = K[0, :, 0] + K[1, :, 1] - K[0, :, 1] - K[1, :, 0]
    mmd = (H.sum() - H.trace()) / max(size * (size - 1), 1)
    return mmd / (4 * H.mean(dim=1).var(correction=0) + 1e-8).sqrt()


def _best_scale(Z: Array, batches: list[Tensor]) -> float:
    """Return the best s_q for a plain Gaussian kernel: gradients vanish far from it."""
    scales = 2 * (typical_distance(Z[:256]) * _WIDTHS) ** 2
    with networks.reproducible():
        merits = [sum(_criterion(_gaussian(A, 1 / s)).item() for A in batches) for s in scales]
    return float(scales[np.argmax(merits)])
