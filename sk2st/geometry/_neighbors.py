"""Nearest neighbours, by whichever search suits the rows."""

import warnings
from collections.abc import Callable
from threading import Lock
from typing import Any

import numpy as np
from numba import config
from scipy import sparse
from sklearn import config_context
from sklearn.metrics import pairwise_distances

from .._compiled import import_compiled
from .._parallel import blocks, parallel_map
from .._parameters import check_option
from .._random import stream
from .._types import Array
from ..samples._device import Device
from ._device_search import device_search
from ._duplicates import Sites
from ._exact_search import tile_search, tree_search
from ._pairs import Scale
from ._sparse import canonical, dense, sparse_distances

Metric = str | Callable[[Array, Array], float]

#: The most columns for which the tree is used; see tests/benchmarks/neighbors.py.
TREE_COLUMNS = 10
#: The most distinct rows for which "auto" compares all pairs.
EXACT_ROWS = 100_000

_ALIASES = {
    "l2": "euclidean",
    "minkowski": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
}
_APPROXIMABLE = ("euclidean", "manhattan", "cosine", "correlation", "chebyshev", "hamming")
_ON_SETS = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
# numba's workqueue threading layer, the default on macOS, aborts if two threads enter it.
_PYNNDESCENT = Lock()


def nearest_neighbors(
    data: Any,
    k: int,
    *,
    queries: Any = None,
    metric: Metric = "euclidean",
    algorithm: str = "auto",
    seed: int = 0,
    device: Device | None = None,
) -> tuple[Array, Array]:
    """Return the int32 indices and the distances of the k nearest rows, nearest first.

    ``data`` and ``queries`` are float64 arrays or CSR matrices. Without queries, each row gets
    its neighbours among the other rows. Ties fall by position, so rows should be shuffled;
    different queries get different ones of many tied rows. ``algorithm`` is "exact",
    "pynndescent" or "auto". The result does not depend on the workers. ``device`` takes the
    exact Euclidean search in more columns than suit a tree.
    """
    check_option(algorithm, "algorithm", ["auto", "exact", "pynndescent"])
    own = queries is None
    if not 1 <= k <= data.shape[0] - own:
        raise ValueError(
            f"{k} neighbours were asked for, but {data.shape[0]} rows allow 1 to "
            f"{data.shape[0] - own}. Ask for fewer."
        )
    form = canonical if sparse.issparse(data) and data.shape[1] > TREE_COLUMNS else dense
    data, queries = form(data), None if own else form(queries)
    sites = Sites(data)
    search = _Search(sites.values, queries, metric, device or Device())
    found = search.run(min(k, len(sites) - own), algorithm, seed)
    return sites.among_copies(*found, k, own) if sites.tied else found


def nearest_by_product(data: Array, k: int, *, queries: Array) -> tuple[Array, Array]:
    """Return each of many queries' one nearest row of a few thousand, to float32's precision."""
    assert k == 1
    scale = Scale(data, Device())
    rows = ((data - scale.origin) / scale.unit).astype(np.float32)
    right = np.column_stack([-2 * rows, np.einsum("ij,ij->i", rows, rows)]).T.copy()

    def search(block: slice) -> tuple[Array, Array]:
        left = np.ones((block.stop - block.start, len(right)), np.float32)
        left[:, :-1] = ((queries[block] - scale.origin) / scale.unit).clip(-1e15, 1e15)
        squares = left @ right
        nearest = squares.argmin(axis=1, keepdims=True)
        return nearest, np.take_along_axis(squares, nearest, 1) + (left**2).sum(
            1, keepdims=True
        ) - 1

    found = zip(*parallel_map(search, blocks(len(queries), 256), "rows"), strict=True)
    nearest, squares = map(np.concatenate, found)
    return nearest, scale.unit * np.sqrt(squares.clip(0), dtype=float)


