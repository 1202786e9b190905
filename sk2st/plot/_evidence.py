"""The evidence of a sequential test, row by row."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from .._types import Array
from ._display import Display, fitted_step


@dataclass(eq=False, repr=False)
class EvidenceDisplay(Display):
    """The wealth of a `SequentialTest` against the rows bet on, and the line where it rejects.

    Parameters
    ----------
    n_rows, log_wealth : ndarray
        The path, with the wealth as a natural logarithm.
    level : float
        The test rejects once the wealth reaches 1 / level.
    stopping_time : int, optional
        The number of rows at which it did.

    Attributes
    ----------
    line_, threshold_ : matplotlib lines
        The path, and the wealth that rejects.
    stop_ : matplotlib line or None
        The stopping time, if there is one.
    ax_, figure_ : matplotlib Axes and Figure
        Where they are drawn.

    See Also
    --------
    NullDistributionDisplay : For a test of fixed size.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import SequentialTest
    >>> from sk2st.plot import EvidenceDisplay
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 500))
    >>> display = EvidenceDisplay.from_estimator(SequentialTest(random_state=0).fit(X, Y + 0.5))
    >>> display.ax_.get_xlabel()
    'rows bet on'
    """

    n_rows: Array
    log_wealth: Array
    _: KW_ONLY
    level: float
    stopping_time: int | None = None

    @classmethod
    def from_estimator(cls, test: Any, *, ax: Axes | None = None) -> Self:
        """Draw the evidence that a test has gathered so far.

        Parameters
        ----------
        test : fitted SequentialTest, or a pipeline that ends in one
            The test.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        EvidenceDisplay
            The drawn display.
        """
        test = fitted_step(test)
        level = test.level / test.n_trials_
        return cls(**test.evidence_, level=level, stopping_time=test.stopping_time_).plot(ax)

    def _draw(self, ax: Axes) -> None:
        self.stop_ = None
        (self.line_,) = ax.plot(self.n_rows, np.asarray(self.log_wealth) / np.log(10))
        label = f"p = {self.level:.3g}"
        self.threshold_ = ax.axhline(-np.log10(self.level), color="0.4", ls="--", label=label)
        if self.stopping_time is not None:
            label = f"reached after {self.stopping_time:,} rows"
            self.stop_ = ax.axvline(self.stopping_time, color="C3", label=label)
        ax.set(xlabel="rows bet on", ylabel="evidence (log₁₀ of the wealth)")
        ax.legend(loc="best", framealpha=1)
