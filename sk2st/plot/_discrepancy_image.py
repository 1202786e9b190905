"""The discrepancy of an image's blocks, drawn over it."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize

from .._types import Array
from ..datasets import image_blocks
from ._display import Display
from ._localizer import add_colorbar, fitted_localizer

_RED = LinearSegmentedColormap.from_list("discrepancy", [(1, 0, 0, 0), (1, 0, 0, 1)])


@dataclass(eq=False, repr=False)
class DiscrepancyImageDisplay(Display):
    """An image in grey that turns red where its blocks have a high δ̂.

    Parameters
    ----------
    image : ndarray of shape (height, width) or (height, width, channels)
        The image.
    discrepancy : ndarray of shape (rows, columns)
        δ̂ of the block whose upper left corner is at each pixel.

    Attributes
    ----------
    overlay_ : matplotlib AxesImage
        The red layer.
    ax_, figure_ : matplotlib Axes and Figure
        Where it is drawn.

    See Also
    --------
    DiscrepancyMapDisplay : For rows that are not blocks of an image.
    sk2st.datasets.image_blocks : Turns an image into a sample.

    Examples
    --------
    >>> from sk2st import DiscrepancyLocalizer
    >>> from sk2st.datasets import image_blocks, make_image_pair
    >>> from sk2st.plot import DiscrepancyImageDisplay
    >>> first, second = (image[::3, ::3] for image in make_image_pair())
    >>> where = DiscrepancyLocalizer(n_resamples=0).fit(image_blocks(first), image_blocks(second))
    >>> DiscrepancyImageDisplay.from_estimator(where, second).discrepancy.shape
    (35, 53)
    """

    image: Array
    discrepancy: Array

    @classmethod
    def from_estimator(cls, localizer: Any, image: Any, **options: Any) -> Self:
        """Draw δ̂ over an image.

        Parameters
        ----------
        localizer : fitted DiscrepancyLocalizer, or a pipeline that ends in one
            Fitted on rows from `sk2st.datasets.image_blocks`.
        image : array-like
            One of the images that it was fitted on, or another with the same channels.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.
        colorbar : bool, default=True
            Whether to show the scale of the discrepancy.

        Returns
        -------
        DiscrepancyImageDisplay
            The drawn display.
        """
        fitted_localizer(localizer)
        image, n_columns = np.atleast_3d(image), localizer.n_features_in_
        height, width, channels = image.shape[:3]
        size = math.isqrt(n_columns // channels)
        if channels * size**2 != n_columns:
            raise ValueError(
                f"The localizer's {n_columns} columns are not a square block of this image's "
                f"{channels} channel(s). Fit it on sk2st.datasets.image_blocks of two such images."
            )
        discrepancy = np.asarray(localizer.transform(image_blocks(image, size)))
        return cls(image, discrepancy.reshape(height - size + 1, width - size + 1)).plot(**options)

    def _draw(self, ax: Axes, *, colorbar: bool = True) -> None:
        ax.imshow(np.atleast_3d(self.image)[..., :3].mean(axis=2), cmap="gray")
        self.overlay_ = ax.imshow(self.discrepancy, cmap=_RED, vmin=0, vmax=1)
        ax.set_axis_off()
        if colorbar:
            add_colorbar(ax, ScalarMappable(Normalize(0, 1), _RED), "discrepancy (bits)")
