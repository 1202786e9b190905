"""Rows that are bundled into units give the rows' statistic, and an exact p-value."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

import sk2st
from sk2st import Design, EnergyTest, MultiTestAggregator, Permutation, ShiftTest, default_tests
from sk2st.design._units import bundle
from sk2st.samples._read import read_sample
from tests.problems import mixed_table
from tests.rates import assert_level, assert_power

DESIGNS = {
    "rows": lambda rng, y: {},
    "groups": lambda rng, y: {"groups": y + 2 * np.cumsum(rng.random(len(y)) < 0.3)},
    "unlike strata": lambda rng, y: {"strata": rng.random(len(y)) < 0.3 + 0.3 * y},
}


@pytest.mark.parametrize("sizes", [(700, 500), (30_000, 40), (1000, 100_000)])
@pytest.mark.parametrize("n_strata", [1, 3])
def test_units_hold_one_label_and_those_that_move_are_alike(sizes, n_strata):
    rng, labels = np.random.default_rng(0), np.repeat(np.uint8([0, 1]), sizes)
    strata = rng.integers(n_strata, size=len(labels))
    units, observed, scheme = bundle(Design(labels, strata=strata).exchange(), rng)
    np.testing.assert_array_equal(observed[units.of_row], labels)
    drawn = scheme.draw(0, range(50))
    assert np.ptp(drawn, axis=1).mean() > 0.2
    for stratum in range(n_strata):
        counts = np.bincount(units.of_row[strata == stratum], minlength=len(drawn)) @ drawn
        assert (counts == labels[strata == stratum].sum()).all()


@pytest.mark.parametrize("copies", [False, True])
@pytest.mark.parametrize("design", DESIGNS)
def test_units_give_the_values_of_their_rows(design, copies):
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [1500, 900])
    table = mixed_table(rng, len(y)).assign(a=rng.normal(size=len(y)))
    table["b"] = table.a + rng.normal(size=len(y))
    sample = read_sample(table, y, seed=0, **DESIGNS[design](rng, y))
    sample = replace(sample, copies=rng.integers(1, 4, len(y))) if copies else sample
    test = MultiTestAggregator().procedure().prepare(sample, 0)
    units, _, scheme = bundle(sample.exchange(), rng)
    labels = scheme.draw(0, range(40))
    by_unit, by_row = test.of_labels.of_units(units)(labels), test.evaluate(labels[units.of_row])
    np.testing.assert_allclose(by_unit, by_row, rtol=2e-3, atol=2e-3)


def test_a_member_without_units_gets_the_labels_of_the_rows():
    X, Y = np.random.default_rng(0).normal(size=(2, 600, 2))
    scan = MultiTestAggregator([*default_tests(), EnergyTest()], n_resamples=39).fit(X, Y)
    expected = EnergyTest(n_resamples=0).fit(X, Y).statistic_
    assert scan.results_["statistic"][-1] == pytest.approx(expected, rel=1e-4)


def tied(rng, n):
    Z = rng.normal(size=(n, 2))
    return np.where(Z > 1.5, np.round(Z), 0)


@pytest.mark.parametrize("sizes", [(2000, 400), (12_000, 30)])
@pytest.mark.parametrize("design", DESIGNS)
def test_level_on_tied_and_unbalanced_rows(design, sizes):
    y = np.repeat([0, 1], sizes)
    # Groups of two rows in either sample.
    given = {"groups": np.arange(len(y)) // 2} if design == "groups" else None

    def pvalue(rng, seed):
        test = ShiftTest(n_resamples=39, random_state=seed)
        return test.fit(tied(rng, len(y)), y, **given or DESIGNS[design](rng, y)).pvalue_

    assert_level(pvalue)


def test_level_where_one_sample_has_the_copies():
    def pvalue(rng, seed):
        sample = read_sample(tied(rng, 2000), Y=tied(rng, 400), seed=seed)
        copies = 1 + sample.labels * rng.poisson(1, len(sample))
        procedure, sample = ShiftTest().procedure(), replace(sample, copies=copies)
        return procedure.calibrate(Permutation(), sample, 39, seed).pvalue.value

    assert_level(pvalue)


def test_units_keep_the_power_of_a_z_test():
    def pvalue(rng, seed):
        X, Y = rng.normal(size=(2, 5000))
        return ShiftTest(n_resamples=199, random_state=seed).fit(X, Y + 0.056).pvalue_

    # That is 2.8 standard errors.
    assert_power(pvalue, 0.8, trials=300)


def test_splitting_reaches_the_normal_tail_on_units():
    X, Y = np.random.default_rng(0).normal(size=(2, 4000))
    X, Y = X - X.mean(), Y - Y.mean() + 5 * (2 / 4000) ** 0.5
    test = ShiftTest(calibration="splitting", random_state=0).fit(X, Y)
    assert test.zscore_ == pytest.approx(norm.isf(2 * norm.sf(5)), abs=0.6)


@pytest.mark.parametrize(
    "cls",
    [sk2st.AndersonDarlingTest, sk2st.KolmogorovSmirnovTest, sk2st.MoranTest, sk2st.SlicedTest],
)
@pytest.mark.parametrize("strata", [None, np.arange(1500) % 2])
def test_a_sweep_over_bundles_equals_that_over_their_rows(cls, strata, monkeypatch):
    monkeypatch.setattr("sk2st.univariate._sweep._MANY_ROWS", 1000)
    Z = np.random.default_rng(0).normal(size=(1500, 2)).round(1)
    test = (
        cls(random_state=0)
        .procedure()
        .prepare(read_sample(Z[:900], Y=Z[900:], strata=strata, seed=0), 0)
    )
    units, _, scheme = bundle(test.sample.scheme(), np.random.default_rng(0))
    labels = scheme.draw(0, range(8))
    assert len(test.relabelling(0)[1]) < 1000
    np.testing.assert_allclose(
        test.of_labels.of_units(units)(labels), test.of_labels(labels[units.of_row])
    )
