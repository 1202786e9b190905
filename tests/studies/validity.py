"""Every test with every calibration that it accepts, when nothing differs.

python -m tests.studies.validity [NAME ...]

A cell gives the percentages rejected at level 0.05 on continuous, tied and unbalanced samples, then
the trials for each. A refusal that ``tests/refusals.py`` lists counts as no rejection, and a dash
means that every trial was refused. The run fails on any other exception, or if a count exceeds a
binomial bound that a correct run exceeds, anywhere, once in a hundred.
"""

import sys

import numpy as np
from scipy.stats import binom

from tests.estimators import NEEDS_TORCH, TESTS
from tests.refusals import NULLS, null_pvalue

#: Trials for a cell. The last three prepare or evaluate a test many times over in each.
TRIALS = {"permutation": 2000, "asymptotic": 2000, "bootstrap": 400, "splitting": 400, "toys": 400}
#: Tests that fit a model get this share of them.
SLOW = dict.fromkeys(NEEDS_TORCH, 0.1) | dict.fromkeys(
    ["ClassifierTest", "MultiTestAggregator", "PrincipalDifferenceTest"], 0.25
)


def count(cls, calibration, null, trials):
    """Return the number of rejections, or None if every trial was refused."""
    pvalues = []
    for seed in range(trials):
        rng = np.random.default_rng([3, seed])
        if pvalue := null_pvalue(cls, calibration, null, rng, seed, n_resamples=19):
            pvalues.append(pvalue)
        elif seed == 20 and not pvalues:
            break
    return int(np.sum(np.array(pvalues) <= 0.05)) if pvalues else None


def row(cls):
    """Return one test's line of the table, and the cells that exceed their bound."""
    cells, faults = [], []
    for calibration, trials in TRIALS.items():
        if calibration != "permutation" or cls.__name__ in NEEDS_TORCH:
            trials = round(trials * SLOW.get(cls.__name__, 1))
        counts = [count(cls, calibration, null, trials) for null in NULLS]
        rates = " ".join("–" if n is None else f"{100 * n / trials:.1f}" for n in counts)
        cells.append("–" if counts == [None] * 3 else f"{rates} ({trials})")
        if max(n or 0 for n in counts) > binom.isf(0.01 / 300, trials, 0.05):
            faults.append((cls.__name__, calibration))
    return f"| {cls.__name__} | {' | '.join(cells)} |", faults


if __name__ == "__main__":
    tests = [c for c in TESTS if c.__name__ in (sys.argv[1:] or [c.__name__])]
    print("| test |", " | ".join(TRIALS), "|\n" + "| --- " * 6 + "|")
    faults = []
    for line, found in map(row, tests):
        print(line, flush=True)
        faults += found
    sys.exit(f"Above the level: {faults}" if faults else 0)
