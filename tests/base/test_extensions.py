"""The mistakes that an author of a test or a calibration makes get errors that name them."""

import numpy as np
import pytest

import sk2st

X, Y = np.random.default_rng(0).normal(size=(2, 100, 3))


class Gaps(sk2st.Statistic):
    def __init__(self, Z, shape):
        self.Z, self.shape = Z, shape

    def __call__(self, labels):
        return self.shape(abs((labels - labels.mean(axis=0)).T @ self.Z))


def make_test(bind):
    return type(
        "Own", (sk2st.BaseTwoSampleTest,), {"_bind": lambda self, state, rows: bind(rows)}
    )()


def make_calibration(calibrate, supports=()):
    members = {"calibrate": lambda self, test, count, seed: calibrate(test), "supports": supports}
    return type("Own", (sk2st.Calibration,), members)()


@pytest.mark.parametrize("in_scan", [False, True])
@pytest.mark.parametrize("shape", [lambda v: v, lambda v: v[:, 0], lambda v: v[:, :1].T, np.max])
def test_values_of_another_shape_than_the_width(shape, in_scan):
    test = make_test(lambda rows: Gaps(rows.values, shape))
    with pytest.raises(ValueError, match=r"Gaps must return shape \(labellings, width\)"):
        (sk2st.MultiTestAggregator([test, sk2st.EnergyTest()]) if in_scan else test).fit(X, Y)


def test_a_bind_that_returns_no_statistic():
    with pytest.raises(TypeError, match="_bind must return"):
        make_test(lambda rows: None).fit(X, Y)


@pytest.mark.parametrize("law", [0.003, np.nan, [-1, -2]])
def test_a_law_that_is_no_log_pvalue(law):
    own = make_calibration(lambda test: sk2st.Result.from_law(test, test.observed(), law, "a law"))
    with pytest.raises(ValueError, match="one log p-value for each column"):
        sk2st.EnergyTest(calibration=own).fit(X, Y)


def test_the_localizer_refuses_a_law():
    own = make_calibration(lambda test: sk2st.Result.from_law(test, test.observed(), -9, "a law"))
    with pytest.raises(ValueError, match="Regions need draws"):
        sk2st.DiscrepancyLocalizer(calibration=own).fit(X, Y)


def test_weighted_rows_are_not_relabelled():
    own = make_calibration(lambda t: t.evaluate(t.sample.labels[:, None]), {"sample_weight"})
    with pytest.raises(ValueError, match="no null for weighted rows"):
        sk2st.EnergyTest(calibration=own).fit(X, Y, sample_weight=(np.exp(X[:, 0] / 4), None))


def test_a_scan_by_laws_adjusts_its_best_member_to_the_global_pvalue():
    tests = [sk2st.KolmogorovSmirnovTest(), sk2st.NearestNeighborTest()]
    scan = sk2st.MultiTestAggregator(tests, calibration="asymptotic").fit(X, Y + 0.8 * np.eye(3)[0])
    assert scan.pvalue_ < 0.01
    assert scan.results_["adjusted_pvalue"].min() == pytest.approx(scan.pvalue_)


def test_a_grid_reaches_named_members():
    tests = [("m", sk2st.MMDTest()), ("k", sk2st.NearestNeighborTest()), ("e", sk2st.EnergyTest())]
    grid = {"m__bandwidth": [1, 2], "k__n_neighbors": [3, 4]}
    names = sk2st.MultiTestAggregator(tests, grid, n_resamples=19).fit(X, Y).results_["name"]
    assert names == [
        "m(bandwidth=1)",
        "m(bandwidth=2)",
        "k(n_neighbors=3)",
        "k(n_neighbors=4)",
        "e",
    ]
