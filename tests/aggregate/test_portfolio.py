"""MultiTestAggregator() without arguments."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from sk2st import MultiTestAggregator
from sk2st.aggregate._portfolio._feature_sums import Balls, Batch, Features, Histogram, Measure
from sk2st.aggregate._portfolio._views import mid_quantiles
from sk2st.geometry._cells import neighbourhoods
from tests import problems
from tests.problems import mixed_table
from tests.rates import assert_level, assert_power


def default(X, Y, seed=0, **design):
    return MultiTestAggregator(n_resamples=99, random_state=seed).fit(X, Y=Y, **design)


def test_features_equal_the_standardised_sum():
    rng = np.random.default_rng(0)
    x, labels = (
        rng.exponential(size=400),
        rng.permuted(np.tile(np.uint8([0, 1]), (5, 200)), axis=1).T,
    )
    batch, measure = Batch.of_labels(np.ascontiguousarray(labels)), Measure.uniform(400)

    def naive(feature):
        return 400 * np.array([np.corrcoef(feature, column)[0, 1] for column in labels.T]) ** 2

    dense = Features(lambda rows: np.float32(x[rows, None]), measure)(batch)
    np.testing.assert_allclose(dense[0], naive(x), atol=1e-4)
    ball = next(Balls(np.arange(30, dtype=np.int32)[None], measure)(batch))
    np.testing.assert_allclose(ball[0], naive(np.arange(400) < 30), atol=1e-4)
    orders, intervals = Histogram(mid_quantiles(x > 1), measure)(batch)
    np.testing.assert_allclose([orders.sum(axis=0), *intervals], [naive(x > 1)] * 3, atol=1e-4)


def test_mid_quantiles_equal_scipy():
    x = np.round(np.random.default_rng(0).normal(size=99), 1)
    np.testing.assert_allclose(mid_quantiles(x), (rankdata(x) - 0.5) / 99, rtol=1e-6)


def test_balls_hold_the_nearest_rows():
    values = np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32)
    (balls,), distances = neighbourhoods(values, [16]).balls, cdist(values, values)
    found = np.take_along_axis(distances[: len(balls)], balls, axis=1)
    np.testing.assert_allclose(found, np.sort(distances)[: len(balls), :16], rtol=1e-3)


@pytest.mark.parametrize("sizes", [(60, 60), (150, 15)])
def test_level_on_a_mixed_table(sizes):
    assert_level(
        lambda rng, seed: default(*(mixed_table(rng, n) for n in sizes), seed).pvalue_, 150
    )


@pytest.mark.parametrize("repeated", [False, True])
def test_level_on_a_hundred_columns(repeated):
    def pvalue(rng, seed):
        X, Y = rng.normal(size=(2, 30, 1 if repeated else 100)) * np.ones(100)
        return default(X, Y, seed).pvalue_

    assert_level(pvalue, 80)


@pytest.mark.parametrize(
    ("problem", "lens"),
    [
        (problems.shift_in_three_skewed_columns, "shift"),
        (problems.spreads_up_and_down, "spread"),
        (problems.two_modes, "shape"),
        (problems.outliers, "tails"),
        (problems.curved_dependence, "dependence"),
        (problems.three_way_interaction, "structure"),
        (problems.cluster_at_the_edge, "clusters"),
    ],
)
def test_each_lens_sees_its_kind(problem, lens):
    def pvalue(rng, seed):
        results = default(*problem(rng, 1000), seed).results_
        return results["local_pvalue"][results["name"].index(lens)]

    assert_power(pvalue, 0.9, trials=8)


def test_units_change_nothing():
    X, Y = np.random.default_rng(0).normal(size=(2, 200, 3))
    Y[:, 2] += 0.6
    units, offsets = np.array([1e5, 1e20, 1e-20]), np.array([1e9, 0, 0])
    plain, moved = default(X, Y), default(X * units + offsets, Y * units + offsets)
    assert plain.pvalue_ == moved.pvalue_ == 0.01
    assert moved.score() == pytest.approx(plain.score(), rel=1e-3)


def test_a_column_that_is_constant_in_each_sample():
    X, Y = np.random.default_rng(0).normal(size=(2, 50, 3))
    X[:, 0] = Y[:, 0] = 0
    assert default(X, Y).pvalue_ == default(X[:, 1:], Y[:, 1:]).pvalue_
    Y[:, 0] = 1
    assert default(X, Y).pvalue_ == 0.01


def test_three_against_three():
    assert default([1.0, 2, 3], [4.0, 5, 6]).pvalue_ == pytest.approx(0.1)
