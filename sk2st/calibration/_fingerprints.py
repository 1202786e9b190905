"""Text that tells whether a reference and a test are the ones that toys were computed for."""

import hashlib
import inspect
from collections.abc import Iterable, Iterator
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._types import Array, Table
from ..samples._tables import as_pandas, is_frame

# These say how a test is calibrated and run, and not what its statistic is.
_RUN_SETTINGS = {"calibration", "n_resamples", "random_state", "n_jobs", "verbose"}


def digest_table(table: Table) -> str:
    """Return a hash of the values and their order, the same for any dtype or kind of frame."""
    if sparse.issparse(table):
        matrix = sparse.csr_array(table, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return _digest([np.array(matrix.shape), matrix.indptr, matrix.indices, matrix.data])
    if is_frame(table):
        return _digest(_plain(column) for _, column in as_pandas(table).items())
    return _digest(table.T)


def describe_test(test: object) -> dict[str, str]:
    """Return a test's class and the parameters that are not at their defaults, nested ones too.

    Leaving out defaults lets a later release add parameters. Functions are known by their
    names alone.
    """
    return dict(_flatten("test", test))


def _flatten(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key in sorted(value, key=str):
            yield from _flatten(f"{path}[{key!r}]", value[key])
    elif isinstance(value, list | tuple | range | np.ndarray):
        if all(isinstance(item, Real) for item in value):
            yield path, str([float(item) for item in value])
        else:
            yield from _flatten(path, dict(enumerate(value)))
    elif hasattr(value, "fingerprint"):
        yield path, value.fingerprint
    elif hasattr(value, "get_params") and not inspect.isclass(value):
        yield path, type(value).__name__
        for name, parameter in inspect.signature(type(value)).parameters.items():
            own = getattr(value, name, parameter.default)
            if name in _RUN_SETTINGS and hasattr(value, "calibration"):
                continue
            entries = list(_flatten(f"{path}.{name}", own))
            if entries != list(_flatten(f"{path}.{name}", parameter.default)):
                yield from entries
    elif isinstance(value, Real):
        yield path, repr(float(value))
    elif value is None or isinstance(value, str):
        yield path, repr(value and str(value))
    else:
        yield path, getattr(value, "__name__", type(value).__name__)


def _plain(column: pd.Series) -> Array:
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    return column.astype(object).to_numpy(na_value=None)


def _digest(columns: Iterable[Array]) -> str:
    digest = hashlib.sha256()
    for column in columns:
        if column.dtype.kind in "biuf":
            # One bit pattern for zero, and one for NaN.
            digest.update(np.where(np.isnan(column), np.nan, column + 0.0).astype("<f8").tobytes())
        else:
            digest.update(repr([str(value) for value in column.tolist()]).encode())
    return digest.hexdigest()
