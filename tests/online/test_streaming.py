"""StreamingMMDTest: its statistic, its units, chunks of any kind, merging, and looks."""

import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import chisquare
from sklearn.metrics.pairwise import rbf_kernel

from sk2st import MMDTest, StreamingMMDTest
from sk2st.online._units import MAX_UNITS, Deal, Tally, layout, repack, unit_size
from tests.rates import assert_level, assert_power
from tests.streams import LONG_STREAMS, six_looks, small


def exact_mmd(X, Y, sigma):
    mean = [rbf_kernel(A, B, gamma=0.5 / sigma**2).mean() for A, B in [(X, X), (Y, Y), (X, Y)]]
    return mean[0] + mean[1] - 2 * mean[2]


def test_with_every_row_a_landmark_it_is_the_exact_statistic():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(50, 4)), rng.normal(0.3, size=(40, 4))
    results = StreamingMMDTest([0.5, 1, 3], random_state=0).fit(X, Y).results_
    expected = [exact_mmd(X, Y, sigma) for sigma in (0.5, 1, 3)]
    np.testing.assert_allclose(results["statistic"], expected, rtol=1e-3)
    assert (results["adjusted_pvalue"] >= results["local_pvalue"]).all()


def test_a_long_stream_approaches_the_population_value():
    rng, test = np.random.default_rng(0), StreamingMMDTest(1.0, n_components=32, random_state=0)
    for n_x, n_y in rng.integers(1, 20_000, (20, 2)):
        test.partial_fit(rng.normal(size=n_x), Y=rng.normal(1, size=n_y))
    # For unit normals a shift d apart, MMD² = (2 / √3) (1 - exp(-d² / 6)).
    assert test.statistic_ == pytest.approx(2 / 3**0.5 * (1 - np.exp(-1 / 6)), rel=0.02)


def test_units_are_always_full_and_lose_no_row():
    rng = np.random.default_rng(0)
    for _ in range(20):
        tally, n_other = Tally(np.empty(0, np.int64), np.empty((0, 1))), 0
        for n_new, more in (10 ** rng.uniform(0, [4.7, 4], (6, 2))).astype(int):
            n_rows, n_other = tally.n_rows + n_new, n_other + more
            tally, room = repack([tally], layout(n_rows, unit_size(n_rows, n_other)), rng)
            units = Deal(room, int(rng.integers(2**62)), np.empty(0, int)).units(0, n_new)
            tally.sums[:, 0] += np.bincount(units, minlength=len(room))
            np.testing.assert_array_equal(tally.sums[:, 0], tally.sizes)
            assert tally.n_rows == n_rows
            assert np.unique(tally.sizes, return_counts=True)[1].max() <= MAX_UNITS


def test_rows_are_dealt_uniformly():
    deals = [Deal(np.full(5, 40), key << 45, np.array([1])).units(0, 201) for key in range(2000)]
    first, skipped, neighbour = np.transpose(deals)[:3]
    assert (skipped == -1).all()
    expected = 2000 * (np.full((5, 5), 40) - np.eye(5)) / (5 * 199)
    assert chisquare(np.bincount(5 * first + neighbour), expected.ravel()).pvalue > 1e-3


@pytest.mark.parametrize("feed", LONG_STREAMS)
def test_level(feed):
    assert_level(lambda rng, seed: feed(small(seed, bandwidth=[0.3, 2]), rng).pvalue_, level=0.2)


@pytest.mark.parametrize(
    "draw_levels", [lambda rng: rng.integers(8, size=100), lambda _: range(100)]
)
def test_rounding_does_not_choose_among_equally_good_bandwidths(draw_levels):
    # Between one-hot rows there is one distance, so all bandwidths give the same test.
    for seed in range(5):
        Z = np.eye(100)[draw_levels(np.random.default_rng(seed))]
        test = StreamingMMDTest(random_state=seed).fit(Z[:50], Z[50:])
        assert test.bandwidth_ == test.bandwidths_[0]


def test_sorted_rows_cost_no_power():
    def pvalue(rng, seed):
        # The means are 5 standard errors apart.
        return small(seed).fit(*np.sort(rng.normal([[0], [0.1]], size=(2, 5000)))).pvalue_

    assert_power(pvalue, 0.95, trials=15)


def test_a_narrow_bandwidth_finds_a_bump():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(2, 50_000))
    Y[:1500] = rng.normal(0.5, 0.01, 1500)
    test = StreamingMMDTest([0.03, 3], random_state=0).fit(X, Y)
    assert (test.pvalue_, test.bandwidth_) == (0.001, 0.03)


def test_data_where_the_reference_never_was():
    test = small().partial_fit(np.zeros((9000, 2))).partial_fit(Y=np.ones((50, 2)))
    assert test.pvalue_ == 1 / 40


def test_memory_stops_growing():
    rng, test, sizes = np.random.default_rng(0), small(), []
    for _ in range(64):
        test.partial_fit(*rng.normal(size=(2, 8192, 2)))
        sizes.append(len(pickle.dumps(test)))
    assert max(sizes[32:]) < 1.05 * max(sizes[:16])


