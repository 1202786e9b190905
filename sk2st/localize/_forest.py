"""A forest of random projection trees, whose cells do not depend on what is predicted."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from .._parameters import check_count
from .._random import draw_seed, stream
from .._types import Array, RandomStateLike


class RandomProjectionForest(RegressorMixin, BaseEstimator):
    """Regression by the mean of the target over the cells of random projection trees.

    Each node is cut near its median, along the line between two of its rows [1]_. The cuts never
    see the target, so as the ``regressor`` of a `DiscrepancyLocalizer` it is grown once, and
    serves every permutation. Its estimate is smoother than that of nearest neighbours.

    Parameters
    ----------
    n_estimators : int, default=32
        The number of trees. More give a smoother estimate.
    leaf_size : int or "auto", default="auto"
        About the most rows in a cell. "auto" is twice the cube root of their number.
    random_state : int, RandomState, Generator or None, default=None
        Decides the cuts.

    Attributes
    ----------
    directions_, thresholds_ : ndarray
        The cut at each node of each tree, with node k's children at 2k and 2k + 1.
    means_ : ndarray of shape (n_estimators, n_cells)
        The mean of the target in each cell.
    n_features_in_, feature_names_in_
        The number of columns seen in fit, and their names if they have any.

    See Also
    --------
    DiscrepancyLocalizer : Takes it as its ``regressor``.

    References
    ----------
    .. [1] Dasgupta and Freund (2008). Random projection trees and low dimensional manifolds.
       STOC.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import RandomProjectionForest
    >>> Z = np.random.default_rng(0).normal(size=(1000, 2))
    >>> forest = RandomProjectionForest(random_state=0).fit(Z, Z[:, 0] > 0)
    >>> forest.predict([[-1, 0], [1, 0]]).round(1)
    array([0., 1.])
    """

    def __init__(
        self,
        n_estimators: int = 32,
        *,
        leaf_size: int | str = "auto",
        random_state: RandomStateLike = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.leaf_size = leaf_size
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Grow the trees on the rows, and average the target in their cells.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows.
        y : array-like of shape (n_rows,)
            The target.

        Returns
        -------
        self : RandomProjectionForest
            The fitted forest.
        """
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        size = check_count(self.leaf_size, "leaf_size") or 2 * len(X) ** (1 / 3)
        n_cells, seed = (
            2 ** max(int(np.ceil(np.log2(len(X) / size))), 0),
            draw_seed(self.random_state),
        )
        self.directions_ = np.zeros((self.n_estimators, n_cells, X.shape[1]))
        self.thresholds_, self.means_ = np.zeros((2, self.n_estimators, n_cells))
        self._origin = X[0].copy()
        for tree, cuts in enumerate(zip(self.directions_, self.thresholds_, strict=True)):
            cells = _grow(X - self._origin, *cuts, stream(seed, "tree", tree))
            sums, sizes = (np.bincount(cells, own, n_cells) for own in (y, None))
            self.means_[tree] = np.where(sizes, sums / sizes.clip(1), y.mean())
        return self

    def apply(self, X: Any) -> Array:
        """Return the cell of each row in each tree.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_estimators)
            Numbers from 0.
        """
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False) - self._origin
        nodes, n_cells = np.ones((self.n_estimators, len(X)), np.intp), self.means_.shape[1]
        for node, directions, thresholds in zip(
            nodes, self.directions_, self.thresholds_, strict=True
        ):
            while node[0] < n_cells:
                node += node + (
                    np.einsum("ij,ij->i", X, directions.take(node, axis=0)) > thresholds[node]
                )
        return nodes.T - n_cells

    def predict(self, X: Any) -> Array:
        """Return the mean over the trees of each row's cell's mean.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predictions.
        """
        cells = self.apply(X)
        return self.means_[range(self.n_estimators), cells].mean(axis=1)


def _grow(X: Array, directions: Array, thresholds: Array, rng: np.random.Generator) -> Array:
    """Fill in one tree's cuts, a level at a time, and return each row's cell."""
    node, order = np.ones(len(X), np.intp), np.arange(len(X))
    while node[0] < len(thresholds):
        sizes = np.bincount(node)
        present, sizes = np.flatnonzero(sizes), sizes[sizes > 0]
        starts = sizes.cumsum() - sizes
        a, b = order[starts + rng.integers(sizes, size=(2, len(sizes)))]
        lines = X[a] - X[b]
        # Equal rows give no line.
        directions[present] = np.where(
            lines.any(axis=1)[:, None], lines, rng.normal(size=lines.shape)
        )
        heights = np.einsum("ij,ij->i", X, directions.take(node, axis=0))
        # By node, and within it by height; small integers sort in linear time.
        order = np.argsort(heights)
        order = order[
            np.argsort(node.astype(np.min_scalar_type(len(thresholds)))[order], stable=True)
        ]
        # Cuts that all fell at the median would coincide from tree to tree.
        below = starts + ((sizes - 1) * rng.uniform(0.35, 0.65, len(sizes))).astype(int)
        above = np.minimum(below + 1, starts + sizes - 1)
        thresholds[present] = (heights[order[below]] + heights[order[above]]) / 2
        node += node + (heights > thresholds[node])
    return node - len(thresholds)
