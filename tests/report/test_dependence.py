"""`compare` looks for copied rows and for time order, and keeps its power where there are none."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from sk2st import EnergyTest, MMDTest, Permutation, compare
from sk2st.report._analysis import _fit
from sk2st.report._dependence import find_dependence
from sk2st.samples._read import read_sample
from tests.rates import assert_level, assert_power, null_samples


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


def joined(rng, customers):
    """Give each customer's row a few orders, with an amount and a count of their own."""
    rows = customers.repeat(1 + rng.poisson(3, len(customers)), axis=0)
    return rng.permutation(np.c_[rows, normal(rng, len(rows), 1), rng.poisson(1, len(rows))])


def tied(rng):
    return null_samples("tied and unbalanced", rng)


def tied_but_for_a_column(rng):
    return [np.c_[rows, normal(rng, len(rows), 1)] for rows in tied(rng)]


def arranged(X, Y, seed):
    sample = read_sample(X, Y=Y, seed=seed)
    return find_dependence(sample, sample)


NULLS = {
    "both repeat": lambda rng: (repeated(rng, normal(rng, 60)), repeated(rng, normal(rng, 60))),
    "both repeat a tail": lambda rng: [tail_repeated(normal(rng, 60)) for _ in "XY"],
    "a small sample is resampled": lambda rng: (normal(rng, 150), resampled(rng, normal(rng, 40))),
    "one column is tripled": lambda rng: (normal(rng, 90, 1), normal(rng, 30, 1).repeat(3, axis=0)),
    "tied rows are resampled": lambda rng: [resampled(rng, v) for v in tied_but_for_a_column(rng)],
    "joined on rounded columns": lambda rng: [joined(rng, normal(rng, 30).round(2)) for _ in "XY"],
    "tied rows are joined": lambda rng: [joined(rng, v) for v in tied_but_for_a_column(rng)],
    "AR(0.5)": lambda rng: (series(rng, 0.5), series(rng, 0.5)),
    "AR(0.9)": lambda rng: (series(rng, 0.9), series(rng, 0.9)),
    "only Y is in time order": lambda rng: (normal(rng), series(rng, 0.9)),
    "tied rows come in runs": lambda rng: [rows.repeat(3, axis=0) for rows in tied(rng)],
}


@pytest.mark.parametrize("null", NULLS.values(), ids=NULLS)
def test_level(null):
    # The verdict's p-value is at least that of the arranged rows. One test stands in for the
    # portfolio, since 600 whole reports would take most of a minute.
    def pvalue(rng, seed):
        test = MMDTest(n_resamples=19, random_state=seed)
        return _fit(test, arranged(*null(rng), seed)[0]).pvalue.value

    assert_level(pvalue)


def test_a_join_is_a_finding_of_its_own():
    rng = np.random.default_rng(0)
    report = run(joined(rng, normal(rng, 60, 2)), joined(rng, normal(rng, 60, 2)))
    assert "copies of other rows in 'x0', 'x1'." in report.notes[0]
    assert not report.differs
    assert "separate observations, p <= 0.025" in report.verdict


def test_copies_are_a_finding_of_their_own():
    rng = np.random.default_rng(0)
    X = normal(rng)
    report = run(X, (X + 0.3 * normal(rng)).repeat(4, axis=0))
    assert "0.0% of X and 75.0% of Y are copies" in report.notes[0]
    assert not report.differs
    assert "taken as copies" in report.verdict
    assert "separate observations, p <= 0.025" in report.verdict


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


def filled_in(rng, values, share):
    rows = normal(rng, 400)
    rows[:, 0] = np.where(rng.random(400) < share, rng.choice(values, 400), rows[:, 0])
    return rows


def priced(rng, prices):
    return np.c_[rng.choice(prices, 400), normal(rng, 400, 1)]


DIFFERENCES = {
    "shift among customers": lambda rng: [joined(rng, normal(rng, 60) + s) for s in (0, 0.8)],
    "shift among their orders": lambda rng: [
        joined(rng, normal(rng, 60)) + s * np.eye(5)[3] for s in (0, 1.2)
    ],
    "a default is filled in": lambda rng: (normal(rng, 400), filled_in(rng, [0.123456], 0.2)),
    "group means are filled in": lambda rng: (
        normal(rng, 400),
        filled_in(rng, rng.normal(0, 0.3, 30), 0.4),
    ),
    "new prices": lambda rng: [priced(rng, np.arange(1, 9) * f) for f in (9.99, 10.49)],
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
    assert "if it is not, p <= 0.025" in report.verdict
    assert run(X, Y, calibration="permutation").differs


def test_independent_rows_are_tested_as_they_are():
    def is_left_alone(rng, seed):
        return float(not arranged(normal(rng, 100), normal(rng, 60).round(1), seed)[1])

    assert_level(is_left_alone, level=0.01)


def test_what_a_column_seems_to_mean_does_not_size_the_blocks():
    X, Y = (series(rng, 0.9, 1000, 1) for rng in map(np.random.default_rng, (0, 1)))
    test = EnergyTest(calibration=Permutation("auto"), random_state=0)
    plain = test.fit(X, Y).null_distribution_
    np.testing.assert_allclose(test.fit(X + 1.7e9, Y + 1.7e9).null_distribution_, plain, atol=1e-5)


@pytest.mark.parametrize("replace", [False, True])
def test_a_table_does_not_differ_from_a_random_part_of_itself(replace):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 11))
    Y = rng.choice(X, 900, replace=replace)
    assert compare(X, Y, calibration="permutation", n_resamples=99, random_state=0).differs
    report = compare(X, Y, n_resamples=99, random_state=0)
    assert not report.differs
    assert "rows stand in both samples" in report.notes[0]
    report = compare(X, X[X[:, 3] > -1], n_resamples=99, random_state=0)
    assert report.findings["finding"][0].endswith(f"{np.mean(X[:, 3] <= -1):.1%} -> 0%")


@pytest.mark.parametrize(
    "change", [lambda p: p * 1.609, lambda p: (p * 1.03).round(2), lambda p: p + 0.25]
)
def test_a_price_list_in_other_units_is_no_join(change):
    rng = np.random.default_rng(0)
    prices, shares = rng.lognormal(5, 0.6, 150).round(1), rng.dirichlet(np.full(150, 2))
    X, Y = (
        pd.DataFrame({"price": rng.choice(prices, 3000, p=shares), "age": rng.normal(40, 9, 3000)})
        for _ in "XY"
    )
    Y["price"], Y.loc[:40, "age"] = change(Y["price"]), -1
    report = compare(X, Y, n_resamples=99, random_state=0)
    assert not any("copies" in note for note in report.notes)
    assert set(report.differing_columns) == {"price", "age"}
