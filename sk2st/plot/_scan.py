"""The local and global p-values of a scan."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtr, ndtri

from ..aggregate import MultiTestAggregator
from ._display import Display, fitted_step


@dataclass(eq=False, repr=False)
class ScanDisplay(Display):
    """Each member's p-value before and after the trial factor, beside the global p-value.

    Parameters
    ----------
    results : dict of columns
        The ``results_`` of a `MultiTestAggregator`.
    pvalue : float
        Its global p-value.

    Attributes
    ----------
    local_, adjusted_, line_ : matplotlib Line2D
        The members' local and adjusted p-values, and the global one.
    sigmas_ : list of matplotlib Line2D
        A line at each whole number of σ that is in range.
    ax_, figure_ : matplotlib Axes and Figure
        Where they are drawn.

    See Also
    --------
    NullDistributionDisplay : The null distribution behind the global p-value.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import MMDTest, MultiTestAggregator
    >>> from sk2st.plot import ScanDisplay
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 100))
    >>> scan = MultiTestAggregator(MMDTest(), {"bandwidth": [0.1, 1, 10]}).fit(X, 1.5 * Y)
    >>> ScanDisplay.from_estimator(scan, param="bandwidth").ax_.get_xlabel()
    'bandwidth'
    """

    results: Mapping[str, Any]
    _: KW_ONLY
    pvalue: float

    @classmethod
    def from_estimator(cls, scan: Any, **options: Any) -> Self:
        """Draw the p-values of a fitted aggregator.

        Parameters
        ----------
        scan : fitted MultiTestAggregator, or a pipeline that ends in one
            The scan.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.
        param : str, optional
            A numeric parameter of the grid to draw against. By default members are listed.

        Returns
        -------
        ScanDisplay
            The drawn display.
        """
        scan = fitted_step(scan, MultiTestAggregator)
        return cls(scan.results_, pvalue=scan.pvalue_).plot(**options)

    def _size(self, **options: Any) -> tuple[float, float] | None:
        listed = 7.5, max(3.2, 1.5 + 0.22 * len(self.results["name"]))
        return None if options.get("param") else listed

    def _draw(self, ax: Axes, *, param: str | None = None) -> None:
        names = self.results["name"]
        places = np.arange(len(names)) if param is None else self._values_of(param)
        order = np.argsort(places)
        joined = "-" if param and len(set(places)) == len(places) else ""

        def draw(kind: str, style: str, **look: Any) -> Any:
            points = places[order], np.asarray(self.results[f"{kind}_pvalue"])[order]
            return ax.plot(*points[:: 1 if param else -1], style + joined, label=kind, **look)[0]

        self.local_, self.adjusted_ = draw("local", "o"), draw("adjusted", "s", fillstyle="none")
        rule = ax.axhline if param else ax.axvline
        self.line_ = rule(self.pvalue, color="C3", ls="--", label=f"global p = {self.pvalue:.3g}")
        limits = min(self.pvalue, *self.results["local_pvalue"], 0.01) / 2, 1.2
        if param:
            ax.set(yscale="log", ylabel="p-value", ylim=limits)
            ax.set_xscale("log" if places.min() > 0 else "linear")
            if len(ticks := np.unique(places)) <= 10:
                ax.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
                ax.set_xticks([], minor=True)
            ax.set_xlabel(param, parse_math=False)
        else:
            ax.set(xscale="log", xlabel="p-value", xlim=limits, ylim=(len(names) - 0.5, -0.5))
            ax.set_yticks(places, names, parse_math=False)
        self._mark_sigmas(ax, limits[0], is_upright=not param)
        ax.legend()

    def _mark_sigmas(self, ax: Axes, least: float, is_upright: bool) -> None:
        most = int(-ndtri(least))
        sigmas = np.arange(1, most + 1)[:: -(-most // 8)]
        rule = ax.axvline if is_upright else ax.axhline
        self.sigmas_ = [rule(p, color="0.75", linewidth=0.8, zorder=0) for p in ndtr(-sigmas)]
        other = ax.secondary_xaxis("top") if is_upright else ax.secondary_yaxis("right")
        other.set_ticks(ndtr(-sigmas), [f"{sigma}\N{GREEK SMALL LETTER SIGMA}" for sigma in sigmas])
        other.minorticks_off()

    def _values_of(self, param: str) -> Any:
        values = np.asarray(self.results.get(f"param_{param}", [None]))
        if values.dtype.kind not in "iuf":
            grid = [key.removeprefix("param_") for key in self.results if key.startswith("param_")]
            raise ValueError(
                f"param must name a parameter that is a number for every member; got {param!r}, "
                f"and the grid has {grid}. Leave it out to list the members."
            )
        return values
