"""One grid of bandwidths spans the kernel tests."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from sk2st import KernelFisherTest, MMDTest, NPLMTest, StreamingMMDTest

X, Y = np.random.default_rng(0).normal(size=(2, 60, 3))
DISTANCES = pdist(np.vstack([X, Y]))
MEDIAN = np.median(DISTANCES)
AUTO = {
    MMDTest: [MEDIAN],
    KernelFisherTest: [MEDIAN],
    NPLMTest: [np.quantile(DISTANCES, 0.9)],
    StreamingMMDTest: MEDIAN * np.array([1 / 9, 1 / 3, 1, 3]),
}


@pytest.mark.parametrize("bandwidth", ["auto", "median", 0.7])
@pytest.mark.parametrize("cls", AUTO)
def test_each_kernel_test_takes_each_bandwidth(cls, bandwidth):
    test = cls(bandwidth=bandwidth, n_resamples=9, random_state=0).fit(X, Y)
    used = test.bandwidths_ if cls is StreamingMMDTest else [test.bandwidth_]
    assert used == pytest.approx({"auto": AUTO[cls], "median": [MEDIAN], 0.7: [0.7]}[bandwidth])
