"""SequentialTest: fair bets, the level under continuous looking, stopping, and bounded cost."""

import pickle
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import kstest

from sk2st import SequentialTest
from sk2st.online._bets import STAKES, Pool, bet_on_labels
from sk2st.online._experts import Memory
from sk2st.plot import EvidenceDisplay
from tests.rates import assert_level, assert_power
from tests.streams import SHORT_STREAMS, stopping_time, tied


@pytest.mark.parametrize("n_y", [0, 1, 3, 7])
def test_label_bets_are_fair_over_all_arrangements(n_y):
    beliefs = np.random.default_rng(0).normal(scale=[0.1, 1, 8], size=(7, 3))
    arrangements = [np.isin(range(7), chosen) for chosen in combinations(range(7), n_y)]
    wealth = [np.exp(bet_on_labels(beliefs, labels).cumsum(axis=0)) for labels in arrangements]
    np.testing.assert_allclose(np.mean(wealth, axis=0), 1, rtol=1e-9)


@pytest.mark.parametrize("step", [1e-9, 1])
def test_ranks_stay_uniform_when_a_small_pool_is_reused(step):
    rng = np.random.default_rng(0)
    rows = step * np.round(rng.normal(size=(3045, 1)) / step)
    memory = Memory(rows[:20], rows[20:40], limit=20)
    pool, normals = Pool.of(rows[40:45], memory), []
    for batch in np.split(rows[45:], 300):
        payoffs, pool = pool.bet_on_ranks(batch, memory, rng)
        normals.extend(payoffs[:, 0, 0] / STAKES[0] + STAKES[0] / 2)
    assert kstest(normals, "norm").pvalue > 1e-3
    # Sums over batches would be too spread out if the pool's own error recurred.
    assert np.reshape(normals, (100, 30)).sum(axis=1).var() / 30 < 1.5


def test_experts_count_the_nearest_rows():
    x, y, points = np.split(np.random.default_rng(0).normal(size=(105, 2)), [70, 100])
    nearest = np.argsort(np.linalg.norm(points[:, None] - np.vstack([x, y]), axis=2), axis=1)
    for expert, k in enumerate([4, 10, 26, 64]):
        in_y = (nearest[:, :k] >= 70).sum(axis=1)
        expected = np.log((in_y / 0.3 + 2) / ((k - in_y) / 0.7 + 2))
        np.testing.assert_allclose(Memory(x, y, 100).log_ratios(points)[:, 2 * expert], expected)


@pytest.mark.parametrize("feed", SHORT_STREAMS)
def test_level_under_continuous_looking(feed):
    # pvalue_ is the least p after any row so far.
    assert_level(lambda rng, seed: feed(SequentialTest(random_state=seed), rng).pvalue_, level=0.2)


def test_larger_shifts_stop_sooner():
    times = [np.median([stopping_time(s, seed) for seed in range(9)]) for s in (2, 0.6, 0.2)]
    assert times[0] < times[1] < times[2] < np.inf


def test_a_change_long_after_the_reference_ran_out():
    def pvalue(rng, seed):
        test = SequentialTest(memory_size=256, random_state=seed)
        test.partial_fit(rng.normal(size=(300, 2)))
        for day in range(15):
            test.partial_fit(Y=rng.normal(scale=3 if day >= 12 else 1, size=(200, 2)))
        return test.pvalue_

    assert_power(pvalue, 0.99, trials=8)


def test_the_stopping_time_is_where_the_path_first_crosses():
    X, Y = np.random.default_rng(0).normal(size=(2, 10, 40, 2))
    test, pvalues = SequentialTest(level=0.01, random_state=0), []
    for x, y in zip(X, Y + 0.7, strict=True):
        pvalues.append(test.partial_fit(x, y).pvalue_)
    rows, logs = test.evidence_.values()
    assert (np.diff(pvalues) <= 0).all()
    assert test.log_pvalue_ == -logs.max()
    assert test.stopping_time_ == rows[np.argmax(logs >= np.log(100))]
    assert test.stopping_batch_ == 1 + np.argmax(np.array(pvalues) <= 0.01)
    display = EvidenceDisplay.from_estimator(test)
    np.testing.assert_allclose(10 ** display.line_.get_ydata(), np.exp(logs))
    assert display.stop_.get_xdata()[0] == test.stopping_time_
    plt.close(display.figure_)


