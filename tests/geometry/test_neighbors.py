"""Nearest neighbours against all pairwise distances."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import config_context

from sk2st._parallel import workers
from sk2st.geometry import _neighbors
from sk2st.geometry._neighbors import nearest_neighbors


def rows(kind, n_features, n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n_rows, n_features))
    far = np.eye(n_features)[0] * 1e9
    return {
        "continuous": Z,
        "tied": np.where(Z > 1, np.round(Z), 0),
        "equal": 0 * Z,
        "offset": Z + far,
        "split": Z + far * rng.integers(2, size=(n_rows, 1)),
        "tiny": Z * 1e-20,
        "huge": Z * 1e20,
    }[kind]


def assert_nearest(found, data, queries=None, metric="euclidean"):
    indices, distances = found
    table = cdist(data if queries is None else queries, data, metric)
    if queries is None:
        np.fill_diagonal(table, np.inf)
    expected = np.sort(table)[:, : indices.shape[1]]
    slack = 1e-7 * np.median(expected)
    np.testing.assert_allclose(distances, expected, atol=slack)
    np.testing.assert_allclose(np.take_along_axis(table, indices, 1), expected, atol=slack)
    assert indices.min() >= 0
    assert (np.diff(np.sort(indices)) > 0).all()


@pytest.mark.parametrize("n_features", [1, 3, 20])
@pytest.mark.parametrize("kind", ["continuous", "tied", "equal", "offset", "split", "tiny", "huge"])
def test_exact(kind, n_features):
    data, queries = rows(kind, n_features), rows(kind, n_features, 40, seed=1)
    assert_nearest(nearest_neighbors(data, 12), data)
    assert_nearest(nearest_neighbors(data, 12, queries=queries), data, queries)


@pytest.mark.parametrize("n_features", [4, 20])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_metrics_and_sparse_rows(form, metric, n_features):
    data = np.maximum(rows("continuous", n_features), 0) + np.eye(n_features)[0]
    data[::3] = data[1::3]
    indices, distances = nearest_neighbors(form(data), 9, metric=metric)
    assert_nearest((indices, distances), data, metric=metric)
    queries = data[:20] + 0.1
    found = nearest_neighbors(form(data), 9, queries=queries, metric=metric)
    assert_nearest(found, data, queries, metric)


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize(
    "metric",
    [
        *("euclidean", "sqeuclidean", "cityblock", "chebyshev", "hamming", "cosine"),
        *("correlation", "jaccard", "dice", "russellrao", "canberra"),
    ],
)
@config_context(working_memory=0.125)
def test_sparse_rows_take_any_metric(metric, index_type):
    Z = rows("continuous", 40, 120)
    data = np.where(abs(Z) > 1, np.round(Z), 0)
    # Each value is stored as two halves, and the columns of a row are out of order.
    doubled = sparse.csr_array(np.hstack([data, data]) / 2)
    matrix = sparse.csr_array((doubled.data, doubled.indices % 40, doubled.indptr), data.shape)
    matrix.indices, matrix.indptr = (a.astype(index_type) for a in (matrix.indices, matrix.indptr))
    data = data != 0 if metric in ("jaccard", "dice", "russellrao") else data
    assert_nearest(nearest_neighbors(matrix, 6, metric=metric), data, metric=metric)
    found = nearest_neighbors(matrix[:100], 6, queries=matrix[100:], metric=metric)
    assert_nearest(found, data[:100], data[100:], metric)
    assert matrix.nnz == doubled.nnz


def test_a_constant_sparse_row_has_no_correlation():
    data = sparse.csr_array(np.eye(21, 20))
    with pytest.raises(ValueError, match="distances are NaN"):
        nearest_neighbors(data, 3, metric="correlation")


def test_pynndescent_gets_32_bit_matrices_from_one_thread_at_a_time(monkeypatch):
    # It stands in for the library, which takes a minute to compile and would abort the process.
    inside = []

    def descend(data, n_neighbors, **options):
        inside.append(data)
        time.sleep(0.1)
        assert len(inside) == 1
        assert sparse.isspmatrix_csr(inside.pop())
        assert data.indices.dtype == data.indptr.dtype == np.int32
        table = cdist(data.toarray(), data.toarray())
        return SimpleNamespace(neighbor_graph=(np.argsort(table), np.sort(table)))

    monkeypatch.setitem(sys.modules, "pynndescent", SimpleNamespace(NNDescent=descend))
    data = np.float64(np.float32(rows("continuous", 20, 30)))
    matrix = sparse.csr_array(data)
    matrix.indices, matrix.indptr = np.int64(matrix.indices), np.int64(matrix.indptr)
    with ThreadPoolExecutor(2) as threads:
        searches = [
            threads.submit(nearest_neighbors, matrix, 4, algorithm="pynndescent") for _ in range(2)
        ]
    for search in searches:
        assert_nearest(search.result(), data)


@pytest.mark.filterwarnings("error")
def test_a_metric_on_sets():
    data = np.float64(rows("continuous", 20) > 0)
    assert_nearest(nearest_neighbors(data, 5, metric="jaccard"), data, metric="jaccard")


@pytest.mark.parametrize("n_rows", [2, 5, 33, 65])
def test_all_other_rows(n_rows):
    data = rows("continuous", 2, n_rows)
    assert_nearest(nearest_neighbors(data, n_rows - 1), data)
    with pytest.raises(ValueError, match="Ask for fewer"):
        nearest_neighbors(data, n_rows)


@pytest.mark.parametrize("data", [np.zeros((200, 2)), np.eye(200)], ids=["equal", "equidistant"])
def test_tied_rows_are_used_alike(data):
    indices, _ = nearest_neighbors(data, 7)
    assert (np.bincount(indices.ravel()) == 7).all()


def test_workers_change_nothing():
    data = rows("tied", 6, 5000) + rows("tied", 6, 5000, seed=1) / 2
    with workers(2):
        together = nearest_neighbors(data, 5)
    np.testing.assert_array_equal(together, nearest_neighbors(data, 5))


def test_rows_that_the_approximate_search_missed_are_searched_exactly(monkeypatch):
    data = rows("continuous", 20)

    def padded(search, k, seed):
        indices, distances = search.run(k, "exact", seed)
        indices[::7, -2:], distances[::7, -2:] = -1, np.inf
        return indices, distances / search.unit

    monkeypatch.setattr(_neighbors, "_nn_descent", padded)
    assert_nearest(nearest_neighbors(data, 8, algorithm="pynndescent"), data)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": "kd"}, "algorithm must be one of"),
        ({"metric": "precomputed"}, "two rows alone"),
        ({"metric": lambda a, b: np.nan}, "distances are NaN"),
        ({"metric": "nearness"}, "metric"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        nearest_neighbors(rows("continuous", 2, 10), 3, **settings)
