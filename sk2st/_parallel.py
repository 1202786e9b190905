"""Workers and progress bars, given to the outermost loop that has more than one item."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import Any, TypeVar

from joblib import wrap_non_picklable_objects
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")

_SETTINGS: ContextVar[tuple[int | None, int]] = ContextVar("workers", default=(1, 0))
# Finding the loaded libraries takes milliseconds, too long to repeat for each item.
_libraries = cache(ThreadpoolController)
_LIMITING = Lock()


@contextmanager
def workers(n_jobs: int | None, verbose: int = 0) -> Iterator[None]:
    """Offer ``n_jobs`` and ``verbose`` to the calls of `parallel_map` inside the block."""
    token = _SETTINGS.set((n_jobs, verbose))
    try:
        yield
    finally:
        _SETTINGS.reset(token)


@contextmanager
def stages(title: str) -> Iterator[Callable[[], object]]:
    """Yield a function that ticks one progress bar, and silence the loops inside the block."""
    n_jobs, verbose = _SETTINGS.get()
    with workers(n_jobs):
        if verbose:
            with tqdm(desc=title) as bar:
                yield bar.update
        else:
            # Even a disabled bar makes a lock, which fixes multiprocessing's start method.
            yield lambda: None


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], title: str, **hints: str
) -> Iterator[Result]:
    """Yield ``function(item)`` in order, so that sums do not depend on the workers.

    ``hints`` are joblib's ``prefer`` or ``require``; threads are preferred without them.
    """
    n_jobs, verbose = _SETTINGS.get()
    # A lone item leaves the workers to the loops inside it.
    results = map(function, items) if len(items) == 1 else _several(function, items, n_jobs, hints)
    yield from tqdm(results, title, total=len(items)) if verbose else results


def blocks(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into consecutive slices of at most ``size``."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def _alone(function: Callable[[Item], Result], item: Item) -> Result:
    with workers(1):
        return function(item)


def _as_worker(function: Callable[[Item], Result], item: Item) -> Result:
    # OpenMP's limit belongs to a thread, so the caller's does not reach this one.
    with _one_library_thread():
        return _alone(function, item)


def _several(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    hints: dict[str, str],
) -> Iterator[Result]:
    backend, n_jobs = _choose_workers(n_jobs, **hints)
    if n_jobs == 1 or backend.effective_n_jobs(n_jobs) == 1:
        yield from (_alone(function, item) for item in items)
        return
    return_as = "generator"
    if not backend.supports_return_generator:
        # The multiprocessing backend, whose plain pickle also refuses lambdas.
        function, return_as = wrap_non_picklable_objects(function), "list"
    _libraries.cache_clear()
    with _one_library_thread():
        parallel = Parallel(n_jobs, backend, return_as=return_as)
        yield from parallel(delayed(_as_worker)(function, item) for item in items)


def _choose_workers(
    n_jobs: int | None, prefer: str = "threads", require: str | None = None
) -> tuple[Any, int]:
    """Return the backend and the number of jobs that suit a loop and `joblib.parallel_config`."""
    # joblib refuses to prefer processes if either side requires shared memory.
    if require or getattr(get_active_backend()[0], "supports_sharedmem", False):
        prefer, require = "threads", "sharedmem"
    backend, _ = get_active_backend(prefer, require)
    if n_jobs is None:
        # Asked without hints, since joblib forgets the configured number when one selects threads.
        n_jobs = get_active_backend(None, None)[1] or backend.default_n_jobs
    return backend, n_jobs


def _one_library_thread() -> AbstractContextManager[Any]:
    """Hold BLAS and OpenMP to one thread.

    A library that is already at one is left alone. Another thread may be holding it there, and
    restoring that value later would make its limit permanent.
    """
    with _LIMITING:
        libraries = _libraries()
        threaded = [entry["filepath"] for entry in libraries.info() if entry["num_threads"] != 1]
        return libraries.select(filepath=threaded).limit(limits=1)
