"""One value written in two ways is one value; and a real change of that kind is still found."""

import datetime
import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import sk2st
from sk2st import compare, pool
from tests.rates import assert_level, null_samples


def run(X, Y, **options):
    return compare(X, Y, n_resamples=99, random_state=0, **options)


def orders(seed, n=150):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "city": rng.choice(["Lyon", "Saint Malo", "Nîmes", None], n),
            "code": rng.choice([1, 2, 3], n),
            "price": rng.lognormal(3, 1, n).round(2),
            "paid": rng.random(n) < 0.5,
            "day": pd.Timestamp("2026-01-02") + pd.to_timedelta(rng.integers(20, size=n), "D"),
        }
    )


X, Y = orders(0), orders(1)
CLEAN = run(X, Y)


def assert_clean(report):
    assert report.pvalue == CLEAN.pvalue > 0.05
    assert report.test.score() == pytest.approx(CLEAN.test.score(), rel=1e-4)


RESPELLED = {
    "space": ("city", Y.city + " "),
    "case": ("city", Y.city.str.upper()),
    "one value": ("city", Y.city.replace("Lyon", " lyon")),
    "hard space": ("city", Y.city.str.replace(" ", "\xa0")),
    "accent": ("city", Y.city.str.normalize("NFD")),
    "empty": ("city", Y.city.fillna("")),
    "NA": ("city", Y.city.fillna("NA")),
    "digits": ("code", Y.code.astype(str)),
    "decimals": ("code", Y.code.map("{:.1f}".format)),
    "prices": ("price", Y.price.map("{:.2f}".format)),
    "float32": ("price", Y.price.astype("float32").astype(float)),
    "booleans": ("paid", Y.paid.astype(str).str.upper()),
    "ISO dates": ("day", Y.day.dt.strftime("%Y-%m-%d")),
}


@pytest.mark.parametrize("frame", [lambda table: table, pl.from_pandas], ids=["pandas", "polars"])
@pytest.mark.parametrize(("name", "cells"), RESPELLED.values(), ids=RESPELLED)
def test_another_spelling_gives_the_clean_result_and_a_note(name, cells, frame):
    report = run(frame(X), frame(Y.assign(**{name: cells})))
    assert_clean(report)
    (note,) = report.notes
    assert repr(name) in note
    assert note in " ".join(str(report).split())


def test_every_form_of_input_is_cleaned_alike():
    messy = Y.assign(city=Y.city.str.upper())
    assert_clean(run(pd.concat([X, messy]), np.repeat([0, 1], 150)))
    assert_clean(run(*pool(X, messy)))
    assert_clean(run(X.to_numpy(), messy.to_numpy()))
    assert messy.city.equals(Y.city.str.upper())
    test = sk2st.ChiSquareTest(random_state=0).fit(X.city.dropna(), messy.city.dropna())
    assert (
        test.pvalue_
        == sk2st.ChiSquareTest(random_state=0).fit(X.city.dropna(), Y.city.dropna()).pvalue_
    )
    assert "'LYON' for 'Lyon'" in test.summary()


def test_categories_of_text_and_of_integers():
    first, second = (pd.Categorical(codes) for codes in (X.code, Y.code.astype(str)))
    report = run(X.assign(code=first), Y.assign(code=second))
    assert report.pvalue == run(X.assign(code=first), Y.astype({"code": "category"})).pvalue
    assert "'1' for 1" in report.notes[0]


@pytest.mark.parametrize("date", [pl.Date, pl.Datetime("ns"), pl.Datetime("ms")])
def test_dates_of_two_libraries(date):
    other = pl.from_pandas(Y).cast({"day": date})
    assert_clean(run(X, other))
    assert_clean(run(pl.from_pandas(X).cast({"day": date}), Y))
    assert_clean(run(X, Y.assign(day=Y.day.dt.date)))


