from itertools import combinations

import dcor
import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics.pairwise import rbf_kernel

from sk2st import EnergyTest, KernelFisherTest, MMDTest
from sk2st.geometry._label_product import Centred
from sk2st.samples._device import Device
from sk2st.samples._read import read_sample
from tests.rates import assert_level, assert_power

KERNELS = {
    "gaussian": lambda A, B, s: np.exp(-cdist(A, B, "sqeuclidean") / (2 * s**2)),
    "laplacian": lambda A, B, s: np.exp(-cdist(A, B, "cityblock") / s),
    "polynomial": lambda A, B, s: (A @ B.T / A.shape[1] + 1) ** 3,
}


def naive_mmd(X, Y, kernel, sigma, unbiased):
    def within(A):
        K = kernel(A, A, sigma)
        return K[~np.eye(len(A), dtype=bool)].mean() if unbiased else K.mean()

    return within(X) + within(Y) - 2 * kernel(X, Y, sigma).mean()


def draw(n_x=130, n_y=75, d=4, shift=0.2):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_x, d)), rng.normal(shift, size=(n_y, d))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("unbiased", [True, False])
@pytest.mark.parametrize("sigma", [0.2, 2.0, 1e3])
@pytest.mark.parametrize("sizes", [(130, 75), (1900, 1400)])
def test_mmd_equals_the_naive_formula(kernel, unbiased, sigma, sizes):
    X, Y = draw(*sizes)
    test = MMDTest(kernel, bandwidth=sigma, unbiased=unbiased, n_resamples=0, random_state=0)
    expected = naive_mmd(X, Y, KERNELS[kernel], sigma, unbiased)
    assert test.fit(X, Y).statistic_ == pytest.approx(expected, rel=1e-4, abs=0)


@pytest.mark.parametrize("shape", [(1, 40, 1), (333, 100, 130), (20, 32, 64)])
def test_looking_up_equals_the_matrix_product(shape):
    rng, (n_rows, count, n_columns) = np.random.default_rng(0), shape
    labels, offsets = rng.integers(2, size=(n_rows, count), dtype=np.uint8), rng.random(count)
    values = rng.random((n_rows, n_columns), np.float32)
    product = Centred(labels, offsets, Device()).times(slice(None), values)
    np.testing.assert_allclose(product, (labels - offsets).T @ values, atol=1e-4)


@pytest.mark.parametrize("n_components", [None, 50])
def test_a_batch_equals_its_labellings_one_by_one(n_components):
    sample = read_sample(*draw(1500, 300), seed=0)
    statistic = MMDTest(n_components=n_components).procedure().prepare(sample, 0).statistic
    labels = sample.exchange().draw(0, range(64))
    alone = [statistic(labels[:, [b]])[0] for b in range(0, 64, 8)]
    np.testing.assert_allclose(
        statistic(labels)[::8], alone, rtol=0, atol=np.max(statistic.tolerance)
    )


@pytest.mark.parametrize("sizes", [(300, 300), (3000, 10)])
@pytest.mark.parametrize(
    "test", [MMDTest(), MMDTest(n_components=9), EnergyTest(), KernelFisherTest()], ids=repr
)
def test_exchanging_equal_rows_gives_a_tie(test, sizes):
    rng = np.random.default_rng(0)
    X, Y = (rng.integers(4, size=size) for size in sizes)
    sample = read_sample(X, Y=Y, seed=0)
    labels = np.repeat(sample.labels[:, None], 64, axis=1)
    for value in range(4):
        equal = sample.rows.values[:, 0] == value
        labels[equal] = rng.permuted(labels[equal], axis=0)
    statistic = test.procedure().prepare(sample, 0).statistic
    values = statistic(labels)
    assert np.ptp(statistic.reduce(values, values)) == 0


def test_callable_kernel():
    X, Y = draw()
    test = MMDTest(lambda A, B: rbf_kernel(A, B, gamma=0.5), n_resamples=0).fit(X, Y)
    assert test.statistic_ == pytest.approx(naive_mmd(X, Y, KERNELS["gaussian"], 1, True), rel=1e-4)


def test_default_bandwidth_is_the_median_distance():
    X, Y = draw()
    assert MMDTest().fit(X, Y).bandwidth_ == pytest.approx(np.median(pdist(np.vstack([X, Y]))))


@pytest.mark.parametrize("outlier", [0, 1e6])
def test_energy_equals_dcor(outlier):
    X, Y = draw(d=7)
    X[0] += outlier
    expected = dcor.energy_distance(X, Y)
    assert EnergyTest(n_resamples=0).fit(X, Y).statistic_ == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("tied", [False, True])
def test_small_cases_equal_enumeration(tied):
    Z = np.vstack(draw(5, 4, shift=0.8))
    Z = np.round(Z[:, :1]) if tied else Z
    values = np.array(
        [
            naive_mmd(np.delete(Z, rows, 0), Z[list(rows)], KERNELS["gaussian"], 1.5, True)
            for rows in combinations(range(9), 4)
        ]
    )
    test = MMDTest(bandwidth=1.5).fit(Z[:5], Z[5:])
    assert test.pvalue_ == np.mean(values >= values[-1] - 1e-12)
    listed = np.sort([test.statistic_, *test.null_distribution_])
    np.testing.assert_allclose(listed, np.sort(values), atol=1e-6)


