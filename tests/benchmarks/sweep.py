"""Seconds for every estimator, on four shapes of input and through each way of calling it.

python -m tests.benchmarks.sweep [NAME ...]

Defaults throughout, one thread, warm. The ways of calling use 500 rows a side by 5 columns.
A second table has the functions and the other estimators, as NAME "others".
"""

import sys
import time
from copy import copy
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.stats import gamma
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_limits

import sk2st
from sk2st import power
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


def mixed(rows):
    """Turn three of the columns into a category, a date and a count with gaps."""
    frame = pd.DataFrame(rows).add_prefix("c")
    return frame.assign(
        c0=frame.c0.round().map("code {}".format),
        c1=pd.Timestamp("2020") + pd.to_timedelta((10 * frame.c1).round(), "D"),
        c2=frame.c2.round().mask(frame.c3 > 6),
    )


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
        "mixed": partial(
            sk2st.make_pipeline(sk2st.TableEncoder(), estimator).fit, mixed(X), mixed(Y)
        ),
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
        if name in (names or [name]) and issubclass(cls, BaseTwoSampleEstimator):
            # The cross-entropy test is timed without the embedding, which is not ours.
            params = {"embedding": FunctionTransformer(first_two)} if "Entropy" in name else {}
            # Networks are trained briefly, and the neural NPLM trains one for each draw.
            params |= {"max_iter": 50, "n_resamples": 19} if name in NEEDS_TORCH else {}
            estimator = cls(random_state=0, **params)
            calls = ways(estimator).values()
            work = [*(partial(estimator.fit, X, Y) for X, Y in shapes), *calls]
            line(name, *(timed(call) if call else "–" for call in work))
    if "others" in (names or ["others"]):
        line("function", *SIZES)
        line(*["---"] * (1 + len(SIZES)))
        tables = [others(*make()) for make in SIZES.values()]
        for name in tables[0]:
            line(name, *(timed(table[name]) if table[name] else "–" for table in tables))


SIZES = {
    "100 rows": lambda: draw(50, 50, 5),
    "1000 a side": lambda: draw(1000, 1000, 5),
    "the same, mixed": lambda: map(mixed, draw(1000, 1000, 5)),
    "500 columns": lambda: draw(1000, 1000, 500),
    "50,000 a side": lambda: draw(50_000, 50_000, 5),
    "those, mixed": lambda: map(mixed, draw(50_000, 50_000, 5)),
}


def others(X, Y):
    """Return calls of everything that is not a test of two samples."""
    fitted, is_numeric = cache(lambda make: make().fit(X, Y)), isinstance(X, np.ndarray)
    watch = cache(lambda: sk2st.DriftMonitor(random_state=0).fit(X))
    report = cache(lambda: sk2st.compare(X, Y, random_state=0))
    encoded = sk2st.make_pipeline(sk2st.TableEncoder(), sk2st.EnergyTest(n_resamples=99))
    ks, few = sk2st.KolmogorovSmirnovTest(), min(len(X) // 5, 1000)
    search = sk2st.NPLMTest(n_expected=few, n_resamples=199)
    of_numbers = {
        "GoodnessOfFitTest": lambda: sk2st.GoodnessOfFitTest(ks, gamma(3)).fit(Y[:, 0]),
        "the same, by a sampler": lambda: sk2st.GoodnessOfFitTest(
            sk2st.MMDTest(), lambda n, rng: rng.gamma(3, size=(n, X.shape[1]))
        ).fit(Y),
        "localizer's transform": lambda: fitted(sk2st.DiscrepancyLocalizer).transform(Y + 0.1),
        "localizer with 10 donors a side": lambda: sk2st.DiscrepancyLocalizer().fit(
            X, Y, groups=np.arange(2 * len(X)) * 10 // len(X)
        ),
        "localizer with a forest": lambda: sk2st.DiscrepancyLocalizer(
            regressor=sk2st.RandomProjectionForest()
        ).fit(X, Y),
        "ContrastiveEmbedding": lambda: sk2st.ContrastiveEmbedding(max_iter=50).fit_transform(X),
        "median_significance": lambda: power.median_significance(search, X, Y, 10),
    }
    return {
        "compare": lambda: str(sk2st.compare(X, Y)),
        "compare, with a tolerance": lambda: str(sk2st.compare(X, Y, tolerance=0.05)),
        "compare, given a column": lambda: str(
            sk2st.compare(X, Y, given=[4 if is_numeric else "c4"])
        ),
        "to_html": lambda: report().to_html(),
        "compare_many, of 3": lambda: sk2st.compare_many(X, [Y, Y[::2], Y[1::2]]),
        "TableEncoder": lambda: sk2st.TableEncoder().fit_transform(X),
        "DriftMonitor.fit": lambda: sk2st.DriftMonitor().fit(X),
        "DriftMonitor.update": lambda: copy(watch()).update(Y),
        "estimate_power, 50 trials": lambda: power.estimate_power(encoded, X, Y, few, n_trials=50),
        "upper_limit": lambda: power.upper_limit(X, Y[:few], Y[few:], n_expected=few),
    } | {name: call if is_numeric else None for name, call in of_numbers.items()}


def first_two(rows):
    return np.asarray(rows)[:, :2]


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:])
