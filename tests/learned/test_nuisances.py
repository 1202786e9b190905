"""NPLM with an uncertain rate and shape."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import expon
from sklearn.base import clone
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sk2st import (
    MultiTestAggregator,
    NPLMTest,
    RateNuisance,
    ShapeNuisance,
    StoredNull,
    Toys,
    make_pipeline,
)
from sk2st.learned._shape_shift import ShapeShift
from tests.rates import assert_level, assert_power
from tests.search import observe, simulate

RNG = np.random.default_rng(0)
X, WEIGHTS = simulate(RNG, 3000)
Y = observe(RNG, 330, scale=1.1)


def priors(X, size=1.1):
    return [RateNuisance(size - 1), ShapeNuisance(X * size, X / size)]


def nplm(nuisances, **params):
    params = {"n_expected": 300, "n_resamples": 19, "random_state": 0, **params}
    return NPLMTest(nuisances=nuisances, **params)


def fit(test):
    return test.fit(X, Y, sample_weight=(WEIGHTS, None))


def evenly(values):
    return values, np.full(len(values), 1 / len(values))


@pytest.mark.parametrize("shift", [0.05, 0.5])
def test_the_log_ratio_of_a_shift_in_one_of_several_columns(shift):
    up, down, points = np.random.default_rng(0).normal(size=(3, 20_000, 5))
    moved = np.array([0, 0, shift, 0, 0])
    fitted = ShapeShift(evenly(up + moved), evenly(down - moved))(points)
    assert np.std(fitted - shift * points[:, 2]) < 0.02


def test_the_log_ratio_of_a_narrow_change_of_weights():
    values = np.random.default_rng(0).uniform(-3, 3, (10_000, 1))
    true = 0.2 * np.exp(-2 * (values[:, 0] - 1) ** 2)
    up, down = ((values, np.exp(k * true) / np.exp(k * true).sum()) for k in (1, -1))
    assert np.std(ShapeShift(up, down)(values) - true) < 0.005


def test_pulls_and_t_follow_the_likelihood_on_three_values():
    reference, counts = np.repeat([0.0, 1, 2], [5000, 3000, 2000]), np.array([470, 350, 230])
    slopes = np.array([-0.1, 0.05, 0.1])
    by_row = np.exp(slopes[reference.astype(int)])
    nuisances = [RateNuisance(0.03), ShapeNuisance(up_weight=by_row, down_weight=1 / by_row)]
    test = NPLMTest(0.5, n_expected=1000, nuisances=nuisances, n_resamples=0, random_state=0)
    test.fit(reference, Y=np.repeat([0.0, 1, 2], counts))

    def deviance(pulls):
        shape = np.array([0.5, 0.3, 0.2]) * np.exp(pulls[1] * slopes)
        means = 1000 * 1.03 ** pulls[0] * shape / shape.sum()
        return 2 * (means - counts + counts * np.log(counts / means)).sum() + pulls @ pulls

    # Three Gaussians fit three values exactly, so t is the whole deviance of the null's fit.
    best = minimize(deviance, np.zeros(2))
    np.testing.assert_allclose(test.pulls_, best.x, atol=0.02)
    np.testing.assert_allclose(test.pull_errors_, np.sqrt(2 * best.hess_inv.diagonal()), rtol=0.1)
    assert test.statistic_ == pytest.approx(best.fun, rel=0.03)


def test_level_on_ties_with_true_values_from_the_priors():
    def pvalue(rng, seed, nuisances=priors):
        X, (rate, scale) = rng.exponential(size=1000), 1.2 ** rng.normal(size=2)
        shifted = ShapeNuisance((X * 1.2).round(1), (X / 1.2).round(1))
        test = nplm([RateNuisance(0.2), shifted][: 2 * bool(nuisances)], n_expected=150)
        Y = observe(rng, 150 * rate, scale=scale).round(1)
        return test.set_params(random_state=seed).fit(X.round(1), Y=Y).pvalue_

    assert_level(pvalue, 100)
    assert_power(lambda rng, seed: pvalue(rng, seed, None), 0.5, trials=20)


def test_a_signal_survives_the_nuisances():
    def pvalue(rng, seed):
        test = nplm(priors(X), random_state=seed)
        return test.fit(X, observe(rng, 300, 35), sample_weight=(WEIGHTS, None)).pvalue_

    assert_power(pvalue, 0.9, trials=10)


def test_the_default_is_toys_and_the_statistic_is_the_same_alone():
    test = fit(nplm(priors(X)))
    assert "19 toys held out of the reference" in test.summary()
    assert "RateNuisance(uncertainty=0.1" in test.summary()
    alone = fit(nplm(priors(X), n_resamples=0))
    assert alone.statistic_ == pytest.approx(test.statistic_, rel=0.15)
    np.testing.assert_allclose(alone.pulls_, test.pulls_, atol=0.1)
    assert np.isfinite(test.score(X, Y, sample_weight=(WEIGHTS, None)))


def test_shifted_rows_pass_through_pipelines_and_scans():
    expected = fit(nplm(priors(X), bandwidth=1.0))
    moved = FunctionTransformer(lambda Z: Z + 100)
    scan = MultiTestAggregator(
        nplm(priors(X)), {"bandwidth": [1.0]}, n_resamples=19, random_state=0
    )
    pipeline = fit(make_pipeline(moved, make_pipeline(moved, scan)))
    np.testing.assert_allclose(pipeline.best_estimator_.pulls_, expected.pulls_, rtol=1e-3)
    np.testing.assert_allclose(pipeline.null_distribution_, expected.null_distribution_, rtol=1e-2)


def test_shifted_frames_are_matched_by_name():
    frame = pd.DataFrame({"mass": X, "angle": np.random.default_rng(0).normal(size=len(X))})
    up, down = (frame.assign(mass=X * k)[["angle", "mass"]] for k in (1.2, 1 / 1.2))
    pipeline = make_pipeline(StandardScaler(), nplm([ShapeNuisance(up, down)], n_expected=None))
    data = pd.DataFrame({"mass": 1.2 * np.random.default_rng(1).exponential(1.3, 500)})
    data["angle"] = np.random.default_rng(2).normal(size=500)
    seen = np.log(data.mass.mean() / X.mean()) / np.log(1.2)
    assert pipeline.fit(frame, data).pulls_[0] == pytest.approx(seen, abs=0.1)


@pytest.mark.parametrize("sampler", [None, expon()])
def test_nuisances_and_weights_are_stored_with_a_null(sampler, tmp_path):
    test = nplm(priors(X), n_resamples=99)
    StoredNull.from_toys(test, X, sampler, sample_weight=WEIGHTS).save(tmp_path / "null.npz")
    assert (tmp_path / "null.npz").stat().st_size < 6000
    stored = fit(clone(test).set_params(calibration=StoredNull.load(tmp_path / "null.npz")))
    direct = fit(clone(test).set_params(calibration=Toys(sampler)))
    assert np.corrcoef(stored.null_distribution_, direct.null_distribution_)[0, 1] > 0.9
    with pytest.raises(ValueError, match="weights are not those"):
        stored.fit(X, Y, sample_weight=(abs(WEIGHTS), None))
    with pytest.raises(ValueError, match=r"other parameters: test\.nuisances"):
        fit(stored.set_params(nuisances=[RateNuisance(1.1 - 1), ShapeNuisance(X * 1.2, X / 1.1)]))


@pytest.mark.parametrize(
    ("nuisances", "params", "message"),
    [
        ([RateNuisance(0.1)], {"n_expected": None}, "needs n_expected"),
        ([RateNuisance(-1)], {}, "uncertainty must be a positive number"),
        ([0.05], {}, "list of RateNuisance"),
        ([ShapeNuisance(X)], {}, "needs up and down"),
        ([ShapeNuisance(up_weight=WEIGHTS)], {}, "needs up and down"),
        ([ShapeNuisance(X[:99], X[:99])], {}, "needs up_weight"),
        ([ShapeNuisance(np.c_[X, X], np.c_[X, X])], {}, "A nuisance's rows"),
        (priors(X), {"calibration": "splitting"}, "does not support nuisances"),
        (priors(X), {"n_expected": 1000}, "effective size"),
    ],
)
def test_refusals(nuisances, params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(nplm(nuisances, **params))


def test_a_shift_that_moves_an_edge_is_refused_until_the_edge_is_cut_off():
    rng = np.random.default_rng(0)
    X, Y = rng.uniform(0, 90, 10_000), 1.1 * rng.uniform(0, 90, 1000)
    with pytest.raises(ValueError, match=r"nuisances\[0\] cannot be modelled.*sharp edge"):
        NPLMTest(20, nuisances=[ShapeNuisance(1.1 * X, X / 1.1)]).fit(X, Y)
    X, Y, up, down = (own[own < 80] for own in (X, Y, 1.1 * X, X / 1.1))
    test = nplm([ShapeNuisance(up, down)], bandwidth=20, n_expected=None, n_resamples=99)
    assert test.fit(X, Y).pvalue_ > 0.01


def test_weights_may_be_named_columns():
    simulation, data = pd.DataFrame({"mass": X, "w": WEIGHTS}), pd.DataFrame({"mass": Y})
    up, down = (simulation.assign(mass=X * factor) for factor in (1.1, 1 / 1.1))
    named = nplm([ShapeNuisance(up, down, up_weight="w", down_weight="w")])
    given = nplm([ShapeNuisance(X * 1.1, X * (1 / 1.1), up_weight=WEIGHTS, down_weight=WEIGHTS)])
    assert named.fit(simulation, data, sample_weight="w").statistic_ == fit(given).statistic_
    stored = StoredNull.from_toys(named, simulation, sample_weight="w")
    named.set_params(calibration=stored).fit(simulation, data, sample_weight="w")
    given.set_params(calibration=StoredNull.from_toys(given, X, sample_weight=WEIGHTS))
    np.testing.assert_array_equal(named.null_distribution_, fit(given).null_distribution_)
    with pytest.raises(ValueError, match='name it, as in up_weight="w"'):
        nplm([ShapeNuisance(up, down)]).fit(simulation, data, sample_weight="w")
