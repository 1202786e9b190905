"""Where matrix products run: on the host, or beside the user's own arrays."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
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
    def of(cls, data: object) -> "Device":
        """Return the device of ``data`` under scikit-learn's Array API dispatch, else the host."""
        foreign = hasattr(data, "__dlpack__") and not isinstance(data, np.ndarray)
        if not (foreign and get_config()["array_api_dispatch"]):
            return cls()
        from array_api_compat import array_namespace, device

        array: Any = data
        return cls(array_namespace(array).__name__, device(array))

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
        if self.library == "numpy":
            return array
        # torch will not export a tensor that tracks gradients.
        return np.from_dlpack(array.detach() if hasattr(array, "detach") else array, device="cpu")


def on_host(data: Any) -> Array:
    """Return anything array-like as a numpy array."""
    return np.asarray(Device.of(data).get(data))
