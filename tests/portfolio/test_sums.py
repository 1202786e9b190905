"""The sums that the default tests are read from, against plain formulas."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import ndtri
from scipy.stats import rankdata, zscore

from sk2st.design._units import Units
from sk2st.geometry._cells import neighbourhoods
from sk2st.portfolio._bins import quantile_bins
from sk2st.portfolio._sums import Batch, Pool
from sk2st.portfolio._views import ranked

N = 400


def naive_chi2(feature, labels):
    """N r², with the corrections for skew and for kurtosis."""
    share, values = labels.mean(axis=0), zscore(feature)
    z = values @ labels / np.sqrt(N * share * (1 - share))
    skew = (values**3).mean() * (1 - 2 * share) / np.sqrt(N * share * (1 - share)) / 3
    depth = np.minimum(z * z * (values**4).mean() / N, 1)
    flatness = np.maximum(3 - 0.5 / (share * (1 - share)), 0)
    return z * z * (1 + flatness * depth * (1 / 6 + 0.22 * depth)) / (1 + np.maximum(skew * z, 0))


@pytest.mark.parametrize("count", [5, 40])
@pytest.mark.parametrize("by_unit", [False, True])
@pytest.mark.parametrize("share", [0.5, 0.1])
def test_each_kind_of_feature_gives_the_standardised_sum(share, by_unit, count):
    rng = np.random.default_rng(0)
    x, unit = rng.exponential(size=N), rng.permutation(N) % 70 if by_unit else np.arange(N)
    labels = np.uint8(rng.random((unit.max() + 1, count)) < share)
    batch = Batch(labels, Pool(N, units=Units(unit, np.bincount(unit)) if by_unit else None))
    codes, basis = np.uint8([np.minimum(x, 3)]), np.array([[0.0], [1], [5], [2]])
    for found, feature in [
        (batch.dense(lambda rows: np.float32(x[rows, None]))[:, 0], x),
        (batch.sets(np.array([0, 30]), np.arange(30, dtype=np.int32))[:, 0], np.arange(N) < 30),
        (batch.bins(codes, 4)[:, 0, 2], codes[0] == 2),
        (batch.bins(codes, 4, basis)[:, 0, 0], basis[codes[0], 0]),
    ]:
        np.testing.assert_allclose(found, naive_chi2(feature * 1.0, labels[unit]), 1e-3, 1e-4)


def test_a_few_rows_all_in_one_sample_count_as_their_chance():
    labels = np.uint8(np.arange(10_000)[:, None] < 5000)
    chi2 = Batch(labels, Pool(10_000)).sets(np.array([0, 20]), np.arange(20, dtype=np.int32))
    assert chi2[0, 0] == pytest.approx(-2 * np.log(0.5**20), rel=0.01)


def test_ranks_equal_scipy():
    x = np.round(np.random.default_rng(0).normal(size=99), 1)
    quantiles, (scores, bins) = (rankdata(x) - 0.5) / 99, ranked(x)
    np.testing.assert_allclose(scores, zscore(ndtri(quantiles)), atol=1e-6)
    np.testing.assert_array_equal(bins, np.floor(256 * quantiles))


@pytest.mark.parametrize("n", [0, 1, 7, 500, 100_000])
def test_quantile_bins_keep_order_and_ties(n):
    x = np.random.default_rng(0).choice([np.nan, np.inf, -np.inf, *np.arange(300.0)], n)
    codes, counts, edges = quantile_bins(x)
    expected = np.where(np.isnan(x), len(edges) + 1, np.searchsorted(edges[:, 1], x, "right"))
    np.testing.assert_array_equal(codes, expected)
    np.testing.assert_array_equal(np.bincount(codes[~np.isnan(x)]), counts)


def test_balls_hold_the_nearest_rows():
    values = np.random.default_rng(0).normal(size=(301, 3)).astype(np.float32)
    (balls,), distances = neighbourhoods(values, [16]).balls, cdist(values, values)
    around = distances[balls[:, 0]]
    found = np.take_along_axis(around, balls, axis=1)
    np.testing.assert_allclose(found, np.sort(around)[:, :16], rtol=1e-3)


def test_a_tight_cluster_among_many_rows_gets_the_tightest_ball():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(40_000, 6)).astype(np.float32)
    cluster = rng.choice(40_000, 20, replace=False)
    values[cluster] = 0.3 + 0.01 * values[cluster]
    near = neighbourhoods(values, [16])
    assert np.isin(near.balls[0][near.tightness[0].argmax()], cluster).mean() > 0.6
