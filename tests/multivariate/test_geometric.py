"""The Fréchet, nearest-neighbour and kernel Fisher tests."""

from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import sqrtm
from scipy.spatial.distance import cdist
from sklearn import config_context

from sk2st import FrechetTest, KernelFisherTest, MMDTest, NearestNeighborTest
from sk2st.geometry._neighbors import nearest_neighbors
from sk2st.multivariate._graph import NeighborGraph
from tests.rates import assert_level, assert_power

EACH = pytest.mark.parametrize("cls", [FrechetTest, KernelFisherTest, NearestNeighborTest])


def draw(n_x=70, n_y=45, d=3, shift=0.2):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_x, d)), rng.normal(shift, 1.1, size=(n_y, d))


def statistic(test, X, Y, **design):
    return test.set_params(n_resamples=0, random_state=0).fit(X, Y=Y, **design).statistic_


def naive_frechet(X, Y):
    A, B = ((Z - Z.mean(axis=0)) / np.sqrt(len(Z) - 1) for Z in (X, Y))
    shift = np.sum((X.mean(axis=0) - Y.mean(axis=0)) ** 2)
    return shift + np.sum(A**2) + np.sum(B**2) - 2 * np.linalg.norm(A @ B.T, "nuc")


def naive_neighbors(X, Y, k, metric="euclidean", balanced=False):
    """Rows at the k-th distance share what is left of the k places."""
    Z, in_y = np.vstack([X, Y]), np.arange(len(X) + len(Y)) >= len(X)
    distances = cdist(Z, Z, metric) + np.diag(np.full(len(Z), np.inf))
    reach = np.sort(distances)[:, [k - 1]]
    inside, border = distances < reach, distances == reach
    edges = inside + border * ((k - inside.sum(axis=1)) / border.sum(axis=1))[:, None]
    weight = (len(Y) - 1) / (len(Z) - 2) if balanced else 0.5
    within_x, within_y = (edges[np.ix_(rows, rows)].sum() for rows in (~in_y, in_y))
    return 2 * (weight * within_x + (1 - weight) * within_y) / edges.sum()


@pytest.mark.parametrize("d", [1, 5, 30])
def test_frechet_equals_the_textbook_formula(d):
    X, Y = draw(d=d)
    A, B = (np.atleast_2d(np.cov(Z.T)) for Z in (X, Y))
    expected = np.sum((X.mean(0) - Y.mean(0)) ** 2) + np.trace(A + B - 2 * sqrtm(A @ B).real)
    assert statistic(FrechetTest(), X, Y) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("shape", [(20, 20, 100), (30, 12, 2000), (5, 90, 12), (90, 5, 30)])
def test_frechet_with_more_columns_than_rows(shape):
    X, Y = draw(*shape)
    assert statistic(FrechetTest(), X, Y) == pytest.approx(naive_frechet(X, Y), rel=1e-9)
    copy = FrechetTest(n_resamples=39).fit(X, X.copy())
    assert 0 <= copy.statistic_ < 1e-9
    assert copy.pvalue_ == 1


def test_frechet_with_singular_covariances():
    X, Y = draw(d=6)
    X[:, 1], Y[:, 1] = X[:, 0], Y[:, 0]
    X[:, 2] = Y[:, 2] = 0.1
    X[:, 3] = 0
    X[:, 4], Y[:, 4] = 1e3 * X[:, 4], 1e3 * Y[:, 4]
    assert statistic(FrechetTest(), X, Y) == pytest.approx(naive_frechet(X, Y), rel=1e-10)


def test_frechet_refuses_hours_of_work():
    with pytest.raises(ValueError, match="n_resamples=0"):
        FrechetTest().fit(*np.zeros((2, 2100, 2048)))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize("repeats", [False, True])
def test_neighbors_equal_the_naive_count(metric, balanced, repeats):
    X, Y = draw()
    if repeats:
        X, Y = np.split(X[np.random.default_rng(0).geometric(0.15, 115)], [70])
    test = NearestNeighborTest(6, metric=metric, balanced=balanced)
    assert statistic(test, X, Y) == pytest.approx(naive_neighbors(X, Y, 6, metric, balanced))


