"""The kernel Fisher discriminant test."""

from copy import copy
from dataclasses import KW_ONLY, dataclass

import numpy as np

from .._parameters import check_positive
from .._types import Array
from ..base import BaseTwoSampleTest
from ..calibration import Result, Statistic
from ..calibration._asymptotic import require_rows
from ..calibration._laws import binomial_deviance, log_chi2_mixture, unless_skewed
from ..calibration._weighted import WeightedNull
from ..geometry._label_sums import column_sums
from ..geometry._nystrom import Nystrom, choose_landmarks
from ..geometry._pairs import Points
from ..samples import Rows, Sample
from ._base import Embedding, count_landmarks
from ._discrepancy import NystromDiscrepancy, numeric_rows
from ._mmd import exponential_kernel

_LEAST_DEFAULT_LANDMARKS = 256
_MIN_ROWS_FOR_LAW = 20


@dataclass(eq=False, repr=False)
class KernelFisherTest(BaseTwoSampleTest):
    """The kernel Fisher discriminant test.

    With δ the difference of the means of a Gaussian kernel's features, and Σ their pooled
    covariance, the statistic is (n_X n_Y / n) δᵀ(Σ + α tr Σ)⁻¹δ, a regularised Hotelling's
    T² [1]_. Whitening lifts the faint directions that `MMDTest` neglects, so at one bandwidth it
    sees more of the tails, the spread and the correlations. It pays with some power against a
    plain shift, and like MMD it misses structure much finer than the bandwidth, and columns in
    small units.

    With m landmarks, time grows as rows × m × (m + resamples), and memory as rows + m².

    Parameters
    ----------
    bandwidth : float, "median" or "auto", default="median"
        σ in exp(-‖x - y‖²/2σ²), as in `MMDTest`.
    alpha : float, default=1e-3
        The ridge α, as a share of the features' total variance. Large values give MMD.
    n_components : int, "auto" or None, default="auto"
        The number of Nyström landmarks. "auto" takes 256 to 512, and None takes every row.
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    Attributes
    ----------
    bandwidth_ : float
        The σ that was used.
    n_components_ : int
        The number of distinct landmarks.
    landmarks_ : ndarray or sparse array
        The landmarks, which are sparse if the rows were kept so.

    See Also
    --------
    MMDTest : Stronger on a plain shift.
    NPLMTest : Fits the density ratio, and can test the rate too.

    References
    ----------
    .. [1] Harchaoui, Bach and Moulines (2007). Testing for homogeneity with kernel Fisher
       discriminant analysis. NIPS.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import KernelFisherTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 200, 2))
    >>> Y[:, 1] = 0.8 * Y[:, 0] + 0.6 * Y[:, 1]
    >>> KernelFisherTest(random_state=0).fit(X, Y).pvalue_
    0.001
    """

    _: KW_ONLY
    bandwidth: float | str = "median"
    alpha: float = 1e-3
    n_components: int | str | None = "auto"

    def _learn(self, rows: Rows, rng: np.random.Generator) -> Embedding:
        check_positive(self.alpha, "alpha")
        asked = len(rows) if self.n_components is None else self.n_components
        count = count_landmarks(asked, len(rows)) or _LEAST_DEFAULT_LANDMARKS
        values = numeric_rows(rows)
        kernel = exponential_kernel(values, self.bandwidth, laplacian=False)
        return Embedding(kernel, choose_landmarks(values, count))

    def _bind(self, state: Embedding, rows: Rows) -> Statistic:
        assert state.landmarks is not None
        nystrom = Nystrom(state.kernel, state.landmarks, rows.device)
        return _Fisher(rows, nystrom, self.alpha, np.full(len(rows), 1 / len(rows)))

    def _describe(self, result: Result) -> None:
        kernel, self.landmarks_ = result.test.state
        self.bandwidth_, self.n_components_ = kernel.bandwidth, self.landmarks_.shape[0]


