"""Batches as users hold them give the clean result, or an error that names the column."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from sk2st import DriftMonitor
from tests.monitoring import first_alarm, orders

REFERENCE, BATCH = (orders(np.random.default_rng(n), n).round({"tax": 1}) for n in (1000, 300))


@pytest.fixture(scope="module")
def fitted():
    return DriftMonitor(ignore="note", random_state=0).fit(REFERENCE.assign(note="x"))


def evidence(monitor, batch):
    return [own[-1] for own in copy.copy(monitor).update(batch).history_.values()]


FORMS = {
    "polars": pl.from_pandas,
    "records": lambda t: t.to_dict("records"),
    "array": pd.DataFrame.to_numpy,
    "order": lambda t: t[t.columns[::-1]],
    "ignored column": lambda t: t.assign(note=1),
    "dtypes": lambda t: t.astype({"tax": "float32", "age": "Float64", "shop": "category"}),
    "numbers as text": lambda t: t.astype({"age": str}),
    "spelling": lambda t: t.assign(shop=t["shop"].str.upper().fillna("")),
    "blank rows": lambda t: t.reindex(range(len(t) + 20)),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_one_result(fitted, form):
    assert evidence(fitted, form(BATCH)) == evidence(fitted, BATCH)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (BATCH.drop(columns="age"), r"lacks \['age'\]"),
        (BATCH.assign(extra=0), r"also has \['extra'\]"),
        (BATCH.assign(age="adult"), "'age' was read as numbers .* holds text, such as 'adult'"),
        (BATCH.assign(age=pd.Timestamp(0)), "'age' was read as numbers .* holds dates"),
        (BATCH.assign(age="41,5"), "'age' holds numbers as text"),
        (BATCH.assign(shop=1), "'shop' was read as categories .* holds numbers"),
        (BATCH.to_numpy()[:, :3], "expecting 4 features"),
        (BATCH.iloc[0], r"reshape\(1, -1\)"),
        (BATCH.iloc[0].to_dict(), r"\[row\]"),
        (BATCH[:0], "0 sample"),
    ],
)
def test_a_refused_batch_changes_nothing(fitted, batch, message):
    monitor = copy.copy(fitted)
    with pytest.raises(ValueError, match=message):
        monitor.update(batch)
    assert evidence(monitor, BATCH) == evidence(fitted, BATCH)


@pytest.mark.parametrize("column", ["age", "shop"])
@pytest.mark.parametrize("nothing", [None, np.nan, pd.NaT])
def test_an_empty_column_of_any_dtype_is_an_alarm(fitted, column, nothing):
    assert copy.copy(fitted).update(BATCH.assign(**{column: nothing})).columns_ == [column]


def test_a_column_that_was_empty_may_fill_with_anything():
    monitor = DriftMonitor(random_state=0).fit(REFERENCE.assign(coupon=None))
    assert monitor.update(BATCH.assign(coupon="SPRING")).columns_ == ["coupon"]
    assert monitor.report(n_resamples=99).findings["finding"][0].startswith("coupon")


def test_a_rare_word_among_numbers_may_come_alone():
    ages = REFERENCE["age"].astype(str).mask(REFERENCE.index == 7, "pending")
    monitor = DriftMonitor(random_state=0).fit(REFERENCE.assign(age=ages))
    assert evidence(monitor, BATCH[:1].assign(age="pending")) == evidence(
        monitor, BATCH[:1].assign(age=None)
    )


def test_counters_and_dates_move_on_but_their_gaps_are_watched():
    rng = np.random.default_rng(0)

    def stamped(first, n):
        ticks = first + np.arange(n)
        return orders(rng, n).assign(
            row=ticks,
            placed=pd.Timestamp("2026") + pd.to_timedelta(ticks, "min"),
            ts=1.8e9 + 61.5 * ticks,
            key=[f"k-{tick}" for tick in ticks],
        )

    monitor = DriftMonitor(random_state=0).fit(stamped(0, 1000))
    assert all(name in monitor.summary() for name in ("'row'", "'placed'", "'ts'"))
    assert first_alarm(monitor, (stamped(1000 + 100 * k, 100) for k in range(5))) == np.inf
    assert monitor.update(stamped(1500, 100).assign(placed=None)).columns_ == ["placed"]


def test_free_text_vectors_and_large_integers():
    rng = np.random.default_rng(0)

    def table(n, words=6, shift=0, step=0):
        vocabulary = [f"word{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
        return {
            "review": [" ".join(rng.choice(vocabulary, rng.poisson(words) + 2)) for _ in range(n)],
            "embedding": rng.normal([0, shift, 0], size=(n, 3)),
            "nanoseconds": 2**60 + step + rng.integers(20, size=n),
        }

    monitor = DriftMonitor(random_state=0).fit(table(800))
    assert not monitor.update(table(200)).alarm_
    changes = {"review": {"words": 2}, "embedding": {"shift": 1}, "nanoseconds": {"step": 6}}
    for name, change in changes.items():
        assert monitor.reset().update(table(200, **change)).columns_ == [name]


def test_sparse_rows_and_infinities():
    X, Y = np.random.default_rng(0).poisson(0.3, (2, 400, 3)).astype(float)
    Y[::4, 1] = np.inf
    dense, packed = (
        DriftMonitor(random_state=0).fit(form(X)).update(form(Y))
        for form in (np.asarray, sparse.csr_array)
    )
    np.testing.assert_equal(packed.history_, dense.history_)
    assert packed.columns_ == packed.report(n_resamples=99).differing_columns == ["x1"]


def test_a_reused_buffer_is_not_kept():
    X, buffer = np.random.default_rng(0).normal(size=(2, 200, 2))
    monitor = DriftMonitor(random_state=0).fit(X).update(buffer)
    X += 5
    buffer -= 5
    assert not monitor.report(n_resamples=99).differs
