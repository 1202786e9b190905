from contextlib import ExitStack

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, kstest, norm, uniform
from sklearn.preprocessing import StandardScaler

from sk2st import BaseTwoSampleTest, EnergyTest, KolmogorovSmirnovTest, Statistic, make_pipeline
from sk2st.power import (
    DEFORMATIONS,
    RejectionRate,
    deform,
    estimate_power,
    least_deformation,
    pvalue_to_zscore,
    required_rows,
    sensitivity_table,
    type_one_error,
    zscore_to_pvalue,
)


class MeanGap(Statistic):
    def __init__(self, z):
        self.z = z

    def __call__(self, labels):
        return np.array([[self.z[in_y].mean() - self.z[~in_y].mean()] for in_y in labels.T == 1])

    def limit(self, observed, n_x, n_y):
        return norm.logsf(observed / np.sqrt(1 / n_x + 1 / n_y))


class ZTest(BaseTwoSampleTest):
    """The one-sided test of a mean at unit variance, whose power is known exactly."""

    def _bind(self, state, rows):
        return MeanGap(rows.values[:, 0])


Z_TEST = ZTest(calibration="asymptotic")
QUICK = EnergyTest(n_resamples=19)


def normal(mean=0.0):
    return lambda n, rng: rng.normal(mean, size=n)


def correlated(n, rng):
    return rng.normal(size=(n, 1)) + 0.1 * rng.normal(size=(n, 3))


def test_conversions():
    assert pvalue_to_zscore([0.5, 1.35e-3, 2.8665e-7]) == pytest.approx([0, 3, 5], abs=1e-4)
    assert pvalue_to_zscore(zscore_to_pvalue(30)) == pytest.approx(30)
    for convert, value in [(pvalue_to_zscore, 1.5), (zscore_to_pvalue, np.nan)]:
        with pytest.raises(ValueError, match="must"):
            convert(value)


@pytest.mark.parametrize("count", [0, 7, 30])
def test_interval_equals_scipy(count):
    rate = RejectionRate(np.where(np.arange(30) < count, 0.05, 0.051))
    assert rate.interval == pytest.approx(tuple(binomtest(count, 30).proportion_ci()))


def test_power_and_its_curve_equal_theory():
    rate = estimate_power(Z_TEST, norm(), normal(0.5), (60, 30), n_trials=400, random_state=0)
    curve = rate.curve([0, 1, 2, 3])
    exact = norm.sf(curve.zscores - 0.5 * np.sqrt(20))
    assert (abs(curve.power - exact) <= 3.3 * np.sqrt(exact * (1 - exact) / 400)).all()
    assert ((curve.low <= curve.power) & (curve.power <= curve.high)).all()
    assert rate.rate == rate.curve([norm.isf(0.05)]).power[0]


def test_null_pvalues_are_uniform():
    error = type_one_error(Z_TEST, normal(), 10, n_trials=300, random_state=0)
    assert kstest(error.pvalues, uniform.cdf).pvalue > 1e-3


def test_a_table_gives_disjoint_rows():
    # Only samples that share no row have a gap of means that is never zero.
    rows = 2.0 ** np.arange(4) / 100
    assert 0.5 not in type_one_error(Z_TEST, rows, 2, n_trials=50).pvalues
    assert 0.5 not in estimate_power(Z_TEST, rows, rows, 2, n_trials=50).pvalues
    with pytest.raises(ValueError, match="without replacement"):
        type_one_error(Z_TEST, rows, 3)


def test_frames_and_pipelines():
    frame = pd.DataFrame(correlated(200, np.random.default_rng(0)), columns=[*"abc"])
    pipeline, few = make_pipeline(StandardScaler(), QUICK), {"n_trials": 5, "random_state": 0}
    assert estimate_power(pipeline, frame, frame[[*"cab"]] + 3, 20, **few).rate == 1
    assert estimate_power(pipeline, frame, ("shuffle", 1), 100, **few).rate == 1
    assert not hasattr(QUICK, "statistic_")


def test_the_floor_is_reported_and_ends_the_curve():
    rate = estimate_power(QUICK, normal(), normal(5), 20, level=0.01, n_trials=3)
    assert "cannot fall below 0.05" in str(rate)
    assert (rate.curve().zscores[-1], rate.curve().power[-1]) == (pytest.approx(1.645, 1e-3), 1)
    with pytest.raises(ValueError, match="Raise its n_resamples"):
        required_rows(QUICK, normal(), normal(5), level=0.01, n_trials=3)


@pytest.mark.parametrize("backend", ["threading", "loky", "dask"])
def test_any_backend_gives_the_same_pvalues(backend):
    def run(n_jobs):
        return estimate_power(
            QUICK, norm(), norm(0.3), 20, n_trials=25, random_state=0, n_jobs=n_jobs
        )

    with ExitStack() as stack:
        if backend == "dask":
            distributed = pytest.importorskip("distributed")
            stack.enter_context(distributed.Client(processes=False, dashboard_address=None))
        stack.enter_context(joblib.parallel_config(backend))
        shared = run(2).pvalues
    np.testing.assert_array_equal(shared, run(1).pvalues)
    assert len(set(shared)) > 5


