"""The maximum mean discrepancy."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

from sklearn.utils import check_scalar

from .._parameters import check_flag, check_option, check_positive
from .._types import Array
from ..calibration import Result
from ..geometry._kernels import Custom, Exponential, Kernel, polynomial
from ..geometry._pairs import typical_distance
from ..samples import Rows
from ._base import BaseKernelTest
from ._discrepancy import numeric_rows


@dataclass(eq=False, repr=False)
class MMDTest(BaseKernelTest):
    """The maximum mean discrepancy (MMD) test.

    The statistic is the squared distance between two kernel mean embeddings [1]_. With a Gaussian
    or Laplacian kernel it detects any difference given enough rows, and is most sensitive at the
    scale of the bandwidth. It misses structure much finer than that, differences in a few of many
    columns, and columns in small units: scan bandwidths with `MultiTestAggregator`, and scale
    columns with `make_pipeline`.

    Exact evaluation takes time quadratic in the rows, and Nyström's linear [2]_. Memory is
    linear.

    Parameters
    ----------
    kernel : {"gaussian", "laplacian", "polynomial"} or callable, default="gaussian"
        exp(-‖x - y‖²/2σ²), exp(-‖x - y‖₁/σ), (γ x·y + c)^degree, or a function from two
        dense arrays of rows to their symmetric kernel matrix.
    bandwidth : float, "median" or "auto", default="median"
        σ. Both words mean the median non-zero distance among up to 1000 pooled rows.
    unbiased : bool, default=True
        Whether to leave out each row's similarity to itself. The result can then be negative.
    n_components : int, "auto" or None, default="auto"
        The number of Nyström landmarks, or None for the exact statistic. "auto" is exact up to
        20,000 pooled rows, and takes 256 to 512 landmarks beyond.
    degree : int, default=3
        The polynomial kernel's degree.
    gamma : float or None, default=None
        Its γ; None is 1 / n_features.
    coef0 : float, default=1.0
        Its c.
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    Attributes
    ----------
    bandwidth_ : float or None
        The σ that was used, if the kernel has one.
    n_components_ : int or None
        The number of distinct landmarks, or None if the statistic is exact.
    landmarks_ : ndarray, sparse array or None
        The landmarks, which are sparse if the rows were kept so.

    See Also
    --------
    EnergyTest : Has no bandwidth to choose.
    KernelFisherTest : Sees more of the tails, the spread and the correlations.
    StreamingMMDTest : For more rows than fit in memory.

    References
    ----------
    .. [1] Gretton, Borgwardt, Rasch, Schölkopf and Smola (2012). A kernel two-sample test.
       Journal of Machine Learning Research 13, 723.
    .. [2] Chatalic, Letizia, Schreuder and Rosasco (2025). A scalable Nyström-based kernel
       two-sample test with permutations. arXiv:2502.13570.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import MMDTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 200, 3))
    >>> test = MMDTest(random_state=0).fit(X, Y + 0.5)
    >>> test.pvalue_
    0.001
    >>> test.witness([[1, 1, 1], [-1, -1, -1]]) > 0
    array([ True, False])
    """

    kernel: str | Callable[[Array, Array], Array] = "gaussian"
    _: KW_ONLY
    bandwidth: float | str = "median"
    unbiased: bool = True
    n_components: int | str | None = "auto"
    degree: int = 3
    gamma: float | None = None
    coef0: float = 1.0

    def _kernel(self, rows: Rows) -> Kernel:
        check_flag(self.unbiased, "unbiased")
        if callable(self.kernel):
            return Custom(self.kernel, rows.values)
        values = numeric_rows(rows)
        check_option(self.kernel, "kernel", ["gaussian", "laplacian", "polynomial"], "a callable")
        if self.kernel != "polynomial":
            return exponential_kernel(values, self.bandwidth, self.kernel == "laplacian")
        degree = check_scalar(self.degree, "degree", Integral, min_val=1)
        coef0 = check_scalar(self.coef0, "coef0", Real, min_val=0)
        gamma = 1 / values.shape[1] if self.gamma is None else check_positive(self.gamma, "gamma")
        return Custom(partial(polynomial, degree=degree, gamma=gamma, coef0=coef0), values)

    def _describe(self, result: Result) -> None:
        super()._describe(result)
        self.bandwidth_ = getattr(result.test.state.kernel, "bandwidth", None)


def choose_bandwidth(
    bandwidth: float | str, values: Any, auto: float = 0.5, metric: str = "euclidean"
) -> float:
    """Return the σ that a ``bandwidth`` parameter asks for on shuffled rows.

    ``auto`` is the quantile of the distances that "auto" stands for.
    """
    quantiles = {"auto": auto, "median": 0.5}
    if isinstance(bandwidth, str) and bandwidth in quantiles:
        return typical_distance(values, quantiles[bandwidth], metric)
    return check_positive(bandwidth, "bandwidth", '"auto" or "median"')


def exponential_kernel(values: Any, bandwidth: float | str, laplacian: bool) -> Exponential:
    """Return the Gaussian or Laplacian kernel that ``bandwidth`` asks for on shuffled rows."""
    metric = "cityblock" if laplacian else "euclidean"
    sigma = choose_bandwidth(bandwidth, values, metric=metric)
    wide = isinstance(bandwidth, str) or sigma > typical_distance(values[:32], metric=metric)
    return Exponential(sigma, laplacian, wide)
