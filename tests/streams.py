"""Ways to feed an online test: long null streams for one look, and short ones for many."""

import numpy as np

from sk2st import SequentialTest, StreamingMMDTest


def small(seed=0, **params):
    return StreamingMMDTest(**{"n_components": 8, "n_resamples": 39, "random_state": seed} | params)


def tied(rng, n):
    return np.maximum(np.round(rng.normal(size=(n, 2))), 0)


def uneven_chunks(test, rng):
    for n_x, n_y in rng.integers(0, [6000, 600], (5, 2)):
        test.partial_fit(tied(rng, n_x + 1), Y=tied(rng, n_y))
    return test


def reference_first(test, rng):
    test.partial_fit(rng.normal(size=(9000, 8))).partial_fit(rng.normal(size=(9000, 8)))
    return test.partial_fit(Y=rng.normal(size=(60, 8)))


def sorted_rows(test, rng):
    return test.fit(np.sort(rng.normal(size=9000)), np.sort(rng.normal(size=3000)))


def sorted_reference_in_chunks(test, rng):
    for chunk in np.split(np.sort(rng.normal(size=36_000)), 4):
        test.partial_fit(chunk)
    return test.partial_fit(Y=rng.normal(size=60))


def merged(test, rng):
    other = test.partial_fit(tied(rng, 300), Y=tied(rng, 100)).spawn()
    return test.partial_fit(tied(rng, 9000)).merge(other.partial_fit(Y=tied(rng, 9000)))


def same_reference_each_time(test, rng):
    reference = rng.normal(size=(300, 2))
    for _ in range(5):
        test.partial_fit(reference, rng.normal(size=(300, 2)))
    return test


LONG_STREAMS = [
    uneven_chunks, reference_first, sorted_rows, sorted_reference_in_chunks, merged,
    same_reference_each_time,
]  # fmt: skip


def six_looks(rng, seed):
    test = small(seed, bandwidth=1.0)
    return min(test.partial_fit(*rng.normal(size=(2, 10, 1))).pvalue_ for _ in range(6))


def fixed_counts(test, rng):
    for _ in range(15):
        test.partial_fit(*rng.normal(size=(2, 3, 2)))
    return test


def tied_and_unbalanced(test, rng):
    for _ in range(6):
        test.partial_fit(tied(rng, 50), Y=tied(rng, 5))
    return test


def small_reference_given_once(test, rng):
    test.partial_fit(rng.normal(size=(30, 2)))
    for _ in range(6):
        test.partial_fit(Y=rng.normal(size=(50, 2)))
    return test


def tied_reference_given_daily(test, rng):
    reference = tied(rng, 40)
    for _ in range(6):
        test.partial_fit(reference, Y=tied(rng, 50))
    return test


def other_precision(test, rng):
    test.partial_fit(0.1 * tied(rng, 150))
    return test.partial_fit(Y=(0.1 * tied(rng, 150)).astype(np.float32))


SHORT_STREAMS = [
    fixed_counts, tied_and_unbalanced, small_reference_given_once, tied_reference_given_daily,
    other_precision,
]  # fmt: skip


def stopping_time(shift, seed):
    rng, test = np.random.default_rng([2, seed]), SequentialTest(random_state=seed)
    for _ in range(100):
        X, Y = rng.normal(size=(2, 50, 2))
        if test.partial_fit(X, Y + shift).stopping_time_:
            return test.stopping_time_
    return np.inf
