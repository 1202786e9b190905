"""One seed for a fit, and an independent stream for each use of it."""

import zlib
from numbers import Integral

import numpy as np

from ._types import RandomStateLike


def draw_seed(random_state: RandomStateLike) -> int:
    """Reduce a ``random_state`` to an integer, leaving numpy's global state alone."""
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8), "little")
    raise ValueError(
        "random_state must be None, a non-negative integer, a RandomState or a Generator; "
        f"got {random_state!r}."
    )


def stream(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """Return the generator that a seed reserves for one purpose."""
    return np.random.default_rng([zlib.crc32(purpose.encode()), index, seed])
