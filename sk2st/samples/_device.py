"""Where matrix products run: on the host, or beside the user's own arrays."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from array_api_compat import (
    array_namespace,
    device,
    is_array_api_obj,
    is_torch_array,
    is_writeable_array,
)
from sklearn import get_config

from .._memory import batch_length
from .._types import Array, DeviceArray

#: The most terms that a device may add one after another. The float32 errors of equal terms pile
#: up, and on a rare binary column 1280 of them broke ties.
RUN = 128

_namespace = cache(import_module)


@dataclass(frozen=True)
class Device:
    """An array library and one of its devices.

    Rows always have a copy on the host. A statistic whose cost is in matrix products moves
    its operands with `put`, computes with `xp`, and brings the small result back with `get`.
    Each of those two makes the host wait, so neither belongs in a loop over tiles.
    """

    library: str = "numpy"
    name: Any = "cpu"
    #: The dtype that stands for float32. Ties are judged by float32's rounding, so where TF32
    #: or autocast would multiply with fewer digits it is float64, which they leave alone.
    single: str = "float32"

    @classmethod
    def of(cls, data: Any) -> "Device":
        """Return the device of ``data`` under scikit-learn's Array API dispatch, else the host."""
        if not (is_foreign(data) and get_config()["array_api_dispatch"]):
            return cls()
        xp, name = array_namespace(data), device(data)
        has_float64 = "float64" in xp.__array_namespace_info__().dtypes(device=name)
        if not (has_float64 and is_writeable_array(data)):
            return cls()
        return cls(xp.__name__, name, "float32" if _keeps_float32(xp, name) else "float64")

    @property
    def xp(self) -> Any:
        """The array namespace."""
        return _namespace(self.library)

    @property
    def is_host(self) -> bool:
        """Whether its arrays are numpy's."""
        return self.library == "numpy"

    def dtype(self, name: str) -> Any:
        """Return the dtype to compute in, where the host would use the one of that name."""
        return getattr(self.xp, self.single if name == "float32" else name)

    def tile_length(self, in_cache: int, width: int) -> int:
        """Return the rows of a tile: ``in_cache`` on the host, else all that memory allows."""
        return in_cache if self.is_host else batch_length(8 * width)

    def put(self, array: Array, dtype: str | None = None) -> DeviceArray:
        """Move a host array here, then cast it to the dtype of that name."""
        moved = self.xp.asarray(array, device=self.name)
        return self.xp.astype(moved, self.dtype(dtype), copy=False) if dtype else moved

    def get(self, array: DeviceArray) -> Array:
        """Bring an array back to the host."""
        return array if self.is_host else on_host(array)

    def zeros(self, *shape: int) -> DeviceArray:
        """Return float64 zeros to add to."""
        return self.xp.zeros(shape, dtype=self.xp.float64, device=self.name)

    def contiguous(self, array: DeviceArray, dtype: str) -> DeviceArray:
        """Cast an array, and lay it out row by row, for which the Array API has no word."""
        flat = self.xp.astype(self.xp.reshape(array, (-1,)), self.dtype(dtype), copy=False)
        return self.xp.reshape(flat, array.shape)

    def product(self, left: DeviceArray, right: DeviceArray) -> DeviceArray:
        """Return ``left @ right``, with the inner axis cut into runs that are summed apart.

        The host's tiles are short, and its BLAS cuts them further.
        """
        xp, end = self.xp, right.shape[0] // RUN * RUN
        if self.is_host or right.shape[0] <= RUN:
            return left @ right
        lefts = xp.reshape(left[:, :end], (left.shape[0], end // RUN, RUN))
        rights = xp.reshape(right[:end, :], (end // RUN, RUN, right.shape[1]))
        total = xp.sum(xp.permute_dims(lefts, (1, 0, 2)) @ rights, axis=0)
        return total if end == right.shape[0] else total + left[:, end:] @ right[end:, :]

    def total(self, parts: Iterable[DeviceArray]) -> Array:
        """Add up arrays here in float64, and bring the sum back."""
        parts = iter(parts)
        total = self.xp.astype(next(parts), self.xp.float64)
        for part in parts:
            total += part
        return self.get(total)

    def consume(
        self, function: Callable[..., DeviceArray], array: DeviceArray, *args: float
    ) -> DeviceArray:
        """Return ``function(array, *args)``, which may overwrite the array.

        That spares numpy an allocation. The Array API has no ``out``.
        """
        return function(array, *args, out=array) if self.is_host else function(array, *args)


def _keeps_float32(xp: Any, name: Any) -> bool:
    """Tell whether a matrix product keeps all of float32's digits, by trying one."""
    matrix = xp.full((256, 256), 1 + 2**-23, dtype=xp.float32, device=name)
    return bool(xp.all(matrix @ xp.eye(256, dtype=xp.float32, device=name) == matrix))


def is_foreign(data: Any) -> bool:
    """Tell whether something is an array in memory of a library other than numpy."""
    return (
        hasattr(data, "__dlpack__") and not isinstance(data, np.ndarray) and is_array_api_obj(data)
    )


def on_host(data: Any) -> Array:
    """Return anything array-like as a numpy array, from any device."""
    if not is_foreign(data):
        return np.asarray(data)
    xp = array_namespace(data)
    # numpy has no bfloat16.
    if xp.isdtype(data.dtype, "real floating") and xp.finfo(data.dtype).bits < 32:
        data = xp.astype(data, xp.float32)
    if is_torch_array(data):
        # torch's DLPack refuses gradients and other devices than the current one.
        return data.numpy(force=True)
    # Copied, because numpy before 2.2.5 makes the result read-only.
    return np.from_dlpack(data, device="cpu").copy()
