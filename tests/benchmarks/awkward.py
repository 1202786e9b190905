"""Inputs whose cost could outgrow the job, each in its own process with 6 GB of address space.

python -m tests.benchmarks.awkward [NAME ...]
"""

import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from scipy import sparse

import sk2st

RNG = np.random.default_rng(0)


def report(X, Y):
    return str(sk2st.compare(X, Y, random_state=0))


def categories(scale):
    levels = np.array([f"level {k}" for k in range(40)], dtype=object)
    return report, *map(pd.DataFrame, levels[RNG.integers(40, size=(2, int(1e5 * scale), 100))])


def sparse_rows(n_rows, n_columns):
    rows = sparse.random_array((n_rows, n_columns), density=2e5 / n_rows / n_columns, rng=RNG)
    return rows.tocsr()[: n_rows // 2], rows.tocsr()[n_rows // 2 :]


def long_cell(scale):
    X, Y = (pd.DataFrame({"v": RNG.choice([*"abc"], int(2e4 * scale))}) for _ in range(2))
    Y.loc[0, "v"] = "x" * 50_000
    return lambda X, Y: sk2st.compare(X, Y).plot().canvas.draw(), X, Y


def two_precisions(scale):
    X, Y = map(pd.DataFrame, RNG.normal(size=(2, 50, int(500 * scale))))
    return sk2st.MMDTest().fit, X, Y.astype("float32")


def unequal(function, n_rows):
    return lambda scale: (
        function,
        RNG.normal(size=(int(n_rows * scale), 2)),
        RNG.normal(size=(20, 2)),
    )


CASES = {
    "compare, 100,000 a side by 100 categories of 40 levels": categories,
    "compare, sparse 24,000 by 20,000": lambda s: (report, *sparse_rows(24_000, int(2e4 * s))),
    "compare, sparse 6500 by 10,000": lambda s: (report, *sparse_rows(6500, int(1e4 * s))),
    "MMDTest, sparse 4000 by 50,000": lambda s: (sk2st.MMDTest().fit, *sparse_rows(4000, 50_000)),
    "compare, 100 a side by 50,000": lambda s: (report, *RNG.normal(size=(2, 100, int(5e4 * s)))),
    "MMDTest, frames of 500 columns in float64 and float32": two_precisions,
    "compare, 100,000 against 20": unequal(report, 1e5),
    "localizer, a million against 20": unequal(sk2st.DiscrepancyLocalizer().fit, 1e6),
    "plot, one cell of 50,000 characters": long_cell,
}


def measure(name):
    resource.setrlimit(resource.RLIMIT_AS, (6 * 10**9,) * 2)
    function, X, Y = CASES[name](0.01)
    function(X, Y)
    function, X, Y = CASES[name](1)
    start, ending = time.process_time(), "finishes"
    try:
        function(X, Y)
    except ValueError:
        ending = "refused"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"| {name} | {ending} | {time.process_time() - start:.1f} s | {peak:.1f} GB |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        measure(sys.argv[2])
    else:
        for name in CASES:
            if any(part in name for part in sys.argv[1:] or [""]):
                subprocess.run([sys.executable, "-m", __spec__.name, "--one", name], check=False)
