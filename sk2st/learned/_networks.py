"""Small dense networks: trained with torch, and kept as numpy arrays.

Weights are drawn with numpy, so torch's random state is never used, and a fitted estimator
pickles and predicts without torch.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._memory import batch_length
from .._parallel import blocks
from .._parameters import check_positive
from .._types import Array
from ..samples._device import Device, on_host

Tensor = Any


def check_training(estimator: Any) -> None:
    """Check that torch is installed, and the parameters that all its estimators have."""
    try:
        import_module("torch")
    except ImportError as error:
        raise ImportError(
            f"{type(estimator).__name__} needs PyTorch. Install it with: pip install 'sk2st[torch]'"
        ) from error
    check_scalar(estimator.max_iter, "max_iter", Integral, min_val=1)
    check_positive(estimator.learning_rate, "learning_rate")
    sizes = estimator.hidden_layer_sizes
    if not isinstance(sizes, tuple | list):
        raise ValueError(f"hidden_layer_sizes must be a tuple, such as (32, 32); got {sizes!r}.")
    for size in sizes:
        check_scalar(size, "Each of hidden_layer_sizes", Integral, min_val=1)


def initial_weights(sizes: Sequence[int], rng: np.random.Generator) -> list[Array]:
    """Return each layer's matrix, of shape (inputs, outputs), and then its bias."""
    weights = []
    for n_in, n_out in pairwise(sizes):
        weights += [rng.normal(0, n_in**-0.5, (n_in, n_out)), rng.uniform(-0.5, 0.5, n_out)]
    return weights


def forward(weights: Sequence[Any], values: Any, activation: Callable[[Any], Any]) -> Any:
    """Pass rows through a network whose last layer is linear, in numpy or in torch."""
    values = values @ weights[0] + weights[1]
    for matrix, bias in zip(weights[2::2], weights[3::2], strict=True):
        values = activation(values) @ matrix + bias
    return values


def predict(weights: Sequence[Array], values: Array, activation: Callable[[Array], Array]) -> Array:
    """Evaluate a trained network on any number of rows, a block at a time."""
    parts = blocks(len(values), batch_length(8 * max(map(len, weights)), 4096))
    return np.concatenate([forward(weights, values[part], activation) for part in parts])


def as_tensor(values: Array, device: Device) -> Tensor:
    """Copy numbers into a float32 tensor: on the device if it is torch's, else on the host."""
    import torch

    device = device if device.library.endswith("torch") else Device()
    with torch.inference_mode(False):
        return torch.from_numpy(np.array(values, dtype=device.single, order="C")).to(device.name)


def minimize(
    loss: Callable[[list[Tensor]], Tensor],
    start: Sequence[Array],
    max_iter: int,
    learning_rate: float,
    device: Device,
    clip: float | None = None,
) -> list[Array]:
    """Take Adam steps of falling size on a loss, keeping every weight within ``clip``."""
    import torch

    with reproducible(), torch.inference_mode(False), torch.enable_grad():
        weights = [as_tensor(array, device).requires_grad_() for array in start]
        optimizer = torch.optim.Adam(weights, betas=(0.9, 0.99), fused=True)
        for iteration in range(max_iter):
            optimizer.param_groups[0]["lr"] = learning_rate * min(1, 3 * (1 - iteration / max_iter))
            optimizer.zero_grad()
            loss(weights).backward()
            optimizer.step()
            if clip is not None:
                for weight in weights:
                    weight.detach().clamp_(-clip, clip)
    trained = [on_host(weight).astype(np.float64) for weight in weights]
    if not all(np.isfinite(array).all() for array in trained):
        raise ValueError("Training diverged to NaN or infinite weights. Lower learning_rate.")
    return trained


@contextmanager
def reproducible() -> Iterator[None]:
    """Compute in float32 on one thread, whatever the caller's settings.

    Training amplifies rounding, so only then does one seed give one result.
    """
    import torch

    # A 1 may be the limit of a fit in another thread, and restoring it would make it last.
    before = torch.get_num_threads()
    if before > 1:
        torch.set_num_threads(1)
    try:
        with torch.autocast("cpu", enabled=False):
            yield
    finally:
        if before > 1:
            torch.set_num_threads(before)
