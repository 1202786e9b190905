"""Kernel tests keep sparse rows sparse, and give what they give on the same rows made dense."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone

from sk2st import EnergyTest, KernelFisherTest, MMDTest

KERNELS = ["gaussian", "laplacian", "polynomial"]
TESTS = [
    *(MMDTest(kernel, n_components=count) for kernel in KERNELS for count in (None, 20)),
    EnergyTest(),
    EnergyTest(n_components=20),
    KernelFisherTest(n_components=20),
]
each_test = pytest.mark.parametrize("test", TESTS, ids=repr)


def samples(kind, offset=0):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(150, 200)) * (rng.random((150, 200)) < 0.03)
    if kind == "repeated":
        Z = Z[rng.integers(8, size=150)] * rng.integers(2, size=(150, 1))
    Z[:, 7] += offset
    return Z[:80], Z[80:]


def assert_same(test, expected):
    values = [np.append(fit.statistic_, fit.null_distribution_) for fit in (test, expected)]
    np.testing.assert_allclose(*values, atol=1e-3 * values[1].std())
    assert test.pvalue_ == expected.pvalue_


@pytest.mark.parametrize("kind", ["plain", "repeated", "offset"])
@each_test
def test_sparse_rows_give_the_result_of_dense_ones(test, kind):
    # A polynomial kernel depends on the origin, and a large offset would swamp the rest.
    offset = 3 if getattr(test, "kernel", None) == "polynomial" else 1e9
    X, Y = samples(kind, offset if kind == "offset" else 0)
    test = clone(test).set_params(n_resamples=99, random_state=0)
    expected = clone(test).fit(X, Y)
    assert_same(test.fit(sparse.csr_array(X), sparse.csc_matrix(Y)), expected)
    assert test.landmarks_ is None or sparse.issparse(test.landmarks_)
    # New rows may come in the other form.
    pairs = (test, X, Y), (expected, sparse.csr_array(X), sparse.csr_array(Y))
    assert len({round(fit.score(*rows), 2) for fit, *rows in pairs}) == 1
    if hasattr(test, "witness"):
        witnesses = [fit.witness(points) for fit, points, _ in pairs]
        np.testing.assert_allclose(*witnesses, atol=1e-3 * witnesses[1].std())


@each_test
def test_rows_that_are_all_zero(test):
    assert clone(test).fit(sparse.csr_array((20, 30)), sparse.csr_array((20, 30))).pvalue_ == 1


def test_a_function_is_given_dense_rows():
    test = MMDTest(lambda A, B: -cdist(A, B), n_resamples=99, random_state=0)
    X, Y = samples("plain")
    assert_same(clone(test).fit(sparse.csr_array(X), sparse.csr_array(Y)), test.fit(X, Y))


@each_test
def test_memory_follows_the_non_zeros(test):
    rng, shape = np.random.default_rng(0), (300, 500_000)
    X, Y = (sparse.random_array(shape, density=2e-5, rng=rng, format="csr") for _ in range(2))
    test = clone(test).set_params(n_resamples=99, random_state=0).fit(X[:20], Y[:20])
    tracemalloc.start()
    test.fit(X, 3 * Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Dense, they take 2.4 GB.
    assert peak < 50e6
