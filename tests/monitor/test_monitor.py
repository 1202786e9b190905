"""DriftMonitor: false alarms, what it finds and names, and its life between updates."""

import copy
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline as stock_pipeline

from sk2st import DriftMonitor, make_pipeline
from sk2st.monitor._bets import Bets
from tests.monitoring import TABLES, day_of_orders, first_alarm, orders, single_rows
from tests.rates import FALSE_ALARM


def assert_promise(times, run_length, horizons):
    for t in horizons:
        assert np.sum(np.array(times) <= t) <= binom.isf(FALSE_ALARM, len(times), t / run_length)


@pytest.fixture(scope="module")
def fitted():
    return DriftMonitor(random_state=0).fit(orders(np.random.default_rng(0), 4000))


@pytest.fixture
def monitor(fitted):
    return copy.copy(fitted)


@pytest.fixture(scope="module")
def days():
    rng = np.random.default_rng(0)
    return [day_of_orders(rng, day) for day in range(75)]


@pytest.fixture(scope="module")
def daily(days):
    return DriftMonitor(100, random_state=0).fit(pd.concat(days[:60]), groups="date")


@pytest.mark.parametrize("name", TABLES)
def test_the_promise_with_a_small_reference_and_sorted_batches(name):
    def time(seed):
        rng = np.random.default_rng(seed)
        monitor = DriftMonitor(40, random_state=seed).fit(TABLES[name](rng, 60))
        batches = (pd.DataFrame(TABLES[name](rng, n)) for n in (400, 1, 30, 200))
        return first_alarm(monitor, (own.sort_values(own.columns[0]) for own in batches))

    assert_promise([*map(time, range(40))], 40, [1, 4])


def test_the_promise_where_periods_differ():
    def time(seed, has_groups):
        rng = np.random.default_rng(seed)
        periods = rng.normal(size=(22, 50, 2)) + rng.standard_t(2, size=(22, 1, 2))
        groups = np.arange(800) // 50 if has_groups else None
        monitor = DriftMonitor(40, random_state=seed).fit(np.vstack(periods[:16]), groups=groups)
        return first_alarm(monitor, periods[16:])

    assert_promise([time(seed, True) for seed in range(40)], 40, [2, 6])
    assert time(0, has_groups=False) == 1


CHANGES = {
    "shift": (lambda t, u: t.assign(age=t["age"] + 4), ["age"]),
    "spread": (lambda t, u: t.assign(age=40 + 0.6 * (t["age"] - 40)), ["age"]),
    "missing": (lambda t, u: t.assign(amount=t["amount"].mask(u < 0.05)), ["amount"]),
    "default": (lambda t, u: t.assign(age=t["age"].mask(u < 0.02, -999)), ["age"]),
    "rounded": (lambda t, u: t.assign(age=t["age"].round()), ["age"]),
    "new category": (lambda t, u: t.assign(shop=t["shop"].mask(u < 0.04, "kiosk")), ["shop"]),
    "shares": (lambda t, u: t.assign(shop=t["shop"].mask(u < 0.15, "app")), ["shop"]),
    "words": (lambda t, u: t.assign(age=t["age"].astype(object).mask(u < 0.05, "n.d.")), ["age"]),
    "relation": (lambda t, u: t.assign(tax=t["tax"].to_numpy()[::-1]), ["amount", "tax"]),
    "units": (lambda t, u: t.assign(tax=100 * t["tax"]), ["tax"]),
}


@pytest.mark.parametrize(("change", "columns"), CHANGES.values(), ids=CHANGES)
def test_a_late_change_is_found_named_and_dated(monitor, change, columns):
    rng = np.random.default_rng(1)
    assert first_alarm(monitor, (orders(rng, 200) for _ in range(20))) == np.inf
    assert (monitor.columns_, monitor.change_start_) == ([], None)
    assert first_alarm(monitor, (change(orders(rng, 200), rng.random(200)) for _ in range(4))) <= 4
    assert sorted(monitor.columns_) == columns
    assert abs(monitor.change_start_ - 21) <= 1


def test_a_late_change_is_found_as_fast_as_an_early_one():
    def delay(seed, quiet):
        rng = np.random.default_rng(seed)
        monitor = DriftMonitor(10**5, random_state=seed).fit(rng.normal(size=(1000, 2)))
        first_alarm(monitor, single_rows(rng.normal(size=(quiet, 2))))
        return first_alarm(monitor, single_rows(rng.normal([1, 0], size=(200, 2))))

    early, late = (np.mean([delay(seed, quiet) for seed in range(10)]) for quiet in (0, 400))
    assert 10 < late < 1.3 * early < 50


