"""How often `compare` finds a difference in copied or time-ordered rows.

Run as ``python -m tests.studies.dependence TRIALS``.
"""

import sys

import numpy as np
from scipy.signal import lfilter

from sk2st import compare


def normal(rng, n=200):
    return rng.normal(size=(n, 3))


def repeated(rng):
    rows = normal(rng)
    return rng.permutation(np.vstack([rows, rows[:60]]))


def resampled(rng):
    return rng.choice(normal(rng), 200)


def series(rng, memory, n=200):
    return lfilter([1], [1, -memory], normal(rng, n + 100), axis=0)[100:]


def days(rng):
    return np.repeat(0.3 * normal(rng, 20), 50, axis=0) + normal(rng, 1000)


def joined(rng, shift=0.0):
    """Sixty customers with two columns, and about four orders each with one."""
    rows = (normal(rng, 60)[:, :2] + shift).repeat(1 + rng.poisson(3, 60), axis=0)
    return rng.permutation(np.c_[rows, rng.normal(size=len(rows))])


def high_rows_twice(rng):
    rows = normal(rng, 500)
    return np.vstack([rows, rows[rows[:, 0] > 1]])


PROBLEMS = {
    "no change: independent rows": lambda rng: (normal(rng), normal(rng)),
    "no change: 30% of rows repeated": lambda rng: (repeated(rng), repeated(rng)),
    "no change: Y drawn with replacement": lambda rng: (normal(rng), resampled(rng)),
    "no change: AR(1), 0.5": lambda rng: (series(rng, 0.5), series(rng, 0.5)),
    "no change: AR(1), 0.9": lambda rng: (series(rng, 0.9), series(rng, 0.9)),
    "no change: 20 days of 50 rows, 0.3 sd between days": lambda rng: (days(rng), days(rng)),
    "no change: 60 customers joined to 240 orders": lambda rng: (joined(rng), joined(rng)),
    "the same, Y's customers up 0.5 sd": lambda rng: (joined(rng), joined(rng, 0.5)),
    "Y resampled, one column up 0.5 sd": lambda rng: (
        normal(rng),
        resampled(rng) + np.eye(3)[0] / 2,
    ),
    "500 rows, Y's above 1 sd repeated": lambda rng: (normal(rng, 500), high_rows_twice(rng)),
}


def main(trials):
    print('| rows | `calibration="permutation"` | default |\n| --- | --- | --- |')
    for name, draw in PROBLEMS.items():
        found = np.zeros(2)
        for seed in range(trials):
            X, Y = draw(np.random.default_rng([27, seed]))
            found += [
                compare(X, Y, calibration=way, n_resamples=99, random_state=seed).differs
                for way in ("permutation", "auto")
            ]
        print(f"| {name} | {found[0] / trials:.3f} | {found[1] / trials:.3f} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
