import json
import pickle
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import poisson

from sk2st import EnergyTest, MultiTestAggregator, Permutation, compare, pool
from sk2st.report._document import records
from tests.problems import mixed_table
from tests.rates import assert_valid, labellings
from tests.relabelling import rows_in_input_order


def normal(n=500, d=10, seed=0):
    return np.random.default_rng(seed).normal(size=(2, n, d))


def run(X, Y, **options):
    return compare(X, Y, **{"n_resamples": 199, "random_state": 0, **options})


def test_verdict_is_the_default_portfolio():
    X, Y = normal(100, 3)
    report = run(X, Y)
    assert report.pvalue == MultiTestAggregator(n_resamples=199, random_state=0).fit(X, Y).pvalue_
    assert report.verdict.startswith("No difference")
    assert run(*pool(X, Y)).pvalue == run(sparse.csr_array(X), Y).pvalue == report.pvalue


def test_names_the_shifted_column():
    X, Y = normal()
    Y[:, 7] += 0.5
    report = run(X, Y, ignore=2)
    assert (report.differing_columns, report.differing_pairs) == (["x7"], [])
    assert report.columns["change"][0].startswith("higher")
    assert "shift" in str(report)


@pytest.mark.parametrize("d", [10, 80])
def test_names_the_pair_whose_correlation_flipped(d):
    X, Y = normal(d=d)
    X[:, 4], Y[:, 4] = 0.8 * X[:, 4] + 0.6 * X[:, 2], 0.8 * Y[:, 4] - 0.6 * Y[:, 2]
    report = run(X, Y)
    assert (report.differing_columns, report.differing_pairs) == ([], [("x2", "x4")])
    shown = report.pairs["correlation_x"][0], report.pairs["correlation_y"][0]
    assert shown == pytest.approx((0.6, -0.6), abs=0.08)


def test_two_shifted_columns_are_not_a_changed_pair():
    X, Y = normal(d=4)
    assert run(X, Y[:100] + np.array([2, 2, 0, 0])).differing_pairs == []


def test_missing_values_and_new_categories_are_found():
    rng = np.random.default_rng(0)
    X, Y = mixed_table(rng, 400), mixed_table(rng, 400)
    Y.loc[:200, "mass"], Y.loc[340:, "kind"] = None, "new"
    report = run(X, Y[Y.columns[::-1]])
    changes = dict(zip(report.columns["name"], report.columns["change"], strict=True))
    assert sorted(report.differing_columns) == ["kind", "mass"]
    assert changes["kind"] == "new category 'new': 0% -> 15.0%"
    assert changes["mass"].startswith("missing")
    assert "empty (void)" in str(report)


def test_a_misspelled_ignore_is_refused():
    table = pd.DataFrame({"id": np.arange(50), "v": normal(50, 1)[0, :, 0]})
    with pytest.raises(ValueError, match=r"ignore names \['ID'\]"):
        run(table, table, ignore="ID")


def test_one_column_beside_its_own_series_is_a_second_sample():
    rng = np.random.default_rng(0)
    old, new = (pd.DataFrame({"churn": rng.random(200) < share}) for share in (0.1, 0.9))
    assert run(old[["churn"]], new["churn"]).pvalue == run(old, new).pvalue == 0.005
    assert EnergyTest(random_state=0).fit(old[["churn"]], new["churn"]).pvalue_ == 0.001
    assert run(*pool(old.to_numpy(), new.to_numpy())).differs
    assert run(old.to_numpy(), new["churn"].to_numpy()[:150]).differs
    with pytest.raises(ValueError, match="labels or a second sample"):
        run(old.to_numpy(), new["churn"].to_numpy())


def test_medians_count_negative_weights():
    rng = np.random.default_rng(0)
    # The rows of negative weight cancel the second bump, which leaves N(0, 1).
    X = np.r_[rng.normal(size=4000), rng.normal(3, size=6000)]
    weights = np.r_[np.ones(7000), -np.ones(3000)]
    change = run(X, rng.normal(1, size=2000), sample_weight=(weights, None)).columns["change"][0]
    before, after = map(float, change.partition("median")[2].split("->"))
    assert (before, after) == pytest.approx((0, 1), abs=0.15)