class _Fisher(Statistic):
    """MMD² on whitened features. The pooled covariance ignores labels, so it is found once."""

    batch_size = NystromDiscrepancy.batch_size

    def __init__(self, rows: Rows, nystrom: Nystrom, alpha: float, mass: Array) -> None:
        self.rows, self.nystrom, self.alpha = rows, nystrom, alpha
        variances, axes = np.linalg.eigh(_covariance(rows, nystrom, mass))
        variances = np.maximum(variances, 0)
        regularised = variances + (alpha * variances.sum() or 1)
        #: The variance that is left along each axis after whitening.
        self.eigenvalues = (variances / regularised)[variances > 0]
        whitened = copy(nystrom)
        whitened.whitening, whitened.unit = nystrom.whitening @ axes / np.sqrt(regularised), 1.0
        self.discrepancy = NystromDiscrepancy(rows, whitened, unbiased=False)
        self.tolerance = self.discrepancy.tolerance * len(rows)

    def __call__(self, labels: Array) -> Array:
        n_y = column_sums(labels)[:, None]
        return n_y * (1 - n_y / len(labels)) * self.discrepancy(labels)

    def weighted(self, sample: Sample) -> Statistic:
        return _OfContrasts(self, sample)

    def under_weights(self, sample: Sample, null: WeightedNull) -> Statistic:
        # Without negative weights, since whitening magnifies regions of a few rows.
        return self.weighted(sample)

    def limit(self, observed: Array, n_x: int, n_y: int) -> Array:
        require_rows(min(n_x, n_y), _MIN_ROWS_FOR_LAW)
        if not self.eigenvalues.any():
            return np.zeros(1)
        n, mean = n_x + n_y, self.eigenvalues.sum()
        # A row of leverage h is as rare as a bin of n / h rows, whose count is skewed if the
        # sizes differ. At worst, all of the excess comes from the rarest such bin.
        share = min(n_x, n_y) / n
        expected = share * n / self.discrepancy.squared_radii().max()
        excess = np.sqrt(np.maximum(observed - mean, 0) * expected * (1 - share))
        deflated = np.minimum(observed, mean + binomial_deviance(excess, expected, share))
        laws = log_chi2_mixture(np.append(observed, deflated) * (n - 1) / n, self.eigenvalues)
        return unless_skewed(laws[:1], laws[1:])


class _OfContrasts(Statistic):
    """The same for signed measures, with the features of outlying rows drawn in.

    Whitening magnifies sparse regions. Where one sample covers such a region with a few heavy
    rows, it often has none there, and the null cannot know how uncertain that is. So features
    are cut to a length at which the lack of two of the heaviest rows adds 1 to the statistic.
    """

    def __init__(self, plain: _Fisher, sample: Sample) -> None:
        self.mass, self.size = sample.pooled_masses()
        self.discrepancy = _Fisher(plain.rows, plain.nystrom, plain.alpha, self.mass).discrepancy
        self.discrepancy.mass = self.mass
        heaviest = (np.abs(sample.masses) - 1 / np.bincount(sample.labels)[sample.labels]).max()
        lack = self.size * (2 * heaviest) ** 2 * self.discrepancy.squared_radii()
        self.shrinkage = np.maximum(lack, 1) ** -0.5

    def __call__(self, labels: Array) -> Array:
        contrasts = labels * self.shrinkage
        # Features shrink towards their pooled mean.
        contrasts -= np.outer(self.mass, contrasts.sum(axis=0))
        embedded = self.discrepancy.embed(contrasts, np.zeros(labels.shape[1]))
        return self.size * np.square(embedded).sum(axis=1, keepdims=True)


def _covariance(rows: Rows, nystrom: Nystrom, mass: Array) -> Array:
    """Return the covariance of the features under a measure on the rows."""
    device, rank = rows.device, nystrom.whitening.shape[1]
    mean, second = device.zeros(rank), device.zeros(rank, rank)
    roots = device.put(np.sqrt(mass), "float32")
    for block, features in nystrom.features(Points(numeric_rows(rows), nystrom.scale)):
        features *= roots[block, None]
        mean += roots[block] @ features
        second += features.T @ features
    return device.get(second - mean[:, None] * mean)
