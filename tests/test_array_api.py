"""The matrix-product paths give NumPy's results in other array libraries, and really run there."""

from functools import partial
from importlib import import_module

import array_api_strict
import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone

from sk2st import (
    ContrastiveEmbedding,
    DeepKernelTest,
    DiscrepancyLocalizer,
    EnergyTest,
    KernelFisherTest,
    MMDTest,
    MultiTestAggregator,
    NearestNeighborTest,
    NeuralNPLMTest,
    NPLMTest,
    Toys,
)
from sk2st.geometry._neighbors import nearest_neighbors
from sk2st.learned import _nplm_solver
from sk2st.samples._device import RUN, Device, on_host
from sk2st.samples._read import read_sample

KERNELS = ["gaussian", "laplacian", "polynomial", lambda A, B: A @ B.T]
TESTS = [
    *(MMDTest(kernel, n_components=count) for kernel in KERNELS for count in (None, 20)),
    MMDTest(bandwidth=0.5, unbiased=False),
    EnergyTest(),
    EnergyTest(n_components=20),
    KernelFisherTest(),
    NPLMTest(),
    MultiTestAggregator(MMDTest(), param_grid={"bandwidth": [0.5, 2]}),
]
FLOAT32_TESTS = [MMDTest(), EnergyTest(), MMDTest(n_components=20), KernelFisherTest(), NPLMTest()]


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
def fit_remotely(torch, dispatch):
    """Fits an estimator on the stand-in for a GPU, and returns it with that accelerator."""
    from tests.accelerator import Accelerator, Remote

    def fit(estimator, *arrays, rounding=None, **design):
        tensors = [Remote(torch.tensor(array)) for array in arrays]
        with Accelerator(rounding) as accelerator:
            return clone(estimator).fit(*tensors, **design), accelerator

    return fit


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
    # One product only finds the precision.
    assert products.count > 1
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


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("library", ["torch", "array_api_strict"])
def test_a_scan_of_several_tests(library, weighted, samples, dispatch):
    # A scan's own values are ranks, which jump where two values are about a tolerance apart.
    xp = pytest.importorskip(library)
    device = "cpu" if library == "torch" else xp.Device("device1")
    arrays = [xp.asarray(sample, device=device) for sample in samples]
    weights = np.random.default_rng(1).uniform(0.5, 1.5, 380) if weighted else None
    scan = MultiTestAggregator([EnergyTest(), KernelFisherTest(), NPLMTest()])

    def of_members(rows):
        sample = read_sample(*rows, seed=0, sample_weight=weights)
        statistic, _, scheme = scan.procedure().prepare(sample, 0).relabelling(0)
        return statistic(scheme.draw(0, range(50)))

    found, expected = of_members(arrays), of_members(samples)
    assert (abs(found - expected) < 1e-3 * expected.std(axis=0)).all()
    fits = [seeded(scan).fit(*rows, sample_weight=weights) for rows in (arrays, samples)]
    assert fits[0].pvalue_ == fits[1].pvalue_


@pytest.mark.parametrize("dispatches", [False, True])
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float64"])
@pytest.mark.parametrize("test", [MMDTest(), MultiTestAggregator()], ids=repr)
def test_tensors_that_track_gradients(test, dtype, dispatches, samples, dispatch, torch):
    tensors = [torch.tensor(A, dtype=getattr(torch, dtype), requires_grad=True) for A in samples]
    expected = seeded(test).fit(*(np.array(tensor.tolist()) for tensor in tensors))
    with config_context(array_api_dispatch=dispatches):
        assert_same(seeded(test).fit(*tensors), expected)


@pytest.mark.parametrize("setting", ["autocast", "default device"])
@pytest.mark.parametrize("test", FLOAT32_TESTS, ids=repr)
def test_the_settings_of_torch_change_nothing(test, setting, samples, dispatch, torch, products):
    tensors = [torch.tensor(sample) for sample in samples]
    with torch.autocast("cpu") if setting == "autocast" else torch.device("meta"), products:
        fitted = seeded(test).fit(*tensors)
    # One product only finds the precision.
    assert products.count > 1
    assert_same(fitted, seeded(test).fit(*samples))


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


@pytest.mark.parametrize("test", [MMDTest(), NearestNeighborTest()], ids=repr)
def test_a_device_without_float64_leaves_the_work_to_the_host(test, dispatch):
    device = array_api_strict.Device("no_float64")
    samples = np.random.default_rng(0).normal(size=(2, 60, 12)).astype(np.float32)
    arrays = [array_api_strict.asarray(sample, device=device) for sample in samples]
    assert_same(seeded(test).fit(*arrays), seeded(test).fit(*samples))


@pytest.mark.parametrize(
    ("test", "design"),
    [
        (EnergyTest(), "plain"),
        (MMDTest(), "plain"),
        (MMDTest(), "weighted"),
        (MMDTest("laplacian"), "plain"),
        (MMDTest(n_components=300), "plain"),
        (KernelFisherTest(), "plain"),
        (NPLMTest(n_components=300), "plain"),
        (NPLMTest(n_components=300), "weighted"),
        (NPLMTest(n_components=300), "strata"),
        (NearestNeighborTest(), "plain"),
    ],
    ids=str,
)
def test_waits_do_not_grow_with_the_tiles(test, design, fit_remotely, monkeypatch):
    # NPLM's solver returns to the host at each step, so every fit is held to three.
    monkeypatch.setattr(_nplm_solver, "MAX_ITERATIONS", 3)
    monkeypatch.setattr(_nplm_solver, "_TOLERANCE", 0)
    runs = []
    # Sizes that give the samples unequal mixes of the strata.
    for n_rows in 301, 1201:
        samples = np.random.default_rng(0).normal(size=(2, n_rows, 12))
        given = {
            "plain": {},
            "weighted": {"sample_weight": np.linspace(0.5, 1.5, 2 * n_rows)},
            "strata": {"strata": np.arange(2 * n_rows) % 3},
        }[design]
        # Little memory for small tiles, but enough for the labellings to be one batch.
        with config_context(working_memory=5 if given else 2):
            small = seeded(test).set_params(n_resamples=15)
            fitted, accelerator = fit_remotely(small, *samples, **given)
        runs.append(accelerator)
    few, many = runs
    assert many.waits == few.waits
    assert many.products > 1.5 * few.products
    assert_same(fitted, small.fit(*samples, **given))


