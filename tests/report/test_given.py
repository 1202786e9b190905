import numpy as np
import pandas as pd
import pytest

from sk2st import compare
from tests.rates import assert_level, assert_power
from tests.reports import mixes, pvalue_given


def run(X, Y, given, **options):
    return compare(X, Y, given=given, n_resamples=199, random_state=0, **options)


@pytest.mark.parametrize(("name", "sizes"), [("curved", (300, 300)), ("tied", (600, 100))])
def test_a_change_of_mix_alone_holds_the_level(name, sizes):
    assert_level(lambda rng, seed: pvalue_given(*mixes(name, rng, *sizes), seed, 39), level=0.2)


def test_groups_hold_the_level():
    groups = np.arange(600) // 20

    def pvalue(rng, seed):
        Z = pd.concat(mixes("linear", rng, 300, 300))
        Z["v"] += rng.normal(size=30)[groups]
        return pvalue_given(Z[:300], Z[300:], seed, 39, groups=groups)

    assert_level(pvalue, 100, level=0.3)


def test_a_small_shift_of_an_outcome_is_found():
    def pvalue(rng, seed):
        X, Y = mixes("linear", rng, 1000, 1000)
        return pvalue_given(X, Y.assign(v=Y.v + 0.25), seed, 99)

    assert_power(pvalue, 0.9, trials=20)


def test_it_parts_the_mix_from_the_behaviour():
    X, Y = mixes("linear", np.random.default_rng(0), 2000, 2000)
    assert "v" in compare(X, Y, n_resamples=39).differing_columns
    report = run(X, Y, "g", tolerance=0.2)
    assert (report.differs, report.mix.differing_columns) == (False, ["g"])
    assert (report.effect_interval[0], report.equivalence) == (0, "equivalent")
    report = run(X, Y.assign(v=Y.v - 0.5), ["g"])
    assert report.differing_columns == ["v"]
    text, _, amount = report.findings["finding"][0].removesuffix(" on average").rpartition(" ")
    assert (text, float(amount)) == ("v: lower by about", pytest.approx(0.5, abs=0.1))
    assert report.to_dict()["mix"]["differs"]
    assert "weighted to one mix" in report.to_html()


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (lambda Y: {"v": 2 * Y.v - 2 * Y.g}, "v: wider"),
        (lambda Y: {"v": Y.v + 0.5 * (Y.g - 0.5)}, "v: rises more with 'g'"),
        (lambda Y: {"noise": Y.noise.mask(Y.index % 10 == 0)}, "noise: missing: 0% -> "),
        (lambda Y: {"noise": 0.8 * Y.noise + 0.6 * (Y.v - 2 * Y.g)}, "v and noise: correlation"),
    ],
)
def test_it_says_what_changed(change, text):
    X, Y = mixes("linear", np.random.default_rng(0), 1000, 1000)
    assert run(X, Y.assign(**change(Y)), "g").findings["finding"][0].startswith(text)


def test_categories_weights_pairs_and_arrays():
    rng = np.random.default_rng(0)
    X, Y = mixes("mixed", rng, 1500, 1500)
    assert not run(X, Y, ["g_site", "g_age"]).differs
    assert run(X, Y.assign(visits=Y.visits + 1), ["g_site", "g_age"]).differing_columns == [
        "visits"
    ]
    X, Y = (own.to_numpy() for own in mixes("linear", rng, 1500, 1500))
    # Weighting X's noise by exp(x) moves its mean to 1.
    moved, weights = Y + np.array([0, 0, 0.5]), (np.exp(0.5 * X[:, 2]), None)
    assert run(X, moved, 0).differing_columns == ["x2"]
    assert not run(X, moved, 0, sample_weight=weights).differs
    donor = np.arange(1500) // 100
    X, Y = (own + np.outer(5 * np.sin(donor), [0, 0, 1]) for own in (X, moved))
    assert run(X, Y, 0, groups=(donor, donor)).differing_columns == ["x2"]


def test_it_refuses_without_overlap_and_reports_what_lies_outside():
    X, Y = mixes("linear", np.random.default_rng(0), 1000, 1000)
    with pytest.raises(ValueError, match="hardly overlap in 'g'"):
        run(X, Y.assign(g=Y.g + 8), "g")
    X["site"], Y["site"] = "old", np.where(Y.index < 300, "new", "old")
    report = run(X, Y.assign(v=Y.v + 9 * (Y.site == "new")), ["g", "site"])
    assert not report.differs
    assert "and 30." in report.notes[-1]


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ("age", {}, "given names 'age'"),
        (["g", "v", "noise"], {}, "every column"),
        ("g", {"calibration": "splitting"}, "calibration of its own"),
        ("g", {"n_expected": 100}, "together with n_expected"),
    ],
)
def test_bad_arguments(given, options, message):
    with pytest.raises(ValueError, match=message):
        run(*mixes("linear", np.random.default_rng(0), 100, 100), given, **options)