def test_a_small_shift_of_many_columns():
    rng = np.random.default_rng(0)
    monitor = DriftMonitor(random_state=0).fit(rng.normal(size=(2000, 100)))
    # One column alone would take some thousand rows.
    shifted = rng.normal(rng.choice([-0.15, 0.15], 100), size=(15, 10, 100))
    assert first_alarm(monitor, shifted) <= 15
    assert "spread out" in monitor.summary()


def test_a_batch_far_larger_than_the_reference():
    rng = np.random.default_rng(0)
    monitor = DriftMonitor(random_state=0).fit(rng.normal(size=(500, 2)))
    assert monitor.update(rng.normal([0, 0.4], size=(50_000, 2))).columns_ == ["x1"]


def test_a_constant_stream_gathers_no_evidence():
    monitor = DriftMonitor(2, random_state=0).fit(np.full((50, 2), 0.1))
    assert first_alarm(monitor, single_rows(np.full((300, 2), np.float32(0.1)))) == np.inf
    assert monitor.update(np.full((9, 2), [0.1, 0.1001])).columns_ == ["x1"]


def test_periods(daily, days):
    monitor = copy.copy(daily)
    assert first_alarm(monitor, days[60:70]) == np.inf
    broken = [day.assign(age=day["age"].mask(np.arange(len(day)) % 5 == 0)) for day in days[70:]]
    assert daily.min_delay_ == 2 <= first_alarm(copy.copy(daily), broken) <= 3
    assert first_alarm(monitor, broken) <= 3
    assert (monitor.columns_, monitor.change_start_) == (["age"], 11)
    assert "began at update 11 (2026-03-12)" in monitor.summary()
    assert "after 2 periods at the soonest, and a gross change takes about 3" in monitor.summary()
    assert monitor.history_["period"][0] == pd.Timestamp("2026-03-02")
    assert monitor.report(n_resamples=199).differing_columns == ["age"]


def test_a_period_is_passed_whole_and_once(daily, days):
    monitor = copy.copy(daily).update(days[60])
    with pytest.raises(ValueError, match="An update is one period, but 'date' holds"):
        monitor.update(pd.concat(days[61:63]))
    with pytest.raises(ValueError, match="counts twice"):
        monitor.update(days[60])
    assert monitor.update(days[61].drop(columns="date")).n_updates_ == 2


def test_small_periods_are_allowed_their_noise(daily):
    rng = np.random.default_rng(1)
    small = (day_of_orders(rng, day)[: 1 + day % 5] for day in range(60, 100))
    assert first_alarm(copy.copy(daily), small) == np.inf


def test_groups_by_name_as_the_column_or_as_values(days):
    table = pd.concat(days[:10])
    forms = [
        (table, "date"),
        (table, table["date"]),
        (table.drop(columns="date"), table["date"].tolist()),
    ]
    monitors = [DriftMonitor(random_state=0).fit(X, groups=groups) for X, groups in forms]
    batch = days[10].drop(columns="date")
    assert len({own.update(batch).history_["evidence"][0] for own in monitors}) == 1


def test_rows_that_follow_their_neighbours_are_noted(days, fitted):
    notes = DriftMonitor(ignore="date").fit(pd.concat(days[:20])).notes_
    assert "'amount'" in notes[0]
    assert "groups=" in notes[0]
    assert fitted.notes_ == []


def test_the_alarm_stays_until_it_is_reset(monitor):
    rng = np.random.default_rng(1)
    monitor.update(orders(rng, 100)).update(orders(rng, 100).assign(age=np.nan))
    assert (monitor.update(orders(rng, 3000)).columns_, monitor.change_start_) == (["age"], 2)
    assert not monitor.reset().update(orders(rng, 100)).alarm_
    monitor.update(orders(rng, 100).assign(shop="web"))
    assert (monitor.columns_, monitor.change_start_) == (["shop"], 5)
    history = pd.DataFrame(monitor.history_)
    assert [*history] == ["update", "evidence", "amount", "tax", "age", "shop"]
    assert history.loc[history["shop"] >= 365, "update"].tolist() == [5]


def test_a_start_is_not_before_the_reset(monitor):
    broken = orders(np.random.default_rng(1), 200).assign(age=np.nan)
    assert monitor.update(broken[:100]).reset().update(broken[100:]).change_start_ == 2


def test_the_report_is_on_the_rows_since_the_start(monitor):
    rng = np.random.default_rng(1)
    with pytest.raises(ValueError, match=r"update\(batch\) first"):
        monitor.report()
    monitor.update(orders(rng, 300))
    for _ in range(30):
        monitor.update(orders(rng, 1).assign(age=None).to_dict("records"))
    report = monitor.report(n_resamples=99)
    assert report.differing_columns == ["age"]
    assert "(30 rows)" in report.test.summary()
    assert "from update 2 onwards" in report.notes[-1]