def test_the_state_stops_growing():
    rng, test, sizes = np.random.default_rng(0), SequentialTest(memory_size=256), []
    for _ in range(12):
        test.partial_fit(tied(rng, 1000), Y=tied(rng, 1000)).partial_fit(Y=tied(rng, 1000))
        sizes.append(len(pickle.dumps(test)))
    assert max(sizes[6:]) < 1.1 * max(sizes[:6])


def test_overwhelming_evidence_stays_finite():
    X, Y = np.random.default_rng(0).normal(size=(2, 1500, 2))
    test = SequentialTest(random_state=0).fit(X, Y + 100)
    assert 0 < test.pvalue_ < 1e-300
    assert -3000 * np.log(2) < test.log_pvalue_ < -1000
    assert np.isfinite(test.zscore_)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-20), (0, 1e20)])
def test_offset_and_scale_change_nothing(offset, scale):
    X, Y = np.random.default_rng(0).normal([[[0]], [[0.5]]], size=(2, 200, 2))
    moved = SequentialTest(random_state=0).fit(offset + scale * X, offset + scale * Y)
    assert moved.score() == pytest.approx(SequentialTest(random_state=0).fit(X, Y).score(), 1e-2)


@pytest.mark.parametrize("params", [{"level": 0}, {"level": np.nan}, {"memory_size": 10**9}])
def test_bad_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        SequentialTest(**params).partial_fit(np.eye(3))


def orders(rng, n, missing=0.1, kinds="aaab"):
    return pd.DataFrame(
        {
            "amount": np.where(rng.random(n) < missing, np.nan, 1e6 * rng.lognormal(size=n)),
            "kind": rng.choice([*kinds, None], n),
            "customer": [f"c{k}" for k in rng.integers(300, size=n)],
            "wait": pd.to_timedelta(rng.integers(9, size=n), "D"),
        }
    )


def test_level_on_a_mixed_table():
    def pvalue(rng, seed):
        X, Y = (orders(rng, n).sort_values("kind") for n in (120, 40))
        return SequentialTest(random_state=seed).partial_fit(X).partial_fit(Y=Y).pvalue_

    assert_level(pvalue, trials=60, level=0.2)


@pytest.mark.parametrize("change", [{"missing": 0.5}, {"kinds": "abbb"}, {"kinds": "aacb"}])
def test_a_change_in_a_mixed_table(change):
    rng = np.random.default_rng(0)
    test = SequentialTest(random_state=0).partial_fit(orders(rng, 1200))
    assert test.partial_fit(Y=orders(rng, 600, **change)).pvalue_ < 1e-3


def test_numbers_that_go_missing_later():
    X, Y = np.random.default_rng(0).normal(size=(2, 600, 3))
    Y[::5, 1] = np.nan
    assert SequentialTest(random_state=0).partial_fit(X).partial_fit(Y=Y).pvalue_ < 1e-3


@pytest.mark.parametrize(
    "form",
    [
        pl.from_pandas,
        lambda Y: Y[Y.columns[::-1]].assign(kind=Y["kind"].str.upper().fillna("")),
        lambda Y: Y.astype({"kind": "category", "amount": object}),
        lambda Y: Y.reindex(range(len(Y) + 20)),
    ],
    ids=["polars", "order and spelling", "dtypes", "blank rows"],
)
def test_a_table_in_another_form_gives_the_same_result(form):
    X, Y = (orders(np.random.default_rng(seed), 150) for seed in (0, 1))
    one, other = (
        SequentialTest(random_state=0).partial_fit(X).partial_fit(Y=y) for y in (Y, form(Y))
    )
    assert one.score() == other.score()


def test_dates_that_move_on_are_refused():
    X = orders(np.random.default_rng(0), 100).assign(day=pd.Timestamp("2026-01-01"))
    with pytest.raises(ValueError, match=r"'day' \(dates that do not overlap: 2026-01-01"):
        SequentialTest().partial_fit(X[:50]).partial_fit(Y=X[50:].assign(day="2026-01-02"))
