"""Long fits can be interrupted, nested workers do not multiply, and joblib's settings hold."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from joblib import cpu_count, parallel_config
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_info, threadpool_limits

from sk2st import ClassifierTest, KolmogorovSmirnovTest, MMDTest, pool
from sk2st._parallel import parallel_map, workers
from tests.processes import run

# Each fit would take many minutes. The child reports once it has spent some CPU time inside one.
CHILD = """
import signal, threading, time
import numpy as np
from sk2st import KolmogorovSmirnovTest, MMDTest, SequentialTest

def report(start):
    while time.process_time() < start + 0.5:
        time.sleep(0.05)
    print("busy", flush=True)

signal.signal(signal.SIGINT, signal.default_int_handler)
X, Y = np.random.default_rng(0).normal(size=(2, 400_000, 2))
for test, params in [
    (MMDTest(), {"n_components": None}),
    (KolmogorovSmirnovTest(), {"n_resamples": 10**6}),
    (SequentialTest(), {"memory_size": 100_000}),
    (MMDTest(), {"n_components": None, "n_jobs": 2}),
]:
    test.fit(X[:99], Y[:99]).set_params(**params)
    threading.Thread(target=report, args=[time.process_time()], daemon=True).start()
    try:
        test.fit(X, Y)
    except KeyboardInterrupt:
        print("interrupted", flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_long_fits():
    pipes = {"stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CHILD], **pipes) as child:
        # This guards against a hang; each fit would take far longer.
        watchdog = threading.Timer(240, child.kill)
        watchdog.start()
        try:
            for _ in range(4):
                assert child.stdout.readline() == "busy\n"
                child.send_signal(signal.SIGINT)
                assert child.stdout.readline() == "interrupted\n"
            assert child.wait() == 0
        finally:
            watchdog.cancel()
            child.kill()


class Watched:
    """A linear kernel that logs who calls it, and how many threads each library may then use."""

    def __init__(self, path):
        self.path = path

    def __call__(self, A, B):
        if min(len(A), len(B)) > 16 and A is not B:
            threads = max(library["num_threads"] for library in threadpool_info())
            with open(self.path, "a") as log:
                print(os.getpid(), threading.get_ident(), threads, file=log)
        return A @ B.T

    def by_process(self):
        """Return the log's rows for each process."""
        calls = np.loadtxt(self.path, dtype=np.int64, ndmin=2)
        return {pid: calls[calls[:, 0] == pid] for pid in np.unique(calls[:, 0])}


@pytest.fixture
def samples():
    return np.random.default_rng(0).normal(size=(2, 300, 2))


def test_a_parallel_search_is_not_oversubscribed(samples, tmp_path, monkeypatch):
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(variable, raising=False)
    kernel = Watched(tmp_path / "calls")
    test = MMDTest(kernel, n_resamples=19, random_state=0)
    search = GridSearchCV(test, {"unbiased": [True, False]}, cv=2, n_jobs=2, refit=False)
    search.fit(*pool(*samples))
    assert os.getpid() not in kernel.by_process()
    for calls in kernel.by_process().values():
        assert len(set(calls[:, 1])) * calls[:, 2].max() <= max(cpu_count() // 2, 1)


def test_own_workers_use_one_library_thread_each(samples, tmp_path):
    kernel = Watched(tmp_path / "calls")
    # Several batches of labellings, each of which has several strips of tiles to spread.
    with threadpool_limits(2), parallel_config(backend="threading"):
        MMDTest(kernel, n_resamples=3000, n_jobs=2).fit(*samples)
        assert max(library["num_threads"] for library in threadpool_info()) == 2
    (calls,) = kernel.by_process().values()
    assert len(set(calls[:, 1])) == 2
    assert calls[:, 2].max() == 1


@pytest.mark.parametrize("hints", [{}, {"prefer": "threads"}, {"require": "sharedmem"}], ids=str)
@pytest.mark.parametrize("settings", [{}, {"prefer": "threads"}, {"require": "sharedmem"}], ids=str)
def test_the_configured_number_of_workers_is_used(settings, hints):
    all_busy = threading.Barrier(3, timeout=30)
    with parallel_config(n_jobs=3, **settings), workers(None):
        arrivals = list(parallel_map(lambda item: all_busy.wait(), range(3), "items", **hints))
    assert sorted(arrivals) == [0, 1, 2]


@pytest.mark.parametrize(
    ("settings", "hints", "in_this_process"),
    [
        ({"backend": "multiprocessing"}, {}, False),
        ({"backend": "multiprocessing"}, {"require": "sharedmem"}, True),
        ({"prefer": "processes"}, {"require": "sharedmem"}, True),
        ({"require": "sharedmem"}, {"prefer": "processes"}, True),
        ({"prefer": "threads"}, {"prefer": "processes"}, True),
        ({}, {"prefer": "processes"}, False),
    ],
    ids=str,
)
def test_where_items_run(settings, hints, in_this_process):
    with parallel_config(**settings), workers(2):
        results = list(parallel_map(lambda item: (item, os.getpid()), range(4), "items", **hints))
    assert [item for item, _ in results] == [0, 1, 2, 3]
    assert {pid == os.getpid() for _, pid in results} == {in_this_process}


@pytest.mark.parametrize(
    "settings",
    [{}, {"backend": "multiprocessing"}, {"prefer": "processes"}, {"require": "sharedmem"}],
    ids=str,
)
@pytest.mark.parametrize(
    "test",
    [
        MMDTest(lambda A, B: A @ B.T, n_resamples=99),
        KolmogorovSmirnovTest(n_resamples=999),
        ClassifierTest(GaussianNB(), cv=StratifiedKFold(2), repeat_cv=True, n_resamples=19),
    ],
    ids=lambda test: type(test).__name__,
)
def test_any_joblib_configuration_gives_one_result(test, settings, samples):
    test = clone(test).set_params(random_state=0)
    expected = test.fit(*samples).null_distribution_
    with parallel_config(n_jobs=2, **settings):
        np.testing.assert_array_equal(test.fit(*samples).null_distribution_, expected)


def test_overlapping_loops_give_the_library_threads_back():
    # In a process of its own, because this one's limits belong to its main thread.
    run(
        """
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        from threadpoolctl import threadpool_info
        from sk2st._parallel import parallel_map, workers

        def start():
            with workers(2):
                loop = parallel_map(abs, range(4), "items")
                next(loop)
            return loop

        before, threads = threadpool_info(), [ThreadPoolExecutor(1) for _ in range(2)]
        loops = [thread.submit(start).result() for thread in threads]
        assert min(library["num_threads"] for library in threadpool_info()) == 1
        for thread, loop in zip(threads, loops):
            assert thread.submit(list, loop).result() == [1, 2, 3]
        assert threadpool_info() == before
        """,
        OMP_NUM_THREADS="2",
        OPENBLAS_NUM_THREADS="2",
    )


def test_a_quiet_fit_leaves_the_start_method_open():
    run(
        """
        import multiprocessing
        import numpy as np
        from sk2st import KolmogorovSmirnovTest

        X = np.arange(20)
        KolmogorovSmirnovTest(calibration="splitting", n_resamples=99).fit(X, X + 15.5)
        assert multiprocessing.get_start_method(allow_none=True) is None
        """
    )
