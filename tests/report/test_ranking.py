import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.stats import norm
from sklearn.datasets import load_digits

from sk2st import EnergyTest, MultiTestAggregator, compare_many
from sk2st.base._chain import procedure_of
from sk2st.report._compare_many import Yardstick
from sk2st.report._ranking import Ranking
from tests.problems import mixed_table
from tests.rates import assert_level

X, A, B, C = np.random.default_rng(0).normal(size=(4, 300, 3))


def test_ranking_uses_one_scale():
    ranking = compare_many(X, {"far": C + 10, "same": A, "$\\near$": B + 0.5}, random_state=0)
    assert ranking["name"] == ["same", "$\\near$", "far"]
    assert ranking["low"][0] < 0 < ranking["high"][0] < ranking["low"][1]
    assert ranking.baseline["low"] < 0 < ranking.baseline["high"]
    assert ranking["adjusted_pvalue"][1:].tolist() == ranking["pvalue"][1:].tolist() == [0.003] * 2
    assert ranking["finding"][0] == ""
    assert "higher" in ranking["finding"][2]
    assert ranking.pvalue_closer("same", "$\\near$") < 0.01
    assert "real against real" in str(ranking)
    assert "real against real" in ranking._repr_html_()
    assert json.dumps(ranking.to_dict(), allow_nan=False)
    ranking.plot().figure.canvas.draw()
    plt.close("all")
    with pytest.raises(ValueError, match="one statistic"):
        compare_many(X, [A, B], MultiTestAggregator())


def test_a_statistic_depends_on_neither_the_others_nor_the_seed():
    alone = compare_many(X, [B + 0.5], n_resamples=19, random_state=0)
    among = compare_many(X, [100 * C, B + 0.5], n_resamples=19, random_state=1)
    assert among["statistic"][0] == pytest.approx(alone["statistic"][0], rel=1e-4)


def test_faint_noise_is_closer_than_scrambled_pixels():
    rng = np.random.default_rng(0)
    images = np.pad(rng.permutation(load_digits().images), [(0, 0), (2, 2), (2, 2)])
    real, other = np.split(15 * images.reshape(-1, 144)[:1000], 2)
    candidates = {"scrambled": rng.permuted(other, axis=0), "noisy": rng.normal(other, 2)}
    assert compare_many(real, candidates, n_resamples=1)["name"] == ["noisy", "scrambled"]


def test_copies_are_pointed_out():
    wide, fresh = np.random.default_rng(0).normal(size=(2, 500, 10))
    candidates = {
        "exact": wide[::-1],
        "noisy": wide + fresh / 100,
        "fifth": np.r_[wide[:100], fresh[100:]],
        "narrow": fresh / 10,
    }
    with pytest.warns(UserWarning, match="copies the reference") as caught:
        ranking = compare_many(wide, candidates, n_resamples=19, random_state=0)
    assert (len(caught), ranking["name"][-1]) == (3, "exact")
    copied = dict(zip(ranking["name"], ranking["copied"], strict=True))
    assert copied == pytest.approx({"exact": 1, "noisy": 1, "fifth": 0.2, "narrow": 0}, abs=0.02)


def test_rows_that_are_equal_by_nature_are_no_copies():
    rng = np.random.default_rng(0)
    for draw in lambda: rng.integers(3, size=(400, 4)), lambda: mixed_table(rng, 400):
        assert not compare_many(draw(), [draw()], n_resamples=19, random_state=0)["copied"][0]


def measures(reference, candidates, seed):
    yardstick = Yardstick.of(procedure_of(EnergyTest()), reference, seed)
    return [yardstick.measure(yardstick.tested, own, 1) for own in candidates]


def test_intervals_cover_the_truth():
    # The energy distance between N(0, 1) and N(1, 1).
    truth = 2 * (norm(1, 2**0.5).expect(abs) - 2 / np.pi**0.5)

    def missed(rng, seed):
        X, Y = rng.normal(size=(2, 80, 1))
        (measure,) = measures(X, [Y + 1], seed)
        return float(abs(measure.statistic - truth) < measure.margin)

    assert_level(missed, 300)


def test_equally_distant_candidates_hold_the_level():
    def pvalue(rng, seed):
        X, A, B = (rng.normal(size=(n, 1)).round() for n in (150, 40, 80))
        found = measures(X, [A + 1, B - 1], seed)
        table = {"name": [0, 1], "statistic": [own.statistic for own in found]}
        return Ranking(table, {}, [], np.array([own.halves for own in found])).pvalue_closer(0, 1)

    assert_level(pvalue, level=0.2)


def test_a_finding_that_the_statistic_misses_is_explained_and_a_bad_candidate_is_named(tmp_path):
    X, Y = np.random.default_rng(0).normal(size=(2, 400, 2))
    ranking = compare_many(X.round(1), {"unrounded": Y}, n_resamples=99, random_state=0)
    assert "whatever its p-value" in " ".join(str(ranking).split())
    assert ranking.to_html(tmp_path / "page.html") == (tmp_path / "page.html").read_text("utf-8")
    with pytest.raises(ValueError, match="candidate 'narrow'"):
        compare_many(X, {"narrow": Y[:, :1]})


def test_large_samples_take_landmarks_and_keep_the_scale(monkeypatch):
    X, Y = np.random.default_rng(0).normal(size=(2, 1200, 3))
    exact = compare_many(X, [Y + 0.3], n_resamples=19, random_state=0)["statistic"]
    monkeypatch.setattr("sk2st.report._compare_many._MANY_ROWS", 1000)
    monkeypatch.delattr("sk2st.kernel._base.ExactDiscrepancy")
    first, second = (compare_many(X, [Y + 0.3], n_resamples=19, random_state=s) for s in (0, 1))
    np.testing.assert_allclose(first["statistic"], exact, rtol=0.01)
    np.testing.assert_allclose(first["statistic"], second["statistic"], rtol=1e-4)