def test_each_correlation_is_what_its_label_says():
    rng = np.random.default_rng(0)
    X, Y = (pd.DataFrame(rng.normal(size=(2000, 3)), columns=[*"abc"]) for _ in range(2))
    for table in X, Y:
        table["b"] = (0.6 * table.a + 0.8 * table.b).mask(rng.random(2000) < 0.3)
    X["c"] = 1.0
    pairs = {row["columns"]: row for row in records(run(X, Y).pairs)}
    assert pairs["a", "b"]["features"] == ("a", "b")
    shown = pairs["a", "b"]["correlation_x"], pairs["a", "b"]["correlation_y"]
    assert shown == pytest.approx((X.a.corr(X.b), Y.a.corr(Y.b)), abs=0.01)
    assert np.isnan(pairs["a", "c"]["correlation_x"])
    Y["b"] = (0.6 * Y.a + 0.8 * rng.normal(size=2000)).mask(Y.a > 0.52)
    first = records(run(X[["a", "b"]], Y[["a", "b"]]).pairs)[0]
    assert first["features"] == ("a", "b missing")
    assert first["correlation_y"] == pytest.approx(Y.a.corr(Y.b.isna()), abs=0.02)


def test_a_change_of_unit_changes_no_pair():
    rng = np.random.default_rng(0)
    Z = rng.lognormal(size=(600, 3)).cumsum(axis=1)
    Z[rng.random(600) < 0.1, :2] = np.nan
    report = run(Z, rng.permutation(Z) * np.array([1 / 60, 1, 1]))
    assert (report.differing_columns, report.differing_pairs) == (["x0"], [])


def test_text_that_went_empty_is_called_that():
    X, Y = (
        pd.DataFrame({"c": rng.choice([*"abc"], 200)}) for rng in map(np.random.default_rng, (0, 1))
    )
    Y.loc[:99, "c"] = ""
    assert run(X, Y).columns["change"] == ["empty text: 0% -> 50.0%"]


@pytest.mark.parametrize(
    "cells",
    [
        lambda k: np.datetime64("9999-12-31") - 3 * k,
        lambda k: np.where(k > 1, np.datetime64("9999-12-31"), np.datetime64("2024-01-01") + k),
        lambda k: 1e18 + 128.0 * k,
        lambda k: 2**60 + k,
        lambda k: k.astype("m8[ns]"),
        lambda k: ["x" * 50_000 if own > 2 else str(own) + "y" for own in k.tolist()],
        lambda k: list(np.column_stack([k, -k])),
    ],
)
def test_any_column_can_be_drawn(cells):
    rng = np.random.default_rng(0)
    X, Y = (pd.DataFrame({"v": cells(rng.integers(top, size=100))}) for top in (2, 6))
    report = run(X, Y, n_resamples=39)
    assert report.differs
    assert len(str(report)) < 3000
    assert len(report.to_html()) < 30_000
    report.plot().canvas.draw()
    plt.close("all")


def test_a_blob_is_one_region_with_its_rows():
    X, Y = normal(1000, 2)
    Y = np.vstack([Y, 0.05 * X[:100] + [3, 3]])
    report = run(X, Y)
    (rows,) = report.regions["rows"]
    assert len(set(rows) & set(range(2000, 2100))) >= 95
    assert re.fullmatch(r"x0 >= 2\.\d+( and x1 >= 2\.\d+)?", report.regions["description"][0])
    np.testing.assert_array_equal(report.localizer.predict([[3, 3], [0, 0]]), [0, -1])


@pytest.mark.parametrize("seed", range(8))
def test_no_claim_is_stronger_than_the_verdict(seed):
    # So the chance of any false claim is that of a false verdict.
    rng = np.random.default_rng(seed)
    report = compare(mixed_table(rng, 90), mixed_table(rng, 20), n_resamples=39, random_state=seed)
    assert report.columns["pvalue"].min() >= report.pvalue <= report.pairs["pvalue"].min()
    assert report.differs or not len(report.regions["pvalue"])


def test_a_mixed_table_is_valid_over_all_labellings():
    Z = mixed_table(np.random.default_rng(0), 8)
    test = MultiTestAggregator(n_resamples=55, random_state=0)
    with rows_in_input_order():
        assert_valid([test.fit(Z, y).pvalue_ for y in labellings(8, 3)])


