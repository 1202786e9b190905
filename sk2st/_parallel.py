"""Workers and progress bars, given to the outermost loop that has more than one item."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")

_SETTINGS: ContextVar[tuple[int | None, int]] = ContextVar("workers", default=(1, 0))
# Finding the loaded libraries takes milliseconds, too long to repeat for each item.
_libraries = cache(ThreadpoolController)


@contextmanager
def workers(n_jobs: int | None, verbose: int = 0) -> Iterator[None]:
    """Offer ``n_jobs`` and ``verbose`` to the calls of `spread` inside the block."""
    token = _SETTINGS.set((n_jobs, verbose))
    try:
        yield
    finally:
        _SETTINGS.reset(token)


@contextmanager
def stages(title: str) -> Iterator[Callable[[], object]]:
    """Yield a function that ticks one progress bar, and silence the loops inside the block."""
    n_jobs, verbose = _SETTINGS.get()
    with workers(n_jobs), tqdm(desc=title, disable=not verbose) as bar:
        yield bar.update


def spread(
    function: Callable[[Item], Result], items: Sequence[Item], title: str, **hints: str
) -> Iterator[Result]:
    """Yield ``function(item)`` in order, so that sums do not depend on the workers.

    ``hints`` are joblib's ``prefer`` or ``require``; threads are preferred without them.
    """
    n_jobs, verbose = _SETTINGS.get()
    results: Iterable[Result]
    if len(items) == 1:
        # A lone item leaves the workers to the loops inside it.
        results = map(function, items)
    elif n_jobs == 1 or effective_n_jobs(n_jobs) == 1:
        results = (_alone(function, item) for item in items)
    else:
        results = _together(function, items, n_jobs, hints or {"prefer": "threads"})
    yield from tqdm(results, title, total=len(items)) if verbose else results


def blocks(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into consecutive slices of at most ``size``."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def _alone(function: Callable[[Item], Result], item: Item) -> Result:
    with workers(1):
        return function(item)


def _as_worker(function: Callable[[Item], Result], item: Item) -> Result:
    # OpenMP's limit belongs to a thread, so the caller's does not reach this one.
    with _libraries().limit(limits=1):
        return _alone(function, item)


def _together(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    hints: dict[str, str],
) -> Iterator[Result]:
    _libraries.cache_clear()
    with _libraries().limit(limits=1):
        parallel = Parallel(n_jobs, return_as="generator", **hints)
        yield from parallel(delayed(_as_worker)(function, item) for item in items)
