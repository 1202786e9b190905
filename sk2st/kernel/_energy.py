"""The energy distance."""

from dataclasses import KW_ONLY, dataclass

from ..geometry._kernels import Distance, Kernel
from ..samples import Rows
from ._base import BaseKernelTest


@dataclass(eq=False, repr=False)
class EnergyTest(BaseKernelTest):
    """The energy distance test.

    The statistic is 2 E‖X - Y‖ - E‖X - X′‖ - E‖Y - Y′‖, averaged over all pairs of rows [1]_. It
    has no bandwidth to choose and detects any difference given enough rows. It is strongest on
    shifts, and weak on fine structure, on dependence and on columns in small units.

    Exact evaluation takes time quadratic in the rows, and landmarks linear. Memory is linear.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        The number of Nyström landmarks, or None for the exact statistic. "auto" is exact up to
        20,000 pooled rows, and takes 256 to 512 landmarks beyond.
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    Attributes
    ----------
    n_components_ : int or None
        The number of distinct landmarks, or None if the statistic is exact.
    landmarks_ : ndarray, sparse array or None
        The landmarks, which are sparse if the rows were kept so.

    See Also
    --------
    MMDTest : For a difference at a finer, known scale.

    References
    ----------
    .. [1] Székely and Rizzo (2004). Testing for equal distributions in high dimension. InterStat,
       November (5).

    Examples
    --------
    >>> from sk2st import EnergyTest
    >>> round(EnergyTest().fit([0, 1], [2, 4]).statistic_, 6)
    3.5
    """

    unbiased = False

    _: KW_ONLY
    n_components: int | str | None = "auto"

    def _kernel(self, rows: Rows) -> Kernel:
        return Distance()
