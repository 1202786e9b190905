"""Dask arrays, and joblib's Dask backend, on a cluster of two local processes."""

import os
import signal
from contextlib import contextmanager
from functools import partial

import joblib
import numpy as np
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from sk2st import ClassifierTest, EnergyTest, SequentialTest, StreamingMMDTest, Toys
from sk2st.power import estimate_power

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
psutil = pytest.importorskip("psutil")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    # The scheduler opens an HTTP port even without a dashboard; let it take any free one.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **local
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        pids = [os.getpid(), *client.run(os.getpid).values()]
        sockets = [socket for pid in pids for socket in psutil.Process(pid).net_connections()]
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        yield client


@pytest.fixture(scope="module")
def samples():
    rng = np.random.default_rng(0)
    return rng.normal(size=(40_000, 3)), rng.normal(0.005, size=(30_000, 3))


def streaming():
    return StreamingMMDTest(n_components=16, n_resamples=199, random_state=0)


def assert_same(test, expected):
    assert test.pvalue_ == expected.pvalue_
    np.testing.assert_allclose(test.results_["statistic"], expected.results_["statistic"], 1e-5)
    np.testing.assert_allclose(test.null_distribution_, expected.null_distribution_, 1e-5)


def test_any_partition_gives_the_result_of_arrays(samples):
    X, Y = samples
    expected = streaming().fit(X, Y)
    assert_same(streaming().fit(da.from_array(X, (7000, 2)), da.from_array(Y, 11_000)), expected)
    Z = da.concatenate([da.from_array(X, 9000), da.from_array(Y)])
    y = da.arange(len(Z), chunks=9000) >= len(X)
    assert_same(streaming().fit(Z, y), expected)
    # Masks leave the sizes of the partitions unknown, and some of them empty.
    assert_same(streaming().fit(Z[~y], Z[y]), expected)
    assert_same(streaming().fit(da.from_array(X[:, 0]), Y[:, 0]), streaming().fit(X[:, 0], Y[:, 0]))


def test_small_dask_arrays_and_the_sequential_test(samples):
    X, Y = (sample[:200] for sample in samples)
    for test in (streaming(), SequentialTest(random_state=0)):
        assert test.fit(da.from_array(X, 70), da.from_array(Y)).score() == test.fit(X, Y).score()


def test_a_bad_cell_in_a_late_partition_is_named(samples):
    Y = samples[1].copy()
    Y[-1, 2] = np.inf
    with pytest.raises(ValueError, match="Y contains inf in column 2"):
        streaming().fit(samples[0], da.from_array(Y, 10_000))


@contextmanager
def on_cluster(client):
    # By name, because a worker's replacement is sent the configuration, and a client cannot be.
    with client.as_current(), dask.config.set(scheduler="dask.distributed"):
        yield


def tasks_run(client):
    counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    return np.array([count for _, count in sorted(counts.items())])


def test_a_cluster_gives_the_single_process_result(client, samples):
    before = tasks_run(client)
    with on_cluster(client):
        test = streaming().fit(*(da.from_array(sample, 5000) for sample in samples))
    assert (tasks_run(client) > before).all()
    assert_same(test, streaming().fit(*samples))


def refits(n_jobs):
    X, Y = np.random.default_rng(0).normal(size=(2, 40, 2))
    test = ClassifierTest(LogisticRegression(), cv=2, repeat_cv=True, n_resamples=19)
    return test.set_params(random_state=0, n_jobs=n_jobs).fit(X, Y).null_distribution_


def toys(n_jobs):
    X, Y = np.random.default_rng(0).normal(size=(2, 40))
    test = EnergyTest(calibration=Toys(norm()), n_resamples=199, random_state=0, n_jobs=n_jobs)
    return test.fit(X, Y).null_distribution_


def power(n_jobs):
    options = {"n_trials": 30, "random_state": 0, "n_jobs": n_jobs}
    return estimate_power(EnergyTest(n_resamples=99), norm(), norm(0.3), 40, **options).pvalues


@pytest.mark.parametrize("study", [refits, toys, power])
def test_the_joblib_backend_gives_the_same_numbers(client, study):
    before = tasks_run(client)
    with joblib.parallel_config(backend="dask", client=client):
        spread = study(n_jobs=-1)
    assert tasks_run(client).sum() > before.sum()
    np.testing.assert_array_equal(spread, study(n_jobs=1))


def test_a_worker_killed_midway_changes_nothing(client, samples, tmp_path):
    workers = set(client.run(os.getpid).values())

    def load(block, block_id, victims, folder):
        # A partition's first read picks landmarks, and its second is the pass that sums.
        if block_id[0] == 3 and os.getpid() in victims:
            with open(folder / "reads", "a") as log:
                log.write(f"{os.getpid()}\n")
            if len((folder / "reads").read_text().split()) == 2:
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    X, Y = (da.from_array(sample, 5000) for sample in samples)
    Y = Y.map_blocks(partial(load, victims=workers, folder=tmp_path), meta=samples[1][:0])
    with on_cluster(client):
        test = streaming().fit(X, Y)
    # Closing a cluster while it replaces a worker can hang.
    client.wait_for_workers(2, timeout=60)
    killed = int((tmp_path / "reads").read_text().split()[1])
    assert killed in workers - set(client.run(os.getpid).values())
    assert_same(test, streaming().fit(*samples))
