"""The deep kernel against median-bandwidth MMD on four Gaussians, one of which is wider in Y.

python -m tests.studies.deep_kernel [trials]
"""

import sys

from sk2st import DeepKernelTest, MMDTest
from tests.problems import four_gaussians
from tests.rates import power

if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    print("| deviation | deep kernel | median MMD |\n| --- | --- | --- |")
    for deviation in (1, 1.6, 2):
        draw = four_gaussians(500, deviation)
        deep, median = (power(test, draw, trials) for test in (DeepKernelTest(), MMDTest()))
        print(f"| {deviation} | {deep:.2f} | {median:.2f} |", flush=True)
