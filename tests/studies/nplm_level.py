"""How often NPLM rejects a true null: ``python -m tests.studies.nplm_level [TRIALS]``."""

import sys

import numpy as np

from sk2st import NPLMTest, Toys
from sk2st.calibration._pvalue import clopper_pearson
from tests.rates import NULLS, null_samples, rejections


def permuted(kind):
    return lambda rng: (*null_samples(kind, rng), None), {}


def counted(n_reference, calibration):
    def draw(rng):
        return rng.exponential(size=n_reference), rng.exponential(size=rng.poisson(50)), None

    return draw, {"n_expected": 50, "calibration": calibration}


def tilted(tilt, n_x, n_y, **params):
    def draw(rng):
        X = rng.normal(size=n_x)
        return X, rng.normal(tilt, size=n_y), (np.exp(tilt * X), None)

    return draw, params


TOYS = Toys(lambda n, rng: rng.exponential(size=n))
CASES = {
    **{f"permutation, {kind}": permuted(kind) for kind in NULLS},
    "`n_expected=50`, 1000 reference rows": counted(1000, "permutation"),
    "`n_expected=50`, 50 reference rows": counted(50, "permutation"),
    "`n_expected=50`, 1000 reference rows, toys": counted(1000, TOYS),
    "weights exp(x/2), 300 against 300": tilted(0.5, 300, 300),
    "weights exp(x/2), 1500 against 60, σ = 0.3": tilted(0.5, 1500, 60, bandwidth=0.3),
    "weights exp(x), 500 against 500": tilted(1, 500, 500),
    "weights exp(x), 500 against 2000": tilted(1, 500, 2000),
}


def main(trials=1000):
    print("| null | rejections at 0.05 | 95% interval | refused |\n" + "| --- " * 4 + "|")
    for name, (draw, params) in CASES.items():
        refused = []

        def pvalue(rng, seed, draw=draw, params=params, refused=refused):
            X, Y, weights = draw(rng)
            test = NPLMTest(n_resamples=19, random_state=seed, **params)
            try:
                return test.fit(X, Y=Y, sample_weight=weights).pvalue_
            except ValueError as error:
                if "effective size" not in str(error):
                    raise
                refused.append(seed)
                return 1

        count, total = rejections(pvalue, trials), trials - len(refused)
        low, high = clopper_pearson(count, total)
        print(f"| {name} | {count / total:.3f} | {low:.3f} to {high:.3f} | {len(refused)} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
