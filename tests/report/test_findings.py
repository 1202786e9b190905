import numpy as np
import pandas as pd
import pytest

from sk2st import compare


def orders(rng, n=3000):
    shop = rng.choice([*"ABCDEF"], n)
    items = rng.integers(1, 30, n)
    return pd.DataFrame(
        {
            "shop": shop,
            "country": np.where(shop < "D", "FR", "NO"),
            "hour": rng.integers(24, size=n),
            "items": items,
            "weight": (items * rng.lognormal(0, 0.1, n)).round(2),
            "delay": np.where(rng.random(n) < 0.025, np.nan, rng.normal(5, 20, n).round()),
        }
    )


def first_finding(change, seed=0):
    rng = np.random.default_rng(seed)
    X, Y = orders(rng), orders(rng)
    return compare(X, change(Y), n_resamples=199, random_state=0).findings["finding"][0]


def where(column, value, rows):
    return lambda Y: Y.assign(**{column: Y[column].mask(rows(Y), value)})


def through(column, function):
    return lambda Y: Y.assign(**{column: function(Y[column])})


BUGS = {
    "delay: a spike at -9999: 0% -> 1.0%": where("delay", -9999, lambda Y: Y.index < 30),
    "weight: infinite (inf): 0% -> 2.0%": where("weight", np.inf, lambda Y: Y.index < 60),
    "weight: multiplied by about 2.2": through("weight", lambda v: (v * 2.205).round(2)),
    "delay: lower by about 1": through("delay", lambda v: v - 15),
    "delay: wider, middle 80%": through("delay", lambda v: (1.5 * v - 2.5).round()),
    "delay: a multiple of 10:": through("delay", lambda v: v.round(-1)),
    "a spike at 40:": through("delay", lambda v: v.clip(None, 40)),
    "delay: missing: ": through(
        "delay", lambda v: v.fillna(v.sample(frac=1, random_state=0).bfill().set_axis(v.index))
    ),
    "category 'B2': 0% -> ": through("shop", lambda v: v.replace("B", "B2")),
    "shop: vanished category 'F'": lambda Y: Y[Y.shop != "F"],
    "delay: new values above": lambda Y: Y.assign(delay=Y.delay + (Y.index < 40) * (200 + Y.index)),
    "mostly where shop is C and hour >= 18": where(
        "delay", np.nan, lambda Y: (Y.shop == "C") & (Y.hour >= 18)
    ),
    "items and weight: correlation 0.9": through("weight", lambda v: v.to_numpy()[::-1]),
}


@pytest.mark.parametrize("text", BUGS)
def test_the_first_finding_names_the_bug(text):
    assert text in first_finding(BUGS[text])


def test_shares_are_those_of_the_tables_and_findings_fall_in_size():
    rng = np.random.default_rng(1)
    X, Y = orders(rng), orders(rng, 2000)
    Y = where("delay", np.nan, lambda Y: Y.index % 5 == 0)(Y.assign(hour=Y.hour.clip(1)))
    report = compare(X, Y, n_resamples=199, random_state=0)
    shares = " -> ".join(f"{table.delay.isna().mean():.1%}" for table in (X, Y))
    assert report.findings["finding"][0] == f"delay: missing: {shares}"
    assert report.findings["columns"][:2] == [("delay",), ("hour",)]
    assert report.findings["effect_size"][0] > report.findings["effect_size"][1]
    assert report.columns["change"][-1] == ""


def test_a_concentrated_excess_is_called_that():
    X, Y = np.random.default_rng(0).exponential(size=(2, 2000))
    Y[:43] = np.random.default_rng(1).normal(6.4, 0.16, 43)
    report = compare(X, Y, names=("simulation", "data"), random_state=0)
    assert report.verdict.startswith(
        "The samples differ (p <= 0.001). There is a concentrated excess in data"
    )
    assert "times as many" in report.verdict
    assert "Raise n_resamples" not in str(report)
    assert 0.004 < report.effect_size < 0.012


def test_a_spike_of_zeros_is_no_round_number():
    X, Y = np.random.default_rng(0).normal(0, 20, (2, 1000, 1)).round()
    Y[:80] = 0
    report = compare(X, Y, n_resamples=199, random_state=0)
    assert report.rules["rule"][0] == "x0 is 0"
    assert report.findings["finding"][0].startswith("x0: a spike at 0")


def test_regions_are_in_the_user_s_terms():
    rng = np.random.default_rng(0)
    X, Y = (
        orders(rng)[["shop", "weight"]].assign(code="N" + rng.integers(900, size=3000).astype(str))
        for _ in "XY"
    )
    Y.loc[:200, ["shop", "weight"]] = "A", 500.0
    regions = compare(X, Y, n_resamples=199, random_state=0).regions
    assert "weight is 500" in regions["description"][0]
    assert regions["bounds"][0] == {"weight": (500, 500)}
    assert set().union(*regions["columns"]) <= set(X)


def test_times_are_in_their_zone_and_text_has_its_length():
    rng, start = np.random.default_rng(0), pd.Timestamp("2025-02-01", tz="America/New_York")
    X, Y = (
        pd.DataFrame(
            {
                "at": start + pd.to_timedelta(rng.integers(-(10**6), 10**6, 400), "s"),
                "note": [" ".join(rng.choice([*"abcdefgh"], 20)) for _ in range(400)],
            }
        )
        for _ in "XY"
    )
    Y.loc[:60, "at"], Y["note"] = start, Y.note.str[:29]
    report = compare(X, Y, n_resamples=99, random_state=0)
    assert "note: shorter text, mean length 39 -> 29" in report.findings["finding"]
    assert "at: a spike at 2025-02-01 00:00:00-05:00" in str(report)
    assert "note (length)" in report.to_html()


def test_a_column_that_collapses_is_not_called_rescaled():
    rng = np.random.default_rng(0)
    X, Y = rng.gamma(1.2, size=2000), rng.normal(-0.08, 0.15, 2000)
    first = compare(X, Y, n_resamples=39, random_state=0).findings["finding"][0]
    assert first.startswith("x0: ")
    assert "multiplied" not in first
