"""Asymptotic laws of the kernel Fisher and nearest-neighbour tests against permutations.

Run ``python -m tests.studies.geometric_laws``. A ratio above 1 means that the law is cautious.
"""

import numpy as np
from scipy.optimize import brentq

from sk2st import KernelFisherTest, NearestNeighborTest, Splitting
from sk2st.calibration._permutation import permute
from sk2st.calibration._splitting import _Population
from sk2st.samples._read import read_sample

PERMUTATIONS = 100_000
LEVELS = (0.05, 1e-3)
FIVE_SIGMA = 2.87e-7
TESTS = {
    "kernel Fisher": KernelFisherTest(n_components=100),
    "nearest neighbours": NearestNeighborTest(),
    "the same, balanced": NearestNeighborTest(5, balanced=True),
}
NULLS = {
    "normal, d = 2": lambda n, rng: rng.normal(size=(n, 2)),
    "t₃, d = 2": lambda n, rng: rng.standard_t(3, size=(n, 2)),
    "normal, d = 30": lambda n, rng: rng.normal(size=(n, 30)),
    "rare binary, d = 3": lambda n, rng: 1.0 * (rng.random((n, 3)) < 0.03),
}


def ratios(test, X, Y):
    """Return the law's p-value over the true one at some quantiles of the permutations."""
    bound = test.procedure().prepare(read_sample(X, Y=Y, seed=0), 0)

    def law(value):
        return bound.statistic.limit(np.array([value]), len(X), len(Y))[0]

    far = brentq(lambda value: law(value) - np.log(FIVE_SIGMA), 0, 2000)
    null = test.set_params(n_resamples=PERMUTATIONS, random_state=0).fit(X, Y=Y).null_distribution_
    for value in np.quantile(null, 1 - np.array(LEVELS), method="higher"):
        yield np.exp(law(value)) / np.mean(null >= value - bound.statistic.tolerance)
    # Splitting climbs to the value at which the law claims 5σ.
    pilot = permute(bound, 99, 0)
    pilot.values[0] = far
    population = _Population(pilot, bound.sample.exchange(), 512, np.random.default_rng(0))
    yield FIVE_SIGMA / Splitting(min_pvalue=FIVE_SIGMA / 1e4)._climb(population)[0].value


def main():
    print("| test | null | sizes |", " | ".join(f"ratio at {p:g}" for p in LEVELS), "| at 5σ |")
    print("| --- " * (4 + len(LEVELS)) + "|")
    for name, test in TESTS.items():
        for null, sampler in NULLS.items():
            for n_x, n_y in [(100, 100), (900, 100)]:
                X, Y = np.split(sampler(n_x + n_y, np.random.default_rng(0)), [n_x])
                try:
                    cells = [
                        f"{ratio:.2f}" if ratio < 1000 else "over 1000"
                        for ratio in ratios(test, X, Y)
                    ]
                except ValueError:
                    cells = ["refused"] * (len(LEVELS) + 1)
                print(f"| {name} | {null} | {n_x}, {n_y} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
