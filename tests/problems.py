"""Two-sample problems, one or two for each kind of difference, sized for 500 rows a side."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits

DIGITS, CANCER = load_digits(), load_breast_cancer()


def mix(rng, share, signal, background):
    return np.where(rng.random((len(background), 1)) < share, signal, background)


def rotation(rng, d):
    return np.linalg.qr(rng.normal(size=(d, d)))[0]


def mixed_table(rng, n):
    table = pd.DataFrame(
        {
            "mass": 1e9 * rng.lognormal(0, 3, n),
            "count": pd.array(rng.poisson(0.2, n), dtype="Int64"),
            "kind": rng.choice(["a", "b", "c", None], n, p=[0.7, 0.2, 0.02, 0.08]),
            "flag": rng.random(n) < 0.03,
            "day": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(9, size=n), "D"),
            "same": 1.0,
            "void": np.nan,
        }
    )
    table.loc[rng.random(n) < 0.3, ["mass", "count"]] = None
    return table


def four_gaussians(n_rows, deviation):
    """Unit Gaussians at (±20, ±20); in Y the one at (20, 20) has the given deviation."""

    def draw(rng):
        centres, noise = rng.choice([-20, 20], (2, n_rows, 2)), rng.normal(size=(2, n_rows, 2))
        noise[1, np.all(centres[1] > 0, axis=1)] *= deviation
        return centres + noise

    return draw


def shift_in_random_direction(rng, n):
    X, Y = rng.normal(size=(2, n, 30))
    return X, Y + 0.06 * rng.choice([-1, 1], 30)


def shift_in_three_skewed_columns(rng, n):
    X, Y = rng.lognormal(sigma=1.5, size=(2, n, 40)) * np.geomspace(1e-3, 1e5, 40)
    Y[:, :3] *= [1.33, 0.75, 1.33]
    return X, Y


def shift_across_a_correlation(rng, n):
    X, Y = rng.normal(size=(2, n, 8)) * np.geomspace(3, 0.2, 8)
    Y[:, -1] += 0.055
    turn = rotation(rng, 8)
    return X @ turn, Y @ turn


def spread_of_one_column(rng, n):
    X, Y = rng.laplace(size=(2, n, 12))
    Y[:, 3] *= 1.32
    return X, Y


def spreads_up_and_down(rng, n):
    X, Y = rng.normal(size=(2, n, 16))
    return X, Y * np.tile([1.06, 0.94], 8)


def skew(rng, n):
    return rng.normal(size=(n, 4)), (rng.gamma(22, size=(n, 4)) - 22) / np.sqrt(22)


def two_modes(rng, n):
    X, Y = rng.normal(size=(2, n, 3))
    Y[:, 0] = 0.55 * Y[:, 0] + 0.835 * rng.choice([-1, 1], n)
    return X, Y


def many_weak_correlations(rng, n):
    X, Y = rng.normal(size=(2, n, 15))
    factor = rng.normal(size=(n, 1)) * rng.choice([-1, 1], 15)
    return X, np.sqrt(0.945) * Y + np.sqrt(0.055) * factor


def weaker_correlation(rng, n):
    X, Y = rng.normal(size=(2, n, 6))
    X[:, 1], Y[:, 1] = 0.9 * X[:, 0] + 0.436 * X[:, 1], 0.835 * Y[:, 0] + 0.55 * Y[:, 1]
    return np.exp(X), np.exp(Y)


def curved_dependence(rng, n):
    X, Y = rng.normal(size=(2, n, 5))
    Y[:, 1] = 0.95 * Y[:, 1] + 0.22 * (Y[:, 0] ** 2 - 1)
    return X, Y


def three_way_interaction(rng, n):
    X, Y = rng.uniform(-1, 1, size=(2, n, 4))
    forced = rng.random(n) < 0.4
    Y[forced, 2] = np.abs(Y[forced, 2]) * np.sign(Y[forced, 0] * Y[forced, 1])
    return X, Y


def outliers(rng, n):
    X, Y = rng.normal(size=(2, n, 12))
    return X, mix(rng, 0.035, 2.2 * Y, Y)


def resonance_in_one_column(rng, n):
    X, Y = rng.exponential(size=(2, n, 6))
    Y[:, :1] = mix(rng, 0.06, rng.normal(1.6, 0.04, (n, 1)), Y[:, :1])
    return X, Y


def cluster_at_the_edge(rng, n):
    X, Y = rng.normal(size=(2, n, 8))
    return X, mix(rng, 0.04, 0.5 * Y + rng.choice([-1.1, 1.1], 8), Y)


def hole(rng, n):
    X, Y = rng.random((n, 3)), rng.random((2 * n, 3))
    return X, Y[np.linalg.norm(Y - 0.4, axis=1) > 0.235][:n]


def thicker_ring(rng, n):
    angle, noise = rng.uniform(0, 2 * np.pi, (2, n)), rng.normal(size=(2, n))
    radius = 1 + noise * [[0.05], [0.065]]
    X, Y = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1)
    return X, Y


def mixture_weights(rng, n):
    centres = 3 * rng.normal(size=(12, 10))
    weights = np.where(np.arange(12) % 2, 1.27, 0.73) / 12
    X, Y = rng.normal(size=(2, n, 10))
    return X + centres[rng.choice(12, n)], Y + centres[rng.choice(12, n, p=weights)]


def sparse_counts(rng, n):
    rates = 0.6 / np.arange(1, 81) ** 0.7
    return rng.poisson(rates, (n, 80)), rng.poisson(rates * rng.lognormal(0, 0.2, 80), (n, 80))


def repeated_rows(rng, n):
    X, Y = rng.normal(size=(2, n, 10))
    return X, mix(rng, 0.08, Y[rng.integers(4, size=n)] + 0.1 * rng.normal(size=(n, 10)), Y)


def fewer_threes(rng, n):
    rows = rng.permutation(len(DIGITS.data))
    X, rest = rows[:n], rows[n:]
    kept = rest[(DIGITS.target[rest] != 3) | (rng.random(len(rest)) < 0.3)]
    return DIGITS.data[X], DIGITS.data[kept[:n]]


def noisier_measurements(rng, n):
    rows = CANCER.data[rng.permutation(len(CANCER.data))]
    X, Y = rows[: n // 2], rows[n // 2 : n]
    return X, Y * rng.lognormal(0, 0.012, Y.shape)


def shift_with_few_data_rows(rng, n):
    X, Y = rng.normal(size=(2 * n - n // 8, 10)), rng.normal(size=(n // 8, 10))
    return X, Y + 0.37 * (np.arange(10) < 2)


PROBLEMS = [
    shift_in_random_direction, shift_in_three_skewed_columns, shift_across_a_correlation,
    spread_of_one_column, spreads_up_and_down, skew, two_modes, many_weak_correlations,
    weaker_correlation, curved_dependence, three_way_interaction, outliers,
    resonance_in_one_column, cluster_at_the_edge, hole, thicker_ring, mixture_weights,
    sparse_counts, repeated_rows, fewer_threes, noisier_measurements, shift_with_few_data_rows,
]  # fmt: skip
