import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn import pipeline as stock
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from sk2st import EnergyTest, MMDTest, MultiTestAggregator, make_pipeline
from sk2st.calibration._combine import combine, step_down
from tests.rates import NULLS, assert_level, null_samples

GRID = {"bandwidth": [0.1, 0.5, 2.0, 8.0]}
RULES = ["min_p", "product", "mean", "smooth_max"]


@pytest.fixture
def samples():
    X, Y = np.random.default_rng(0).normal(size=(2, 80, 3))
    return X, Y + 0.25


def naive_pvalues(values):
    return (values[None] >= values[:, None]).mean(axis=1)


def test_rules_equal_their_formulas():
    values = np.random.default_rng(0).gamma(2, size=(200, 4)) * [1, 10, 100, 1e-20]
    p, z = naive_pvalues(values), (values - values.mean(axis=0)) / values.std(axis=0)
    np.testing.assert_allclose(combine("product", values, values), -np.log(p.prod(axis=1)))
    np.testing.assert_allclose(combine("mean", values, values), -np.log(p.mean(axis=1)), atol=1e-9)
    expected = logsumexp(z, axis=1) - np.log(4)
    np.testing.assert_allclose(combine("smooth_max", values, values), expected, atol=1e-9)
    least = p.min(axis=1)
    tie_break = np.where(p == least[:, None], z, -np.inf).max(axis=1)
    order = np.argsort(combine("min_p", values, values))
    np.testing.assert_array_equal(order, np.lexsort((tie_break, -least)))


def test_step_down_equals_westfall_young():
    values = np.random.default_rng(0).normal(size=(2000, 4))
    values[0] = [2.0, 0.3, 2.6, 1.5]
    p, expected, worst = naive_pvalues(values), np.empty(4), 0
    order = np.argsort(p[0])
    for step, j in enumerate(order):
        expected[j] = worst = max(worst, np.mean(p[:, order[step:]].min(axis=1) <= p[0, j]))
    # Breaking ties between columns can only spare the three other labellings of equal rank.
    np.testing.assert_allclose(step_down(values), expected, atol=3.5 / 2000)


def test_members_match_single_tests_on_the_same_seed(samples):
    scan = MultiTestAggregator(MMDTest(), GRID, random_state=0).fit(*samples)
    alone = [MMDTest(bandwidth=b, random_state=0).fit(*samples) for b in GRID["bandwidth"]]
    results = scan.results_
    np.testing.assert_allclose(results["statistic"], [test.statistic_ for test in alone])
    np.testing.assert_allclose(results["local_pvalue"], [test.pvalue_ for test in alone])
    assert results["param_bandwidth"] == GRID["bandwidth"]
    assert scan.pvalue_ == results["adjusted_pvalue"].min()
    assert scan.trial_factor_ == pytest.approx(scan.pvalue_ / results["local_pvalue"].min())
    assert 1 < scan.trial_factor_ <= 4
    best = scan.best_estimator_
    assert best.bandwidth_ == scan.best_params_["bandwidth"]
    assert best.pvalue_ == pytest.approx(scan.pvalue_)
    assert best.local_pvalue_ == results["local_pvalue"].min()


def test_copies_of_a_test_cost_nothing(samples):
    scan = MultiTestAggregator([MMDTest()] * 5, random_state=0).fit(*samples)
    assert scan.pvalue_ == MMDTest(random_state=0).fit(*samples).pvalue_


def test_trial_factor_is_unresolved_at_the_floor(samples):
    scan = MultiTestAggregator(MMDTest(), GRID, random_state=0).fit(samples[0], samples[1] + 5)
    assert scan.pvalue_ == 0.001
    assert np.isnan(scan.trial_factor_)
    assert "unresolved" in scan.summary()


def nested():
    return MultiTestAggregator(
        [
            ("widths", MultiTestAggregator(MMDTest(), GRID, combine="product")),
            ("reduced", stock.make_pipeline(PCA(1), EnergyTest())),
        ]
    )


def test_nests_clones_and_sits_in_a_pipeline(samples):
    X, Y = samples
    pipeline = clone(make_pipeline(StandardScaler(), nested())).fit(X, Y + 3)
    assert pipeline.results_["name"] == ["widths", "reduced"]
    assert pipeline.pvalue_ == 0.001
    assert pipeline.score(X, Y + 3) > 10


def test_grid_reaches_into_a_pipeline(samples):
    X, Y = samples
    tests = stock.make_pipeline(PCA(), MMDTest())
    scan = MultiTestAggregator(tests, {"pca__n_components": [1, 2]}, random_state=0).fit(X, Y + 1)
    assert scan.best_estimator_[0].n_components_ == scan.best_params_["pca__n_components"]
    assert scan.best_estimator_.score(X, Y + 1) > 10
    assert not hasattr(tests[0], "components_")


@pytest.mark.parametrize("kind", NULLS)
@pytest.mark.parametrize("rule", [*RULES, "nested"])
def test_level(kind, rule):
    scan = nested() if rule == "nested" else MultiTestAggregator(MMDTest(), GRID, combine=rule)

    def pvalue(rng, seed):
        scan.set_params(n_resamples=39, random_state=seed)
        return scan.fit(*null_samples(kind, rng)).pvalue_

    assert_level(pvalue, 150)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"tests": []}, "tests is empty"),
        ({"tests": [PCA()]}, "Expected a two-sample test"),
        ({"combine": "max"}, "combine must be one of"),
        ({"tests": MMDTest(), "param_grid": {"width": [1]}}, "Invalid parameter 'width'"),
        ({"tests": MMDTest(calibration="bootstrap")}, "Set that calibration on"),
    ],
)
def test_bad_parameters(samples, params, message):
    with pytest.raises((TypeError, ValueError), match=message):
        MultiTestAggregator(**params).fit(*samples)


def test_a_member_may_share_its_name_with_one_of_its_steps(samples):
    tests = [("pca", make_pipeline(PCA(), MMDTest()))]
    grid = {"pca__n_components": [1, 2], "pca__mmdtest__bandwidth": [1.0]}
    scan = MultiTestAggregator(tests, grid, n_resamples=19).fit(*samples)
    assert scan.results_["param_pca__n_components"] == [1, 2]
    assert scan.results_["param_mmdtest__bandwidth"] == [1.0, 1.0]
