"""The null distribution of a test, with the observed value."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from scipy.stats import chi2

from .._types import Array
from ._display import Display, fitted_step


@dataclass(eq=False, repr=False)
class NullDistributionDisplay(Display):
    """A histogram of the statistic under the null, and a line at the observed value.

    Parameters
    ----------
    null_distribution : ndarray
        The statistic on each draw from the null.
    statistic, pvalue, zscore : float
        The observed value, and its significance.
    name : str, optional
        The test's name, for the title.
    law : (float, float), optional
        The degrees of freedom and the scale of a χ² law that was fitted to the draws.

    Attributes
    ----------
    bars_, line_ : matplotlib artists
        The histogram and the observed value.
    curve_ : matplotlib Line2D or None
        The fitted law, if there is one.
    ax_, figure_ : matplotlib Axes and Figure
        Where they are drawn.

    See Also
    --------
    ScanDisplay : For the members of a scan.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import EnergyTest
    >>> from sk2st.plot import NullDistributionDisplay
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 100))
    >>> display = NullDistributionDisplay.from_estimator(EnergyTest().fit(X, Y + 0.3))
    >>> display.ax_.get_title()
    'EnergyTest'
    """

    null_distribution: Array
    _: KW_ONLY
    statistic: float
    pvalue: float
    zscore: float
    name: str | None = None
    law: tuple[float, float] | None = None

    @classmethod
    def from_estimator(cls, test: Any, *, name: str | None = None, **options: Any) -> Self:
        """Draw the null distribution of a fitted test.

        Parameters
        ----------
        test : fitted test, or a pipeline that ends in one
            Its calibration must have drawn from the null. The law of ``Toys(tail="chi2")`` is
            drawn too, if it fits and the test has one statistic.
        name : str, optional
            The title; by default the test's class.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.
        bins : int or array-like, default=30
            The bins of the histogram.
        log : bool, default=False
            Whether the counts are on a logarithmic scale, which shows the tail.

        Returns
        -------
        NullDistributionDisplay
            The drawn display.
        """
        test = fitted_step(test)
        if not len(test.null_distribution_):
            raise ValueError(
                'An asymptotic test has no null draws to show. Use calibration="permutation".'
            )
        observed = {"statistic": test.statistic_, "pvalue": test.pvalue_, "zscore": test.zscore_}
        name = name or type(test).__name__
        tail = test.result_.tail
        law = tuple(tail[0]) if tail is not None and len(tail) == 1 else None
        return cls(test.null_distribution_, name=name, law=law, **observed).plot(**options)

    def _draw(self, ax: Axes, *, bins: Any = 30, log: bool = False) -> None:
        null = np.asarray(self.null_distribution)
        # Draws that differ only by rounding would leave no room for bins.
        margin = 0 if np.ptp(null) > 1e-9 * abs(null).max() else abs(null).max() / 10 or 0.5
        span = null.min() - margin, null.max() + margin
        _, edges, self.bars_ = ax.hist(
            null, bins, range=span, log=log, color="0.7", label=f"{len(null):,} null draws"
        )
        self.curve_ = None
        if self.law is not None:
            dof, scale = self.law
            values = np.linspace(edges[0], max(edges[-1], self.statistic), 400)
            counts = len(null) * np.diff(edges).mean() * chi2.pdf(values, dof, scale=scale)
            label = (
                f"{f'{scale:.2f} x ' if scale > 1.005 else ''}chi2, {dof:.1f} degrees of freedom"
            )
            (self.curve_,) = ax.plot(values, np.where(counts > 0.01, counts, np.nan), label=label)
        label = f"observed: p = {self.pvalue:.3g}, Z = {self.zscore:.2f}"
        self.line_ = ax.axvline(self.statistic, color="C3", linewidth=2, label=label)
        ax.set(xlabel="statistic", ylabel="draws")
        ax.margins(y=0.25)
        ax.set_title(self.name or "", parse_math=False)
        ax.legend(loc="upper center", framealpha=1)
