"""What the localizer's displays share: the estimator, and the meaning of colours."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import to_rgba

from .._types import Array
from ..localize import DiscrepancyLocalizer
from ._display import fitted_step

#: Blue where X is in excess and red where Y is, through a grey that shows on white.
BALANCE = colormaps["coolwarm"]
#: Regions past this many are drawn without their numbers.
MOST_NUMBERED = 12

_REGIONS = np.delete(colormaps["tab10"](range(10)), 7, axis=0)


def fitted_localizer(estimator: Any) -> DiscrepancyLocalizer:
    """Return a fitted localizer, or the one at the end of a pipeline."""
    return fitted_step(estimator, DiscrepancyLocalizer)


def region_colors(labels: Array) -> Array:
    """Return one colour for each region, and grey for -1."""
    return np.where(labels[:, None] < 0, to_rgba("0.78"), _REGIONS[labels % len(_REGIONS)])


def add_colorbar(ax: Axes, colors: ScalarMappable, label: str) -> Colorbar:
    """Add a colour bar whose label, which may hold a user's class names, stays text."""
    colorbar = ax.figure.colorbar(colors, ax=ax)
    colorbar.set_label(label, parse_math=False)
    return colorbar
