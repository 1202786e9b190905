"""Seconds for every estimator, on four shapes of input and through each way of calling it.

python -m tests.benchmarks.sweep [NAME ...]

Defaults throughout, one thread, warm. The ways of calling use 500 rows a side by 5 columns.
"""

import sys
import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_limits

import sk2st
from sk2st.base._estimator import BaseTwoSampleEstimator
from tests.benchmarks.scaling import NEEDS_TORCH, estimators

SHAPES = {
    "100 rows": (50, 50, 5),
    "2000 columns": (200, 200, 2000),
    "1:100": (10_000, 100, 5),
    "200,000 rows": (100_000, 100_000, 5),
}
ON_NEW_ROWS = "predict", "witness", "log_ratio"


def draw(n_x, n_y, d):
    rng = np.random.default_rng(1)
    return rng.gamma(3, size=(n_x, d)), rng.gamma(3.1, size=(n_y, d))


def timed(work):
    """Time one call, and a second if the first was quick enough to have been mostly warming."""
    times = []
    while len(times) < 2 and sum(times) < 1.5:
        start = time.process_time()
        try:
            # Some estimators put off the work until it is read.
            getattr(work(), "pvalue_", None)
        except ValueError:
            return "refused"
        times.append(time.process_time() - start)
    return f"{min(times):.2g}" if min(times) < 10 else f"{min(times):.0f}"


def ways(estimator):
    X, Y = draw(500, 500, 5)
    Z, y = sk2st.pool(X, Y)
    fitted, grid = clone(estimator).fit(X, Y), {"random_state": [0, 1, 2]}
    method = next((getattr(fitted, name) for name in ON_NEW_ROWS if hasattr(fitted, name)), None)
    is_test = isinstance(estimator, sk2st.BaseTwoSampleTest)
    return {
        "arrays": partial(estimator.fit, X, Y),
        "frames": partial(estimator.fit, pd.DataFrame(X), pd.DataFrame(Y)),
        "pipeline": partial(sk2st.make_pipeline(StandardScaler(), estimator).fit, X, Y),
        "member": partial(sk2st.MultiTestAggregator(estimator).fit, X, Y) if is_test else None,
        "5 folds": partial(cross_val_score, estimator, Z, y, cv=StratifiedKFold()),
        "search of 3": partial(GridSearchCV(estimator, grid, cv=StratifiedKFold()).fit, Z, y),
        "new rows": method and partial(method, Z + 0.1),
    }


def line(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main(names):
    shapes = [draw(*shape) for shape in SHAPES.values()]
    header = ["estimator", *SHAPES, *ways(sk2st.MMDTest())]
    line(*header)
    line(*["---"] * len(header))
    for name, cls in estimators():
        chosen = name in names if names else name not in NEEDS_TORCH
        if chosen and issubclass(cls, BaseTwoSampleEstimator):
            # The cross-entropy test is timed without the embedding, which is not ours.
            params = {"embedding": FunctionTransformer(first_two)} if "Entropy" in name else {}
            estimator = cls(random_state=0, **params)
            calls = ways(estimator).values()
            work = [*(partial(estimator.fit, X, Y) for X, Y in shapes), *calls]
            line(name, *(timed(call) if call else "–" for call in work))
    if not names or "compare" in names:
        line("compare", *(timed(partial(sk2st.compare, X, Y)) for X, Y in shapes), *"–" * 7)


def first_two(rows):
    return np.asarray(rows)[:, :2]


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:])
