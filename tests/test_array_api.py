"""The matrix-product paths give NumPy's results on torch tensors, and really run in torch."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone

from sk2st import EnergyTest, KernelFisherTest, MMDTest, MultiTestAggregator, NPLMTest

torch = pytest.importorskip("torch")

KERNELS = ["gaussian", "laplacian", "polynomial", lambda A, B: A @ B.T]
TESTS = [
    *(MMDTest(kernel, n_components=count) for kernel in KERNELS for count in (None, 20)),
    MMDTest(bandwidth=0.5, unbiased=False),
    EnergyTest(),
    EnergyTest(n_components=20),
    KernelFisherTest(),
    NPLMTest(),
    MultiTestAggregator(MMDTest(), param_grid={"bandwidth": [0.5, 2]}),
    MultiTestAggregator([EnergyTest(), KernelFisherTest(), NPLMTest()]),
]


class Products(torch.overrides.TorchFunctionMode):
    """Counts the matrix products that torch carries out."""

    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.count += "matmul" in function.__name__
        return function(*args, **kwargs or {})


@pytest.fixture
def dispatch(monkeypatch):
    # scikit-learn insists on this variable. scipy reads it only on import, but is never handed
    # a tensor here.
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    with config_context(array_api_dispatch=True):
        yield


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    return rng.normal(size=(220, 3)), rng.normal(0.1, size=(160, 3))


def seeded(test):
    return clone(test).set_params(n_resamples=49, random_state=0)


def assert_same(tensors, arrays):
    values = [np.append(test.statistic_, test.null_distribution_) for test in (tensors, arrays)]
    assert isinstance(tensors.null_distribution_, np.ndarray)
    np.testing.assert_allclose(*values, atol=1e-3 * values[1].std())
    assert tensors.pvalue_ == arrays.pvalue_


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("test", TESTS, ids=lambda test: type(test).__name__)
def test_tensors_give_the_result_of_arrays(test, weighted, samples, dispatch):
    weights = np.random.default_rng(1).uniform(0.5, 1.5, 380) if weighted else None
    expected = seeded(test).fit(*samples, sample_weight=weights)
    tensors = [torch.tensor(sample) for sample in samples]
    with Products() as products:
        fitted = seeded(test).fit(
            *tensors, sample_weight=torch.tensor(weights) if weighted else None
        )
    assert products.count
    assert_same(fitted, expected)
    assert all(map(np.array_equal, tensors, samples))


def test_float32_tensors_with_labels_and_new_rows(samples, dispatch):
    Z, y = np.vstack(samples).astype(np.float32), np.repeat([0, 1], [220, 160])
    expected = seeded(MMDTest()).fit(Z, y)
    fitted = seeded(MMDTest()).fit(torch.tensor(Z), torch.tensor(y))
    assert_same(fitted, expected)
    score = fitted.score(torch.tensor(Z[::2]), torch.tensor(y[::2]))
    assert score == pytest.approx(expected.score(Z[::2], y[::2]), abs=1e-3)


def test_tensors_that_track_gradients(samples, dispatch):
    tensors = [torch.tensor(sample, requires_grad=True) for sample in samples]
    assert_same(seeded(MMDTest()).fit(*tensors), seeded(MMDTest()).fit(*samples))


def test_without_dispatch_tensors_are_read_as_arrays(samples):
    with Products() as products:
        fitted = seeded(MMDTest()).fit(*map(torch.tensor, samples))
    assert not products.count
    assert_same(fitted, seeded(MMDTest()).fit(*samples))
