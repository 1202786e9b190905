"""Detect a small share of a digit that a supervised embedding never saw, or use raw pixels.

    python -m tests.studies.contrastive_discovery [trials for each digit]

Each digit is left out in turn. 800 images of the others train the embedding. The rest make a
reference of 500 and data of 300, of which 15 are then replaced by the missing digit.
"""

import sys

import numpy as np
from sklearn.datasets import load_digits
from sklearn.frozen import FrozenEstimator

from sk2st import ContrastiveEmbedding, MMDTest, NPLMTest, make_pipeline

IMAGES, DIGITS = load_digits(return_X_y=True)
TESTS = {"NPLM": NPLMTest(n_resamples=99), "MMD": MMDTest(n_resamples=99)}


def rates(digit, trials):
    """Return rejection rates for each test: on pixels, embedded, and embedded without signal."""
    rng = np.random.default_rng([2, digit])
    train, rest = np.split(rng.permutation(np.flatnonzero(digit != DIGITS)), [800])
    embedding = ContrastiveEmbedding(loss="supervised", random_state=digit)
    frozen = FrozenEstimator(embedding.fit(IMAGES[train], DIGITS[train]))
    rejected = []
    for seed in range(trials):
        X, quiet = np.split(IMAGES[rng.permutation(rest)[:800]], [500])
        Y = np.vstack([quiet[15:], rng.choice(IMAGES[digit == DIGITS], 15, replace=False)])
        pvalues = []
        for test in TESTS.values():
            test.set_params(random_state=seed)
            embedded = make_pipeline(frozen, test)
            pvalues += [test.fit(X, Y).pvalue_, embedded.fit(X, Y).pvalue_]
            pvalues.append(embedded.fit(X, quiet).pvalue_)
        rejected.append(np.array(pvalues) <= 0.05)
    return np.mean(rejected, axis=0)


def show(name, values):
    print(f"| {name} |", " | ".join(f"{value:.2f}" for value in values), "|", flush=True)


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 30
    columns = [f"{name}, {how}" for name in TESTS for how in ("pixels", "embedded", "no signal")]
    print("| missing digit |", " | ".join(columns), "|\n|" + " --- |" * (len(columns) + 1))
    table = []
    for digit in range(10):
        table.append(rates(digit, trials))
        show(digit, table[-1])
    show("mean", np.mean(table, axis=0))
