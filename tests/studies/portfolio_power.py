"""The default portfolio's power at level 0.05 beside two peers', 500 rows a side.

python -m tests.studies.portfolio_power [trials]

The peers get standardised columns. Needs kerneltests.
"""

import sys

import numpy as np
from kt.mmdfuse import mmdfuse

from sk2st import EnergyTest, MultiTestAggregator
from tests.problems import PROBLEMS


def rejects(problem, seed):
    X, Y = problem(np.random.default_rng(seed), 500)
    ours = MultiTestAggregator(random_state=seed).fit(X, Y=Y).pvalue_ <= 0.05
    scale = np.vstack([X, Y]).std(axis=0)
    X, Y = (sample / np.where(scale > 0, scale, 1) for sample in (X, Y))
    energy = EnergyTest(random_state=seed).fit(X, Y=Y).pvalue_ <= 0.05
    return ours, mmdfuse(X, Y, number_permutations=199, seed=seed), energy


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 50
    print("| problem | portfolio | MMD-FUSE | energy |\n| --- | --- | --- | --- |")
    powers = {}
    for problem in PROBLEMS:
        powers[problem.__name__] = np.mean([rejects(problem, seed) for seed in range(trials)], 0)
    powers["mean"] = np.mean(list(powers.values()), axis=0)
    for name, row in powers.items():
        print("|", name.replace("_", " "), "|", " | ".join(f"{p:.2f}" for p in row), "|")
