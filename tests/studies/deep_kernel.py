"""The deep kernel against median-bandwidth MMD on four Gaussians, one of which is wider in Y.

python -m tests.studies.deep_kernel [trials]
"""

import sys

import numpy as np

from sk2st import DeepKernelTest, MMDTest
from tests.studies.classifier_power import power


def four_gaussians(n_rows, deviation):
    """Unit Gaussians at (±20, ±20); in Y the one at (20, 20) has the given deviation."""

    def draw(rng):
        centres, noise = rng.choice([-20, 20], (2, n_rows, 2)), rng.normal(size=(2, n_rows, 2))
        noise[1, np.all(centres[1] > 0, axis=1)] *= deviation
        return centres + noise

    return draw


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    print("| deviation | deep kernel | median MMD |\n| --- | --- | --- |")
    for deviation in (1, 1.6, 2):
        draw = four_gaussians(500, deviation)
        deep, median = (power(test, draw, trials) for test in (DeepKernelTest(), MMDTest()))
        print(f"| {deviation} | {deep:.2f} | {median:.2f} |", flush=True)
