"""The discrepancy profile: the divergence, region by region."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from ._display import Display
from ._localizer import BALANCE, MOST_NUMBERED, add_colorbar, fitted_localizer

_NUMBER: dict[str, Any] = {
    "textcoords": "offset points",
    "ha": "center",
    "bbox": {"facecolor": "white", "edgecolor": "none", "pad": 0.5},
}


@dataclass(eq=False, repr=False)
class DiscrepancyProfileDisplay(Display):
    """One bar for each region: its width is the mass, its area the contribution.

    A bar's colour is the balance of the two samples in it. The area under the dashed line is the
    Jensen-Shannon divergence, and that under the solid line is the most it could be.

    Parameters
    ----------
    regions : dict of columns
        The ``regions_`` of a `DiscrepancyLocalizer`.
    divergence : float
        Its ``js_divergence_``.
    sizes : pair of int
        The rows of X and of Y.
    names : pair of str, default=("X", "Y")
        What to call the samples.

    Attributes
    ----------
    bars_, line_ : matplotlib artists
        The regions, and the dashed line.
    ax_, figure_ : matplotlib Axes and Figure
        Where they are drawn.

    See Also
    --------
    DiscrepancyMapDisplay : Where the regions lie.

    Examples
    --------
    >>> from sk2st import DiscrepancyLocalizer
    >>> from sk2st.datasets import make_ellipses
    >>> from sk2st.plot import DiscrepancyProfileDisplay
    >>> where = DiscrepancyLocalizer(random_state=0).fit(*make_ellipses(500, random_state=0))
    >>> len(DiscrepancyProfileDisplay.from_estimator(where).bars_)
    4
    """

    regions: Mapping[str, Any]
    _: KW_ONLY
    divergence: float
    sizes: tuple[int, int]
    names: tuple[str, str] = ("X", "Y")

    @classmethod
    def from_estimator(cls, localizer: Any, **options: Any) -> Self:
        """Draw the profile of a fitted localizer.

        Parameters
        ----------
        localizer : fitted DiscrepancyLocalizer, or a pipeline that ends in one
            The regions to draw.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.
        colorbar : bool, default=True
            Whether to show the scale of the balance.

        Returns
        -------
        DiscrepancyProfileDisplay
            The drawn display.
        """
        localizer = fitted_localizer(localizer)
        sample, divergence = localizer.sample_, localizer.js_divergence_
        sizes = sample.n_x, sample.n_y
        display = cls(localizer.regions_, divergence=divergence, sizes=sizes, names=sample.names)
        return display.plot(**options)

    def _draw(self, ax: Axes, *, colorbar: bool = True) -> None:
        regions = self.regions
        widths = np.asarray(regions["mass"])
        starts, heights = np.cumsum(widths) - widths, regions["contribution"] / widths
        x, y = np.divide(regions["n_x"], self.sizes[0]), np.divide(regions["n_y"], self.sizes[1])
        look = {"color": BALANCE(y / (x + y)), "edgecolor": "0.2", "linewidth": 0.5}
        self.bars_ = ax.bar(starts, heights, widths, align="edge", **look)
        for i in np.flatnonzero(widths[:MOST_NUMBERED] > 0.015):
            top = starts[i] + widths[i] / 2, heights[i]
            ax.annotate(regions["label"][i], top, (0, 4), **_NUMBER)
        if not len(widths):
            ax.text(0.5, 0.5, "no region", ha="center", color="0.4")
        ax.axhline(1, color="0.2", linewidth=1)
        label = f"divergence = {self.divergence:.3f}"
        self.line_ = ax.axhline(self.divergence, color="0.2", linestyle="--", label=label)
        ax.set(xlabel="mass", ylabel="mean discrepancy (bits)", xlim=(0, 1), ylim=(0, 1.22))
        ax.set_yticks(np.linspace(0, 1, 6))
        ax.legend(handles=[self.line_], loc="upper right", frameon=False, borderaxespad=0.1)
        if colorbar:
            add_colorbar(ax, ScalarMappable(Normalize(0, 1), BALANCE), f"share of {self.names[1]}")
