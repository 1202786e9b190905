"""Levels where they are not exact by construction: event weights and fitted parameters.

Each cell is the share of null trials with p ≤ 0.05, from 39 draws a trial.
"""

import sys

import numpy as np
from scipy import stats

import sk2st
from tests.rates import rejections
from tests.tables import table

TESTS = {
    "KS": sk2st.KolmogorovSmirnovTest(),
    "CvM": sk2st.CramerVonMisesTest(),
    "AD": sk2st.AndersonDarlingTest(),
    "Wasserstein": sk2st.WassersteinTest(),
    "Pearson": sk2st.ChiSquareTest(),
}


def tilted(rng, tilt, n_x, n_y, negative=0.0, digits=12):
    """Return N(0, 1) with weights that make it N(tilt, 1), and a plain sample of that."""
    x, y = rng.normal(size=n_x), rng.normal(tilt, size=n_y)
    weights = np.exp(tilt * x) * np.where(rng.random(n_x) < negative, -1, 1)
    return x.round(digits), y.round(digits), weights


WEIGHTED = {
    "exp(x/2), 300 and 300": (0.5, 300, 300),
    "exp(x/2), 1000 and 60": (0.5, 1000, 60),
    "exp(x/2), 100 and 1000": (0.5, 100, 1000),
    "exp(x), 500 and 500": (1, 500, 500),
    "exp(x/2), 15% negative, 300 and 300": (0.5, 300, 300, 0.15),
    "exp(x/2), rounded, 1000 and 60": (0.5, 1000, 60, 0, 0),
}


def weighted_rate(test, case, trials):
    refused = []

    def pvalue(rng, seed):
        x, y, weights = tilted(rng, *case)
        test.set_params(n_resamples=39, random_state=seed)
        try:
            return test.fit(x, y, sample_weight=(weights, None)).pvalue_
        except ValueError:
            refused.append(seed)
            return 1

    count = rejections(pvalue, trials)
    rate = f"{count / (trials - len(refused)):.3f}"
    return f"{rate} ({len(refused)} refused)" if refused else rate


def fitted_rate(test, family, estimate, truth, trials):
    def pvalue(rng, seed):
        fit = sk2st.GoodnessOfFitTest(test, family, estimate=estimate, n_resamples=39)
        return fit.set_params(random_state=seed).fit(truth.rvs(40, random_state=rng)).pvalue_

    return f"{rejections(pvalue, trials) / trials:.3f}"


def main(trials=1000):
    rows = (
        (name, [weighted_rate(test, case, trials) for test in TESTS.values()])
        for name, case in WEIGHTED.items()
    )
    table(f"weights, {trials} trials", TESTS, rows)
    fitted = {
        "normal, AD": (TESTS["AD"], stats.norm, None, stats.norm(3, 5)),
        "gamma by moments, KS": (
            TESTS["KS"],
            stats.gamma,
            lambda x: (x.mean() ** 2 / x.var(), 0, x.var() / x.mean()),
            stats.gamma(2),
        ),
        "Poisson, Pearson": (TESTS["Pearson"], stats.poisson, np.mean, stats.poisson(2)),
    }
    rows = ((name, [fitted_rate(*case, trials // 2)]) for name, case in fitted.items())
    table(f"fitted to 40 rows, {trials // 2} trials", ["rate"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
