"""The data over the simulation in one column, with their ratio."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from scipy.special import gammaincinv, ndtr

from .._parameters import check_positive
from .._types import Array
from ..samples import Sample
from ..samples._read import read_sample
from ._display import Display
from ._localizer import fitted_localizer


@dataclass(eq=False, repr=False)
class SpectrumDisplay(Display):
    """Y's counts with Poisson error bars over those that X predicts, and a panel of their ratio.

    Parameters
    ----------
    edges : ndarray of shape (n_bins + 1,)
        The edges of the bins.
    observed, expected, errors : ndarray of shape (n_bins,)
        Y's counts, X's prediction, and the standard error of that from X's finite size.
    regions : sequence of (float, float)
        Ranges to mark.
    column : str
        The label of the axis.

    Attributes
    ----------
    stairs_, points_, ratios_ : matplotlib artists
        The simulation, the data with 68% intervals, and the ratio.
    spans_ : list of matplotlib patches
        The marked ranges.
    ax_, ratio_ax_, figure_ : matplotlib Axes and Figure
        Where they are drawn. The two panels share the place of the ``ax`` that was given.

    See Also
    --------
    DiscrepancyMapDisplay : For regions in several columns.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st.plot import SpectrumDisplay
    >>> X, Y = np.split(np.random.default_rng(0).exponential(size=5500), [5000])
    >>> display = SpectrumDisplay.from_samples(X, Y, n_expected=480)
    >>> round(display.expected.sum()), round(display.observed.sum())
    (480, 500)
    """

    edges: Array
    _: KW_ONLY
    observed: Array
    expected: Array
    errors: Array
    regions: Sequence[tuple[float, float]] = ()
    column: str = ""

    @classmethod
    def from_samples(
        cls,
        X: Any,
        Y: Any,
        *,
        sample_weight: Any = None,
        n_expected: float | None = None,
        regions: Sequence[tuple[float, float]] = (),
        column: Any = 0,
        bins: Any = 40,
        **options: Any,
    ) -> Self:
        """Draw one column of two samples.

        Parameters
        ----------
        X, Y : array-like or data frame
            The reference and the data.
        sample_weight : array-like or pair of them, optional
            Event weights, as in ``fit``.
        n_expected : float, optional
            What X is scaled to; by default Y's size.
        regions : sequence of (float, float), optional
            Ranges to mark.
        column : str or int, default=0
            The column's name or position.
        bins : int or array-like, default=40
            The number of bins, or their edges.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.
        log : bool, default=True
            Whether counts are on a logarithmic scale.

        Returns
        -------
        SpectrumDisplay
            The drawn display.
        """
        sample = read_sample(X, Y=Y, seed=0, sample_weight=sample_weight)
        if n_expected is not None:
            sample = replace(sample, n_expected=check_positive(n_expected, "n_expected"))
        return replace(cls._of(sample, column, bins), regions=regions).plot(**options)

    @classmethod
    def from_estimator(
        cls, localizer: Any, *, column: Any = None, bins: Any = 40, **options: Any
    ) -> Self:
        """Draw a localizer's samples, with its weights and expected count, and mark its regions.

        Parameters
        ----------
        localizer : fitted DiscrepancyLocalizer, or a pipeline that ends in one
            Its columns are drawn as it got them, or as they were before a scaler.
        column : int or str, optional
            By default, the one that sets the first region apart.
        bins, ax, log
            As in `from_samples`.

        Returns
        -------
        SpectrumDisplay
            The drawn display.
        """
        where = fitted_localizer(localizer)
        if column is None:
            column = next((own[0] for own in where.regions_["columns"] if own), 0)
        values = where.sample_.in_input_order(_column(where.sample_, column)[0])
        members = (values[where.labels_ == label] for label in where.regions_["label"])
        regions = [(own.min(), own.max()) for own in members]
        return replace(cls._of(where.sample_, column, bins), regions=regions).plot(**options)

    @classmethod
    def _of(cls, sample: Sample, column: Any, bins: Any) -> Self:
        values, name = _column(sample, column)
        is_y, edges = sample.labels == 1, np.histogram_bin_edges(values, bins)
        counts = sample.balanced().masses * np.where(
            is_y, sample.n_y, sample.n_expected or sample.n_y
        )
        observed, expected, variances = (
            np.histogram(values, edges, weights=own)[0]
            for own in (counts * is_y, counts * ~is_y, counts**2 * ~is_y)
        )
        errors = np.sqrt(np.maximum(variances, 0))
        return cls(edges, observed=observed.round(6), expected=expected, errors=errors, column=name)

    def _size(self, **options: Any) -> tuple[float, float]:
        return 6.4, 5.4

    def _draw(self, ax: Axes, *, log: bool = True) -> None:
        edges, counts, expected = self.edges, np.maximum(self.observed, 0), self.expected
        if (place := ax.get_subplotspec()) is None:
            raise ValueError("ax must be a subplot, whose place the ratio's panel can share.")
        grid = place.subgridspec(2, 1, height_ratios=[3, 1], hspace=0.04)
        ax.set_subplotspec(grid[0])
        self.ratio_ax_ = below = ax.figure.add_subplot(grid[1], sharex=ax)
        # Garwood's interval, which an empty bin has too.
        low = np.where(counts > 0, gammaincinv(np.maximum(counts, 1e-9), ndtr(-1)), 0)
        bars = np.abs([counts - low, gammaincinv(counts + 1, ndtr(1)) - counts])
        centres, unit = (edges[1:] + edges[:-1]) / 2, np.where(expected > 0, expected, np.nan)
        look: dict[str, Any] = {"fmt": "o", "color": "k", "markersize": 3, "linewidth": 1}
        band: dict[str, Any] = {"fill": True, "color": "C0", "alpha": 0.6, "linewidth": 0}
        self.stairs_ = ax.stairs(expected, edges, fill=True, alpha=0.25, label="simulation")
        ax.stairs(expected + self.errors, edges, baseline=expected - self.errors, **band)
        seen = np.where(counts > 0, counts, np.nan) if log else counts
        self.points_ = ax.errorbar(centres, seen, bars, label="data", **look)
        relative = np.nan_to_num(self.errors / unit)
        below.stairs(1 + relative, edges, baseline=1 - relative, **band)
        below.axhline(1, color="C0", linewidth=1)
        self.ratios_ = below.errorbar(centres, counts / unit, np.nan_to_num(bars / unit), **look)
        self.spans_ = [
            own.axvspan(*ends, color="C3", alpha=0.2, linewidth=0)
            for ends in self.regions
            for own in (ax, below)
        ]
        if self.spans_:
            self.spans_[0].set_label("region")
        # Bins that expect under one row would set the scale of the ratio by chance.
        top = np.max(((counts + bars[1]) / unit)[expected >= 1], initial=2)
        below.set(ylabel="data / simulation", ylim=(0, 1.05 * top))
        below.set_xlabel(self.column, parse_math=False)
        ax.set(ylabel="rows per bin", yscale="log" if log else "linear", xlim=edges[[0, -1]])
        ax.set_ylim(bottom=0.1 if log else 0)
        ax.tick_params(labelbottom=False)
        ax.legend()


def _column(sample: Sample, column: Any) -> tuple[Array, str]:
    names = sample.rows.matrix_names or [f"x{j}" for j in range(sample.rows.matrix.shape[1])]
    if column not in names and column not in range(len(names)):
        raise ValueError(f"column must be a position, or one of {names[:20]}; got {column!r}.")
    position = names.index(column) if column in names else column
    return sample.rows.in_own_units.values[:, position], str(names[position])
