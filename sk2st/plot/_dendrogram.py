"""The dendrogram of several samples under the cross-entropy test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from matplotlib.axes import Axes
from scipy.cluster.hierarchy import dendrogram

from .._types import Array
from ..multivariate import CrossEntropyTable
from ._display import Display


@dataclass(eq=False, repr=False)
class DendrogramDisplay(Display):
    """Samples joined in the order of the distances between their cross entropies.

    Parameters
    ----------
    linkage : ndarray of shape (n_samples - 1, 4)
        The tree, in scipy's format.
    names : list
        The samples' names.

    Attributes
    ----------
    leaves_ : list
        The names from top to bottom.
    ax_, figure_ : matplotlib Axes and Figure
        Where the tree is drawn.

    See Also
    --------
    sk2st.cross_entropy_table : Gives the distances, with their p-values.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.decomposition import PCA
    >>> from sk2st import CrossEntropyTest, cross_entropy_table
    >>> from sk2st.plot import DendrogramDisplay
    >>> A, B, C = np.random.default_rng(0).normal(size=(3, 100, 4))
    >>> table = cross_entropy_table({"a": A, "tight": B / 3, "c": C}, CrossEntropyTest(PCA(2)))
    >>> DendrogramDisplay.from_table(table).leaves_
    ['tight', 'a', 'c']
    """

    linkage: Array
    names: Sequence[Any]

    @classmethod
    def from_table(cls, table: CrossEntropyTable, *, ax: Axes | None = None) -> Self:
        """Draw the dendrogram of a pairwise table.

        Parameters
        ----------
        table : CrossEntropyTable
            The result of `sk2st.cross_entropy_table`.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        DendrogramDisplay
            The drawn display.
        """
        return cls(table.linkage, table.names).plot(ax)

    def _draw(self, ax: Axes) -> None:
        tree = dendrogram(self.linkage, no_plot=True)
        self.leaves_ = [self.names[leaf] for leaf in tree["leaves"]]
        for places, distances in zip(tree["icoord"], tree["dcoord"], strict=True):
            ax.plot(distances, places, color="C0")
        # scipy places the leaves at 5, 15, 25 and so on.
        end = 10 * len(self.leaves_)
        ax.set_yticks(range(5, end, 10), map(str, self.leaves_), parse_math=False)
        ax.set(xlabel="Kolmogorov-Smirnov distance", xlim=(0, None), ylim=(end, 0))
