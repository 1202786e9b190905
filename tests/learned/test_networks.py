"""The estimators that are trained with torch."""

import pickle
import sys

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp
from sklearn import config_context
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import silhouette_score

import sk2st
from sk2st import ContrastiveEmbedding, DeepKernelTest, MMDTest, NeuralNPLMTest
from sk2st.learned._contrastive import contrastive_loss
from sk2st.learned._deep_kernel import _criterion, _gram
from tests.problems import four_gaussians
from tests.rates import assert_level, assert_power, rejections

each_estimator = pytest.mark.parametrize(
    "estimator",
    [
        ContrastiveEmbedding(max_iter=3, random_state=0),
        DeepKernelTest(max_iter=3, n_resamples=19, random_state=0),
        NeuralNPLMTest(max_iter=3, n_resamples=19, random_state=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def pooled():
    return sk2st.pool(*np.random.default_rng(0).normal(size=(2, 40, 3)))


def result(estimator, Z, y):
    return estimator.transform(Z) if hasattr(estimator, "transform") else estimator.statistic_


@each_estimator
def test_without_torch_fit_names_the_extra(estimator, pooled, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r"sk2st\[torch\]"):
        clone(estimator).fit(*pooled)


@each_estimator
@pytest.mark.parametrize("setting", ["autocast", "default device", "pandas", "polars"])
def test_global_settings_change_nothing(estimator, setting, pooled, torch):
    expected = result(clone(estimator).fit(*pooled), *pooled)
    contexts = {"autocast": torch.autocast("cpu"), "default device": torch.device("meta")}
    with contexts.get(setting) or config_context(transform_output=setting):
        np.testing.assert_array_equal(result(clone(estimator).fit(*pooled), *pooled), expected)


@each_estimator
def test_the_output_of_a_network_can_be_passed(estimator, pooled, torch):
    Z, y = torch.tensor(pooled[0], dtype=torch.bfloat16, requires_grad=True), pooled[1]
    found, expected = (
        result(clone(estimator).fit(rows, y), rows, y) for rows in (Z, np.array(Z.tolist()))
    )
    np.testing.assert_array_equal(found, expected)


@each_estimator
def test_torch_is_left_as_it_was(estimator, pooled, torch):
    expected = result(clone(estimator).fit(*pooled), *pooled)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    with torch.inference_mode():
        fitted = clone(estimator).fit(*pooled)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads
    np.testing.assert_array_equal(result(fitted, *pooled), expected)


@each_estimator
def test_a_pickle_holds_no_tensors(estimator, pooled, torch):
    fitted = clone(estimator).fit(*pooled)
    pickled = pickle.dumps(fitted)
    assert b"torch" not in pickled
    np.testing.assert_array_equal(result(pickle.loads(pickled), *pooled), result(fitted, *pooled))


@each_estimator
@pytest.mark.parametrize(
    "params", [{"max_iter": 0}, {"learning_rate": -1}, {"hidden_layer_sizes": 5}], ids=str
)
def test_bad_parameters(estimator, params, pooled, torch):
    with pytest.raises(ValueError, match=next(iter(params))):
        clone(estimator).set_params(**params).fit(*pooled)


@pytest.mark.parametrize("cls", [DeepKernelTest, NeuralNPLMTest])
def test_event_weights_count(cls, torch):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(600, 1)), rng.normal(0.7, size=(300, 1))
    test = cls(max_iter=30, n_resamples=39, random_state=0)
    assert test.fit(X, Y, sample_weight=(np.exp(0.7 * X[:, 0]), None)).pvalue_ > 0.05
    assert test.fit(X, Y, sample_weight=(np.exp(-0.2 * X[:, 0]), None)).pvalue_ == 0.025


def test_the_trained_kernel_and_its_criterion_match_the_formulas(pooled, torch):
    Z, y = pooled
    kernel = DeepKernelTest(max_iter=10, n_resamples=0, random_state=0).fit(Z, y).kernel_
    scalars = np.log([*kernel.rates, kernel.epsilon / (1 - kernel.epsilon)])
    *weights, rows = (
        torch.tensor(A, dtype=torch.float32) for A in (*kernel.network, scalars, kernel.scaling(Z))
    )
    gram = _gram(weights, rows)
    K = kernel(Z, Z)
    np.testing.assert_allclose(gram, K, atol=1e-4)
    assert np.linalg.eigvalsh(K)[0] > -1e-9
    H = K[:40, :40] + K[40:, 40:] - K[:40, 40:] - K[40:, :40]
    variance = 4 * (np.mean(H.mean(axis=1) ** 2) - H.mean() ** 2)
    expected = H[~np.eye(40, dtype=bool)].mean() / np.sqrt(variance + 1e-8)
    assert _criterion(gram).item() == pytest.approx(expected, rel=1e-2)


def test_the_deep_kernel_sees_what_the_median_bandwidth_blurs(torch):
    def pvalue(test):
        draw = four_gaussians(200, 4)
        return lambda rng, seed: test.set_params(random_state=seed).fit(*draw(rng)).pvalue_

    assert_power(pvalue(DeepKernelTest(max_iter=20, n_resamples=99)), 0.8, trials=15)
    assert rejections(pvalue(MMDTest(n_resamples=99)), 15) <= 4


def test_the_deep_kernel_does_not_reject_a_copy(torch):
    def pvalue(rng, seed):
        X = rng.normal(size=(40, 10))
        return DeepKernelTest(max_iter=5, n_resamples=19, random_state=seed).fit(X, X).pvalue_

    assert_level(pvalue, level=0.2)


def test_a_linear_network_reaches_the_optimum(torch):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=600), rng.normal(0.4, size=150)

    def loss(p):
        return 0.25 * np.expm1(p[0] + p[1] * x).sum() - (p[0] + p[1] * y).sum()

    best = minimize(loss, [0, 0])
    test = NeuralNPLMTest((), n_resamples=0, random_state=0).fit(x, y)
    assert test.statistic_ == pytest.approx(-2 * best.fun, rel=1e-4)
    np.testing.assert_allclose(test.scores_, best.x[0] + best.x[1] * np.r_[x, y], atol=1e-3)


def test_networks_in_a_batch_train_as_they_would_alone(torch):
    rng = np.random.default_rng(0)
    test, rows = NeuralNPLMTest((3, 2), max_iter=40), sk2st.Rows(rng.normal(size=(80, 2)))
    labels = np.uint8(rng.random((80, 5)) < 0.3)
    sample = sk2st.Sample(rows, labels[:, 0], np.arange(80))
    statistic = test.procedure().prepare(sample, 0).statistic
    alone = np.vstack([statistic(labels[:, [b]]) for b in range(5)])
    np.testing.assert_allclose(statistic(labels), alone, rtol=1e-3)


def test_weights_are_clipped_and_t_follows_its_formula(torch):
    rng = np.random.default_rng(0)
    X, Y = rng.standard_t(3, (200, 2)), rng.standard_t(3, (100, 2)) + 3
    test = NeuralNPLMTest(weight_clip=1.5, n_resamples=19, random_state=0).fit(X, Y)
    assert max(abs(array).max() for array in test.coefs_ + test.intercepts_) == 1.5
    t = 2 * (test.log_ratio(Y).sum() - 0.5 * np.expm1(test.log_ratio(X)).sum())
    assert (test.statistic_, test.pvalue_) == (pytest.approx(t, rel=1e-4), 0.05)


def test_n_expected_sees_a_change_of_rate(torch):
    rng = np.random.default_rng(0)
    X, Y = rng.exponential(size=2000), rng.exponential(size=300)
    test = NeuralNPLMTest(max_iter=30, n_resamples=39, random_state=0)
    assert test.fit(X, Y).pvalue_ > 0.05
    assert test.set_params(n_expected=200).fit(X, Y).pvalue_ == 0.025
    with pytest.raises(ValueError, match="does not support"):
        test.fit(X, Y, strata=np.arange(2300) % 2)


def test_n_expected_holds_the_level(torch):
    def pvalue(rng, seed):
        X, Y = rng.poisson(2, 300), rng.poisson(2, rng.poisson(30))
        test = NeuralNPLMTest(n_expected=30, max_iter=8, n_resamples=19, random_state=seed)
        return test.fit(X, Y=Y).pvalue_

    assert_level(pvalue, level=0.2)


@pytest.mark.parametrize("codes", [[0, 1, 2, 0, 1, 2], [0, 0, 1, 0, 0, 1]])
def test_the_contrastive_loss_matches_its_formula(codes, torch):
    E = np.random.default_rng(0).normal(size=(6, 3))
    unit = E / np.linalg.norm(E, axis=1, keepdims=True)
    terms = []
    for i in range(6):
        logits = {j: unit[i] @ unit[j] / 0.3 for j in range(6) if j != i}
        partners = [logit for j, logit in logits.items() if codes[j] == codes[i]]
        terms.append(logsumexp(list(logits.values())) - np.mean(partners))
    value = contrastive_loss(torch.tensor(E), np.array(codes), 0.3).item()
    assert value == pytest.approx(np.mean(terms), rel=1e-5)


def test_simclr_ignores_what_the_augmentation_changes(torch):
    def scramble_last(rows, rng):
        rows[:, 2] = rng.normal(size=len(rows))
        return rows

    Z = np.random.default_rng(0).normal(size=(400, 3))
    before = Z.copy()
    embedding = ContrastiveEmbedding(3, augment=scramble_last, max_iter=100, random_state=0).fit(Z)
    embedding.set_output(transform="default")
    moved = [
        abs(embedding.transform(Z + step) - embedding.transform(Z)).mean() for step in np.eye(3)
    ]
    assert moved[2] < 0.1 * min(moved[:2])
    np.testing.assert_array_equal(Z, before)


def test_a_supervised_embedding_goes_frozen_in_front_of_a_test(torch):
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=1200)
    Z = rng.normal(size=(1200, 20))
    Z[:, :3] += 4 * np.eye(3)[classes]
    embedding = ContrastiveEmbedding(3, loss="supervised", max_iter=60, random_state=0)
    with pytest.raises(ValueError, match="FrozenEstimator"):
        sk2st.make_pipeline(embedding, MMDTest()).fit(Z[:100], Z[100:200])
    embedded = embedding.fit(Z[:600], np.array([*"abc"])[classes[:600]]).transform(Z[600:])
    assert silhouette_score(embedded, classes[600:]) > 0.7
    test = MMDTest(random_state=0)
    pipeline = sk2st.make_pipeline(FrozenEstimator(embedding), clone(test))
    expected = test.fit(embedded[:300], embedded[300:]).pvalue_
    assert pipeline.fit(Z[600:900], Z[900:]).pvalue_ == expected


@pytest.mark.parametrize("augment", [lambda rows, rng: rows[1:], lambda rows, rng: rows * np.nan])
def test_a_broken_augmentation_is_named(augment, pooled, torch):
    with pytest.raises(ValueError, match="augment must return finite rows"):
        ContrastiveEmbedding(augment=augment).fit(pooled[0])