def test_designs_pass_through():
    X, Y = normal(200, 2)
    patient = np.arange(200) // 50
    paired = run(X, Y + 3, groups=(patient, patient))
    assert paired.verdict.startswith("No verdict")
    assert "all 16 permutations" in paired.localizer.summary()
    assert "of groups" in run(X, Y, calibration=Permutation(10)).localizer.summary()
    weighted = run(X, Y + np.array([0.5, 1]), sample_weight=(np.exp(X[:, 0] / 2), None))
    assert weighted.differing_columns == ["x1"]
    assert "Only shapes were compared" in weighted.verdict
    assert weighted.regions["excess"].max() > 0


def test_a_design_can_name_its_columns():
    rng, (X, Y) = np.random.default_rng(0), normal(200, 1)
    X, Y = (pd.DataFrame({"v": own[:, 0], "id": np.arange(200) // 10}) for own in (X, Y + 0.2))
    X["w"] = rng.random(200) + 0.5
    by_name = run(X, Y.assign(id=Y.id + 20), groups="id", sample_weight="w", ignore="id")
    by_value = run(X[["v"]], Y[["v"]], groups=(X.id, Y.id + 20), sample_weight=(X.w, None))
    assert (by_name.pvalue, by_name.columns["name"]) == (by_value.pvalue, ["v"])
    test = EnergyTest(random_state=0)
    pvalue = test.fit(X[["v"]], Y[["v"]], strata=(X.id, Y.id)).pvalue_
    assert test.fit(*pool(X[["id", "v"]], Y), strata="id").pvalue_ == pvalue
    with pytest.raises(ValueError, match="groups names the column 'w', but Y has"):
        run(X, Y, groups="w")


def test_a_yield_is_tested_only_if_it_is_given():
    X, Y = np.random.default_rng(0).exponential(size=(2, 2000))
    assert not run(X, Y[:400]).differs
    assert "Only n_expected" in run(X, Y[:400], sample_weight=(X * 0 + 0.1, None)).notes[0]
    report = run(X, Y[:400], n_expected=200)
    assert report.pvalue == pytest.approx(4 * poisson.sf(399, 200))
    assert report.findings["finding"] == ["400 rows where 200 are expected"]
    assert "in number" in report.verdict


def test_changed_columns_can_be_findings():
    X, Y = (pd.DataFrame(own, columns=[*"abcd"]) for own in normal(200, 4))
    Y = Y.drop(columns="a").assign(b="n/k", c=Y.c.astype(str), e=1)
    with pytest.raises(ValueError, match='schema="report"'):
        run(X, Y)
    report = run(X, Y, schema="report", tolerance=0.9)
    assert report.findings["finding"] == [
        "a: the column was dropped",
        "b: the column was retyped, number -> text",
        "c: the column was retyped, number -> text",
        "e: the column was added",
    ]
    assert (report.differs, report.equivalence) == (True, "different")
    assert report.pvalue == run(X[["c", "d"]], Y[["c", "d"]]).pvalue > 0.05
    assert run(X, Y.assign(d=Y.d + 1), schema="report").differing_columns == ["d"]


def test_effects_are_measured_within_strata():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], 1000)
    strata = rng.random(2000) < 0.3 + 0.4 * y
    report = run(rng.normal(3 * strata - 0.4 * y)[:, None], y, strata=strata)
    assert report.differing_columns == ["x0"]
    assert report.columns["change"][0].startswith("lower")
    assert report.effect_size < 0.05


def test_thinning_for_regions_keeps_groups_comparable(monkeypatch):
    monkeypatch.setattr("sk2st.report._subsets.MAX_ROWS", 800)
    X, Y = normal(3000, 1)
    report = run(X, Y[:300], groups=np.arange(3300) // 20, n_resamples=19)
    assert len(report.localizer.labels_) < 1300


def test_to_dict_is_strict_json():
    rng = np.random.default_rng(0)
    X, Y = mixed_table(rng, 200), mixed_table(rng, 200)
    Y["day"] += pd.Timedelta(days=5)
    report = run(X, Y)
    result = report.to_dict()
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert pickle.loads(pickle.dumps(run(X, Y))).to_dict() == result
    assert result["columns"][0]["name"] == "day"
    report.plot().canvas.draw()
    plt.close("all")
