"""Sizes at which overflow, memory and tiny effects start to matter."""

import tracemalloc

import numpy as np
import pytest

import sk2st


@pytest.mark.parametrize("name", ["AndersonDarling", "CramerVonMises", "Energy", "Frechet", "MMD"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int32])
def test_small_integers_do_not_overflow(name, dtype):
    X, Y = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(2, 100_000, 1), dtype=dtype)
    test = getattr(sk2st, f"{name}Test")(n_resamples=0, random_state=0)
    assert test.fit(X, Y).statistic_ == test.fit(X.astype(float), Y.astype(float)).statistic_


@pytest.mark.parametrize(
    "name", ["MMDTest", "EnergyTest", "KernelFisherTest", "MultiTestAggregator"]
)
def test_thirty_thousand_rows_a_side_take_little_memory(name):
    X, Y = np.random.default_rng(0).normal(size=(2, 30_000, 10))
    tracemalloc.start()
    getattr(sk2st, name)(random_state=0).fit(X, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500e6


def test_a_tiny_shift_is_certain_and_negligible():
    X, Y = np.random.default_rng(0).normal(size=(2, 1_000_000))
    report = sk2st.compare(X, Y + 0.01, n_resamples=99, random_state=0)
    assert report.pvalue == 0.01
    assert report.verdict.endswith("negligible.")