def test_neighbors_on_sparse_rows():
    X, Y = draw(d=20)
    value = statistic(NearestNeighborTest(4), sparse.csr_array(X), sparse.csr_array(Y))
    assert value == pytest.approx(naive_neighbors(X, Y, 4))


def test_neighbors_shrink_to_fit():
    assert NearestNeighborTest().fit(*draw(2, 3)).n_neighbors_ == 2
    assert NearestNeighborTest().fit(*draw(3, 3, shift=50)).pvalue_ == 0.1


@pytest.mark.parametrize("weight", [0.5, 0.3])
def test_neighbor_moments_equal_enumeration(weight):
    graph = NeighborGraph(draw(13)[0], 3, nearest_neighbors)
    labels = np.array([np.isin(range(13), rows) for rows in combinations(range(13), 4)], np.uint8)
    within, ends = graph.count(labels.T)
    values = within - weight * ends
    assert graph.cumulants(4, weight)[:2] == pytest.approx((values.mean(), values.var()))


@pytest.mark.parametrize(
    ("test", "naive", "d"),
    [
        (FrechetTest(), naive_frechet, 2),
        (FrechetTest(), naive_frechet, 9),
        (NearestNeighborTest(2), lambda X, Y: naive_neighbors(X, Y, 2), 2),
    ],
)
def test_groups_of_unequal_sizes_equal_enumeration(test, naive, d):
    # Both samples have these depths, and none is over the median, so no group is thinned.
    Z, groups = np.vstack(draw(9, 9, d)), np.repeat(range(6), [1, 4, 4, 4, 1, 4])
    masks = [np.isin(groups, chosen) for chosen in combinations(range(6), 3)]
    values = np.array([naive(Z[~mask], Z[mask]) for mask in masks])
    test.fit(Z[:9], Z[9:], groups=groups)
    np.testing.assert_allclose(sorted([test.statistic_, *test.null_distribution_]), sorted(values))
    assert test.pvalue_ == np.mean(values >= values[-1] - 1e-12)


@pytest.mark.parametrize("alpha", [1e-3, 0.1])
def test_fisher_equals_the_formula_on_the_gram_matrix(alpha):
    X, Y = draw()
    Z, contrast = np.vstack([X, Y]), np.repeat([-1 / 70, 1 / 45], [70, 45])
    centring = np.eye(115) - 1 / 115
    gram = centring @ np.exp(-cdist(Z, Z, "sqeuclidean") / 2) @ centring
    solved = np.linalg.solve(gram + alpha * gram.trace() * np.eye(115), gram @ contrast)
    test = KernelFisherTest(bandwidth=1, alpha=alpha, n_components=None)
    assert statistic(test, X, Y) == pytest.approx(70 * 45 * contrast @ solved, rel=1e-3)


def test_fisher_with_a_wide_kernel_is_hotelling():
    X, Y = draw(shift=0.5)
    gap = Y.mean(axis=0) - X.mean(axis=0)
    expected = 70 * 45 / 115 * gap @ np.linalg.solve(np.cov(np.vstack([X, Y]).T, ddof=0), gap)
    test = KernelFisherTest(bandwidth=1e4, alpha=1e-4)
    assert statistic(test, X, Y) == pytest.approx(expected, rel=2e-3)


def test_fisher_on_torch_tensors():
    torch, (X, Y) = pytest.importorskip("torch"), draw()
    expected = statistic(KernelFisherTest(), X, Y)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCIPY_ARRAY_API", "1")
        with config_context(array_api_dispatch=True):
            value = statistic(KernelFisherTest(), torch.asarray(X), torch.asarray(Y))
    assert value == pytest.approx(expected, rel=1e-3)


def test_fisher_weights_have_no_unit_and_tend_to_the_plain_statistic():
    (X, Y), weights = draw(), 1 + 1e-6 * np.arange(115)
    for unit in (1, 100):
        value = statistic(KernelFisherTest(), X, Y, sample_weight=unit * weights)
        assert value == pytest.approx(statistic(KernelFisherTest(), X, Y), rel=1e-3)


def weighted_pvalue(shift):
    def pvalue(rng, seed):
        X, Y = rng.normal(size=(2, 300))
        test = KernelFisherTest(n_components=30, n_resamples=39, random_state=seed)
        return test.fit(X, Y + shift, sample_weight=(np.exp(X / 2), np.ones(300))).pvalue_

    return pvalue


