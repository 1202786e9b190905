"""The persistence diagram of the discrepancy."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from .._types import Array
from ._display import Display
from ._localizer import MOST_NUMBERED, fitted_localizer, region_colors


@dataclass(eq=False, repr=False)
class PersistenceDiagramDisplay(Display):
    """Each peak of δ̂ against the saddle at which it meets a higher one, with both thresholds.

    Peaks to the right of the dashed line are high enough, and those under the dotted line are
    persistent enough. A peak has the colour of its region, or grey.

    Parameters
    ----------
    diagram : ndarray of shape (n_peaks, 2)
        The ``persistence_diagram_`` of a `DiscrepancyLocalizer`.
    labels : ndarray of shape (n_peaks,)
        Its ``peak_labels_``.
    min_discrepancy, min_persistence : float
        Its thresholds.

    Attributes
    ----------
    scatter_, discrepancy_line_, persistence_line_ : matplotlib artists
        The peaks and the thresholds.
    ax_, figure_ : matplotlib Axes and Figure
        Where they are drawn.

    See Also
    --------
    DiscrepancyMapDisplay : The regions that the thresholds give.

    Examples
    --------
    >>> from sk2st import DiscrepancyLocalizer
    >>> from sk2st.datasets import make_ellipses
    >>> from sk2st.plot import PersistenceDiagramDisplay
    >>> where = DiscrepancyLocalizer(min_discrepancy=0.3).fit(*make_ellipses(500))
    >>> PersistenceDiagramDisplay.from_estimator(where).discrepancy_line_.get_xdata()
    [0.3, 0.3]
    """

    diagram: Array
    labels: Array
    _: KW_ONLY
    min_discrepancy: float
    min_persistence: float

    @classmethod
    def from_estimator(cls, localizer: Any, *, ax: Axes | None = None) -> Self:
        """Draw the diagram of a fitted localizer.

        Parameters
        ----------
        localizer : fitted DiscrepancyLocalizer, or a pipeline that ends in one
            The peaks to draw.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        PersistenceDiagramDisplay
            The drawn display.
        """
        localizer = fitted_localizer(localizer)
        return cls(
            localizer.persistence_diagram_,
            localizer.peak_labels_,
            min_discrepancy=localizer.min_discrepancy_,
            min_persistence=localizer.min_persistence_,
        ).plot(ax)

    def _draw(self, ax: Axes) -> None:
        labels = np.asarray(self.labels)
        height, persistence = self.min_discrepancy, min(self.min_persistence, 2)
        ax.plot([0, 1], [0, 1], color="0.6", linewidth=1)
        self.discrepancy_line_ = ax.axvline(
            height, color="0.2", linestyle="--", label=f"min_discrepancy = {height:.2g}"
        )
        label = f"min_persistence = {self.min_persistence:.2g}"
        ends = np.array([-1.0, 2.0])
        (self.persistence_line_,) = ax.plot(ends, ends - persistence, ":", color="0.2", label=label)
        grey_first = np.argsort(labels >= 0, kind="stable")
        births, deaths = self.diagram[grey_first].T
        self.scatter_ = ax.scatter(births, deaths, 25, region_colors(labels[grey_first]), zorder=3)
        for point, numbers in self._top_peaks().items():
            ax.annotate(",".join(numbers), point, (-4, 5), textcoords="offset points", ha="right")
        ax.set(xlim=(-0.03, 1.05), ylim=(-0.05, 1.05))
        ax.set(xlabel="discrepancy at the peak", ylabel="discrepancy at the saddle")
        ax.legend(handles=[self.discrepancy_line_, self.persistence_line_], loc="upper left")

    def _top_peaks(self) -> dict[tuple[float, float], list[str]]:
        """Gather the regions' numbers at their most persistent peaks, which often coincide."""
        tops: dict[tuple[float, float], list[str]] = {}
        for region in np.intersect1d(self.labels, range(MOST_NUMBERED)):
            own = self.diagram[np.equal(self.labels, region)]
            birth, death = own[np.argmax(own[:, 0] - own[:, 1])].round(2)
            tops.setdefault((birth, death), []).append(str(region))
        return tops