def test_a_change_behind_another_spelling_is_found():
    assert run(X, Y.assign(city=Y.city.replace("Lyon", "Nîmes").str.upper())).differing_columns == [
        "city"
    ]
    assert run(X, Y.assign(price=(3 * Y.price).astype(str))).differing_columns == ["price"]


def test_spellings_that_one_sample_holds_both_of_are_two_values():
    namibia = X.assign(city=X.city.replace("Lyon", "NA"))
    report = run(namibia, Y.assign(city=Y.city.replace("Lyon", None)))
    assert report.differing_columns == ["city"]
    assert "one sample has both" in report.notes[0]
    partly = Y.assign(city=Y.city.mask(Y.paid, Y.city + " "))
    assert run(X, partly).differing_columns == ["city"]


def as_text(table):
    return table.assign(day=table.day.dt.strftime("%Y-%m-%d"))


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%Y/%m/%d"])
@pytest.mark.parametrize("reference", [X, as_text(X)])
def test_dates_in_another_format_are_refused(pattern, reference):
    with pytest.raises(ValueError, match=r"Column 'day' holds dates as text.*to_datetime"):
        run(reference, Y.assign(day=Y.day.dt.strftime(pattern)))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("day", Y.day.dt.strftime("%Y%m%d").astype(int)),
        ("day", Y.day.dt.tz_localize("UTC")),
        ("paid", Y.paid.map({True: "yes", False: "no"})),
        ("code", Y.code.map("{},00".format)),
    ],
)
@pytest.mark.parametrize("reference", [X, as_text(X)])
def test_another_type_is_refused(name, cells, reference):
    with pytest.raises(ValueError, match=f"Column '{name}' holds"):
        run(reference, Y.assign(**{name: cells}))


def test_one_moment_in_two_zones():
    zone = datetime.timezone(datetime.timedelta(hours=9))
    first, second = (table.day.dt.tz_localize("UTC") for table in (X, Y))
    assert_clean(run(X.assign(day=first), Y.assign(day=second.dt.tz_convert(zone))))


SEE_TIES = [
    sk2st.KolmogorovSmirnovTest,
    sk2st.ChiSquareTest,
    sk2st.NearestNeighborTest,
    sk2st.DiscrepancyLocalizer,
    sk2st.MultiTestAggregator,
    sk2st.SequentialTest,
]
ROUNDED = {
    "float32": lambda k: np.float32(k / 10).astype(float),
    "product": lambda k: k * 0.1,
    "running sum": lambda k: np.arange(-1, 1, 0.1)[k + 10],
    "float32 product": lambda k: np.float32(k) * np.float32(0.1),
}


