"""The matrix-product paths give NumPy's results in other array libraries, and really run there."""

import array_api_strict
import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone

from sk2st import EnergyTest, KernelFisherTest, MMDTest, MultiTestAggregator, NPLMTest, Toys
from sk2st.samples._device import on_host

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


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def products(torch):
    class Products(torch.overrides.TorchFunctionMode):
        """Counts the matrix products that torch carries out."""

        count = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            self.count += "matmul" in function.__name__
            return function(*args, **kwargs or {})

    return Products()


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
def test_tensors_give_the_result_of_arrays(test, weighted, samples, dispatch, torch, products):
    weights = np.random.default_rng(1).uniform(0.5, 1.5, 380) if weighted else None
    expected = seeded(test).fit(*samples, sample_weight=weights)
    tensors = [torch.tensor(sample) for sample in samples]
    with products:
        fitted = seeded(test).fit(
            *tensors, sample_weight=torch.tensor(weights) if weighted else None
        )
    assert products.count
    assert_same(fitted, expected)
    assert all(map(np.array_equal, tensors, samples))


def test_float32_tensors_with_labels_and_new_rows(samples, dispatch, torch):
    Z, y = np.vstack(samples).astype(np.float32), np.repeat([0, 1], [220, 160])
    expected = seeded(MMDTest()).fit(Z, y)
    fitted = seeded(MMDTest()).fit(torch.tensor(Z), torch.tensor(y))
    assert_same(fitted, expected)
    score = fitted.score(torch.tensor(Z[::2]), torch.tensor(y[::2]))
    assert score == pytest.approx(expected.score(Z[::2], y[::2]), abs=1e-3)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("test", TESTS, ids=lambda test: type(test).__name__)
def test_only_the_standard_is_used(test, weighted, samples, dispatch):
    # Arrays on this device do not mix with others, and numpy cannot read them, as on a GPU.
    device = array_api_strict.Device("device1")
    arrays = [array_api_strict.asarray(sample, device=device) for sample in samples]
    weights = np.random.default_rng(1).uniform(0.5, 1.5, 380) if weighted else None
    assert_same(*(seeded(test).fit(*rows, sample_weight=weights) for rows in (arrays, samples)))


@pytest.mark.parametrize("dispatches", [False, True])
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float64"])
@pytest.mark.parametrize("test", [MMDTest(), MultiTestAggregator()], ids=repr)
def test_tensors_that_track_gradients(test, dtype, dispatches, samples, dispatch, torch):
    tensors = [torch.tensor(A, dtype=getattr(torch, dtype), requires_grad=True) for A in samples]
    expected = seeded(test).fit(*(np.array(tensor.tolist()) for tensor in tensors))
    with config_context(array_api_dispatch=dispatches):
        assert_same(seeded(test).fit(*tensors), expected)


@pytest.mark.parametrize("setting", ["autocast", "default device"])
@pytest.mark.parametrize("test", [MMDTest(), KernelFisherTest(), NPLMTest()], ids=repr)
def test_the_settings_of_torch_change_nothing(test, setting, samples, dispatch, torch):
    tensors = [torch.tensor(sample) for sample in samples]
    with torch.autocast("cpu") if setting == "autocast" else torch.device("meta"):
        fitted = seeded(test).fit(*tensors)
    assert_same(fitted, seeded(test).fit(*samples if setting == "autocast" else tensors))


def test_tensors_are_read_without_dlpack(samples, dispatch, torch, monkeypatch):
    # It takes no target device before torch 2.9, and refuses any GPU but the current one.
    monkeypatch.setattr(torch.Tensor, "__dlpack__", None)
    fitted = seeded(MMDTest()).fit(*map(torch.tensor, samples))
    assert_same(fitted, seeded(MMDTest()).fit(*samples))


def test_toys_use_only_the_standard(samples, dispatch):
    device = array_api_strict.Device("device1")
    arrays = [array_api_strict.asarray(sample, device=device) for sample in samples]
    test = NPLMTest(calibration=Toys(lambda n, rng: rng.normal(size=(n, 3))))
    np.testing.assert_allclose(
        *(seeded(test).fit(*rows).null_distribution_ for rows in (arrays, samples)), rtol=1e-2
    )


def test_what_comes_back_from_a_device_is_writable():
    assert on_host(array_api_strict.ones(3)).flags.writeable


def test_without_dispatch_tensors_are_read_as_arrays(samples, torch, products):
    with products:
        fitted = seeded(MMDTest()).fit(*map(torch.tensor, samples))
    assert not products.count
    assert_same(fitted, seeded(MMDTest()).fit(*samples))
