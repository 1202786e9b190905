"""What sets each region apart, column by column."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from .._text import printable
from .._types import Array
from ._display import Display
from ._localizer import MOST_NUMBERED, add_colorbar, fitted_localizer

_MOST_COLUMNS = 40


@dataclass(eq=False, repr=False)
class RegionHeatmapDisplay(Display):
    """Each region's mean in each column, in standard deviations from that of all the rows.

    Parameters
    ----------
    means : ndarray of shape (n_regions, n_columns)
        The standardised means.
    regions, columns : list of str
        What to call each.

    Attributes
    ----------
    image_ : matplotlib QuadMesh
        The cells.
    ax_, figure_ : matplotlib Axes and Figure
        Where they are drawn.

    See Also
    --------
    GroupShareDisplay : Each group's share of each region.

    Examples
    --------
    >>> from sk2st import DiscrepancyLocalizer
    >>> from sk2st.datasets import make_ellipses
    >>> from sk2st.plot import RegionHeatmapDisplay
    >>> where = DiscrepancyLocalizer(random_state=0).fit(*make_ellipses(500, random_state=0))
    >>> RegionHeatmapDisplay.from_estimator(where).columns
    ['x0', 'x1']
    """

    means: Array
    regions: list[str]
    columns: list[str]

    @classmethod
    def from_estimator(cls, localizer: Any, *, ax: Axes | None = None) -> Self:
        """Draw the first twelve regions, in the forty columns in which they stand out most.

        Parameters
        ----------
        localizer : fitted DiscrepancyLocalizer, or a pipeline that ends in one
            The regions to draw.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        RegionHeatmapDisplay
            The drawn display.
        """
        localizer = fitted_localizer(localizer)
        sample, directions = localizer.sample_, localizer.regions_["direction"][:MOST_NUMBERED]
        if not len(directions):
            raise ValueError("The localizer found no region, so there is nothing to draw.")
        values, labels = sample.rows.values, localizer.labels_[sample.positions]
        means = np.array([values[labels == k].mean(axis=0) for k in range(len(directions))])
        deviations = values.std(axis=0)
        means = (means - values.mean(axis=0)) / np.where(deviations > 0, deviations, np.inf)
        shown = np.sort(np.argsort(-abs(means).max(axis=0), kind="stable")[:_MOST_COLUMNS])
        names = sample.rows.matrix_names or [f"x{j}" for j in range(values.shape[1])]
        regions = [f"{k}: more in {sample.names[int(own > 0)]}" for k, own in enumerate(directions)]
        return cls(means[:, shown], regions, [str(names[j]) for j in shown]).plot(ax)

    def _size(self, **options: Any) -> tuple[float, float]:
        return 3.5 + 0.28 * len(self.columns), 2.2 + 0.3 * len(self.regions)

    def _draw(self, ax: Axes) -> None:
        reach = max(abs(self.means).max(), 1)
        self.image_ = ax.pcolormesh(self.means, cmap="PuOr_r", vmin=-reach, vmax=reach)
        for place, names, turn in (
            (ax.set_xticks, self.columns, 90),
            (ax.set_yticks, self.regions, 0),
        ):
            texts = [printable(name, 30) for name in names]
            place(np.arange(len(names)) + 0.5, texts, rotation=turn, parse_math=False)
        ax.invert_yaxis()
        add_colorbar(ax, self.image_, "standard deviations")
