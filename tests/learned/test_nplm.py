"""NPLM against its formula, on hard inputs, and under each calibration that it accepts."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.special import log_expit
from scipy.stats import binom, expon, kstest, multivariate_normal
from sklearn import config_context
from sklearn.linear_model import LogisticRegression

from sk2st import MMDTest, MultiTestAggregator, NPLMTest, Toys, pool
from sk2st.design._schemes import Bernoulli
from tests.rates import assert_level, assert_power, rejections


def naive(X, Y, bandwidth, alpha, n_expected=None):
    """Return t, the penalised deviance and f on the rows, with every row as a centre."""
    Z, y = pool(X, Y)
    eigenvalues, vectors = np.linalg.eigh(np.exp(-cdist(Z, Z, "sqeuclidean") / 2 / bandwidth**2))
    features = vectors * np.sqrt(np.maximum(eigenvalues, 0))
    w, penalty = (n_expected or len(Y)) / len(X), len(Z) * alpha
    weights = np.where(y, 1, w)
    model = LogisticRegression(
        C=1 / penalty, fit_intercept=False, solver="newton-cholesky", tol=1e-10
    ).fit(features, y, sample_weight=weights)
    f = model.decision_function(features)
    gain = weights @ (log_expit(np.where(y, f, -f)) + np.log(2))
    t = 2 * (f[y == 1].sum() - w * np.expm1(f[y == 0]).sum())
    return t, 2 * gain - penalty * np.square(model.coef_).sum(), f


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    return rng.normal(size=(200, 2)), rng.normal(0.3, size=(50, 2))


@pytest.mark.parametrize(
    ("bandwidth", "alpha", "n_expected"),
    [(2.0, 1e-6, None), (0.5, 1e-4, None), (1.0, 1e-3, 35), (4.0, 1e-8, 70), (1.0, 1.0, None)],
)
def test_statistic_and_log_ratio_follow_the_formula(samples, bandwidth, alpha, n_expected):
    t, _, f = naive(*samples, bandwidth, alpha, n_expected)
    test = NPLMTest(bandwidth, n_components=250, alpha=alpha, n_expected=n_expected, n_resamples=0)
    assert test.set_params(random_state=0).fit(*samples).statistic_ == pytest.approx(t, rel=0.01)
    error = test.log_ratio(np.vstack(samples)) - f
    assert np.sqrt(np.mean(error**2)) < 0.05 * f.std()


def test_the_null_is_the_formula_on_every_labelling():
    Z = np.random.default_rng(0).normal(size=(7, 1))
    test = NPLMTest(1.0, alpha=1e-2, random_state=0).fit(Z[:5], Y=Z[5:])
    pairs = [[i, j] for i in range(7) for j in range(i)]
    expected = [max(naive(np.delete(Z, pair, 0), Z[pair], 1.0, 1e-2)[:2]) for pair in pairs]
    found = [test.statistic_, *test.null_distribution_]
    np.testing.assert_allclose(np.sort(found), np.sort(expected), rtol=0.01)


def test_a_negative_t_gives_way_to_the_deviance():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(150, 1)), rng.normal(6, 1, size=(150, 1))
    X[0] = 40
    t, deviance, _ = naive(X, Y, 100.0, 1e-6)
    assert t < 0 < deviance
    test = NPLMTest(100.0, n_components=300, n_resamples=99, random_state=0).fit(X, Y)
    assert (test.statistic_, test.pvalue_) == (pytest.approx(deviance, rel=0.01), 0.01)


def test_heavy_tails_far_apart_always_reject():
    for seed in range(100):
        X, Y = np.random.default_rng(seed).standard_t(3, size=(2, 300, 2))
        assert NPLMTest(n_resamples=19, random_state=seed).fit(X, Y + 3).pvalue_ == 0.05


def test_log_ratio_approaches_the_true_one():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=40_000), rng.normal(0.5, size=10_000)
    test, points = NPLMTest(n_resamples=0, random_state=0).fit(X, Y), np.linspace(-1, 2, 7)
    np.testing.assert_allclose(test.log_ratio(points), points / 2 - 1 / 8, atol=0.08)
    assert abs(test.log_ratio([1e6])[0]) < 1e-6


def test_default_bandwidth(samples):
    expected = np.quantile(pdist(np.vstack(samples)), 0.9)
    assert NPLMTest(n_resamples=0).fit(*samples).bandwidth_ == pytest.approx(expected)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-20), (0, 1e20)])
def test_offset_and_scale_do_not_matter(samples, offset, scale):
    test = NPLMTest(n_resamples=0, random_state=0)
    expected = test.fit(*samples).statistic_
    moved = [sample * scale + offset for sample in samples]
    assert test.fit(*moved).statistic_ == pytest.approx(expected, rel=1e-3)


def test_constant_columns(samples):
    test = NPLMTest(n_resamples=99, random_state=0)
    expected = test.fit(*samples).statistic_
    X, Y = (np.pad(sample, [(0, 0), (0, 1)]) for sample in samples)
    assert test.fit(X, Y).statistic_ == pytest.approx(expected, rel=1e-3)
    assert test.fit(X[:100], X[100:] + np.array([0, 0, 1])).pvalue_ == 0.01


def test_rounding_breaks_no_tie():
    assert NPLMTest(random_state=0).fit([0.1, 0.2, 0.3], [0.3, 0.2, 0.1]).pvalue_ == 1
    X, Y = np.zeros((2, 400))
    X[0] = Y[0] = 1
    assert NPLMTest(random_state=0).fit(X, Y=Y).pvalue_ == 1


def test_mostly_equal_rows_hold_the_level():
    def pvalue(rng, seed):
        Z = rng.normal(size=(200, 2)) * (rng.random((200, 1)) < 0.1)
        return NPLMTest(n_resamples=19, random_state=seed).fit(Z[:170], Z[170:]).pvalue_

    assert_level(pvalue)


def test_coins_are_independent_and_depend_on_their_index_alone():
    labels = Bernoulli(400, 0.2).draw(0, range(2000))
    counts = labels.sum(axis=0)
    smoothed = binom.cdf(counts - 1, 400, 0.2)
    smoothed += np.random.default_rng(0).random(2000) * binom.pmf(counts, 400, 0.2)
    assert kstest(smoothed, "uniform").pvalue > 1e-3
    np.testing.assert_array_equal(Bernoulli(400, 0.2).draw(0, range(7, 9)), labels[:, 7:9])


@pytest.mark.parametrize("calibration", ["permutation", Toys(expon())], ids=["coins", "toys"])
@pytest.mark.parametrize("n_rows", [300, 110])
def test_a_change_of_rate_is_seen_only_with_n_expected(calibration, n_rows):
    def pvalue(rng, seed, **params):
        X, Y = rng.exponential(size=3000), rng.exponential(size=n_rows)
        test = NPLMTest(calibration=calibration, n_resamples=19, random_state=seed, **params)
        return test.fit(X, Y).pvalue_

    assert_power(lambda rng, seed: pvalue(rng, seed, n_expected=200), 0.99, trials=15)
    assert rejections(pvalue, 15) <= 4


@pytest.mark.parametrize("n_reference", [20, 400])
def test_n_expected_holds_the_level_on_ties(n_reference):
    def pvalue(rng, seed):
        X, Y = rng.poisson(0.7, n_reference), rng.poisson(0.7, rng.poisson(30))
        return NPLMTest(n_expected=30, n_resamples=19, random_state=seed).fit(X, Y=Y).pvalue_

    assert_level(pvalue)


def test_labellings_may_leave_a_sample_empty():
    test = NPLMTest(n_expected=2, random_state=0).fit([0.0, 1.0], Y=[0.5, 2.0])
    assert np.isfinite(test.null_distribution_).all()


def test_a_scan_shares_coins_and_keeps_them_from_other_tests(samples):
    rate = NPLMTest(n_expected=20)
    scan = MultiTestAggregator(rate, {"bandwidth": [1, 3]}, n_resamples=99, random_state=0)
    assert scan.fit(*samples).pvalue_ == 0.01
    assert "independent labels" in scan.summary()
    assert scan.best_estimator_.log_ratio([[0.3, 0.3]]) > 0
    mixed = MultiTestAggregator([rate, MMDTest()], n_resamples=99, random_state=0).fit(*samples)
    assert "cannot share draws" in mixed.summary()


def reweighted(rng, tilt=0.5, shift=0.0):
    X, Y = rng.normal(size=400), rng.normal(tilt + shift, size=400)
    return {"X": X, "Y": Y, "sample_weight": (np.exp(tilt * X), None)}


@pytest.mark.parametrize(("bandwidth", "tilt"), [("auto", 0.5), ("auto", 0.9), (0.3, 0.5)])
def test_event_weights_hold_the_level_and_keep_power(bandwidth, tilt):
    def pvalue(rng, seed, shift=0.0):
        test = NPLMTest(bandwidth, n_resamples=19, random_state=seed)
        return test.fit(**reweighted(rng, tilt, shift)).pvalue_

    assert_level(pvalue)
    assert_power(lambda rng, seed: pvalue(rng, seed, 0.7), 0.95)


def test_event_weights_have_no_scale():
    data, test = reweighted(np.random.default_rng(0)), NPLMTest(n_resamples=39, random_state=0)
    expected = test.fit(**data).null_distribution_
    data["sample_weight"] = 100 * data["sample_weight"][0], None
    np.testing.assert_allclose(test.fit(**data).null_distribution_, expected, rtol=1e-4)


def test_weights_of_two_are_two_copies():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=2000), rng.normal(0.2, size=200)
    # The penalty is alpha times the number of rows.
    test = NPLMTest(2.0, n_expected=180, n_resamples=0, random_state=0)
    copied = test.set_params(alpha=1 / 3200).fit(np.r_[X, X[:1000]], Y)
    statistic, ratio = copied.statistic_, copied.log_ratio(Y[:20])
    test.set_params(alpha=1 / 2200).fit(X, Y, sample_weight=(np.repeat([2, 1], 1000), None))
    assert test.statistic_ == pytest.approx(statistic, rel=2e-3)
    np.testing.assert_allclose(test.log_ratio(Y[:20]), ratio, atol=5e-3)


def test_equal_rows_give_one_under_weights():
    X, weights = np.ones((100, 2)), np.linspace(1, 2, 200)
    assert NPLMTest(random_state=0).fit(X, Y=X, sample_weight=weights).pvalue_ == 1


def test_negative_weights_hold_the_level():
    def pvalue(rng, seed):
        X, Y = rng.normal(size=(2, 300))
        weights = np.where(rng.random(300) < 0.15, -1.0, 1.0), None
        test = NPLMTest(n_resamples=19, random_state=seed)
        return test.fit(X, Y, sample_weight=weights).pvalue_

    assert_level(pvalue)


@pytest.mark.parametrize("design", ["groups", "strata"])
def test_n_expected_refuses_other_designs(samples, design):
    values = np.arange(250) + 1 if design == "groups" else np.arange(250) % 5 + 1
    with pytest.raises(ValueError, match=f"does not support {design}.* together with n_expected"):
        NPLMTest(n_expected=50).fit(*samples, **{design: values})


@pytest.mark.parametrize(
    "params",
    [
        {"bandwidth": 0},
        {"bandwidth": "mean"},
        {"alpha": 0},
        {"alpha": np.nan},
        {"n_components": 0},
        {"n_components": "all"},
        {"n_expected": -1},
    ],
    ids=str,
)
def test_bad_parameters_are_named(samples, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        NPLMTest(**params).fit(*samples)


def test_too_many_centres_are_refused():
    with pytest.raises(ValueError, match="Lower n_components"):
        NPLMTest(n_components=20_000).fit(np.arange(10_000.0), np.arange(10_000.0))


@pytest.mark.parametrize("way", ["permutation", "toys", "weights"])
def test_torch_tensors_give_the_same_result(samples, monkeypatch, way):
    torch, called = pytest.importorskip("torch"), set()

    class Recorder(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            called.add(function.__name__)
            return function(*args, **(kwargs or {}))

    calibration = Toys(multivariate_normal([0, 0])) if way == "toys" else "permutation"
    weights = np.linspace(1, 2, 400) if way == "weights" else None
    X, Y = samples[0], samples[0][::-1] + 0.2
    test = NPLMTest(calibration=calibration, n_resamples=39, random_state=0)
    null, ratio = test.fit(X, Y, sample_weight=weights).null_distribution_, test.log_ratio(X)
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    with config_context(array_api_dispatch=True), Recorder():
        test.fit(torch.asarray(X), torch.asarray(Y), sample_weight=weights)
        np.testing.assert_allclose(test.log_ratio(torch.asarray(X)), ratio, atol=0.01)
    np.testing.assert_allclose(test.null_distribution_, null, rtol=2e-3)
    assert {"matmul", "exp" if way == "weights" else "tanh"} <= called
