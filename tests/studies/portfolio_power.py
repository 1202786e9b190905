"""The default portfolio's power at level 0.05, on problems written after its weights were fitted.

python -m tests.studies.portfolio_power [trials]

The other tests get the columns through TableEncoder.
"""

import sys

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from sk2st import (
    ClassifierTest,
    KolmogorovSmirnovTest,
    MMDTest,
    MultiTestAggregator,
    TableEncoder,
    make_pipeline,
)
from tests.unseen import PROBLEMS


def tests(seed):
    run = {"n_resamples": 199, "random_state": seed}
    trees = HistGradientBoostingClassifier(max_iter=30)
    others = {
        "KS by column": KolmogorovSmirnovTest(random_state=seed),
        "MMD": MMDTest(n_components=128, **run),
        "boosted trees": ClassifierTest(trees, **run),
    }
    encoded = {name: make_pipeline(TableEncoder(), test) for name, test in others.items()}
    return {"portfolio": MultiTestAggregator(random_state=seed)} | encoded


def rejects(problem, seed):
    X, Y = problem(np.random.default_rng(seed))
    return [test.fit(X, Y=Y).pvalue_ <= 0.05 for test in tests(seed).values()]


def line(name, cells):
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    trials, powers = int(sys.argv[1]) if len(sys.argv) > 1 else 30, []
    line("problem", tests(0))
    line("---", ["---"] * len(tests(0)))
    for problem in PROBLEMS:
        powers.append(np.mean([rejects(problem, seed) for seed in range(trials)], axis=0))
        line(problem.__name__.replace("_", " "), [f"{power:.2f}" for power in powers[-1]])
    line("mean", [f"{power:.2f}" for power in np.mean(powers, axis=0)])
