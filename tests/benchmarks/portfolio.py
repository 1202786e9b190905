"""The default portfolio's time and memory: python -m tests.benchmarks.portfolio.

Needs kerneltests.
"""

import time

import numpy as np
from kt.mmdfuse import mmdfuse

from sk2st import MultiTestAggregator
from tests.benchmarks.timing import peak_megabytes, report, seconds

MILLION = """
import numpy, sk2st
X, Y = numpy.random.default_rng(0).normal(size=(2, 1_000_000, 10))
Y += 0.01
report = sk2st.compare(X, Y, random_state=0)
assert report.pvalue == 0.001 and report.effect_size < 0.002, report
"""


def ours(n, repeats):
    X, Y = np.random.default_rng(0).normal(size=(2, n, 10))
    return seconds(lambda: MultiTestAggregator().fit(X, Y), repeats)


if __name__ == "__main__":
    X, Y = np.random.default_rng(0).normal(size=(2, 500, 10))
    report("500 a side", ours(500, 5), seconds(lambda: mmdfuse(X, Y)), 1)
    small, large = ours(20_000, 2), ours(200_000, 1)
    print(
        f"20,000 a side: {small:.3g} s; 200,000: {large:.3g} s, {large / small:.1f}x (at most 13x)"
    )
    start, peak = time.perf_counter(), peak_megabytes(MILLION)
    print(f"compare, a million a side: {time.perf_counter() - start:.0f} s, {peak:.0f} MB")