def test_the_plot_shows_updates_by_columns(monitor):
    rng = np.random.default_rng(1)
    ax = monitor.update(orders(rng, 99)).update(orders(rng, 99).assign(age=0)).plot()
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels == ["any change", "amount", "tax", "age", "shop"]
    assert np.argwhere(ax.images[0].get_array() >= 365).tolist() == [[0, 1], [3, 1]]
    plt.close(ax.figure)


def test_a_pickle_goes_on_alike_and_stops_growing():
    rng = np.random.default_rng(0)
    monitor = DriftMonitor(history_size=20, random_state=0).fit(rng.normal(size=(300, 3)))
    restored, sizes = monitor, []
    for batch in rng.normal(size=(60, 7, 3)):
        sizes.append(len(saved := pickle.dumps(restored)))
        restored = pickle.loads(saved).update(batch)
        monitor.update(batch)
    np.testing.assert_equal(restored.history_, monitor.history_)
    assert monitor.history_["update"].tolist() == [*range(41, 61)]
    assert sizes[-1] < 1.01 * sizes[25]


def test_large_batches_are_kept_only_in_part():
    rng = np.random.default_rng(0)
    monitor = DriftMonitor(random_state=0).fit(rng.normal(size=300))
    for _ in range(20):
        monitor.update(rng.normal(size=10_000))
    assert len(pickle.dumps(monitor)) < 8 * 60_000


def test_an_interrupted_update_changes_nothing(monitor, monkeypatch):
    batches = [orders(np.random.default_rng(seed), 50) for seed in (1, 2)]
    expected = copy.copy(monitor).update(batches[0]).update(batches[1]).history_

    def interrupt(*_):
        raise KeyboardInterrupt

    monitor.update(batches[0])
    with monkeypatch.context() as patch:
        patch.setattr(Bets, "evidence", interrupt)
        with pytest.raises(KeyboardInterrupt):
            monitor.update(batches[1].assign(age=0))
    np.testing.assert_equal(monitor.update(batches[1]).history_, expected)


def test_a_transformer_is_learned_apart_from_the_rows_that_calibrate():
    rng = np.random.default_rng(0)
    reference = rng.normal(size=(300, 200))
    monitor = DriftMonitor(transformer=PCA(5), random_state=0).fit(reference)
    assert first_alarm(monitor, rng.normal(size=(10, 50, 200))) == np.inf
    assert monitor.update(rng.normal(0, 2, size=(50, 200))).columns_[0].startswith("pca")
    with pytest.raises(ValueError, match="FrozenEstimator was fitted on the very rows"):
        DriftMonitor(transformer=FrozenEstimator(PCA(5).fit(reference))).fit(reference)


def test_a_text_vectoriser_in_front():
    rng = np.random.default_rng(0)

    def texts(words, n):
        return [" ".join(rng.choice(words.split(), 4)) for _ in range(n)]

    monitor = DriftMonitor(transformer=TfidfVectorizer(), random_state=0)
    assert not monitor.fit(texts("red green blue", 400)).update(texts("red green blue", 99)).alarm_
    assert monitor.update(texts("red green blue blue blue", 99)).columns_[0] == "blue"


@pytest.mark.parametrize("make", [make_pipeline, stock_pipeline])
def test_a_pipeline_is_told_of_the_transformer(make):
    with pytest.raises(ValueError, match=r"DriftMonitor\(transformer=step\)"):
        make(PCA(2), DriftMonitor()).fit(np.eye(20))


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({"run_length": 0.05}, {}, "run_length"),
        ({"run_length": np.nan}, {}, "run_length"),
        ({"history_size": 0}, {}, "history_size"),
        ({"ignore": "aeg"}, {}, "ignore names"),
        ({}, {"groups": "day"}, "groups is 'day', but the columns are 'amount'"),
        ({}, {"groups": [1, 2]}, "one value for each of the 50 rows"),
        ({}, {"groups": np.arange(50) % 5}, "has 5 periods, but at least 6"),
        ({}, {"groups": [None, *range(49)]}, "groups has missing values"),
        ({}, {"y": "date"}, "groups="),
        ({}, {"y": np.eye(4)}, r"update\(batch\)"),
    ],
)
def test_a_bad_fit_is_refused_and_leaves_no_monitor(monitor, params, arguments, message):
    with pytest.raises(ValueError, match=message):
        monitor.set_params(**params).fit(orders(np.random.default_rng(0), 50), **arguments)
    with pytest.raises(NotFittedError):
        monitor.update([[0, 0, 0, "web"]])
