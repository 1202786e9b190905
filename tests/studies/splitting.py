"""Splitting against exact tails: ``python -m tests.studies.splitting [runs]``."""

import sys

import numpy as np

from tests.exact_tails import PROBLEMS, evaluations


def main(runs=10):
    print("| problem | exact p | median ratio | range | within 2× | covered | evaluations |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name, problem in PROBLEMS.items():
        for target in (1e-4, 2.87e-7, 1e-9, 1e-12):
            fit, exact = problem(target)
            fits = [fit(seed) for seed in range(runs)]
            ratios = np.array([test.pvalue_ / exact for test in fits])
            close = np.sum((ratios > 0.5) & (ratios < 2))
            covered = sum(low <= exact <= high for low, high in (t.pvalue_interval_ for t in fits))
            print(
                f"| {name} | {exact:.2e} | {np.median(ratios):.2f} | {ratios.min():.2f} to "
                f"{ratios.max():.2f} | {close}/{runs} | {covered}/{runs} | "
                f"{max(map(evaluations, fits)):,} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
