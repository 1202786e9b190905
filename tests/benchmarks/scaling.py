"""Time and peak memory of every exported estimator at n and 10n rows a side, and with two jobs.

python -m tests.benchmarks.scaling [--scale S] [NAME ...]

Memory is what tracemalloc sees during the fit: numpy's and numba's arrays, but not torch's.
"""

import argparse
import inspect
import time
import tracemalloc
from importlib.util import find_spec

import numpy as np
from scipy.stats import norm
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

import sk2st
from sk2st.base._estimator import BaseTwoSampleEstimator

COLUMNS, DEFAULT_ROWS = 5, 10_000
NEEDS_TORCH = {"ContrastiveEmbedding", "DeepKernelTest", "NeuralNPLMTest"}
# The smaller n and the arguments of each case, where they are not the defaults.
CASES = {
    "ClassifierTest": [(3000, {})],
    "ContrastiveEmbedding": [(1000, {"max_iter": 100})],
    "CrossEntropyTest": [(2000, {"embedding": FunctionTransformer()})],
    "DeepKernelTest": [(500, {"max_iter": 50})],
    "DiscrepancyLocalizer": [(2000, {})],
    "EnergyTest": [(1000, {}), (15_000, {})],
    "GoodnessOfFitTest": [(2000, {"test": sk2st.KolmogorovSmirnovTest(), "model": norm()})],
    "MMDTest": [(1000, {}), (15_000, {})],
    "MultiTestAggregator": [(500, {})],
    "NPLMTest": [(2000, {})],
    "NearestNeighborTest": [(5000, {})],
    "NeuralNPLMTest": [(500, {"max_iter": 50, "n_resamples": 19})],
    "PrincipalDifferenceTest": [(3000, {})],
    "SequentialTest": [(5000, {})],
    "SlicedTest": [(2000, {})],
    "StreamingMMDTest": [(100_000, {})],
}


def estimators():
    for name in sk2st.__all__:
        cls = getattr(sk2st, name)
        is_estimator = inspect.isclass(cls) and issubclass(cls, BaseEstimator)
        if (
            is_estimator
            and hasattr(cls, "fit")
            and name not in ("BaseTwoSampleTest", "Pipeline", "FitOnReference")
        ):
            yield name, cls


def fitter(estimator, n_rows):
    """Return a function that fits a copy of the estimator to the end, with given parameters."""
    X, Y = np.random.default_rng(0).normal(size=(2, n_rows, COLUMNS))
    Y[:, 0] += 0.1
    arguments = (Y[:, 0],) if "model" in estimator.get_params() else sk2st.pool(X, Y)

    def fit(**params):
        fitted = clone(estimator).set_params(**params).fit(*arguments)
        return fitted.pvalue_ if isinstance(fitted, BaseTwoSampleEstimator) else None

    return fit


def wall(fit, **params):
    start = time.perf_counter()
    fit(**params)
    return time.perf_counter() - start


def megabytes(fit):
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def measure(estimator, n_rows):
    """Return the cells of one line. Each timed fit follows one that has compiled its loops."""
    fits = fitter(estimator, n_rows), fitter(estimator, 10 * n_rows)
    fits[0]()
    memory, times = [megabytes(fit) for fit in fits], [wall(fit) for fit in fits]
    speed_up = "–"
    if "n_jobs" in estimator.get_params():
        fits[0](n_jobs=2)
        speed_up = f"{times[1] / wall(fits[1], n_jobs=2):.2f}"
    cells = [f"{value:.3g}" for a, b in (times, memory) for value in (a, b, b / a)]
    return [f"{n_rows:,}", *cells, speed_up]


def main(names, scale):
    print("| estimator | n | s at n | s at 10n | ratio | MB at n | MB at 10n | ratio | two jobs |")
    print("| --- " * 9 + "|")
    for name, cls in estimators():
        if name not in (names or [name]) or (name in NEEDS_TORCH and not find_spec("torch")):
            continue
        for n_rows, params in CASES.get(name, [(DEFAULT_ROWS, {})]):
            seed = (
                {"random_state": 0} if "random_state" in inspect.signature(cls).parameters else {}
            )
            cells = measure(cls(**params, **seed), max(20, round(n_rows * scale)))
            print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="estimators to measure; by default all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every n")
    with threadpool_limits(1):
        main(**vars(parser.parse_args()))
