"""Kernel tests beside their peers: python -m tests.benchmarks.kernel.

Needs pted, kerneltests and torch.
"""

import numpy as np
import torch
from kt.mmdagg import mmdagg
from pted import pted

from sk2st import EnergyTest, MMDTest, MultiTestAggregator
from tests.benchmarks.timing import peak_megabytes, report, seconds

SETUP = "import numpy, sk2st; X, Y = numpy.random.default_rng(0).normal(size=(2, {}, 10))\n"


def normal(n):
    return np.random.default_rng(0).normal(size=(2, n, 10))


def pted_seconds(X, Y, **options):
    x, y = (torch.tensor(sample, dtype=torch.float32) for sample in (X, Y))
    return seconds(lambda: pted(x, y, permutations=999, batch_size=999, **options), 2)


if __name__ == "__main__":
    torch.set_num_threads(1)
    X, Y = normal(5000)
    report("energy, 5000 a side", seconds(lambda: EnergyTest().fit(X, Y)), pted_seconds(X, Y), 3)
    A, B = np.ones((5000, 10_000), np.float32), np.ones((10_000, 1000), np.float32)
    floor = seconds(lambda: A @ B)
    report(
        "MMD, 5000 a side, against the floor", seconds(lambda: MMDTest().fit(X, Y)), floor, 1 / 1.6
    )

    X, Y = normal(2000)
    grid = {"kernel": ["gaussian", "laplacian"], "bandwidth": np.geomspace(0.5, 30, 10)}
    ours = seconds(lambda: MultiTestAggregator(MMDTest(), grid).fit(X, Y), 2)
    report("20 kernels, 2000 a side", ours, seconds(lambda: mmdagg(X, Y, B1=999, B2=999), 1), 2.5)

    X, Y = normal(65_536)
    peer = pted_seconds(X, Y, n_landmarks=362)
    for cls in MMDTest, EnergyTest:
        ours = seconds(lambda cls=cls: cls(n_components=362).fit(X, Y))
        report(f"{cls.__name__}, 362 landmarks, 65,536 a side", ours, peer, 4)
    for rows, test in (65_536, "MMDTest(n_components=362)"), (30_000, "MMDTest()"):
        peak = peak_megabytes(f"{SETUP.format(rows)}sk2st.{test}.fit(X, Y)")
        print(f"{test}, {rows:,} a side: {peak:.0f} MB")
