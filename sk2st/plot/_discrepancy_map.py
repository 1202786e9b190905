"""The pooled rows in the plane, coloured by what the localizer found."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances_chunked

from .._parameters import check_option
from .._text import printable
from .._types import Array
from ..samples import Sample
from ._display import Display
from ._localizer import BALANCE, MOST_NUMBERED, add_colorbar, fitted_localizer, region_colors

_LANDMARKS = 500


@dataclass(eq=False, repr=False)
class DiscrepancyMapDisplay(Display):
    """A scatter plot of both samples, coloured by δ̂, by region or by sample.

    Parameters
    ----------
    coordinates : ndarray of shape (n_rows, 2)
        Where to draw each pooled row.
    signed_discrepancy : ndarray of shape (n_rows,)
        Its δ̂, negative where X is in excess.
    labels : ndarray of shape (n_rows,), optional
        Its region, or -1.
    samples : ndarray of shape (n_rows,), optional
        0 for the rows of X and 1 for those of Y.
    names, axis_names : pair of str
        What to call the samples, and the coordinates.

    Attributes
    ----------
    scatter_ : matplotlib PathCollection
        The points.
    ax_, figure_ : matplotlib Axes and Figure
        Where they are drawn.

    See Also
    --------
    DiscrepancyProfileDisplay : How much each region contributes.
    SpectrumDisplay : The counts along one column.

    Examples
    --------
    >>> from sk2st import DiscrepancyLocalizer
    >>> from sk2st.datasets import make_digit_mixtures
    >>> from sk2st.plot import DiscrepancyMapDisplay
    >>> where = DiscrepancyLocalizer().fit(*make_digit_mixtures())
    >>> DiscrepancyMapDisplay.from_estimator(where, color="region").ax_.get_xlabel()
    'principal component 1'
    """

    coordinates: Array
    signed_discrepancy: Array
    _: KW_ONLY
    labels: Array | None = None
    samples: Array | None = None
    names: tuple[str, str] = ("X", "Y")
    axis_names: tuple[str, str] = ("", "")

    @classmethod
    def from_estimator(cls, localizer: Any, coordinates: Any = None, **options: Any) -> Self:
        """Draw the rows that a localizer was fitted on.

        Parameters
        ----------
        localizer : fitted DiscrepancyLocalizer, or a pipeline that ends in one
            What to colour by.
        coordinates : array-like of shape (n_rows, 2) or (n_rows,), or "mds", optional
            Your own, such as an embedding, for the pooled rows in input order. By default they
            are the columns, or the first two principal components of more than two. One
            coordinate is drawn against the signed δ̂. "mds" is classical multidimensional scaling
            in the localizer's metric, from up to 500 landmarks.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.
        color : {"discrepancy", "region", "sample"}, default="discrepancy"
            What the colours show.
        colorbar : bool, default=True
            Whether to show the scale of the discrepancy.
        **look
            Passed to matplotlib's ``scatter``.

        Returns
        -------
        DiscrepancyMapDisplay
            The drawn display.
        """
        localizer = fitted_localizer(localizer)
        sample, signed = localizer.sample_, localizer.signed_discrepancy_
        if coordinates is None:
            coordinates, names = _project(sample)
        elif isinstance(coordinates, str):
            check_option(coordinates, "coordinates", ["mds"], "an array")
            coordinates, names = _scale(sample, localizer.metric), ["MDS 1", "MDS 2"]
        else:
            names = [str(name) for name in getattr(coordinates, "columns", ["", ""])]
        coordinates = np.asarray(coordinates, dtype=float)
        if coordinates.shape not in [(len(sample),), (len(sample), 1), (len(sample), 2)]:
            raise ValueError(
                f"coordinates must have one or two columns for the {len(sample)} pooled rows, X's "
                f"and Y's together; got shape {coordinates.shape}."
            )
        if coordinates.size == len(sample):
            coordinates, names[1:] = np.column_stack([coordinates, signed]), ["signed discrepancy"]
        return cls(
            coordinates,
            signed,
            labels=getattr(localizer, "labels_", None),
            samples=sample.in_input_order(sample.labels),
            names=sample.names,
            axis_names=(names[0], names[1]),
        ).plot(**options)

    def _draw(
        self, ax: Axes, *, color: str = "discrepancy", colorbar: bool = True, **look: Any
    ) -> None:
        known = {"discrepancy": self.signed_discrepancy, "region": self.labels}
        known = {name: v for name, v in (known | {"sample": self.samples}).items() if v is not None}
        check_option(color, "color", known)
        values = np.asarray(known[color])
        # In input order, Y would hide X.
        order = np.random.default_rng(0).permutation(len(values))
        on_top = {"discrepancy": np.abs(values), "region": values >= 0, "sample": 0 * values}[color]
        order = order[np.argsort(on_top[order], kind="stable")]
        shades: dict[str, Any]
        if color == "region":
            shades = {"c": region_colors(values[order])}
        else:
            least = 0 if color == "sample" else -1
            shades = {"c": values[order], "cmap": BALANCE, "vmin": least, "vmax": 1}
        size = np.clip(2e4 / len(values), 1, 20)
        dots = {"s": size, "linewidths": 0, "rasterized": len(values) > 10_000}
        self.scatter_ = ax.scatter(*self.coordinates[order].T, **shades | dots | look)
        if color == "region":
            self._number_regions(values)
        elif color == "sample":
            for text in ax.legend(self.scatter_.legend_elements()[0], self.names).get_texts():
                text.set_parse_math(False)
        elif colorbar:
            add_colorbar(ax, self.scatter_, "{} ←  discrepancy  → {}".format(*self.names))
        ax.set_xlabel(self.axis_names[0], parse_math=False)
        ax.set_ylabel(self.axis_names[1], parse_math=False)

    def _number_regions(self, labels: Array) -> None:
        disc = {"boxstyle": "circle", "facecolor": "white", "alpha": 0.85}
        for region in np.intersect1d(labels, range(MOST_NUMBERED)):
            points = self.coordinates[labels == region]
            # The median of a ring or a curve need not lie on it.
            x, y = points[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()]
            self.ax_.text(x, y, str(region), ha="center", va="center", bbox=disc)


def _scale(sample: Sample, metric: Any) -> Array:
    """Return two coordinates for each row in input order, from its distances to landmarks."""
    matrix = sample.rows.matrix
    chunks = pairwise_distances_chunked(matrix, matrix[:_LANDMARKS], metric=metric)
    squares = np.vstack([np.square(chunk, dtype=np.float32) for chunk in chunks])
    squares -= squares[:_LANDMARKS].mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(-squares[:_LANDMARKS] / 2)
    return sample.in_input_order(
        squares @ axes[:, :-3:-1] / -2 / variances[:-3:-1].clip(1e-30) ** 0.5
    )


def _project(sample: Sample) -> tuple[Array, list[str]]:
    """Return at most two coordinates for each row in input order, with their names."""
    rows = sample.rows
    if rows.matrix.shape[1] <= 2:
        names = [printable(name, 60) for name in rows.matrix_names or ["x0", "x1"]]
        return sample.in_input_order(rows.values), names
    is_constant = (rows.matrix.max(axis=0) - rows.matrix.min(axis=0)).sum() == 0
    # Dense rows are centred first, because PCA's covariance cancels far from the origin.
    matrix = rows.matrix if sparse.issparse(rows.matrix) else rows.matrix - rows.matrix[0]
    pca = PCA(2, random_state=0).set_output(transform="default")
    plane = np.zeros((len(rows), 2)) if is_constant else pca.fit_transform(matrix)
    return sample.in_input_order(plane), ["principal component 1", "principal component 2"]
