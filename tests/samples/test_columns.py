"""A column is compared, or the user is told that it was not."""

import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.preprocessing import FunctionTransformer

import sk2st
from sk2st import ChiSquareTest, MMDTest, MultiTestAggregator, TableEncoder, compare
from tests.rates import assert_level, assert_valid, labellings, null_samples
from tests.relabelling import rows_in_input_order


def run(X, Y, **options):
    return compare(X, Y, n_resamples=99, random_state=0, **options)


def tables(first, second, library=pd):
    """Put some cells beside a column that has the same values in both samples."""
    rng = np.random.default_rng(1)
    other = rng.normal(size=len(first))
    return [library.DataFrame({"v": v, "w": rng.permutation(other)}) for v in (first, second)]


TAKE_TEXT = [
    run,
    lambda X, Y: MultiTestAggregator().fit(X, Y),
    lambda X, Y: ChiSquareTest().fit(X, Y),
    lambda X, Y: sk2st.make_pipeline(TableEncoder(), MMDTest()).fit(X, Y),
]


def as_date(pattern):
    return lambda v: (pd.Timestamp("2020") + pd.Timedelta(minutes=200 * v)).strftime(pattern)


@pytest.mark.parametrize(
    "spell",
    [
        lambda v: f"{v:.2f}".replace(".", ","),
        lambda v: f"${v:,.2f}",
        lambda v: f"{v:.0f} kg",
        lambda v: f"{v:,.2f} €".replace(",", "\xa0"),
        lambda v: f"({v:.1f})",
        lambda v: f"{v / 100:.1f}%",
        lambda v: f"USD {v:.0f}",
        *map(as_date, ["%d/%m/%Y %H:%M", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y"]),
        as_date("%a, %d %b %Y %I:%M %p"),
    ],
)
@pytest.mark.parametrize("fit", TAKE_TEXT)
def test_a_format_that_needs_a_guess_is_refused(spell, fit):
    X, Y = np.random.default_rng(0).normal([[5000], [50_000]], 300, (2, 300))
    with pytest.raises(ValueError, match=r"Column 'v' holds .* such as '.*pandas\."):
        fit(*tables([*map(spell, X)], [*map(spell, Y)]))


@pytest.mark.parametrize("share", [0.08, 0.002])
@pytest.mark.parametrize("only_y", [False, True])
def test_no_value_with_a_separator_is_lost(share, only_y):
    X, Y = np.random.default_rng(0).uniform(0, 1000 / (1 - share), (2, 2000)).round(2)
    text = [[f"{v:,.2f}" for v in values] for values in (X, Y)]
    with pytest.raises(ValueError, match=r"such as '1,0.*thousands"):
        run(*tables(X if only_y else text[0], text[1]))


def test_such_text_can_be_ignored_declared_or_parsed_by_a_step():
    masses = np.random.default_rng(0).integers([[0], [30]], [[50], [80]], (2, 200))
    X, Y = tables(*([f"{v} kg" for v in own] for own in masses))
    assert not run(X, Y, ignore="v").differs
    assert run(X.astype({"v": "category"}), Y.astype({"v": "category"})).differs
    step = FunctionTransformer(lambda t: t.assign(v=t.v.str[:-3].astype(float)))
    assert sk2st.make_pipeline(step, MMDTest(random_state=0)).fit(X, Y).pvalue_ == 0.001


@pytest.mark.parametrize(
    "codes", ["{}A", "N{}UA", "10.0.{}.1", "v1.{}.3", "{} Main St", "555-01{:02}"]
)
def test_codes_with_digits_are_categories(codes):
    X, Y = np.random.default_rng(0).integers([[0], [20]], 60, (2, 400))
    assert run(*tables(*([codes.format(k) for k in own] for own in (X, Y)))).differing_columns == [
        "v"
    ]


def test_words_among_numbers_are_compared():
    X, Y = np.random.default_rng(0).normal(size=(2, 300)).astype(str)
    X[::10], Y[::10] = "pending", "failed"
    report = run(*tables(X, Y))
    assert report.differing_columns == ["v"]
    assert "'pending', 'failed'" in report.notes[0] or "'failed', 'pending'" in report.notes[0]


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("cell", [list, np.asarray])
def test_vectors_are_expanded(library, cell):
    A, B = np.random.default_rng(0).normal(size=(2, 60, 3))
    X, Y = tables([*map(cell, A)], [*map(cell, B + np.array([0, 5, 0]))], library)
    report = run(X, Y)
    assert (report.differing_columns, report.columns["change"][0][:10]) == (["v"], "[1] higher")
    expanded = [np.column_stack([v, t["w"]]) for v, t in [(A, X), (B + np.array([0, 5, 0]), Y)]]
    for cls in sk2st.KolmogorovSmirnovTest, ChiSquareTest, MMDTest, sk2st.NPLMTest:
        test = cls(random_state=0).fit(X, Y)
        assert test.statistic_ == cls(random_state=0).fit(*expanded).statistic_
    assert "v[1]" in sk2st.KolmogorovSmirnovTest().fit(X, Y).summary()
    assert "v[1]" in sk2st.DiscrepancyLocalizer(random_state=0).fit(X, Y).summary()
    for cls in sk2st.SequentialTest, sk2st.StreamingMMDTest:
        assert cls(random_state=0).fit(X, Y).score() == cls(random_state=0).fit(*expanded).score()


@pytest.mark.parametrize("cell", [lambda k: [1.0] * k, lambda k: {"k": k}, lambda k: ("a", k)])
@pytest.mark.parametrize("fit", TAKE_TEXT)
def test_other_nested_cells_are_refused(cell, fit):
    cells = [cell(1 + k % 3) for k in range(30)]
    with pytest.raises(ValueError, match="Column 'v' holds nested cells"):
        fit(*tables(cells, cells))


def sentences(rng, n, words, length):
    return [" ".join(rng.choice(words, length)) + f" {rng.integers(10**6)}" for _ in range(n)]


WORDS = np.array([a + b + c for a in "bdfgklmn" for b in "aeiou" for c in "prst"])


@pytest.mark.parametrize(
    "other",
    [
        lambda rng: [f'Traceback:\n  File "m{k}.py", line {k}\nKeyError' for k in range(300)],
        lambda rng: sentences(rng, 300, WORDS, 7),
        lambda rng: sentences(rng, 300, WORDS[:80], 6),
        lambda rng: [text.title() for text in sentences(rng, 300, WORDS, 6)],
    ],
    ids=["kind", "length", "words", "case"],
)
def test_free_text_is_compared(other):
    rng = np.random.default_rng(0)
    titles = sentences(rng, 300, WORDS, 6)
    assert run(*tables(titles, other(rng))).differing_columns == ["v"]


@pytest.mark.parametrize("kind", ["sentences", "sizes"])
def test_text_is_valid_over_all_labellings(kind):
    rng = np.random.default_rng(0)
    tied = null_samples("tied and unbalanced", rng)[0][:8]
    sizes = [f"{100 + 7 * a:.0f}x{100 + 50 * b + k // 2 * 9:.0f}" for k, (a, b) in enumerate(tied)]
    Z = pd.DataFrame({"v": sizes if kind == "sizes" else sentences(rng, 8, WORDS[:9], 3)})
    assert any("=" not in name for name in TableEncoder().fit(Z).get_feature_names_out())
    test = MultiTestAggregator(n_resamples=55, random_state=0)
    with rows_in_input_order():
        assert_valid([test.fit(Z, y).pvalue_ for y in labellings(8, 3)])


@pytest.mark.parametrize("form", ["{}x{}", "{} x {} mm", "10.0.{}.{}", "v1.{}.{}", "(4.{}, -7.{})"])
def test_text_that_joins_quantities_is_compared(form):
    rng = np.random.default_rng(0)
    old, new = (
        [form.format(*pair) for pair in rng.integers([100, low], [250, low + 70], (80, 2))]
        for low in (100, 170)
    )
    report = run(*tables(old, new))
    assert (report.differing_columns, report.columns["kind"][0]) == (["v"], "text")
    assert "its number" in report.columns["change"][0]


def test_level_on_text_that_joins_quantities():
    def pvalue(rng, seed):
        X, Y = ([f"{a}x{b}" for a, b in rng.integers(100, 140, (n, 2))] for n in (80, 20))
        return sk2st.ShiftTest(n_resamples=19, random_state=seed).fit(X, Y=Y).pvalue_

    assert_level(pvalue)


@pytest.mark.parametrize(
    "serial",
    [
        lambda k: f"ORD-{2026 + k // 100}-{k:05}",
        lambda k: f"{1000 + k // 3}/{k % 3}",
        lambda k: hex(0x1FF80 + k),
        lambda k: str(uuid.UUID(int=k << 80 | uuid.uuid5(uuid.NAMESPACE_OID, str(k)).int >> 48)),
    ],
    ids=["order", "order and line", "hexadecimal", "UUID in time order"],
)
def test_later_serial_numbers_are_no_difference(serial):
    report = run(*tables([*map(serial, range(100))], [*map(serial, range(100, 200))]))
    assert not report.differs
    assert "identifiers in 'v'" in report.verdict


def test_few_labels_with_numbers_are_categories():
    years = ["< 1 year", "1 year", "2 years", "3 years", "10+ years"] * 9
    for cells in years, ["1", "2", "3", "10+"] * 9, ["1.1", "1.10", "1.2"] * 9:
        assert TableEncoder().fit(pd.DataFrame({"v": cells})).columns_["kind"] == ["category"]


def test_identifiers_are_compared_by_pattern_and_the_verdict_says_so():
    old, new, other = (
        [f"{p}{k}" for k in range(s, s + 90)] for p, s in [("u", 0), ("u", 90), ("u-", 0)]
    )
    report = run(*tables(old, new))
    assert not report.differs
    assert "identifiers in 'v', only the pattern was compared" in report.verdict
    assert run(*tables(old, other)).differing_columns == ["v"]
    for fit in TAKE_TEXT[:2]:
        with pytest.raises(ValueError, match="Nothing is left to compare"):
            fit(old, new)
    with pytest.raises(ValueError, match="nor repeated categories"):
        ChiSquareTest().fit(old, new)


@pytest.mark.parametrize("both", [False, True])
def test_a_declared_category_is_no_number(both):
    rng = np.random.default_rng(0)
    X, Y = rng.integers(60, size=3000), 2 * rng.integers(30, size=3000)
    report = run(*tables(pd.Categorical(X), pd.Categorical(Y) if both else Y))
    assert (report.differing_columns, report.columns["kind"][0]) == (["v"], "category")
    # Half of X is outside Y, and on the rest Y is twice as dense.
    exact = (0.5 + 0.5 * np.log2(2 / 3) + np.log2(4 / 3)) / 2
    assert report.columns["effect_size"][0] == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    "cells",
    [
        lambda k: 2**60 + k,
        lambda k: np.uint64(2**63 + 5) + k.astype("u8"),
        lambda k: k.astype("m8[ns]"),
    ],
)
def test_fine_differences_survive(library, cells):
    X, Y = np.random.default_rng(0).integers([[0], [50]], [[50], [100]], (2, 100))
    assert run(*tables(cells(X), cells(Y), library)).differing_columns == ["v"]
    assert not run(*tables(cells(X), cells(Y - 50), library)).differs


@pytest.mark.parametrize(
    "cls", [sk2st.KolmogorovSmirnovTest, ChiSquareTest, sk2st.StreamingMMDTest]
)
def test_methods_on_floats_refuse_integers_that_floats_cannot_hold(cls):
    X, Y = 2**60 + np.random.default_rng(0).integers([[0], [50]], [[50], [100]], (2, 100))
    with pytest.raises(ValueError, match="Subtract 1152921504606847"):
        cls().fit(X, Y)