@pytest.mark.parametrize("cls", SEE_TIES)
@pytest.mark.parametrize("rounded", ROUNDED.values(), ids=ROUNDED)
def test_values_that_differ_by_rounding_tie(cls, rounded):
    first, second = np.random.default_rng(0).integers(-1, 10, size=(2, 300, 1))
    Z, _ = pool(first / 10, rounded(second))
    np.testing.assert_array_equal(
        np.unique(Z, return_inverse=True)[1], np.vstack([first, second]) + 1
    )
    assert cls(random_state=0).fit(first / 10, rounded(second)).pvalue_ > 0.01
    assert cls(random_state=0).fit(first / 10, rounded(second // 2)).pvalue_ <= 0.01


@pytest.mark.parametrize(
    "pair",
    [
        lambda k: (2.0**24 + 2 * k, 2.0**24 + 2 * k + 1),
        lambda k: (1e15 + 2 * k, 1e15 + 2 * k + 1),
        lambda k: (1e6 + k, 1e6 + k + 0.01),
        lambda k: (k / 4, k / 4 + 1e-9),
        lambda k: (1 + 4e-15 * k, 1 + 4e-15 * (k + 9)),
        lambda k: (1e-30 * (k + 1), 1e-29 * (k + 1)),
    ],
    ids=["integers", "large integers", "offset", "quarters", "chain", "tiny"],
)
def test_small_real_differences_are_not_rounded_away(pair):
    first, second = pair(np.arange(90) % 9)
    np.testing.assert_array_equal(pool(first, second)[0][:, 0], np.r_[first, second])


def through_json(values):
    return pd.read_json(io.StringIO(pd.DataFrame(values).to_json())).to_numpy()


def written(form):
    return np.vectorize(lambda value: float(form % value))


FILES = {"json": through_json} | {form: written(form) for form in ["%.15g", "%.12g", "%g", "%.6f"]}


@pytest.mark.parametrize("scale", [1, -40])
@pytest.mark.parametrize("save", FILES.values(), ids=FILES)
def test_values_that_a_file_cut_short_tie(save, scale):
    first, second = np.random.default_rng(0).integers(12, size=(2, 300, 1))
    pairs = [(first * scale / 3, save(second * scale / 3))]
    pairs.append((save(first * scale / 3), written("%.14g")(second * scale / 3)))
    for one, other in pairs:
        np.testing.assert_array_equal(
            np.unique(pool(one, other)[0] / scale, return_inverse=True)[1], np.r_[first, second]
        )
    report = run(*pairs[0])
    assert not report.differs
    assert "rounded differently" in report.notes[0]
    assert run(first / 3, save(second // 2 / 3)).differs


@pytest.mark.parametrize("decimals", [2, 3])
@pytest.mark.parametrize("offset", [0, 700])
def test_rounding_to_a_few_decimals_is_a_change(decimals, offset):
    first, second = np.random.default_rng(0).integers(9, size=(2, 300)) / 3 + offset
    second = second.round(decimals)
    np.testing.assert_array_equal(pool(first, second)[0][:, 0], np.r_[first, second])
    assert run(first, second).differs


def test_the_level_holds_through_a_file():
    def pvalue(rng, seed):
        first, second = null_samples("tied and unbalanced", rng, 1)
        test = sk2st.ChiSquareTest(bins="categories", n_resamples=19, random_state=seed)
        return test.fit((first + 1) / 3, Y=((second + 1) / 3).round(10)).pvalue_

    assert_level(pvalue)


def test_lost_precision_is_still_there():
    first, second = np.random.default_rng(0).normal(size=(2, 3000, 2)).round(3)
    second[:60, 0] = second[:60, 0].round(1)
    np.testing.assert_array_equal(pool(first, second)[0], np.vstack([first, second]))
    assert run(first[:, 0], second[:, 0].round()).differs


def with_blanks(table, count=30):
    return table.reindex(range(len(table) + count))


def test_trailing_blank_rows_are_dropped():
    report = run(with_blanks(X, 1), with_blanks(Y))
    assert_clean(report)
    assert report.notes[1].startswith("Y ends with 30 blank rows")
    assert_clean(run(*pool(X, with_blanks(Y))))
    first, second = (table[["code", "price"]] for table in (X, with_blanks(Y)))
    groups = np.arange(150) // 5, pd.Series(30 + np.arange(150) // 5).reindex(range(180))
    fitted = sk2st.EnergyTest(random_state=0).fit(first, second, groups=groups)
    clean = sk2st.EnergyTest(random_state=0).fit(first, second[:150], groups=np.arange(300) // 5)
    assert fitted.pvalue_ == clean.pvalue_


def test_regions_keep_the_positions_of_the_input():
    first, second = (pd.DataFrame(v) for v in np.random.default_rng(0).normal(size=(2, 300, 2)))
    second[:50] += 20
    assert set(run(with_blanks(first), second).regions["rows"][0]) == set(range(330, 380))


def test_other_blank_rows_are_missing_values():
    report = run(X, with_blanks(Y).sample(frac=1, random_state=0))
    assert report.differs
    assert "Y has 30 wholly blank rows" in " ".join(report.notes)
    assert run(X.price, with_blanks(Y).price).differs
    with pytest.raises(ValueError, match="Y contains NaN"):
        sk2st.StreamingMMDTest().fit(X[["code", "price"]], with_blanks(Y)[["code", "price"]])


def timed(n, start, seed):
    moments = pd.Timestamp(start) + pd.to_timedelta(np.arange(n), "h")
    return pd.DataFrame({"at": moments, "v": np.random.default_rng(seed).normal(size=n)})


@pytest.mark.parametrize(
    "clock", [lambda at: at, lambda at: at.astype(str), lambda at: at.astype("M8[s]").astype(int)]
)
@pytest.mark.parametrize(
    "index", [lambda t: t.reset_index(), lambda t: t.assign(order_id=7 * t.index)]
)
def test_counters_and_later_dates_stay_out_of_the_verdict(clock, index):
    old, new = (
        index(t.assign(at=clock(t["at"]))) for t in (timed(200, "2026", 0), timed(300, "2027", 1))
    )
    report = run(old, new)
    assert report.pvalue == run(old[["v"]], new[["v"]]).pvalue
    assert sorted(report.ignored) == sorted(set(old) - {"v"})
    assert re.search(r"'at' \((dates|Unix times) that do not overlap", report.verdict)
    assert "(a row counter)" in report.verdict
    shifted = run(old, new.assign(v=new.v + 9))
    assert shifted.differing_columns == ["v"]
    assert shifted.localizer.predict(old).shape == (200,)


def test_nothing_else_is_left_out():
    old, new = timed(200, "2026-01-01", 0), timed(200, "2026-01-05", 1)
    assert run(old, new).differing_columns == ["at"]
    assert run(old[["at"]], timed(200, "2027", 1)[["at"]]).differs
    assert run(np.arange(200), np.arange(300)).differs
    rng = np.random.default_rng(0)
    for name, low in ("price_index", 0), ("revenue", 1_700_000_000):
        first, second = (
            t[["v"]].assign(**{name: low + k * 10**6 + rng.choice(10**6, 200, False)})
            for k, t in enumerate([old, new])
        )
        assert run(first, second).differing_columns == [name]
    with pytest.raises(ValueError, match="Nothing is left to compare"):
        run(old.assign(v=1).reset_index(), timed(90, "2027", 1).assign(v=1).reset_index())


def test_what_a_left_out_column_misses_is_still_compared():
    old, new = timed(200, "2026", 0), timed(200, "2027", 0)
    new.loc[new.v.argsort()[::2], "at"] = None
    report = run(old, new)
    assert report.differing_columns == ["at"]
    assert "2026-01-01 to 2026-01-09T07:00, and 2027" in report.verdict


@pytest.mark.parametrize("month", [str, pd.Period])
def test_a_later_month_is_a_date(month):
    assert_clean(run(X.assign(month=month("2026-01")), Y.assign(month=month("2026-02"))))


def test_a_label_of_the_batch_is_pointed_out():
    report = run(X.assign(run="a"), Y.assign(run="b"))
    assert report.differing_columns == ["run"]
    assert "pass ignore=['run']" in report.notes[-1]


def saved(table, **options):
    return pd.read_csv(io.StringIO(table.to_csv(**options)))


def test_a_saved_index_hides_no_blank_rows_and_is_named_by_any_test():
    assert_clean(run(saved(X), saved(with_blanks(Y))))
    test = sk2st.EnergyTest().fit(saved(X[["price"]]), saved(Y[["price"]]))
    assert "'Unnamed: 0' looks like a saved row index" in test.summary()


def test_float32_that_went_through_a_file():
    first, second = (pd.DataFrame({"v": np.log(table.code + 1)}) for table in (X, Y))
    assert (
        run(first, saved(second.astype("float32"), index=False)).pvalue == run(first, second).pvalue
    )


@pytest.mark.parametrize("respell", [str.lower, " {} ".format])
def test_values_that_only_y_holds_are_respelled_too(respell):
    first, second = (
        [f"N{k}UA" for k in own] for own in np.random.default_rng(0).integers(900, size=(2, 400))
    )
    assert run(first, [*map(respell, second)]).test.score() == run(first, second).test.score()