@pytest.mark.parametrize(("shift", "ratio"), [(0.3, 1), (0.6, 2.5)])
def test_required_rows_equal_theory(shift, ratio):
    exact = (1 + 1 / ratio) * ((norm.isf(0.05) + norm.isf(0.2)) / shift) ** 2
    rows = required_rows(Z_TEST, normal(), normal(shift), ratio=ratio, n_trials=150, random_state=0)
    assert rows.interval[0] < exact < rows.interval[1]
    assert rows.value == pytest.approx(exact, rel=0.3)
    assert isinstance(rows.value, int)


def test_least_deformation_equals_theory():
    exact = (norm.isf(0.05) + norm.isf(0.2)) * np.sqrt(2 / 50)
    least = least_deformation(
        Z_TEST, normal(), lambda X, size, rng: X + size, 50, n_trials=150, random_state=0
    )
    assert least.interval[0] < exact < least.interval[1]
    assert least.value == pytest.approx(exact, rel=0.15)


def test_searches_end_at_their_limits():
    table = np.random.default_rng(0).normal(size=300)
    never = required_rows(Z_TEST, table, None, ratio=2, n_trials=20, random_state=0)
    assert (never.value, max(never.rates)) == (np.inf, 100)
    assert "not reached by 100" in str(never)
    assert required_rows(Z_TEST, normal(), normal(9), n_trials=5).value == 8


@pytest.mark.parametrize("name", DEFORMATIONS)
def test_a_deformation_of_size_zero_changes_nothing(name):
    X = correlated(30, np.random.default_rng(0))
    X.flags.writeable = False
    np.testing.assert_array_equal(deform(X, name, 0), X)
    first, second = (deform(X, name, 0.5, random_state=1) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert not np.allclose(first, X)


def test_deformations_follow_their_definitions():
    X = np.random.default_rng(0).normal(size=(200, 300))
    Y = {name: deform(X, name, 0.25, random_state=0) for name in DEFORMATIONS}
    draws = [
        ((Y["shift"] - X)[0], uniform(-0.25, 0.5)),
        (Y["scale"].std(axis=0) / X.std(axis=0), uniform(1, 0.25)),
        ((Y["gaussian_noise"] - X).ravel(), norm(0, 0.25)),
        ((Y["uniform_noise"] - X).ravel(), uniform(-0.25, 0.5)),
    ]
    assert min(kstest(values, law.cdf).pvalue for values, law in draws) > 1e-4
    assert np.ptp(Y["shift"] - X, axis=0).max() < 1e-12
    np.testing.assert_allclose(Y["scale"].mean(axis=0), X.mean(axis=0))
    np.testing.assert_array_equal(np.sort(Y["shuffle"], axis=0), np.sort(X, axis=0))
    assert (Y["shuffle"] != X).any(axis=1).sum() == 50
    np.testing.assert_allclose(Y["power_up"], X * abs(X) ** 0.25)
    np.testing.assert_allclose(Y["power_down"], X / abs(X) ** 0.25)


def test_sensitivity_table_shows_what_a_test_misses():
    tests = {"KS": KolmogorovSmirnovTest(n_resamples=19), "energy": QUICK}
    options = {"n_rows": 100, "n_trials": 15, "random_state": 0}
    table = sensitivity_table(tests, correlated, {"shuffle": ("shuffle", 1)}, **options)
    assert (table.power > 0.5).tolist() == [[False, False], [False, True]]
    alone = estimate_power(QUICK, correlated, None, **options)
    np.testing.assert_array_equal(table.rates["energy", "none"].pvalues, alone.pvalues)
    assert pd.DataFrame(table.results).shape == (4, 5)
    assert str(table).splitlines()[2].split()[::2] == ["energy", "1.00"]
    every = sensitivity_table([QUICK], correlated, 0.5, 10, n_trials=1)
    assert (every.tests, every.alternatives) == ([repr(QUICK)], ["none", *DEFORMATIONS])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: type_one_error(QUICK, norm(), 10, level=5), "level is a share"),
        (lambda: type_one_error(QUICK, norm(), 1), "n_rows"),
        (lambda: type_one_error(QUICK, norm(), 10, n_trials=0), "n_trials"),
        (lambda: type_one_error(StandardScaler(), norm(), 10), "Expected a two-sample test"),
        (lambda: type_one_error(EnergyTest(n_resamples=0), norm(), 10), "n_resamples=0"),
        (lambda: estimate_power(QUICK, norm(), "shift", 10), "is a pair"),
        (lambda: required_rows(QUICK, norm(), norm(1), power=0.01), "power must exceed level"),
        (lambda: deform([1.0], "twist", 1), "deformation must be one of"),
        (lambda: deform([1.0], "shuffle", 2), "from 0 to 1"),
        (lambda: sensitivity_table([QUICK], norm(), {"none": norm()}, 10), "is kept"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
