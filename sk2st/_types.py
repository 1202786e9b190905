"""Type aliases shared by every layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
#: A numpy array, a sparse matrix, or a pandas or polars frame.
Table = Any
#: A numpy array, or an array of the user's own library on its device.
DeviceArray = Any
RandomStateLike = int | np.random.RandomState | np.random.Generator | None
