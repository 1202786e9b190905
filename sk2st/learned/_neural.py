"""The likelihood-ratio test with a neural network."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse
from scipy.special import expit

from .._parameters import check_positive
from .._types import Array
from ..base import BaseTwoSampleTest
from ..calibration import Result, Statistic
from ..calibration._statistic import OfContrasts
from ..calibration._weighted import WeightedNull
from ..samples import Rows, Sample
from ..samples._device import Device, on_host
from . import _networks as networks
from ._networks import Tensor, as_tensor
from ._scaling import Scaling

# Beyond it a reference row's cost is prohibitive anyway, and squared gradients would overflow.
_MAX_EXPONENT = 25.0
# A batch's hidden values, in float32, stay in cache.
_BATCH_CELLS = 2**18
# Among this few distinct rows, labellings often have equal counts and must tie. A device's
# rounding can depend on a network's place in its batch, so they are trained on the host.
_FEW_POINTS = 512


class Training(NamedTuple):
    """All that fixes a fit, except the labels."""

    scaling: Scaling
    start: list[Array]
    max_iter: int
    learning_rate: float
    clip: float


@dataclass(eq=False, repr=False)
class NeuralNPLMTest(BaseTwoSampleTest):
    """The new physics learning machine (NPLM), with a neural network for the log ratio.

    A network f minimises w Σ_X (e^f - 1) - Σ_Y f, where w scales the reference to the expected
    size of Y, and the statistic is -2 times the minimum [1]_. The loss has
    no lower bound, so the weights are clipped. It sees excesses and deficits of any shape that
    the network can draw, in a few columns, and works best with a reference much larger than Y.
    It misses features sharper than the clipping allows. It needs the ``torch`` extra.

    Each resample trains a network, many at a time. Time grows as distinct rows × weights ×
    ``max_iter`` × resamples, and memory as rows × hidden units. `NPLMTest` is far faster.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int, default=(4,)
        The widths of the sigmoid layers. They get standardised columns.
    weight_clip : float, default=9.0
        Every weight and bias is kept within ± this.
    n_expected : float or None, default=None
        The number of rows of Y that the null predicts, which makes a change of rate count as a
        difference. None tests the shape alone.
    max_iter : int, default=200
        The number of gradient steps, each on all rows. The p-value is exact whether or not they
        converge, since every resample takes the same steps from the same start.
    learning_rate : float, default=0.1
        The size of Adam's first steps.
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    Attributes
    ----------
    coefs_, intercepts_ : list of ndarray
        Each layer's weights and biases, as trained on the observed labels.
    scores_ : ndarray of shape (n_rows,)
        The learned log ratio at each pooled row, in input order.
    n_iter_ : int
        The number of steps taken.

    See Also
    --------
    NPLMTest : The same statistic from a kernel fit, which is far faster.
    ClassifierTest : Any classifier, tested on rows that it did not learn from.

    References
    ----------
    .. [1] D'Agnolo and Wulzer (2019). Learning new physics from a machine. Physical Review D 99,
       015014.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import NeuralNPLMTest
    >>> rng = np.random.default_rng(0)
    >>> X, Y = rng.exponential(size=1000), np.r_[rng.exponential(size=170), rng.normal(3, 0.2, 30)]
    >>> test = NeuralNPLMTest(n_resamples=19, random_state=0).fit(X, Y)
    >>> test.pvalue_
    0.05
    >>> test.log_ratio([0.5, 3]) > 0.5
    array([False,  True])
    """

    hidden_layer_sizes: tuple[int, ...] = (4,)
    _: KW_ONLY
    weight_clip: float = 9.0
    n_expected: float | None = None
    max_iter: int = 200
    learning_rate: float = 0.1

    def log_ratio(self, X: Any) -> Array:
        """Evaluate the learned log ratio of Y's density to the expected one.

        Parameters
        ----------
        X : array-like of shape (n_points, n_features)
            Where to evaluate it.

        Returns
        -------
        ndarray of shape (n_points,)
            Positive where Y has an excess.
        """
        rows = self._read_points(X)
        self._require("coefs_")
        return self._predict(rows)

    def _learn(self, rows: Rows, rng: np.random.Generator) -> Training:
        networks.check_training(self)
        clip = check_positive(self.weight_clip, "weight_clip")
        start = networks.initial_weights([rows.matrix.shape[1], *self.hidden_layer_sizes, 1], rng)
        # Training starts from the null, f = 0.
        start = [*(array.clip(-clip, clip) for array in start[:-2]), 0 * start[-2], 0 * start[-1]]
        return Training(Scaling(rows.values), start, self.max_iter, self.learning_rate, clip)

    def _bind(self, state: Training, rows: Rows) -> Statistic:
        return NeuralRatio(state, rows)

    def _describe(self, result: Result) -> None:
        sample, statistic = result.test.sample, cast(NeuralRatio, result.test.statistic)
        weights = [array[0] for array in statistic.train(*statistic.counts_of(sample))[1]]
        self.coefs_, self.intercepts_, self.n_iter_ = weights[::2], weights[1::2], self.max_iter
        self.scores_ = sample.in_input_order(self._predict(sample.rows))

    def _predict(self, rows: Rows) -> Array:
        weights = [a for layer in zip(self.coefs_, self.intercepts_, strict=True) for a in layer]
        return networks.predict(weights, self._state.scaling(rows.values), expit)[:, 0]


class NeuralRatio(Statistic):
    """The statistic t for each labelling, from networks that are trained side by side.

    Adam treats each weight on its own, so the networks of a batch do not affect one another.
    """

    tolerance = 1e-4
    #: What a row of X stands for, if the rate is tested.
    weight: float | None = None

    def __init__(self, training: Training, rows: Rows) -> None:
        self.training = training
        # Equal rows are counted, not repeated: labellings with equal counts then tie exactly.
        self.points, point = np.unique(training.scaling(rows.values), axis=0, return_inverse=True)
        self.members = sparse.csr_array((np.ones(len(rows)), (point, np.arange(len(rows)))))
        self.device = rows.device if len(self.points) > _FEW_POINTS else Device()
        self.prefer = "processes" if self.device.is_host else "threads"
        cells = len(self.points) * sum(len(bias) for bias in training.start[1::2])
        self.batch_size = int(
            np.clip(self.device.tile_length(_BATCH_CELLS // cells, cells), 1, 256)
        )

    def __call__(self, labels: Array) -> Array:
        return self.train(*self._counts(labels))[0][:, None]

    def expecting(self, weight: float) -> Statistic:
        self.weight = weight
        return self

    def under_weights(self, sample: Sample, null: WeightedNull) -> Statistic:
        return OfContrasts(self, partial(self._of_contrasts, null))

    def counts_of(self, sample: Sample) -> tuple[Array, Array]:
        """Return the expected and the observed counts of a sample, each as (1, points)."""
        if sample.weights is None:
            return self._counts(sample.labels[:, None])
        null = WeightedNull(sample)
        return self._weighted_counts(null, null.observed[:, None])

    def _counts(self, labels: Array) -> tuple[Array, Array]:
        in_y = (self.members @ labels).T
        in_x = self.members.sum(axis=1) - in_y
        weight = self.weight or in_y.sum(axis=1, keepdims=True) / in_x.sum(axis=1, keepdims=True)
        return weight * in_x, in_y

    def _weighted_counts(self, null: WeightedNull, contrasts: Array) -> tuple[Array, Array]:
        signed = contrasts * null.sizes[1]
        return (self.members @ np.maximum(-signed, 0)).T, (self.members @ np.maximum(signed, 0)).T

    def _of_contrasts(self, null: WeightedNull, contrasts: Array) -> Array:
        return self.train(*self._weighted_counts(null, contrasts))[0][:, None]

    def train(self, in_x: Array, in_y: Array) -> tuple[Array, list[Array]]:
        """Return t and the trained weights, each with a first axis over the labellings."""
        moved = partial(as_tensor, device=self.device)
        points, expected, observed = map(moved, (self.points.T, in_x, in_y))

        def terms(weights: list[Tensor]) -> Tensor:
            f = _side_by_side(weights, points)
            return expected * f.clamp(max=_MAX_EXPONENT).exp() - observed * f

        _, start, max_iter, learning_rate, clip = self.training
        copies = [np.broadcast_to(array, (len(in_y), *array.shape)) for array in start]
        trained = networks.minimize(
            lambda weights: terms(weights).sum(), copies, max_iter, learning_rate, self.device, clip
        )
        with networks.reproducible():
            losses = on_host((terms(list(map(moved, trained))) - expected).double().sum(dim=1))
        # f = 0 is a candidate too.
        return np.maximum(-2 * losses, 0), trained


def _side_by_side(weights: list[Tensor], points: Tensor) -> Tensor:
    """Evaluate a batch of networks, with the rows in the last, contiguous axis."""
    values = points.expand(len(weights[0]), -1, -1)
    for layer, (matrix, bias) in enumerate(zip(weights[::2], weights[1::2], strict=True)):
        values = bias[:, :, None].baddbmm(matrix.mT, values.sigmoid_() if layer else values)
    return values.squeeze(1)
