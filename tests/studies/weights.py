"""Rejection rates at level 0.05 when weighted samples agree: python -m tests.studies.weights."""

import sys

import numpy as np

from sk2st import KolmogorovSmirnovTest, MMDTest, MultiTestAggregator, WassersteinTest

TESTS = KolmogorovSmirnovTest, WassersteinTest, MMDTest, MultiTestAggregator


def rate(cls, tilt, n, trials):
    """N(0, 1) weighted by exp(tilt x) against N(tilt, 1). A refusal is no rejection."""
    rejected = answered = 0
    for seed in range(trials):
        X, Y = np.random.default_rng([2, seed]).normal(size=(2, n))
        test = cls(n_resamples=99, random_state=seed)
        try:
            test.fit(X, Y + tilt, sample_weight=(np.exp(tilt * X), None))
        except ValueError:
            continue
        answered += 1
        rejected += test.pvalue_ <= 0.05
    return f"{rejected / trials:.3f}", f"{1 - answered / trials:.2f}"


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print("| weights | rows a side |", " | ".join(cls.__name__ for cls in TESTS), "| refused |")
    for tilt, n in (0.5, 100), (0.5, 300), (1, 300), (1.5, 300), (1.5, 1000):
        rates, refused = zip(*(rate(cls, tilt, n, trials) for cls in TESTS), strict=True)
        print(f"| exp({tilt} x) | {n} |", " | ".join(rates), f"| {refused[0]} |", flush=True)
