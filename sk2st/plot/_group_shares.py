"""Each group's share of each region."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .._text import printable
from .._types import Array
from ._display import Display
from ._localizer import BALANCE, MOST_NUMBERED, fitted_localizer


@dataclass(eq=False, repr=False)
class GroupShareDisplay(Display):
    """A dot for each group's share of its rows in each region, with a pair's halves joined.

    Parameters
    ----------
    shares : ndarray of shape (n_groups, n_regions)
        A localizer's ``counts_`` over each group's rows.
    samples, groups : ndarray of shape (n_groups,)
        Each group's sample, 0 or 1, and its id. Two with one id are a pair.
    names : pair of str
        What to call the samples.

    Attributes
    ----------
    scatters_ : list of matplotlib PathCollection
        The dots of X and of Y.
    ax_, figure_ : matplotlib Axes and Figure
        Where they are drawn.

    See Also
    --------
    RegionHeatmapDisplay : What sets each region apart.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import DiscrepancyLocalizer
    >>> from sk2st.plot import GroupShareDisplay
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 1200, 2))
    >>> Y[::5] += 8
    >>> where = DiscrepancyLocalizer(random_state=0).fit(X, Y, groups=np.arange(2400) // 200)
    >>> GroupShareDisplay.from_estimator(where).shares.shape
    (12, 1)
    """

    shares: Array
    samples: Array
    groups: Array
    _: KW_ONLY
    names: tuple[str, str] = ("X", "Y")

    @classmethod
    def from_estimator(cls, localizer: Any, *, ax: Axes | None = None) -> Self:
        """Draw the groups of a localizer that was fitted with them.

        Parameters
        ----------
        localizer : fitted DiscrepancyLocalizer, or a pipeline that ends in one
            The regions to draw; the first twelve are.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        GroupShareDisplay
            The drawn display.
        """
        localizer = fitted_localizer(localizer)
        if not hasattr(localizer, "counts_"):
            raise ValueError("The localizer has no groups' counts. Fit it with groups, unweighted.")
        groups = localizer.groups_
        shares = localizer.counts_[:, :MOST_NUMBERED] / groups["n_rows"][:, None]
        return cls(shares, groups["sample"], groups["group"], names=localizer.sample_.names).plot(
            ax
        )

    def _draw(self, ax: Axes) -> None:
        _, ids = np.unique(self.groups, return_inverse=True)
        # Each id keeps one small offset, so that dots do not hide each other.
        offsets = 0.4 * self.samples - 0.2 + 0.16 * (ids * 0.618 % 1 - 0.5)
        places = offsets[:, None] + np.arange(self.shares.shape[1])
        for pair in np.flatnonzero(np.bincount(ids) == 2):
            ax.plot(places[ids == pair], self.shares[ids == pair], color="0.75", linewidth=0.8)
        self.scatters_ = [
            ax.scatter(places[own], self.shares[own], 22, color=BALANCE(float(k)), zorder=3)
            for k, own in enumerate([self.samples == 0, self.samples == 1])
        ]
        names = [printable(name, 40) for name in self.names]
        for text in ax.legend(self.scatters_, names).get_texts():
            text.set_parse_math(False)
        ax.set(
            xticks=range(self.shares.shape[1]), xlabel="region", ylabel="share of a group's rows"
        )
        ax.set(xlim=(-0.6, max(self.shares.shape[1], 1) - 0.4), ylim=(0, None))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
