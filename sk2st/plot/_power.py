"""Power against the threshold of significance."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from ..power import PowerCurve, RejectionRate, estimate_power, zscore_to_pvalue
from ..power._trials import Sizes
from ._display import Display


@dataclass(eq=False, repr=False)
class PowerCurveDisplay(Display):
    """The power of some tests against Z_α, with Clopper-Pearson bands and the line of chance.

    Parameters
    ----------
    curves : dict
        Names and their `sk2st.power.PowerCurve`.

    Attributes
    ----------
    lines_, bands_ : list of matplotlib artists
        Each curve and its band.
    ax_, figure_ : matplotlib Axes and Figure
        Where they are drawn.

    See Also
    --------
    sk2st.power.estimate_power : Simulates the trials behind a curve.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from sk2st import EnergyTest
    >>> from sk2st.plot import PowerCurveDisplay
    >>> display = PowerCurveDisplay.from_estimator(EnergyTest(), norm(0), norm(1), 20, n_trials=20)
    >>> list(display.curves)
    ['EnergyTest']
    """

    curves: Mapping[Any, PowerCurve]

    @classmethod
    def from_rates(cls, rates: Mapping[Any, RejectionRate], *, ax: Axes | None = None) -> Self:
        """Draw the curves of trials that have been run, each up to its calibration's floor.

        Parameters
        ----------
        rates : dict
            Names and their results from `sk2st.power.estimate_power`.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        PowerCurveDisplay
            The drawn display.
        """
        return cls({name: rate.curve() for name, rate in rates.items()}).plot(ax)

    @classmethod
    def from_estimator(
        cls,
        test: Any,
        reference: Any,
        data: Any,
        n_rows: Sizes,
        *,
        name: str | None = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Run the trials of one test, and draw its curve.

        Parameters
        ----------
        test, reference, data, n_rows
            As in `sk2st.power.estimate_power`.
        name : str, optional
            The curve's label; by default the test's class.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.
        **options
            Passed to `sk2st.power.estimate_power`.

        Returns
        -------
        PowerCurveDisplay
            The drawn display.
        """
        rate = estimate_power(test, reference, data, n_rows, **options)
        return cls.from_rates({name or type(test).__name__: rate}, ax=ax)

    def _draw(self, ax: Axes) -> None:
        self.lines_, self.bands_ = [], []
        if not ax.lines:
            zscores = np.linspace(0, 5, 101)
            ax.plot(zscores, zscore_to_pvalue(zscores), ":", color="0.4", label="chance")
        for name, (zscores, power, low, high) in self.curves.items():
            (line,) = ax.plot(zscores, power, label=str(name))
            self.lines_.append(line)
            self.bands_.append(
                ax.fill_between(zscores, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
            )
        reach = max((np.max(line.get_xdata()) for line in ax.lines[1:]), default=5)
        ax.set(xlabel=r"threshold $Z_\alpha$", ylabel="power", xlim=(0, reach or 1), ylim=(0, 1.02))
        for text in ax.legend(handles=list(ax.lines)).get_texts():
            text.set_parse_math(False)