class _Search:
    """Queries against distinct rows."""

    def __init__(self, data: Any, queries: Any, metric: Metric, device: Device) -> None:
        if metric in ("precomputed", "seuclidean", "mahalanobis"):
            raise ValueError(
                f"metric={metric!r} is not a function of two rows alone. Pass the rows, and scale "
                "or whiten them first with sk2st.make_pipeline."
            )
        self.metric = _ALIASES.get(metric, metric) if isinstance(metric, str) else metric
        self.own, self.n_rows, self.unit = queries is None, data.shape[0], 1.0
        self.fits_tree = not sparse.issparse(data) and self.metric in ("euclidean", "manhattan")
        if self.fits_tree:
            scale = Scale(data, Device())
            self.unit, self.origin = scale.unit, scale.origin / scale.unit
            data, queries = data / self.unit, None if self.own else queries / self.unit
        elif self.metric in _ON_SETS:
            data, queries = data != 0, None if self.own else queries != 0
        self.data, self.queries = data, data if self.own else queries
        self.all_queries, self.device = np.arange(self.queries.shape[0]), device

    def run(self, k: int, algorithm: str, seed: int) -> tuple[Array, Array]:
        if k == 0 or len(self.all_queries) == 0:
            shape = len(self.all_queries), k
            return np.empty(shape, np.int32), np.empty(shape)
        few_columns = self.fits_tree and self.data.shape[1] <= TREE_COLUMNS
        is_large = min(self.n_rows, len(self.all_queries)) > EXACT_ROWS
        if algorithm == "auto" and is_large and not few_columns and self.metric in _APPROXIMABLE:
            algorithm = "pynndescent"
        # pynndescent does not run uncompiled.
        if algorithm == "pynndescent" and not config.DISABLE_JIT:
            indices, distances = self._approximately(k, seed)
        else:
            indices, distances = self._by_tree(None, k) if few_columns else self._by_tiles(None, k)
        distances *= self.unit
        return indices, distances

    def _by_tree(self, which: Array | None, k: int) -> tuple[Array, Array]:
        squared = self.metric == "euclidean"
        indices, distances = tree_search(self.data, self.queries, which, k, self.own, squared)
        return indices, np.sqrt(distances, out=distances) if squared else distances

    def _by_tiles(self, which: Array | None, k: int) -> tuple[Array, Array]:
        which = self.all_queries if which is None else which
        if not (self.fits_tree and self.metric == "euclidean"):
            return tile_search(self._tile, which, self.n_rows, k, self.own)
        data, queries = self.data - self.origin, self.queries - self.origin
        # One product gives |a|² - 2 a·b + |b|².
        norms, lengths = (np.einsum("ij,ij->i", rows, rows) for rows in (data, queries))
        if max(norms.max(), lengths.max()) > 1e300:
            return self._by_tree(which, k)
        left = np.column_stack([queries, lengths, np.ones(len(queries))])
        right = np.column_stack([-2 * data, np.ones(self.n_rows), norms])
        if self.device.is_host:
            indices, squares = tile_search(
                lambda some, rows: left[some] @ right[rows].T, which, self.n_rows, k, self.own
            )
        else:
            indices, squares = device_search(left, right, which, k, self.own, self.device)
        distances = np.sqrt(np.maximum(squares, 0))
        # Far from the origin that sum cancels, and close rows need their differences taken.
        inexact = squares[:, -1] < 1e-9 * lengths[which]
        if inexact.any():
            indices[inexact], distances[inexact] = self._by_tree(which[inexact], k)
        return indices, distances

    def _tile(self, some: Array, rows: slice) -> Array:
        is_sparse = sparse.issparse(self.data) and isinstance(self.metric, str)
        distances: Any = sparse_distances if is_sparse else pairwise_distances
        with config_context(assume_finite=True):
            return distances(self.queries[some], self.data[rows], metric=self.metric)

    def rounded(self, rows: Any) -> Any:
        """Return rows in float32, centred first where that changes no distance."""
        if sparse.issparse(rows):
            # pynndescent 0.5 does not know sparse arrays.
            return sparse.csr_matrix(rows, dtype=np.float32)
        return (rows - self.origin if self.fits_tree else rows).astype(np.float32)

    def _approximately(self, k: int, seed: int) -> tuple[Array, Array]:
        with _PYNNDESCENT:
            indices, distances = _nn_descent(self, k, seed)
        # It pads with -1 where it found too few, and float32 merges close rows far from the origin.
        failed = (indices < 0).any(axis=1) | ~np.isfinite(distances).all(axis=1)
        if self.fits_tree:
            failed |= distances[:, -1] < 1e-5 * np.abs(self.queries - self.origin).max(axis=1)
        if failed.any():
            indices[failed], distances[failed] = self._by_tiles(np.flatnonzero(failed), k)
        return indices, distances


def _nn_descent(search: _Search, k: int, seed: int) -> tuple[Array, Array]:
    pynndescent = import_compiled("pynndescent")
    with warnings.catch_warnings():
        # The caller mends what this warns of.
        warnings.filterwarnings("ignore", "Failed to correctly find n_neighbors")
        # One thread, because the graph depends on how many there are.
        index = pynndescent.NNDescent(
            search.rounded(search.data),
            metric=search.metric,
            n_neighbors=min(max(k + 1, 20) if search.own else 30, search.n_rows),
            max_candidates=30,
            random_state=int(stream(seed, "neighbours").integers(2**31)),
            n_jobs=1,
        )
    if not search.own:
        found, gaps = index.query(search.rounded(search.queries), k)
        return found.astype(np.int32), gaps.astype(np.float64)
    found, gaps = index.neighbor_graph
    del index
    # A row is usually among its own neighbours, but not always first.
    kept = found != search.all_queries[:, None]
    kept &= kept.cumsum(axis=1, dtype=np.int32) <= k
    return found[kept].reshape(-1, k).astype(np.int32), gaps[kept].reshape(-1, k).astype(np.float64)
