"""Regressors of the label on the position, and their shares for many labellings at once."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone

from .._random import stream
from .._types import Array
from ..geometry._duplicates import Search, Sites
from ..geometry._label_sums import set_sums
from ._divergence import reweigh
from ._neighborhoods import Neighborhoods


class NeighborRegressor(BaseEstimator):
    """Y's share of the k nearest rows."""

    def __init__(self, k: int, search: Search) -> None:
        self.k, self.search = k, search

    def fit(self, Z: Any, y: Array) -> Self:
        return self.fit_sites(Sites(Z), y)

    def fit_sites(self, sites: Sites, y: Array) -> Self:
        self.sites_, self.counts_ = sites, sites.count(y[:, None].astype(np.uint8))
        return self

    def predict(self, points: Any) -> Array:
        sites, k = self.sites_, min(self.k, len(self.sites_.of_row))
        nearest, _ = self.search(sites.values, min(k, len(sites)), queries=points)
        return Neighborhoods(nearest, sites, k).shares(self.counts_)[:, 0]


class Multiplexer(BaseEstimator):
    """The median of regressors, each fitted on rows dealt from the two samples by a fair coin.

    Predictions are brought back to the prior of all the rows, like any other regressor's.
    """

    def __init__(self, regressor: Any, n_repeats: int, seed: int) -> None:
        self.regressor, self.n_repeats, self.seed = regressor, n_repeats, seed

    def fit(self, Z: Any, y: Array) -> Self:
        rng = stream(self.seed, "multiplexer")
        subsets = (_balanced_subset(y, rng) for _ in range(self.n_repeats))
        self.regressors_ = [clone(self.regressor).fit(Z[rows], y[rows]) for rows in subsets]
        self.prior_ = y.mean()
        return self

    def predict(self, points: Any) -> Array:
        shares = np.median([predict_shares(each, points) for each in self.regressors_], axis=0)
        return reweigh(shares, 0.5, self.prior_)


@dataclass(frozen=True, eq=False)
class Counted:
    """Shares at each site by counting neighbours, which are the same for every labelling."""

    sites: Sites
    neighborhoods: Neighborhoods
    prefer = "threads"

    @property
    def batch_size(self) -> int:
        # The sums run twice as fast on a full 256.
        return 32 * int(np.clip(2**20 // len(self.sites.of_row), 1, 8))

    def __call__(self, labels: Array) -> Array:
        return self.neighborhoods.shares(self.sites.count(labels))


class Weighted:
    """Shares at each site from contrasts, each row counting by its weights in X and Y together.

    Attributes
    ----------
    expected : ndarray
        Each site's share under the null.
    inflation : ndarray
        The variance of each share, over what equal weights would give.
    """

    prefer = "threads"

    def __init__(self, counted: Counted, weights: Array) -> None:
        self.counted, self.batch_size = counted, counted.batch_size
        as_x, as_y, both = self._means(np.c_[weights, weights.prod(axis=1)]).T + 1e-100
        self.totals, self.inflation = as_x + as_y, np.clip(both / (as_x * as_y), 0.5, 100)
        self.expected = as_x / self.totals

    def __call__(self, contrasts: Array) -> Array:
        return np.clip(self.expected[:, None] + self._means(contrasts) / self.totals[:, None], 0, 1)

    def _means(self, values: Array) -> Array:
        return self.counted.neighborhoods.means(self.counted.sites.count(values))


class InCells:
    """Shares at each site from a forest's cells, which are the same for every labelling."""

    prefer = "threads"

    def __init__(self, sites: Sites, cells: Array) -> None:
        self.sites, self.batch_size = sites, 32 * int(np.clip(2**19 // len(sites.of_row), 1, 8))
        n_trees, cells = cells.shape[1], cells + (cells.max() + 1) * np.arange(cells.shape[1])
        starts = np.arange(0, cells.size + 1, n_trees)
        members = sparse.csr_array((np.ones(cells.size), cells.ravel(), starts))
        self.of_site, self.of_cell = (
            (own.indptr, own.indices) for own in (members, members.tocsc())
        )
        self.sizes = n_trees * np.maximum(sites.copies @ members, 1)[:, None]

    def __call__(self, labels: Array) -> Array:
        in_y = set_sums(*self.of_cell, self.sites.count(labels), np.int32)
        return set_sums(*self.of_site, in_y / self.sizes, np.float64)


@dataclass(frozen=True, eq=False)
class Refitted:
    """Shares at each site from a regressor that is fitted again for every labelling."""

    sites: Sites
    matrix: Any
    regressor: Any
    prefer = "processes"
    batch_size = 16

    def fit(self, labels: Array) -> Any:
        return clone(self.regressor).fit(self.matrix, labels.astype(np.float64))

    def __call__(self, labels: Array) -> Array:
        return np.column_stack([predict_shares(self.fit(y), self.sites.values) for y in labels.T])


def predict_shares(regressor: Any, points: Any) -> Array:
    """Return a fitted regressor's predictions as shares."""
    shares = np.asarray(regressor.predict(points), dtype=np.float64).ravel()
    if np.isnan(shares).any():
        raise ValueError("The regressor predicted NaN. Use one that is defined at every row.")
    return np.clip(shares, 0, 1)


def _balanced_subset(y: Array, rng: np.random.Generator) -> Array:
    """Let a coin choose the sample that gives the next row, until one has run out."""
    heads = np.cumsum(rng.integers(2, size=len(y)))
    tails, n_y = np.arange(1, len(y) + 1) - heads, np.count_nonzero(y)
    end = np.argmax((heads == n_y) | (tails == len(y) - n_y))
    order = rng.permutation(len(y))
    is_y = y[order] > 0
    return np.sort(np.concatenate([order[is_y][: heads[end]], order[~is_y][: tails[end]]]))
