"""Calibration by a statistic's limiting law."""

from ..design._support import LAW
from ._base import Calibration
from ._prepared import PreparedTest
from ._result import Result


class Asymptotic(Calibration):
    """The asymptotic p-value, read from the statistic's limiting law without resampling.

    It is computed as a logarithm, so ``zscore_`` keeps growing far past 5σ. Several columns or
    members are paid for by Holm's rule [1]_. The laws hold for independent, unweighted rows, and
    a test raises if it has no law or too few rows for it. ``null_distribution_`` is empty.

    See Also
    --------
    Permutation : Exact at any size, and for any test.
    Splitting : Far tails for a test that has no law.

    References
    ----------
    .. [1] Holm (1979). A simple sequentially rejective multiple test procedure. Scandinavian
       Journal of Statistics 6, 65.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import KolmogorovSmirnovTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 10_000))
    >>> test = KolmogorovSmirnovTest(calibration="asymptotic").fit(X, Y + 5)
    >>> test.zscore_ > 100
    True
    """

    def calibrate(self, test: PreparedTest, n_resamples: int, seed: int) -> Result:
        """Look the statistic up in its law."""
        test.require([LAW])
        values = test.observed()
        law = test.statistic.limit(values[0], test.sample.n_x, test.sample.n_y)
        return Result.from_law(test, values, law, "the asymptotic law")


def require_rows(size: float, least: float, what: str = "rows in each sample") -> None:
    """Refuse a limiting law where a count is too small for it."""
    if size < least:
        raise ValueError(
            f"The asymptotic law needs at least {least:.3g} {what}, but got {size:.3g}. Use the "
            "default calibration, which is exact at any size."
        )
