import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.stats import entropy, ks_2samp, multivariate_normal
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.preprocessing import FunctionTransformer
from sklearn.random_projection import GaussianRandomProjection

from sk2st import CrossEntropyTest, Toys, cross_entropy_table, pool
from tests.rates import assert_level, assert_power

METHODS = pytest.mark.parametrize("method", ["tsne", "umap"])


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(70, 4))
    return Z[:40], Z[40:], 3 * Z[:, :2] + rng.normal(size=(70, 2))


def similarities(Z, k, power, equation):
    """Return exp(-β (d^power - least)) on each row's k neighbours, where β solves an equation."""
    gaps, matrix = cdist(Z, Z) ** power, np.zeros((len(Z), len(Z)))
    for i, near in enumerate(np.argsort(gaps)[:, 1 : k + 1]):
        excess = gaps[i, near] - gaps[i, near[0]]
        beta = brentq(lambda beta, excess=excess: equation(np.exp(-beta * excess)), 1e-6, 1e3)
        matrix[i, near] = np.exp(-beta * excess)
    return matrix


def test_tsne_equals_the_naive_formula(data):
    X, Y, E = data
    P = similarities(np.vstack([X, Y]), 15, 2, lambda p: entropy(p) - np.log(5))
    P /= P.sum(axis=1, keepdims=True)
    P = (P + P.T) / 2 * (P > 0)
    Q = 1 / (1 + cdist(E, E) ** 2)
    expected = -(P * np.log(70 * Q / (Q.sum() - 70))).sum(axis=1) / P.sum(axis=1)
    test = CrossEntropyTest(E, perplexity=5).fit(X, Y)
    np.testing.assert_allclose(test.cross_entropy_, expected, rtol=1e-5)
    np.testing.assert_array_equal(test.embedding_, E)
    assert test.statistic_ == pytest.approx(ks_2samp(expected[:40], expected[40:]).statistic)


def test_umap_equals_the_naive_formula(data):
    X, Y, E = data
    V = similarities(np.vstack([X, Y]), 8, 1, lambda v: v.sum() - 3)
    near, V = V > 0, V + V.T - V * V.T
    U = 1 / (1 + 1.2 * (cdist(E, E) + np.eye(70)) ** 1.6)
    expected = -(near * (V * np.log(U) + (1 - V) * np.log(1 - U))).sum(axis=1)
    test = CrossEntropyTest(E, method="umap", n_neighbors=8, a=1.2, b=0.8).fit(X, Y)
    np.testing.assert_allclose(test.cross_entropy_, expected, rtol=1e-5)


def test_coordinates_follow_interleaved_rows(data):
    X, Y, E = data
    (Z, y), order = pool(X, Y), np.random.default_rng(1).permutation(70)
    expected = CrossEntropyTest(E).fit(X, Y).cross_entropy_[order]
    Z, y, E = Z[order], y[order], E[order]
    for embedding in (E, pd.DataFrame(E), (E[y == 0], E[y == 1])):
        np.testing.assert_allclose(CrossEntropyTest(embedding).fit(Z, y).cross_entropy_, expected)


def test_a_transformer_is_cloned_seeded_and_kept_for_new_rows(data):
    X, Y, _ = data
    projection = GaussianRandomProjection(2)
    first, second = (CrossEntropyTest(projection, random_state=0).fit(X, Y) for _ in range(2))
    np.testing.assert_array_equal(first.embedding_, second.embedding_)
    assert not hasattr(projection, "components_")
    assert first.score(X + 1, Y + 1) == pytest.approx(first.score())


@pytest.mark.parametrize("columns", [1, 4])
def test_default_embedding(columns):
    X, Y = np.random.default_rng(0).normal(size=(2, 40, columns))
    test = CrossEntropyTest(random_state=0).fit(X, Y)
    assert test.embedding_.shape == (80, 2)
    near = np.argsort(cdist(test.embedding_, test.embedding_))[:, 1]
    gaps = cdist(*[np.vstack([X, Y])] * 2)
    assert gaps[range(80), near].mean() < gaps.mean() / 2


@METHODS
def test_default_embedding_of_few_or_equal_rows(method):
    test = CrossEntropyTest(method=method, random_state=0)
    assert test.fit(np.ones((9, 2)), Y=np.ones((7, 2))).pvalue_ == 1
    assert test.fit([0.1, 0.2, 0.3], [0.3, 0.2, 0.1]).pvalue_ == 1
    assert test.fit([0.0, 1], [2.0, 4]).pvalue_ >= 1 / 6


@METHODS
def test_level_when_the_embedding_parts_equal_rows_by_position(method):
    def pvalue(rng, seed):
        Z = rng.integers(3, size=(40, 2))
        # Each copy of a row lies farther out than the one before it, and X's copies come first.
        n_earlier = np.tril((Z[:, None] == Z).all(axis=2), -1).sum(axis=1)
        E = Z + 0.2 * n_earlier[:, None] * rng.normal(size=(40, 2))
        test = CrossEntropyTest(E, method=method, n_resamples=19, random_state=seed)
        return test.fit(Z[:30], Y=Z[30:]).pvalue_

    assert_level(pvalue)


