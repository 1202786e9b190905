"""Labellings, p-values, and the designs that restrict what may be exchanged."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import binomtest, chisquare, norm

from sk2st import EnergyTest, KolmogorovSmirnovTest, MMDTest, MultiTestAggregator, Permutation
from sk2st.calibration._blocks import time_scales
from sk2st.samples._read import read_sample
from tests.rates import assert_level, assert_power


@pytest.mark.parametrize(
    ("design", "count"),
    [
        ({}, 70),
        ({"strata": [0, 0, 1, 1, 0, 1, 1, 1]}, 3 * 10),
        ({"groups": [0, 0, 1, 2, 3, 3, 4, 4]}, 10),
        ({"groups": ([0, 0, 1, 2], [0, 1, 1, 2])}, 2**3),
    ],
)
def test_draws_are_uniform_over_the_listed_labellings(design, count):
    sample = read_sample(np.arange(4.0), np.arange(4.0), seed=0, **design)
    scheme = sample.exchange()
    listed = scheme.listed(range(count)).T
    drawn, times = np.unique(scheme.draw(0, range(50_000)).T, axis=0, return_counts=True)
    assert scheme.count == count == len(drawn)
    np.testing.assert_array_equal(listed[0], sample.labels)
    np.testing.assert_array_equal(np.unique(listed, axis=0), drawn)
    assert chisquare(times).pvalue > 1e-3


def test_a_labelling_depends_on_its_index_alone():
    scheme = read_sample(np.arange(40.0), np.arange(30.0), seed=0).exchange()
    np.testing.assert_array_equal(
        scheme.draw(1, range(99))[:, 37:50], scheme.draw(1, range(37, 50))
    )


def test_results_follow_from_the_null_distribution():
    X, Y = np.random.default_rng(0).normal(size=(2, 50, 2))
    test = MMDTest(random_state=0).fit(X, Y + 0.2)
    null, above = test.null_distribution_, int((test.null_distribution_ >= test.statistic_).sum())
    assert (len(null), test.pvalue_) == (999, (1 + above) / 1000)
    assert test.zscore_ == pytest.approx(norm.isf(test.pvalue_))
    assert test.pvalue_interval_ == pytest.approx(tuple(binomtest(above, 999).proportion_ci()))
    assert test.score() == pytest.approx((test.statistic_ - null.mean()) / null.std(), rel=1e-3)


def test_the_floor_is_named_and_the_score_passes_it():
    X, Y = np.random.default_rng(0).normal(size=(2, 50, 2))
    near, far = (MMDTest(n_resamples=99, random_state=0).fit(X, Y + shift) for shift in (1, 10))
    assert near.pvalue_ == far.pvalue_ == far.min_pvalue_ == 0.01
    assert far.score() > near.score() > 10
    assert all(words in far.summary() for words in ("floor", "n_resamples", "splitting"))


@pytest.mark.parametrize("own_ids", [False, True])
def test_four_patients_give_sixteen_labellings(own_ids):
    X, Y = np.random.default_rng(0).normal(size=(2, 40, 2))
    patient = np.arange(40) // 10
    groups = (patient, patient + 4 * own_ids)
    test = EnergyTest().fit(X, Y + 3, groups=groups, strata=(patient, patient))
    assert len(test.null_distribution_) == 15
    # Swapping all four pairs gives the same distance, so two labellings tie at the top.
    assert test.pvalue_ == test.min_pvalue_ == 2 / 16
    assert "all 16 permutations" in test.summary()
    assert "floor for this design is p = 0.125" in test.summary()


def grouped(shift, sizes):
    def pvalue(rng, seed):
        groups = np.repeat(np.arange(40), sizes(rng))
        Z = rng.normal(size=(40, 1))[groups] + rng.normal(size=(len(groups), 1))
        y = groups >= 20
        test = MMDTest(n_resamples=99, n_components=16, random_state=seed)
        return test.fit(Z + shift * y[:, None], y, groups=groups).pvalue_

    return pvalue


def test_level_of_uneven_groups():
    assert_level(grouped(0, lambda rng: rng.integers(2, 16, 40)))


@pytest.mark.parametrize("sizes", [lambda rng: 25, lambda rng: rng.integers(5, 40, 40)])
def test_power_with_groups(sizes):
    assert_power(grouped(1.3, sizes), 0.8)


def test_strata_remove_a_confounder():
    strata = np.repeat([0, 1], [60, 20]), np.repeat([0, 1], [10, 30])

    def pvalue(rng, seed, **design):
        X, Y = (np.round(rng.normal(2.0 * stratum)) for stratum in strata)
        return EnergyTest(n_resamples=99, random_state=seed).fit(X, Y, **design).pvalue_

    assert_power(pvalue, 0.9)
    assert_level(lambda rng, seed: pvalue(rng, seed, strata=strata))


@pytest.mark.parametrize("test", [KolmogorovSmirnovTest(), MMDTest(), MultiTestAggregator()])
def test_a_shift_against_the_confounder_is_seen(test):
    y = np.repeat([0, 1], 150)

    def pvalue(rng, seed):
        strata = rng.random(300) < 0.3 + 0.4 * y
        Z = np.round(rng.normal(3 * strata - 0.9 * y), 1)[:, None]
        return test.set_params(n_resamples=39, random_state=seed).fit(Z, y, strata=strata).pvalue_

    assert_power(pvalue, 0.9, 20)


def autoregressive(rng, shape, coefficient=0.95):
    return lfilter([1], [1, -coefficient], rng.normal(size=shape))[..., 200:]


def test_blocks_span_a_weak_dependence_that_lasts_long():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(5000, 1))
    days = noise + np.repeat(rng.normal(0, 0.3, (100, 1)), 50, axis=0)
    assert (time_scales([days])[1], time_scales([noise])[1]) == (32, 0)


def test_autocorrelation_time():
    series = autoregressive(np.random.default_rng(0), (2, 50_000), 0.9)
    assert time_scales(list(series[..., None]))[0] == pytest.approx(1.9 / 0.1, rel=0.15)


def test_blocks():
    def pvalue(shift):
        test = EnergyTest(calibration=Permutation("auto"), n_resamples=99, n_components=8)

        def run(rng, seed):
            X, Y = autoregressive(rng, (2, 2200))
            return test.set_params(random_state=seed).fit(X, Y + shift).pvalue_

        return run

    assert_level(pvalue(0))
    assert_power(pvalue(3), 0.8)


@pytest.mark.parametrize("test", [MMDTest(), MultiTestAggregator(MMDTest(), {"bandwidth": [1, 2]})])
def test_progress_bars(capsys, test):
    test.set_params(verbose=1).fit(*np.random.default_rng(0).normal(size=(2, 100, 2)))
    assert "100%" in capsys.readouterr().err


def test_import_loads_nothing_heavy():
    heavy = "{'numba', 'pynndescent', 'torch', 'dask', 'matplotlib'}"
    subprocess.run(
        [sys.executable, "-c", f"import sys, sk2st; assert not {heavy} & set(sys.modules)"],
        check=True,
    )