def test_strips_taller_than_a_tile_give_the_same_result(samples, fit_remotely, monkeypatch):
    expected = seeded(MMDTest()).fit(*samples)
    monkeypatch.setattr("sk2st.geometry._gram._DEPTH", 50)
    assert_same(fit_remotely(seeded(MMDTest()), *samples)[0], expected)


@pytest.mark.parametrize("length", [RUN, 2 * RUN, 2 * RUN + 7])
def test_a_long_product_is_complete(length):
    device = Device("array_api_strict", array_api_strict.Device("device1"))
    left, right = np.random.default_rng(0).integers(9, size=(2, length, 3))
    product = device.product(device.put(left, "float32").T, device.put(right, "float32"))
    np.testing.assert_array_equal(device.get(product), left.T @ right)


@pytest.mark.parametrize("test", FLOAT32_TESTS, ids=repr)
def test_tf32_changes_nothing(test, samples, fit_remotely):
    fitted, _ = fit_remotely(seeded(test), *samples, rounding="tf32")
    expected = seeded(test).fit(*samples).null_distribution_
    np.testing.assert_allclose(fitted.null_distribution_, expected, atol=2e-4 * expected.std())


@pytest.mark.parametrize("rounding", ["tf32", "serial"])
@pytest.mark.parametrize(
    "test", [MMDTest(), EnergyTest(), MMDTest(n_components=20), NPLMTest()], ids=repr
)
def test_labellings_tie_on_a_rare_binary_column(test, rounding, torch, dispatch):
    from tests.accelerator import Accelerator, Remote

    X, Y = 0.7 * (np.arange(1700) < 3), 0.7 * (np.arange(1100) < 1)
    with Accelerator(rounding):
        sample = read_sample(Remote(torch.tensor(X)), Y=Y, seed=0)
        labels = sample.exchange().draw(0, range(64))
        statistic = test.procedure().prepare(sample, 0).statistic
        values = statistic(labels)
    # The statistic depends only on how many of the ones a labelling gives to Y.
    counts = labels[sample.rows.values[:, 0] > 0].sum(axis=0)
    merged = statistic.reduce(values, values)
    assert len(set(zip(counts, merged, strict=True))) == len(set(counts)) == len(set(merged))


@pytest.mark.parametrize("with_queries", [False, True])
@pytest.mark.parametrize("k", [1, 7, 149])
@pytest.mark.parametrize("tied", [False, True])
def test_neighbours_and_their_ties_are_the_hosts(tied, k, with_queries):
    device = Device("array_api_strict", array_api_strict.Device("device1"))
    rows = np.random.default_rng(0).normal(size=(190, 12))
    data, queries = np.split(1.0 * (rows > 0.5) if tied else rows, [150])
    search = partial(nearest_neighbors, data, k, queries=queries if with_queries else None)
    with config_context(working_memory=0.5):
        found, expected = search(device=device), search()
    np.testing.assert_array_equal(found[0], expected[0])
    np.testing.assert_allclose(found[1], expected[1])


def test_the_localizer_searches_on_the_device(fit_remotely):
    X, Y = np.random.default_rng(0).normal(size=(2, 200, 12))
    localizer = DiscrepancyLocalizer(n_resamples=19, random_state=0)
    fitted, accelerator = fit_remotely(localizer, X, Y + 0.5)
    assert accelerator.products > 1
    assert fitted.statistic_ == pytest.approx(localizer.fit(X, Y + 0.5).statistic_)


@pytest.mark.parametrize(
    ("estimator", "result"),
    [
        (ContrastiveEmbedding(random_state=0), "loss_curve_"),
        (DeepKernelTest(n_resamples=9, random_state=0), "null_distribution_"),
        (NeuralNPLMTest(n_resamples=9, random_state=0), "null_distribution_"),
    ],
    ids=["ContrastiveEmbedding", "DeepKernelTest", "NeuralNPLMTest"],
)
def test_networks_train_on_the_device(estimator, result, fit_remotely, monkeypatch):
    # Fused Adam does not list the meta device, whose name the stand-in borrows.
    module = import_module("torch.optim.optimizer")
    monkeypatch.setattr(module, "_get_fused_kernels_supported_devices", lambda: ["cpu", "meta"])
    X, Y = np.random.default_rng(0).normal(size=(2, 300, 3))
    _, short = fit_remotely(estimator.set_params(max_iter=1), X, Y)
    fitted, long = fit_remotely(estimator.set_params(max_iter=4), X, Y)
    assert long.products > short.products
    for kind in "to the host", "for a value":
        assert long.waits[kind] == short.waits[kind]
    np.testing.assert_allclose(
        *(getattr(own, result) for own in (fitted, estimator.fit(X, Y))), rtol=1e-3, atol=1e-7
    )
