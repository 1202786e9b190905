"""How every numerical loop is compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that compiles without the GIL, and caches on disk where it can."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:
            # numba raises if no directory is writable, as in a read-only container.
            return njit(nogil=True, **options)(function)

    return decorate