def test_every_store_gives_one_result(tmp_path):
    rng = np.random.default_rng(0)
    Z, y = rng.normal(size=(150_000, 2)).astype(np.float32), np.repeat([0, 1], [80_000, 70_000])
    np.save(tmp_path / "rows.npy", Z)
    mapped, frame = np.load(tmp_path / "rows.npy", mmap_mode="r"), pd.DataFrame(Z, columns=[*"ab"])
    expected = small().fit(Z[:80_000], Z[80_000:])
    for test in [
        small().fit(mapped[:80_000], mapped[80_000:]),
        small().fit(mapped, y),
        small().fit(frame[:80_000], frame[80_000:][[*"ba"]]),
        small().fit(sparse.csr_array(Z), y),
        small(n_jobs=2).fit(Z, y),
    ]:
        np.testing.assert_array_equal(test.null_distribution_, expected.null_distribution_)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-20), (0, 1e20)])
def test_offset_and_scale_change_nothing(offset, scale):
    X, Y = np.random.default_rng(0).normal(size=(2, 5000, 2))
    moved = small().fit(offset + scale * X, offset + scale * Y)
    assert moved.score() == pytest.approx(small().fit(X, Y).score(), abs=1e-3)


def test_merging_keeps_every_row_and_the_evidence():
    X, Y = np.random.default_rng(0).normal(size=(2, 4, 20_000, 2))
    Y += 0.3
    whole, first = small().partial_fit(X[0], Y[0]), small().partial_fit(X[0], Y[0])
    blank = pickle.dumps(first.spawn())
    parts = [pickle.loads(blank).partial_fit(x, y) for x, y in zip(X[1:], Y[1:], strict=True)]
    for x, y in zip(X[1:], Y[1:], strict=True):
        whole.partial_fit(x, y)
    first.merge(*parts)
    assert (first.n_x_, first.n_y_, parts[0].n_x_) == (80_000, 80_000, 20_000)
    np.testing.assert_allclose(first.results_["statistic"], whole.results_["statistic"], rtol=0.02)
    for twin in (parts[0], deepcopy(first), first.spawn().partial_fit(X[2], Y[2] + 1)):
        with pytest.raises(ValueError, match="same rows"):
            first.merge(twin)
    with pytest.raises(ValueError, match="different landmarks"):
        first.merge(small().fit(X[1] + 2, Y[1] + 2))


def test_the_looks_together_spend_at_most_the_level():
    test, spent = small(), 0
    for X, Y in np.random.default_rng(0).normal(size=(6, 2, 100, 2)):
        assert test.partial_fit(X, Y + 1).pvalue_ == pytest.approx(
            test.n_trials_ * test.local_pvalue_
        )
        spent += 1 / test.n_trials_
    assert test.n_looks_ == 6
    assert 0.95 < spent < 1


def test_level_over_six_looks():
    assert_level(six_looks, level=0.2)


def test_a_spawned_test_shares_no_result_or_look():
    X, Y = np.random.default_rng(0).normal(size=(2, 2, 5000, 2))
    test = small().fit(X[0], Y[0] + 1)
    pvalue, part = test.pvalue_, pickle.loads(pickle.dumps(test.spawn()))
    assert (part.n_x_, part.n_looks_, "No p-value" in part.summary()) == (0, 0, True)
    assert part.partial_fit(X[1], Y[1]).n_trials_ == 1.25
    assert (test.pvalue_, test.n_looks_, test.n_x_) == (pvalue, 1, 5000)


def test_the_look_after_fit_spends_it_all():
    X, Y = np.random.default_rng(0).normal(size=(2, 200, 2))
    test = small().fit(X[:100], Y[:100])
    assert test.pvalue_ == test.local_pvalue_
    with pytest.raises(ValueError, match="spent the whole level"):
        _ = test.partial_fit(X[100:], Y[100:]).pvalue_


def test_introspection_is_not_a_look():
    probed, plain = small(), small()
    for X, Y in np.random.default_rng(0).normal(size=(4, 2, 100, 2)):
        plain.partial_fit(X, Y + 0.2)
        assert hasattr(probed.partial_fit(X, Y + 0.2), "pvalue_")
        assert not hasattr(probed, "coef_")
        _ = dir(probed), repr(probed), probed._repr_html_(), probed.landmarks_
    assert (probed.pvalue_, probed.n_looks_) == (plain.pvalue_, 1)


def test_splitting_goes_below_the_floor():
    X, Y = np.random.default_rng(0).normal(size=(2, 150))
    params = {"bandwidth": 1.0, "calibration": "splitting", "n_resamples": 199}
    test, exact = small(**params).fit(X, Y + 0.8), MMDTest(**params, random_state=1).fit(X, Y + 0.8)
    assert test.pvalue_ < 1 / 200
    assert test.log_pvalue_ == pytest.approx(exact.log_pvalue_, abs=1)


def test_one_sample_has_no_result_yet():
    test = small().partial_fit(np.eye(3))
    with pytest.raises(AttributeError, match="Both samples need rows"):
        _ = test.pvalue_
    assert "No p-value" in test.summary()
    assert test.partial_fit(Y=np.eye(3)).pvalue_ == 1


@pytest.mark.parametrize(
    "params",
    [
        {"bandwidth": []},
        {"bandwidth": [1, -1]},
        {"bandwidth": "widest"},
        {"n_components": 0},
        {"n_components": 10**6},
        {"calibration": "asymptotic"},
    ],
)
def test_bad_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        StreamingMMDTest(**params).partial_fit(np.eye(3))
