"""RuleTest finds a planted rule, says it in the table's terms, and counts it right."""

import re

import numpy as np
import pandas as pd
import pytest

from sk2st import RuleTest, compare
from sk2st.report._document import records
from tests.problems import mixed_table
from tests.rates import assert_level


def loans(rng, n=3000):
    grade, amount = rng.choice([*"ABCDE"], n), rng.lognormal(8, 1, n).round(2)
    branch, rate = rng.integers(40, size=n), rng.uniform(0.02, 0.2, n).round(4)
    return pd.DataFrame(
        {
            "grade": grade,
            "amount": amount,
            "rate": rate,
            "interest": (amount * rate).round(2),
            "branch": np.char.add("b", branch.astype(str)),
            "region": np.char.add("r", (branch // 8).astype(str)),
            "hour": rng.integers(24, size=n),
            "score": np.where(rng.random(n) < 0.03, np.nan, rng.normal(size=n)),
            "age": rng.normal(40, 10, n),
            "opened": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(3e7, size=n), "s"),
            "secured": rng.random(n) < 0.5,
        }
    )


def planted(change, n=3000):
    rng = np.random.default_rng(0)
    X, Y = loans(rng, n), loans(rng, n)
    change(Y, lambda share: rng.random(n) < share)
    return X, Y


def fit(X, Y, **design):
    return RuleTest(n_resamples=199, random_state=0).fit(X, Y, **design)


def assign(column, value, where):
    def change(Y, some):
        Y.loc[where(Y, some), column] = value(Y) if callable(value) else value

    return change


def share(size):
    return lambda Y, some: some(size)


def narrow(Y, some):
    rows = some(0.03)
    Y.loc[rows, "age"] = 45 + Y.age[rows] / 20
    Y.loc[rows, "score"] = 0.5 + Y.score[rows] / 20


missing_in_a_segment = assign(
    "score", np.nan, lambda Y, some: (Y.grade == "B") & (Y.hour < 12) & some(0.4)
)
CHANGES = {
    "age is -1": assign("age", -1.0, share(0.012)),
    "branch is new": assign("branch", "new", share(0.012)),
    "age is a multiple of 1": assign("age", lambda Y: Y.age.round(), share(0.015)),
    "opened is in whole (hours|days)": assign(
        "opened", lambda Y: Y.opened.dt.floor("D"), share(0.015)
    ),
    "region is unusual for its branch": assign("region", "r0", share(0.015)),
    r"\w+ does not fit its .*": assign("interest", lambda Y: Y.interest * 1.2, share(0.015)),
    "grade is B and hour < 12 and score is missing": missing_in_a_segment,
    "grade is C and secured is True": assign("secured", True, lambda Y, some: Y.grade == "C"),
    r"0\.\d+ <= score < 0\.\d+ and 4\d.* <= age < 4\d.*": narrow,
}


@pytest.mark.parametrize("text", CHANGES)
def test_the_planted_rule_is_among_few(text):
    test = fit(*planted(CHANGES[text]))
    found = [row["rule"] for row in records(test.rules_) if row["adjusted_pvalue"] <= 0.05]
    assert any(re.fullmatch(text, rule.replace("False", "True")) for rule in found[:2]), found
    assert len(found) <= 3, found
    assert test.rules_["adjusted_pvalue"][0] == test.pvalue_


def rows_of(rule, table):
    """Read a rule as a user would."""
    rows = np.ones(len(table), bool)
    for condition in rule.split(" and "):
        name, _, value = condition.partition(" is ")
        if value == "missing":
            rows &= table[name].isna()
        elif value:
            rows &= table[name].astype(str).str.removesuffix(".0") == value
        else:
            rows &= table.eval(re.sub(r"(\d{4}-\d\d-\d\d( [\d:]{8})?)", r"'\1'", condition))
    return np.flatnonzero(rows)


@pytest.mark.parametrize("seed", range(12))
def test_a_rule_s_text_picks_out_its_rows(seed):
    rng = np.random.default_rng(seed)
    X, Y = (loans(rng, 500).drop(columns=["interest", "region"]) for _ in range(2))
    Y["age"] += 5 * (Y.hour > 8)
    Y["opened"] += pd.Timedelta(days=40)
    for table in X, Y:
        table["amount"] *= -1 if seed % 2 else 1e-7
    Y["amount"] *= 2**0.5
    pooled = pd.concat([X, Y], ignore_index=True)
    plain = [
        row for row in records(fit(X, Y).rules_) if not re.search("its|multiple|whole", row["rule"])
    ]
    assert plain
    for row in plain:
        rows = rows_of(row["rule"], pooled)
        np.testing.assert_array_equal(rows, row["rows"], row["rule"])
        assert (row["n_x"], row["n_y"]) == ((rows < 500).sum(), (rows >= 500).sum())


def test_a_second_change_is_listed_beside_a_gross_one():
    def change(Y, some):
        Y["age"] += 15
        Y.loc[some(0.02), "branch"] = "new"

    assert "branch is new" in fit(*planted(change)).rules_["rule"]


def test_rules_allow_for_weights_and_strata():
    X, Y = planted(CHANGES["age is -1"], 6000)
    # Y has lost half of its secured loans, which its weights or the strata make up for.
    Y = Y[~Y.secured | (Y.index % 2 == 0)]
    assert "secured" in fit(X, Y).rules_["rule"][0]
    for design in {"sample_weight": (None, 1 + Y.secured)}, {"strata": (X.secured, Y.secured)}:
        rules = fit(X, Y, **design).rules_
        assert rules["rule"][0] == "age is -1"
        assert rules["adjusted_pvalue"][0] <= 0.05
        assert not any(rule.startswith("secured") for rule in rules["rule"])


@pytest.mark.parametrize("sizes", [(120, 20), (700, 300)])
def test_the_chance_of_any_rule_is_the_level(sizes):
    def least(rng, seed):
        test = RuleTest(n_resamples=39, random_state=seed)
        return test.fit(*(mixed_table(rng, n) for n in sizes)).rules_["adjusted_pvalue"].min()

    assert_level(least, level=0.1)


def test_arrays_and_vectors_have_names():
    X, Y = np.random.default_rng(0).normal(size=(2, 300, 3))
    Y[:40, 2] = 7
    assert fit(X, Y).rules_["rule"][0].startswith("x2 ")
    assert fit({"v": list(X)}, {"v": list(Y)}).rules_["rule"][0].startswith("v[2] ")


def test_the_report_and_the_summary_show_the_rules():
    X, Y = planted(missing_in_a_segment)
    text, report = "grade is B and hour < 12 and score is missing", compare(X, Y, random_state=0)
    assert text in fit(X, Y).summary()
    assert text in " ".join(str(report).split())
    assert report.to_dict()["rules"][0]["rule"] == report.rules["rule"][0] == text
    assert compare(X, X.copy(), n_resamples=39).rules["rule"] == []