def test_fisher_with_weights():
    assert_level(weighted_pvalue(0.5))
    assert_power(weighted_pvalue(0.0), 0.9)


@pytest.mark.parametrize("cls", [FrechetTest, NearestNeighborTest])
def test_weights_are_refused(cls):
    with pytest.raises(ValueError, match="does not support sample_weight"):
        cls().fit(*draw(), sample_weight=np.arange(1, 116))


@EACH
@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-20, 0), (1e20, 0)])
def test_offsets_and_scales_change_nothing(cls, scale, offset):
    (X, Y), test = draw(), cls(n_resamples=99, random_state=0)
    expected = test.fit(X, Y).score()
    assert test.fit(X * scale + offset, Y * scale + offset).score() == pytest.approx(expected, 1e-3)


@EACH
def test_constant_columns_and_ties(cls):
    X, Y = draw()
    test = cls(random_state=0)
    expected = test.fit(X, Y).pvalue_
    assert test.fit(*(np.insert(Z, 0, 7.1, axis=1) for Z in (X, Y))).pvalue_ == expected
    assert test.fit(np.zeros((30, 1)), Y=np.ones((20, 1))).pvalue_ == 0.001
    assert test.fit([0.1, 0.2, 0.3], [0.3, 0.2, 0.1]).pvalue_ == 1


@EACH
def test_nan_is_named(cls):
    X, Y = draw()
    Y[3, 1] = np.nan
    with pytest.raises(ValueError, match="Y contains NaN in column 1"):
        cls().fit(X, Y)


def correlate(Y):
    return Y @ [[1, 0.6], [0, 0.8]]


def clump(Y):
    Y[:20] = 0.5 + 0.01 * Y[:20]
    return Y


@pytest.mark.parametrize(
    ("cls", "change"),
    [(FrechetTest, correlate), (KernelFisherTest, correlate), (NearestNeighborTest, clump)],
)
def test_power_where_mmd_is_weak(cls, change):
    def pvalue(test):
        def of(rng, seed):
            X, Y = rng.normal(size=(2, 100, 2))
            return test(n_resamples=39, random_state=seed).fit(X, change(Y)).pvalue_

        return of

    assert_power(pvalue(cls), 0.9)
    with pytest.raises(AssertionError):
        assert_power(pvalue(MMDTest), 0.9)


def test_frechet_misses_what_two_moments_do_not_show():
    X, Y = np.random.default_rng(0).normal(size=(2, 300, 2))
    assert FrechetTest(random_state=0).fit(X, np.sign(Y)).pvalue_ > 0.05


@pytest.mark.parametrize("test", [KernelFisherTest(n_components=30), NearestNeighborTest(5)])
def test_asymptotic_law(test):
    def pvalue(rng, seed):
        X, Y = np.split(rng.standard_t(5, size=(400, 2)), [300])
        return test.set_params(calibration="asymptotic", random_state=seed).fit(X, Y).pvalue_

    assert_level(pvalue)
    fits = [test.fit(*draw(n, n, shift=5)).zscore_ for n in (100, 400, 3000)]
    assert 5 < fits[0] < fits[1] < fits[2] < np.inf
    X, Y = draw(200, 200, shift=0.15)
    law = test.fit(X, Y).pvalue_
    permuted = test.set_params(calibration="permutation", n_resamples=9999).fit(X, Y).pvalue_
    assert law == pytest.approx(permuted, rel=0.3)


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (KernelFisherTest(alpha=0), "alpha must be a positive"),
        (KernelFisherTest(n_components="all"), "n_components must be one of"),
        (NearestNeighborTest(0), "n_neighbors"),
        (NearestNeighborTest("few"), "n_neighbors must be one of"),
        (NearestNeighborTest(balanced="yes"), "balanced must be"),
        (NearestNeighborTest(calibration="asymptotic"), "Some rows are equal"),
        (FrechetTest(calibration="asymptotic"), "does not support calibration"),
    ],
)
def test_refusals(test, message):
    with pytest.raises(ValueError, match=message):
        test.fit(*map(np.round, draw(100, 100)))
