"""`compare` looks for copied rows and for time order, and keeps its power where there are none."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from sk2st import EnergyTest, MultiTestAggregator, Permutation, compare
from tests.rates import assert_level, assert_power


def run(X, Y, seed=0, **options):
    return compare(X, Y, **{"n_resamples": 39, "random_state": seed, **options})


def normal(rng, n=200, d=3):
    return rng.normal(size=(n, d))


def repeated(rng, rows):
    return rng.permutation(np.vstack([rows, rows[: 3 * len(rows) // 10]]))


def resampled(rng, rows):
    return rng.choice(rows, len(rows))


def tail_repeated(rows, times=2):
    return np.vstack([rows, *[rows[rows[:, 0] > 1]] * times])


def series(rng, coefficient, n=200, d=3):
    noise = normal(rng, n + 100, d) * np.sqrt(1 - coefficient**2)
    return lfilter([1], [1, -coefficient], noise, axis=0)[100:]


# Taken as independent rows, each of these is rejected 30% of the time or more.
NULLS = {
    "both repeat": lambda rng: (repeated(rng, normal(rng, 80)), repeated(rng, normal(rng, 80))),
    "both repeat a tail": lambda rng: (
        tail_repeated(normal(rng, 80)),
        tail_repeated(normal(rng, 80)),
    ),
    "a small sample is resampled": lambda rng: (normal(rng, 150), resampled(rng, normal(rng, 40))),
    "one column is tripled": lambda rng: (normal(rng, 90, 1), normal(rng, 30, 1).repeat(3, axis=0)),
    "AR(0.5)": lambda rng: (series(rng, 0.5), series(rng, 0.5)),
    "AR(0.9)": lambda rng: (series(rng, 0.9), series(rng, 0.9)),
    "only Y is in time order": lambda rng: (normal(rng), series(rng, 0.9)),
}


@pytest.mark.parametrize("null", NULLS.values(), ids=NULLS)
def test_level(null):
    assert_level(lambda rng, seed: run(*null(rng), seed).pvalue, 60)


def test_copies_are_a_finding_of_their_own():
    rng = np.random.default_rng(0)
    X = normal(rng)
    report = run(X, (X + 0.3 * normal(rng)).repeat(4, axis=0))
    assert "0.0% of X and 75.0% of Y are copies" in report.notes[0]
    assert not report.differs
    assert "taken as copies" in report.verdict
    assert "separate observations, p = 0.025" in report.verdict


def sorted_by_first(rng, shift):
    rows = normal(rng)
    rows = rows + 2 * rows[:, :1] + [0, shift, 0]
    return rows[np.argsort(rows[:, 0])]


def by_site(rng, shift):
    site = rng.integers(12, size=300)
    table = pd.DataFrame({"site": site.astype(str), "v": rng.normal(site + shift), "w": -site})
    return table.astype({"site": "category"}).sort_values("site")


def dated(rng, shift):
    days = pd.Timestamp("2026") + pd.to_timedelta(rng.integers(90, size=200), "D")
    return pd.DataFrame(
        {"site": rng.choice([*"abc"], 200), "day": days, "v": rng.normal(shift, size=200)}
    )


DIFFERENCES = {
    "only a tail is repeated": lambda rng: (normal(rng), tail_repeated(normal(rng), 3)),
    "shift among copies": lambda rng: (normal(rng), resampled(rng, normal(rng)) + 0.6),
    "one row many times": lambda rng: (
        normal(rng),
        np.vstack([normal(rng), np.full((40, 3), 0.123456)]),
    ),
    "rounded": lambda rng: (normal(rng, 500, 1), (2 * normal(rng, 500, 1)).round() / 2),
    "other categories": lambda rng: [
        np.char.add(p, rng.integers(20, size=99).astype(str)) for p in "ab"
    ],
    "equal by nature": lambda rng: (rng.poisson(2, (300, 3)), rng.poisson([2, 2, 2.7], (300, 3))),
    "sorted": lambda rng: (sorted_by_first(rng, 0), sorted_by_first(rng, 0.7)),
    "grouped": lambda rng: (by_site(rng, 0), by_site(rng, 1.5)),
    "grouped, then by date": lambda rng: (
        dated(rng, 0),
        dated(rng, 1).sort_values(["site", "day"]),
    ),
    "stacked from parts": lambda rng: (
        normal(rng),
        np.vstack([normal(rng), normal(rng, 40) / 9 + 2]),
    ),
    "a long series": lambda rng: (series(rng, 0.5, 600), series(rng, 0.5, 600) + 1),
}


@pytest.mark.parametrize("difference", DIFFERENCES.values(), ids=DIFFERENCES)
def test_power(difference):
    assert_power(lambda rng, seed: run(*difference(rng), seed).pvalue, 0.9, trials=8)


@pytest.mark.parametrize("order", [None, "date", "counter"])
def test_the_verdict_gives_both_pvalues_where_they_disagree(order):
    rng = np.random.default_rng(0)
    X, Y = (pd.DataFrame(series(rng, 0.95, 100) + shift, columns=[*"abc"]) for shift in (0, 2))
    if order:
        clock = pd.date_range("2026", periods=200) if order == "date" else np.arange(200)
        X["t"], Y["t"] = clock[:100], clock[100:]
    report = run(X, Y)
    assert not report.differs
    assert "whether the order of the rows is time" in report.verdict
    assert f"p = {report.pvalue:.3g} from blocks" in report.verdict
    assert "if it is not, p = 0.025" in report.verdict
    assert run(X, Y, calibration="permutation").differs


def test_independent_rows_are_tested_as_they_are():
    def same(rng, seed):
        X, Y = normal(rng, 100), normal(rng, 60).round(1)
        report, test = run(X, Y, seed), MultiTestAggregator(n_resamples=39, random_state=seed)
        return float(not report.notes and report.pvalue == test.fit(X, Y).pvalue_)

    assert_level(same, 60, level=0.01)


def test_what_a_column_seems_to_mean_does_not_size_the_blocks():
    X, Y = (series(rng, 0.9, 1000, 1) for rng in map(np.random.default_rng, (0, 1)))
    test = EnergyTest(calibration=Permutation("auto"), random_state=0)
    plain = test.fit(X, Y).null_distribution_
    np.testing.assert_allclose(test.fit(X + 1.7e9, Y + 1.7e9).null_distribution_, plain, atol=1e-5)
