"""How every numerical loop is compiled."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numba
import numpy as np


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that compiles without the GIL, and caches on disk where it can."""

    def decorate(function: Callable[..., Any]) -> Any:
        if numba.config.DISABLE_JIT:
            # Compiled arithmetic wraps around silently, and the random generators rely on that.
            return np.errstate(all="ignore")(function)
        try:
            return numba.njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:
            # numba raises if no directory is writable, as in a read-only container.
            return numba.njit(nogil=True, **options)(function)

    return decorate


def import_compiled(name: str) -> ModuleType:
    """Import a library that asks numba for a cache, even if no directory is writable."""
    try:
        return import_module(name)
    except RuntimeError:
        from unittest.mock import patch

        # numba has no setting that turns its cache off.
        uncached: dict[str, Any] = {
            decorator: partial(_without_cache, getattr(numba, decorator))
            for decorator in ("jit", "njit", "vectorize")
        }
        with patch.multiple(numba, **uncached):
            return import_module(name)


def _without_cache(decorator: Callable[..., Any], *args: Any, **options: Any) -> Any:
    return decorator(*args, **options | {"cache": False})
