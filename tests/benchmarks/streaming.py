"""Stream 100 million rows by 10 columns, of which one column is shifted by 0.003σ.

python -m tests.benchmarks.streaming [--rows N] [--n-jobs J]
"""

import argparse
import resource
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

from sk2st import StreamingMMDTest
from tests.benchmarks.timing import seconds

COLUMNS, CHUNK = 10, 250_000


def product_rate(n_labellings, n_features):
    """Return the rows a second of the float32 product that permuting single rows would need."""
    labels, features = (np.ones((4096, n), np.float32) for n in (n_labellings, n_features))
    return len(labels) / seconds(lambda: labels.T @ features)


def kernel_rate(n_landmarks, n_bandwidths):
    """Return the rows a second of the distance product and the exponentials alone."""
    rows, landmarks = np.full((1024, COLUMNS + 2), -0.1), np.ones((COLUMNS + 2, n_landmarks))
    tile = np.empty((len(rows), n_landmarks), np.float32)

    def work():
        for _ in range(100):
            exponents = (rows @ landmarks).astype(np.float32)
            for _ in range(n_bandwidths):
                np.exp(exponents, out=tile)

    return 100 * len(rows) / seconds(work)


def main(rows, shift, n_jobs):
    rng, test = np.random.default_rng(0), StreamingMMDTest(random_state=0, n_jobs=n_jobs)
    test.fit(*rng.normal(size=(2, 10_000, COLUMNS))).score()
    test, spent = StreamingMMDTest(random_state=0, n_jobs=n_jobs), 0.0
    for start in range(0, rows // 2, CHUNK):
        X, Y = rng.standard_normal((2, min(CHUNK, rows // 2 - start), COLUMNS), np.float32)
        Y[:, 0] += shift
        began = time.perf_counter()
        test.partial_fit(X, Y)
        spent += time.perf_counter() - began
    began = time.perf_counter()
    print(test.summary(), f"score = {test.score():.1f}", sep="\n")
    ending = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    rate, shape = rows / (spent + ending), (len(test.landmarks_), len(test.bandwidths_))
    print(f"{spent:.1f} s in partial_fit and {ending:.2f} s for the p-value, n_jobs={n_jobs}")
    print(f"peak memory of the process: {peak / 1e6:.0f} MB")
    print(f"sk2st: {rate:,.0f} rows/s, so a billion rows in about {1e9 / rate / 60:.0f} minutes")
    floor = product_rate(test.n_resamples + 1, shape[0] * shape[1])
    print(f"labels × features product, if single rows were permuted: {floor:,.0f} rows/s a core")
    print(f"distance product and exponentials alone: {kernel_rate(*shape):,.0f} rows/s a core")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000, help="in both samples together")
    parser.add_argument("--shift", type=float, default=0.003)
    parser.add_argument("--n-jobs", type=int, default=1)
    with threadpool_limits(1):
        main(**vars(parser.parse_args()))