@METHODS
def test_power_against_a_tight_population(method):
    def pvalue(rng, seed):
        X, Y = rng.normal(size=(2, 80, 4))
        Y[:40] *= 0.1
        test = CrossEntropyTest(PCA(2), method=method, n_resamples=39, random_state=seed)
        return test.fit(X, Y).pvalue_

    assert_power(pvalue, 0.9, 20)


def test_level_with_weights():
    def pvalue(rng, seed):
        X, Y = rng.normal(size=(2, 100))
        test = CrossEntropyTest(FunctionTransformer(), perplexity=5, n_resamples=19)
        weights = np.exp(X / 2), np.ones(100)
        return test.set_params(random_state=seed).fit(X, Y + 0.5, sample_weight=weights).pvalue_

    assert_level(pvalue)


@pytest.mark.parametrize("calibration", ["asymptotic", "bootstrap"])
def test_other_calibrations_agree(data, calibration):
    X, Y, E = data
    expected = CrossEntropyTest(E, random_state=0).fit(X, Y).pvalue_
    test = CrossEntropyTest(E, calibration=calibration, n_resamples=299, random_state=0)
    assert test.fit(X, Y).pvalue_ == pytest.approx(expected, abs=0.1)


def test_coordinates_cannot_place_other_rows(data):
    X, Y, E = data
    with pytest.raises(ValueError, match="cannot place others"):
        CrossEntropyTest(E).fit(X, Y).score(X + 1, Y)
    with pytest.raises(ValueError, match="cannot place others"):
        CrossEntropyTest(E, calibration=Toys(multivariate_normal([0] * 4))).fit(X, Y)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"embedding": np.zeros((40, 2))}, "embedding has 40 rows, but the samples have 40 and 30"),
        ({"embedding": (np.zeros((30, 2)), np.zeros((40, 2)))}, "has 30 and 40 rows"),
        ({"embedding": np.full((70, 2), np.nan)}, "embedding contains NaN"),
        ({"embedding": "umap"}, "embedding must be coordinates"),
        ({"method": "pca"}, "method must be one of"),
        ({"perplexity": 0.5}, "perplexity"),
        ({"a": -1}, "a must be a positive"),
    ],
)
def test_bad_parameters(data, params, message):
    with pytest.raises(ValueError, match=message):
        CrossEntropyTest(**params).fit(*data[:2])


def test_table():
    rng = np.random.default_rng(0)
    shapes = {"a": (60, 1), "b": (50, 1), "c": (70, 0.5), "d": (40, 0.5)}
    samples = {name: scale * rng.normal(size=(n, 2)) for name, (n, scale) in shapes.items()}
    E = np.vstack([*samples.values()])
    table = cross_entropy_table(samples, CrossEntropyTest(E, random_state=0))
    H, results = table.cross_entropies, table.results
    np.testing.assert_array_equal(table.embeddings["c"], samples["c"])
    exact = [ks_2samp(H[a], H[b]) for a, b in zip(results["first"], results["second"], strict=True)]
    np.testing.assert_allclose(results["statistic"], [test.statistic for test in exact])
    np.testing.assert_allclose(results["local_pvalue"], [test.pvalue for test in exact], atol=0.05)
    holm = np.maximum.accumulate(np.sort(results["local_pvalue"]) * np.arange(6, 0, -1))
    np.testing.assert_allclose(np.sort(results["adjusted_pvalue"]), np.minimum(holm, 1))
    assert {frozenset(pair) for pair in table.linkage[:2, :2]} == {
        *map(frozenset, [(0, 1), (2, 3)])
    }
    assert table.distances[0, 2] == results["statistic"][1]
    assert "a against c" in str(table)


def test_table_holds_its_level_over_all_pairs():
    def pvalue(rng, seed):
        samples = np.split(np.round(rng.normal(size=(100, 2))), [60, 80])
        test = CrossEntropyTest(FunctionTransformer(), perplexity=5, n_resamples=99)
        table = cross_entropy_table(samples, test.set_params(random_state=seed))
        return table.results["adjusted_pvalue"].min()

    assert_level(pvalue, level=0.2)


def test_table_needs_two_samples(data):
    with pytest.raises(ValueError, match="at least 2 samples"):
        cross_entropy_table([data[0]])


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("embedding", [None, PCA(2)])
def test_transformers_may_return_frames(embedding, output):
    X, Y, new = np.random.default_rng(0).normal(size=(3, 20, 3))
    test = CrossEntropyTest(embedding, n_resamples=19, random_state=0)
    expected = test.fit(X, Y).cross_entropy_, test.score(X, new)
    with config_context(transform_output=output):
        np.testing.assert_allclose(test.fit(X, Y).cross_entropy_, expected[0])
        assert test.score(X, new) == pytest.approx(expected[1])
