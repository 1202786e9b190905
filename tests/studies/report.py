"""The effect size, equivalence and given columns of ``compare``, where the truth is known.

python -m tests.studies.report [effect] [equivalence] [given]
"""

import sys

import numpy as np
import pandas as pd
from scipy.stats import norm

from tests.problems import mixed_table
from tests.reports import MIXES, effect, gap, mixes, pvalue_given, shifted


def trials(count):
    return ((np.random.default_rng([7, seed]), seed) for seed in range(count))


def line(*cells):
    print("|", " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells), "|")


def of_effect():
    line("true bits", "columns", "shift", "median ratio", "within 25%")
    for bits, d, count in (0.07, 1, 30), (0.07, 10, 30), (0.07, 60, 30), (0.3, 384, 8):
        for kind in ["dense", "sparse", "correlated"][: 3 if d > 1 else 1]:
            draws = (effect(*shifted(rng, bits, d, kind), seed) for rng, seed in trials(count))
            ratios = np.array([own.size / bits for own in draws])
            line(bits, d, kind, np.median(ratios), f"{np.sum(abs(ratios - 1) <= 0.25)}/{count}")
    line("null", "median", "interval holds 0")
    for n, d, count in (100, 5, 400), (2000, 10, 200), (2000, 60, 60):
        found = [effect(*rng.normal(size=(2, n, d)), seed) for rng, seed in trials(count)]
        holds = sum(own.interval[0] == 0 for own in found)
        line(f"{n} x {d}", np.median([own.size for own in found]), f"{holds}/{count}")


def of_equivalence():
    def shift(rng, n):
        return rng.normal(size=(n, 1)), rng.normal(2 * norm.ppf(0.525), size=(n, 1))

    def flag(rng, n, share):
        return (pd.DataFrame({"c": rng.random(n) < share + more}) for more in (0, 0.05))

    def pair(rng, n):
        # Two of four cells gain 0.05 each, and no margin moves.
        cells = (rng.choice(4, n, p=0.25 + more * np.array([1, -1, -1, 1])) for more in (0, 0.05))
        return (np.column_stack(np.divmod(own, 2)) for own in cells)

    problems = {
        "a normal shift, at the margin, 5000 a side": (lambda rng: shift(rng, 5000), 300),
        "a flag from 0.5, at the margin, 2000 a side": (lambda rng: flag(rng, 2000, 0.5), 1000),
        "a flag from 0, at the margin, 150 a side": (lambda rng: flag(rng, 150, 0), 1000),
        "two columns, at the margin, 5000 a side": (lambda rng: pair(rng, 5000), 300),
        "one normal law, 10 columns, 20,000 a side": (lambda r: r.normal(size=(2, 20_000, 10)), 20),
        "one normal law, 10 columns, 10,000 a side": (lambda r: r.normal(size=(2, 10_000, 10)), 20),
        "one mixed table, 20,000 a side": (lambda r: [mixed_table(r, 20_000) for _ in "XY"], 20),
    }
    line("tolerance 0.05", "trials", "equivalent", "different")
    for name, (draw, count) in problems.items():
        found = np.array([gap(*draw(rng), 0.05, seed).outcome for rng, seed in trials(count)])
        line(name, count, np.mean(found == "equivalent"), np.mean(found == "different"))


def of_given():
    sizes = (1000, 1000, 400), (1500, 150, 400), (10_000, 10_000, 60)
    line("mix alone", *(f"{x} and {y} ({count})" for x, y, count in sizes))
    for name in MIXES:
        rates = [
            np.mean([pvalue_given(*mixes(name, r, x, y), s) <= 0.05 for r, s in trials(count)])
            for x, y, count in sizes
        ]
        line(name, *rates)
    for name, deviation in ("linear", 1), ("curved", 0.3), ("ten given", 1):
        tables = ((mixes(name, rng, 1000, 1000), seed) for rng, seed in trials(200))
        found = [pvalue_given(X, Y.assign(v=Y.v + deviation / 4), seed) for (X, Y), seed in tables]
        line(f"{name}, v up 0.25 residual deviations", np.mean(np.array(found) <= 0.05))


if __name__ == "__main__":
    studies = {"effect": of_effect, "equivalence": of_equivalence, "given": of_given}
    for name in sys.argv[1:] or studies:
        studies[name]()
