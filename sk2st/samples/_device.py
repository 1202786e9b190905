"""Where matrix products run: on the host, or beside the user's own arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, is_array_api_obj, is_torch_array
from sklearn import get_config

from .._types import Array, DeviceArray

_namespace = cache(import_module)


@dataclass(frozen=True)
class Device:
    """An array library and one of its devices.

    Rows always have a copy on the host. A statistic whose cost is in matrix products moves
    its operands with `put`, computes with `xp`, and brings the small result back with `get`.
    """

    library: str = "numpy"
    name: Any = "cpu"

    @classmethod
    def of(cls, data: Any) -> "Device":
        """Return the device of ``data`` under scikit-learn's Array API dispatch, else the host."""
        if not (is_foreign(data) and get_config()["array_api_dispatch"]):
            return cls()
        # Autocast would multiply in 16 bits, and ties are judged by float32's rounding.
        if is_torch_array(data) and _namespace("torch").is_autocast_enabled(data.device.type):
            return cls()
        return cls(array_namespace(data).__name__, device(data))

    @property
    def xp(self) -> Any:
        """The array namespace."""
        return _namespace(self.library)

    def put(self, array: Array, dtype: str | None = None) -> DeviceArray:
        """Move a host array here, then cast it to the dtype of that name."""
        moved = self.xp.asarray(array, device=self.name)
        return self.xp.astype(moved, getattr(self.xp, dtype), copy=False) if dtype else moved

    def get(self, array: DeviceArray) -> Array:
        """Bring an array back to the host."""
        return array if self.library == "numpy" else on_host(array)

    def consume(
        self, function: Callable[..., DeviceArray], array: DeviceArray, *args: float
    ) -> DeviceArray:
        """Return ``function(array, *args)``, which may overwrite the array.

        That spares numpy an allocation. The Array API has no ``out``.
        """
        if self.library == "numpy":
            return function(array, *args, out=array)
        return function(array, *args)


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
