import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.integrate import quad
from scipy.stats import norm

from sk2st import EnergyTest, MultiTestAggregator, Permutation, compare, compare_many, pool
from tests.problems import mixed_table
from tests.rates import assert_level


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
    assert changes["kind"] == "new: 0.0% → 15.0%"
    assert changes["mass"].startswith("missing")
    assert "empty (void)" in str(report)


@pytest.mark.parametrize("library", [pd, pl])
def test_identifiers_and_timestamps_are_named_and_can_be_ignored(library):
    times = np.datetime64("2024-01-01", "us") + np.arange(200) * np.timedelta64(1, "h")
    table = library.DataFrame({"id": np.arange(200), "at": times, "v": normal(200, 1)[0, :, 0]})
    text = " ".join(str(run(table[:100], table[100:])).split())
    assert "'id' looks like an identifier" in text
    assert "'at' looks like a timestamp" in text
    assert not run(table[:100], table[100:], ignore=["id", "at"]).differs
    with pytest.raises(ValueError, match=r"ignore names \['ID'\]"):
        run(table[:100], table[100:], ignore="ID")


def test_a_blob_is_one_region_with_its_rows():
    X, Y = normal(1000, 2)
    Y = np.vstack([Y, 0.05 * X[:100] + [3, 3]])
    report = run(X, Y)
    (rows,) = report.regions["rows"]
    assert len(set(rows) & set(range(2000, 2100))) >= 95
    np.testing.assert_array_equal(report.localizer.predict([[3, 3], [0, 0]]), [0, -1])


@pytest.mark.parametrize("n", [500, 5000])
def test_effect_size_is_the_divergence_at_any_size(n):
    def integrand(x):
        return norm.pdf(x) * np.log2(2 * norm.pdf(x) / (norm.pdf(x) + norm.pdf(x - 1)))

    X, Y = normal(n, 3)
    Y[:, 0] += 1
    assert run(X, Y).effect_size == pytest.approx(quad(integrand, -9, 9)[0], abs=0.04)


def test_under_the_null_it_claims_anything_at_the_level():
    def least_claim(rng, seed):
        report = compare(
            mixed_table(rng, 90), mixed_table(rng, 20), n_resamples=39, random_state=seed
        )
        claims = report.columns["pvalue"], report.pairs["pvalue"], report.regions["pvalue"]
        return min(report.pvalue, *np.concatenate(claims))

    assert_level(least_claim, 100)


def test_designs_pass_through():
    X, Y = normal(200, 2)
    patient = np.arange(200) // 50
    paired = run(X, Y + 3, groups=(patient, patient))
    assert paired.verdict.startswith("No verdict")
    assert "all 16 permutations" in paired.localizer.summary()
    assert "of groups" in run(X, Y, calibration=Permutation(10)).localizer.summary()
    weighted = run(X, Y + np.array([0.5, 1]), sample_weight=(np.exp(X[:, 0] / 2), None))
    assert (weighted.differing_columns, weighted.localizer) == (["x1"], None)
    assert len(weighted.plot().axes) == 3


def test_effects_are_measured_within_strata():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], 1000)
    strata = rng.random(2000) < 0.3 + 0.4 * y
    report = run(rng.normal(3 * strata - 0.4 * y)[:, None], y, strata=strata)
    assert report.differing_columns == ["x0"]
    assert report.columns["change"][0].startswith("lower")
    assert report.effect_size < 0.05


def test_thinning_for_regions_keeps_groups_comparable(monkeypatch):
    monkeypatch.setattr("sk2st.report._compare.MAX_LOCALIZED", 800)
    X, Y = normal(3000, 1)
    report = run(X, Y[:300], groups=np.arange(3300) // 20, n_resamples=19)
    assert len(report.localizer.labels_) < 1300


def test_users_text_stays_text():
    name, level = "<script>$\\nosuch$\x1b[31m", "<b>$\\nosuch$"
    X, Y = pd.DataFrame({name: ["a", level] * 40}), pd.DataFrame({name: [level] * 80})
    report = run(X, Y)
    assert "<script>" not in report._repr_html_()
    assert "&lt;script&gt;" in report._repr_html_()
    assert "\x1b" not in str(report)
    with pytest.warns(UserWarning, match="Glyph"):
        report.plot().canvas.draw()
    plt.close("all")


def test_to_dict_is_strict_json():
    rng = np.random.default_rng(0)
    X, Y = mixed_table(rng, 200), mixed_table(rng, 200)
    Y["day"] += pd.Timedelta(days=30)
    report = run(X, Y)
    result = report.to_dict()
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert result["columns"][0]["name"] == "day"
    report.plot().canvas.draw()
    plt.close("all")


def test_ranking_uses_one_scale():
    (X, A), (B, C) = normal(300, 3), normal(300, 3, 1)
    ranking = compare_many(X, {"far": C + 10, "same": A, "near": B + 0.5}, random_state=0)
    assert ranking["name"] == ["same", "near", "far"]
    assert ranking["low"][0] < 0 < ranking["high"][0] < ranking["low"][1]
    np.testing.assert_allclose(ranking["pvalue"][1:], 0.003)
    assert "adjusted p" in str(ranking)
    assert json.dumps(ranking.to_dict(), allow_nan=False)
    with pytest.raises(ValueError, match="one statistic"):
        compare_many(X, [A, B], MultiTestAggregator())


def test_ranking_intervals_cover_the_truth():
    # The energy distance between N(0, 1) and N(1, 1).
    truth = 2 * (norm(1, 2**0.5).expect(abs) - 2 / np.pi**0.5)

    def missed(rng, seed):
        X, Y = rng.normal(size=(2, 80))
        ranking = compare_many(X, [Y + 1], EnergyTest(), n_resamples=1, random_state=seed)
        return float(ranking["low"][0] < truth < ranking["high"][0])

    assert_level(missed, 100)
