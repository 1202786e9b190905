"""What all displays share."""

from typing import Any, Self

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from .._estimators import last_step


class Display:
    """Numbers that can draw themselves."""

    def plot(self, ax: Axes | None = None, **options: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.
        **options
            Those that the display's ``from_estimator`` lists.

        Returns
        -------
        self : object
            This display.
        """
        self.ax_ = ax = ax or plt.subplots(figsize=self._size(**options), layout="constrained")[1]
        self.figure_ = ax.figure
        self._draw(ax, **options)
        return self

    def _size(self, **options: Any) -> tuple[float, float] | None:
        return None

    def _draw(self, ax: Axes, *args: Any, **options: Any) -> None:
        raise NotImplementedError


def fitted_step(estimator: Any, kind: type = object) -> Any:
    """Return a fitted estimator of some kind, or the one at the end of a pipeline."""
    step = last_step(estimator)
    check_is_fitted(step)
    if not isinstance(step, kind):
        raise TypeError(f"The estimator must be a fitted {kind.__name__}; got {step!r}.")
    return step
