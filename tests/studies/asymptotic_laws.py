"""Each asymptotic law against permutations, or against toys for the one-sample forms.

For one pooled sample the statistic is evaluated on many random labellings. A cell is the share
of them whose asymptotic p-value is at most the level, divided by the level: 1 is exact, and
less is conservative.
"""

import sys
from functools import partial

import numpy as np
from scipy import stats

import sk2st
from sk2st.calibration._permutation import permute
from sk2st.samples._read import read_sample
from sk2st.univariate._models import as_model, as_rows
from tests.tables import table

LEVELS = (0.05, 1e-2, 1e-3, 1e-4)
TESTS = {
    "KS": sk2st.KolmogorovSmirnovTest(),
    "CvM": sk2st.CramerVonMisesTest(),
    "AD": sk2st.AndersonDarlingTest(),
    "Pearson": sk2st.ChiSquareTest("pearson"),
    "Pearson, 50 bins": sk2st.ChiSquareTest("pearson", bins=50),
    "Neyman": sk2st.ChiSquareTest("neyman"),
    "saturated": sk2st.ChiSquareTest("saturated"),
}
COLUMNS = {
    "continuous": lambda u: u,
    "rounded": lambda u: np.round(np.clip(stats.norm.ppf(u), -1, 1)),
    "90% zeros": lambda u: np.where(u < 0.9, 0, u),
    "2% ones": lambda u: u > 0.98,
}
SIZES = [(20, 20), (160, 160), (1000, 1000), (1000, 20), (1000, 55), (2000, 280)]


def excess_rates(null, log_pvalue):
    """Bisect the sorted null values for those that the law rejects at each level."""
    null, rates = np.sort(null), []
    for level in LEVELS:
        low, high = 0, len(null)
        while low < high:
            middle = (low + high) // 2
            rejected = log_pvalue(null[middle : middle + 1])[0] <= np.log(level)
            low, high = (low, middle) if rejected else (middle + 1, high)
        rates.append((1 - low / len(null)) / level)
    return " / ".join(f"{rate:.2g}" if rate < 1 else f"{rate:.2f}" for rate in rates)


def two_sample_cell(test, column, n_x, n_y, draws):
    Z = column((np.arange(n_x + n_y) + 0.5) / (n_x + n_y)).astype(float)[:, None]
    try:
        bound = test.procedure().prepare(read_sample(Z, np.arange(len(Z)) >= n_x, seed=0), 0)
        limit = partial(bound.statistic.limit, n_x=n_x, n_y=n_y)
        limit(np.ones(1))
    except ValueError:
        return "refused"
    return excess_rates(permute(bound, draws, 0).values[1:, 0], limit)


def one_sample_cell(test, n, draws):
    model, rows = stats.uniform(), as_rows(np.linspace(0.1, 0.9, n), "X")
    fit = sk2st.GoodnessOfFitTest(test, model, n_resamples=draws, random_state=0)
    limit = fit._null(test.procedure(), rows, as_model(model), None, 0).limit
    try:
        limit(np.ones(1))
    except ValueError:
        return "refused"
    return excess_rates(fit.fit(rows.table).null_distribution_, limit)


def main(draws=200_000):
    print(f"Rejection rate over level, at levels {LEVELS}, from {draws:,} draws a cell.")
    cases = [(kind, *sizes) for kind in COLUMNS for sizes in SIZES]
    table(
        "two samples",
        TESTS,
        (
            (
                f"{kind}, {n_x} and {n_y}",
                [two_sample_cell(test, COLUMNS[kind], n_x, n_y, draws) for test in TESTS.values()],
            )
            for kind, n_x, n_y in cases
        ),
    )
    tests = TESTS | {"Moran": sk2st.MoranTest()}
    rows = (
        (f"{n} rows", [one_sample_cell(test, n, draws) for test in tests.values()])
        for n in (20, 160, 1000)
    )
    table("one sample", tests, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