@pytest.mark.parametrize("test", [MMDTest(), MMDTest("laplacian", unbiased=False), EnergyTest()])
def test_nystrom_on_all_rows_is_exact(test):
    X, Y = draw(shift=0.5)
    exact = test.set_params(n_components=None, random_state=0).fit(X, Y).statistic_
    assert test.set_params(n_components=205).fit(X, Y).statistic_ == pytest.approx(exact, rel=1e-3)


def test_nystrom_is_the_projection_on_landmark_differences():
    X, Y = draw()
    test = MMDTest(bandwidth=1.0, unbiased=False, n_components=12, n_resamples=0).fit(X, Y)
    L, k = test.landmarks_, KERNELS["gaussian"]
    D = np.diff(np.eye(12), axis=0)
    gap = D @ (k(L, Y, 1).mean(axis=1) - k(L, X, 1).mean(axis=1))
    assert test.statistic_ == pytest.approx(gap @ np.linalg.solve(D @ k(L, L, 1) @ D.T, gap), 1e-4)


def test_auto_chooses_by_size():
    assert MMDTest(n_resamples=0).fit(*draw()).n_components_ is None
    assert MMDTest(n_resamples=0).fit(*draw(15_000, 15_000)).n_components_ == 256


def test_witness_equals_the_naive_formula():
    (X, Y), points = draw(), draw(7)[0]
    k = KERNELS["gaussian"]
    expected = k(points, Y, 2).mean(axis=1) - k(points, X, 2).mean(axis=1)
    np.testing.assert_allclose(MMDTest(bandwidth=2).fit(X, Y).witness(points), expected, atol=1e-6)
    expected = cdist(points, X).mean(axis=1) - cdist(points, Y).mean(axis=1)
    np.testing.assert_allclose(EnergyTest().fit(X, Y).witness(points), expected, atol=1e-6)


@pytest.mark.parametrize("cls", [MMDTest, EnergyTest])
@pytest.mark.parametrize("n_components", [None, 30])
@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-20, 0), (1e20, 0)])
def test_offsets_and_scales_change_nothing(cls, n_components, scale, offset):
    X, Y = draw(shift=0.1)
    test = cls(n_components=n_components, random_state=0)
    expected = test.fit(X, Y).score()
    assert test.fit(X * scale + offset, Y * scale + offset).score() == pytest.approx(expected, 1e-3)


def test_mostly_equal_rows_get_a_positive_bandwidth():
    X, Y = draw(1000, 1000)
    X[:900] = Y[:900] = 0
    assert MMDTest(n_resamples=0).fit(X, Y).bandwidth_ > 0.5


@pytest.mark.parametrize("cls", [MMDTest, EnergyTest])
def test_rounding_breaks_no_tie(cls):
    assert cls().fit([0.1, 0.2, 0.3], [0.3, 0.2, 0.1]).pvalue_ == 1
    # One odd row among equal ones: at equal sizes, every labelling ties.
    X, Y = np.zeros((2, 300, 2))
    Y[0] = 1
    test = cls(random_state=0).fit(X, Y=Y)
    assert (test.pvalue_, test.score()) == (1, 0)


def test_a_rare_value_in_equal_shares_gives_one():
    X, Y = 0.7 * (np.arange(1800) < 9), 0.7 * (np.arange(600) < 3)
    for seed in range(3):
        assert EnergyTest(n_resamples=99, random_state=seed).fit(X, Y).pvalue_ == 1


@pytest.mark.parametrize(
    "test", [MMDTest(), MMDTest(n_components=8), EnergyTest(n_components=8), MMDTest(bandwidth=1e4)]
)
def test_level_on_a_rare_binary_column(test):
    def pvalue(rng, seed):
        X, Y = np.split(rng.random((260, 1)) < 0.03, [200])
        return test.set_params(n_resamples=19, random_state=seed).fit(X, Y=Y).pvalue_

    assert_level(pvalue)


@pytest.mark.parametrize("test", [MMDTest(), MMDTest(n_components=20), EnergyTest(n_components=20)])
def test_power_against_a_shift(test):
    def pvalue(rng, seed):
        X, Y = rng.normal(size=(2, 100, 3))
        return test.set_params(n_resamples=99, random_state=seed).fit(X, Y + 0.4).pvalue_

    assert_power(pvalue, 0.9)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"bandwidth": -1}, "bandwidth must be a positive number"),
        ({"bandwidth": "mean"}, 'or "median"'),
        ({"kernel": "rbf"}, "kernel must be one of 'gaussian'"),
        ({"kernel": lambda A, B: A.sum()}, "matrix of all pairs"),
        ({"kernel": lambda A, B: np.full((len(A), len(B)), np.nan)}, "NaN"),
        ({"n_components": 0}, "n_components"),
        ({"n_resamples": -1}, "n_resamples"),
        ({"n_resamples": 10**10}, "Lower n_resamples"),
        ({"calibration": "exact"}, "calibration must be one of"),
        ({"random_state": "a"}, "random_state must be"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        MMDTest(**params).fit(*draw())
