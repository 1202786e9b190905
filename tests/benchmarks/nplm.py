"""NPLM beside Nystroem and LogisticRegression: ``python -m tests.benchmarks.nplm [ROWS]``."""

import resource
import sys
import time

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from sk2st import NPLMTest, Toys, pool
from tests.benchmarks.timing import report, seconds

BANDWIDTH, CENTRES, ALPHA, DRAWS = 3.0, 500, 1e-6, 999


def exponential(n, rng):
    return rng.exponential(size=(n, 5))


def seconds_per_fit(X, Y, calibration):
    """Time one whole test, set-up included; it is too long to repeat."""
    test = NPLMTest(BANDWIDTH, n_components=CENTRES, alpha=ALPHA, calibration=calibration)
    test.set_params(n_resamples=9, random_state=0).fit(X[:100], Y[:100])
    with threadpool_limits(1):
        start = time.process_time()
        test.set_params(n_resamples=DRAWS).fit(X, Y)
        return (time.process_time() - start) / (DRAWS + 1)


def peer(X, Y):
    Z, y = pool(X, Y)
    nystroem = Nystroem(gamma=0.5 / BANDWIDTH**2, n_components=CENTRES, random_state=0)
    model = LogisticRegression(C=1 / (ALPHA * len(Z)), fit_intercept=False, max_iter=1000)
    model.fit(nystroem.fit_transform(Z), y, sample_weight=np.where(y, 1, len(Y) / len(X)))


def main(n_reference=200_000):
    rng = np.random.default_rng(0)
    X, Y = exponential(n_reference, rng), exponential(n_reference // 100, rng)
    permuted = seconds_per_fit(X, Y, "permutation")
    toy = seconds_per_fit(X, Y, Toys(exponential))
    # Read before the peer runs, since the peak never falls. Linux counts in kB, macOS in bytes.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / (1e9 if sys.platform == "darwin" else 1e6)
    report("NPLM, per fit", permuted, seconds(lambda: peer(X, Y), repeats=1), target=150)
    print(f"{1 / permuted:.3g} permutations and {1 / toy:.3g} toys per second")
    print(f"Peak memory {gigabytes:.2f} GB (target 1.5)")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
