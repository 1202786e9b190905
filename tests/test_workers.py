"""Long fits can be interrupted, and nested workers do not multiply."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from joblib import cpu_count, parallel_config
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info, threadpool_limits

from sk2st import MMDTest, pool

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
