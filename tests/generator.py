"""Random two-sample problems, from which the default portfolio's weights are fitted.

A problem is a size, a background and a change. Rows start as normal numbers. The change acts on
those, or on the table that the background makes of them. Its strength is left open: 1 is roughly
the edge of detection, and 0 is no change.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri


class Problem(NamedTuple):
    group: str
    name: str
    #: From a generator and a strength to X and Y.
    draw: Callable


def signs(rng, size):
    return rng.choice([-1.0, 1.0], size)


def some(rng, n, share):
    return rng.random(n) < share


def direction(rng, d):
    vector = rng.normal(size=d)
    return vector / np.linalg.norm(vector)


# Changes of normal rows Z. ``own`` draws what the problem fixes, ``rng`` what a data set does,
# and ``s`` is the strength over the square root of the rows.


def shift_of_one(Z, s, own, rng):
    Z[:, own.integers(Z.shape[1])] += 5 * s


def shift_of_a_few(Z, s, own, rng):
    few = own.permutation(Z.shape[1])[: own.integers(2, 7)]
    Z[:, few] += 4 * s * signs(own, len(few))


def shift_of_many(Z, s, own, rng):
    Z += 4 * s * Z.shape[1] ** 0.25 * direction(own, Z.shape[1])


def shift_of_all(Z, s, own, rng):
    Z += 4 * s * own.uniform(0.3, 1.7, Z.shape[1]) / Z.shape[1] ** 0.5


def shift_along_the_data(Z, s, own, rng):
    axes = np.linalg.svd(Z[:200], full_matrices=False)[2]
    Z += 6 * s * axes[own.integers(min(3, len(axes)))]


def scale_of_one(Z, s, own, rng):
    Z[:, own.integers(Z.shape[1])] *= np.exp(4 * s * signs(own, 1))


def scale_of_many(Z, s, own, rng):
    Z *= np.exp(3 * s * Z.shape[1] ** 0.25 * direction(own, Z.shape[1]))


def scale_of_all(Z, s, own, rng):
    Z *= np.exp(3 * s * signs(own, 1) / Z.shape[1] ** 0.5)


def truncation(Z, s, own, rng):
    bound = -ndtri(min(2 * s / Z.shape[1] ** 0.5, 0.4))
    Z[:] = np.where(abs(Z) > bound, rng.uniform(-bound, bound, Z.shape), Z)


def skew(Z, s, own, rng):
    Z += min(2 * s / Z.shape[1] ** 0.25, 1) * (Z**2 - 1) * signs(own, Z.shape[1]) / 2


def heavy_tails(Z, s, own, rng):
    spread = min((4 * s) ** 0.5 / Z.shape[1] ** 0.25, 2) / 2
    shape = Z.shape if own.random() < 0.5 else (len(Z), 1)
    Z *= rng.lognormal(-(spread**2), spread, shape)


def wiggle(Z, s, own, rng):
    j, waves = own.integers(Z.shape[1]), own.uniform(1.2, 7)
    u = ndtr(Z[:, j])
    u += min(8 * s, 3) * np.sin(2 * np.pi * (waves * u + own.random())) / (2 * np.pi * waves)
    Z[:, j] = ndtri(np.clip(u % 1, 1e-6, 1 - 1e-6))


def two_modes(Z, s, own, rng):
    j, gap = own.integers(Z.shape[1]), min((6 * s) ** 0.25, 0.99)
    Z[:, j] = np.sqrt(1 - gap**2) * Z[:, j] + gap * signs(rng, len(Z))


def mix_columns(Z, j, amount, other):
    Z[:, j] = (Z[:, j] + amount * other) / np.hypot(1, amount)


def one_correlation(Z, s, own, rng):
    j = own.integers(Z.shape[1] - 1)
    mix_columns(Z, j, 5 * s * signs(own, 1), Z[:, j + 1])


def many_correlations(Z, s, own, rng):
    loadings = (6 * s) ** 0.5 * Z.shape[1] ** 0.25 * direction(own, Z.shape[1])
    Z[:] = (Z + loadings * rng.normal(size=(len(Z), 1))) / np.hypot(1, loadings)


def smoothing(Z, s, own, rng):
    amount = 4 * s * signs(own, 1) / Z.shape[1] ** 0.5
    Z[:] = (Z + amount * np.roll(Z, 1, axis=1)) / Z.std() / np.hypot(1, amount)


def added_noise(Z, s, own, rng):
    amount = (4 * s / Z.shape[1] ** 0.5) ** 0.5
    Z[:] = (Z + amount * Z.std(axis=0) * rng.normal(size=Z.shape)) / np.hypot(1, amount)


def curve(Z, s, own, rng):
    j, k, m = own.permutation(max(Z.shape[1], 3))[:3] % Z.shape[1]
    product = Z[:, k] * Z[:, m] if own.random() < 0.5 else (Z[:, k] ** 2 - 1) / 2**0.5
    mix_columns(Z, j, 6 * s, product)


def pattern(Z, s, own, rng):
    j, k = own.permutation(Z.shape[1])[:2]
    waves, u = own.uniform(0.8, 3, 2), ndtr(Z[:, [j, k]])
    height = np.sin(2 * np.pi * (waves * u + own.random(2))).prod(axis=1)
    moved = u[:, 0] + min(14 * s, 3) * height / (2 * np.pi * waves[0])
    Z[:, j] = ndtri(np.clip(moved % 1, 1e-6, 1 - 1e-6))


def outliers(Z, s, own, rng):
    Z[some(rng, len(Z), 1.2 * s)] *= own.uniform(1.5, 3)


def bump(Z, s, own, rng, n_columns=None):
    columns = own.permutation(Z.shape[1])[:n_columns]
    hit, width = some(rng, len(Z), 1.2 * s), np.exp(own.uniform(np.log(0.03), np.log(0.6)))
    centre = own.uniform(0.3, 2) * own.normal(size=len(columns))
    Z[np.ix_(hit, columns)] = centre + width * Z[np.ix_(hit, columns)]


def bump_in_one(Z, s, own, rng):
    bump(Z, 1.5 * s, own, rng, 1)


def bump_in_a_few(Z, s, own, rng):
    bump(Z, s, own, rng, own.integers(2, 5))


def other_class(Z, s, own, rng):
    hit, d = some(rng, len(Z), 2.5 * s), Z.shape[1]
    Z[hit] = Z[hit] * own.lognormal(0, 0.3, d) + own.uniform(1, 2) * d**0.25 * direction(own, d)


def hole(Z, s, own, rng):
    few = own.permutation(Z.shape[1])[: own.integers(2, 8)]
    distances = ((Z[:, few] - own.normal(size=len(few))) ** 2).sum(axis=1)
    lost = np.argsort(distances)[: round(min(1.5 * s, 0.5) * len(Z))]
    Z[lost] = -Z[lost, ::-1]


def near_copies(Z, s, own, rng):
    hit = some(rng, len(Z), 1.5 * s)
    Z[hit] = Z[rng.integers(own.integers(3, 30), size=hit.sum())] + 0.1 * Z[hit]


# Changes of the clusters of a mixture, which also get each row's cluster.


def cluster_weights(Z, cluster, s, own, rng):
    n_clusters = cluster.max() + 1
    weights = np.exp(6 * s * own.normal(size=n_clusters))
    cluster[:] = rng.choice(n_clusters, len(Z), p=weights / weights.sum())


def lost_cluster(Z, cluster, s, own, rng):
    cluster[(cluster == 0) & some(rng, len(Z), 15 * s)] = rng.integers(1, cluster.max() + 1)


def one_cluster_wider(Z, cluster, s, own, rng):
    Z[cluster == 0] *= np.exp(8 * s * signs(own, 1) / Z.shape[1] ** 0.5)


def clusters_sheared(Z, cluster, s, own, rng):
    mix_columns(Z, 0, 10 * s * signs(own, 64)[cluster], Z[:, 1])


def clusters_moved(Z, cluster, s, own, rng):
    Z += 7 * s * own.normal(size=(64, Z.shape[1]))[cluster] / Z.shape[1] ** 0.25


# Changes of a table.


def number(table, own):
    return own.choice([name for name in table if name.startswith("n")])


def category(table, own):
    return own.choice([name for name in table if name.startswith("c")])


def segment(table, own):
    """Return the rows that meet one or two random conditions."""
    rows = np.ones(len(table), bool)
    for _ in range(own.integers(1, 3)):
        if own.random() < 0.5:
            rows &= table[category(table, own)] == f"v{own.integers(2)}"
        else:
            ranks, start = table[number(table, own)].rank(pct=True), own.uniform(-0.2, 0.8)
            rows &= ranks.between(start, start + 0.4)
    return rows.to_numpy(copy=True)


def other_shares(table, s, own, rng):
    name = category(table, own)
    codes = table[name].str[1:].astype(int)
    weights = np.exp(7 * s * own.normal(size=codes.max() + 1))[codes]
    table[name] = rng.choice(table[name], len(table), p=weights / weights.sum())


def surge(table, s, own, rng):
    table.loc[some(rng, len(table), s), category(table, own)] = f"v{own.integers(1, 60)}"


def filled_in(table, s, own, rng):
    name = number(table, own)
    table.loc[some(rng, len(table), s), name] = own.choice([0, -1, 1, 999, table[name].median()])


def more_missing(table, s, own, rng):
    table.loc[segment(table, own) & some(rng, len(table), 6 * s), number(table, own)] = np.nan


def coarser(table, s, own, rng):
    name, hit = number(table, own), some(rng, len(table), 2 * s)
    table.loc[hit, name] = table.loc[hit, name].round(own.integers(2))


def other_unit(table, s, own, rng):
    table.loc[some(rng, len(table), 1.5 * s), number(table, own)] *= own.choice([0.01, 2.2, 100])


def shift_in_a_segment(table, s, own, rng):
    rows, name = segment(table, own), number(table, own)
    table.loc[rows, name] += 12 * s * table[name].std() * signs(own, 1)[0]


def category_in_a_segment(table, s, own, rng):
    table.loc[segment(table, own) & some(rng, len(table), 10 * s), category(table, own)] = "v1"


def linked_categories(table, s, own, rng):
    first, second = own.permutation([name for name in table if name.startswith("c")])[:2]
    hit = np.flatnonzero(some(rng, len(table), 8 * s))
    by_first = hit[np.argsort(table[first].to_numpy(str)[hit])]
    table.loc[by_first, second] = np.sort(table[second].to_numpy(str)[hit])


def shuffled_column(table, s, own, rng):
    name, hit = own.choice(table.columns[-3:]), some(rng, len(table), 3 * s)
    table.loc[hit, name] = rng.permutation(table.loc[hit, name].to_numpy())


CHANGES = {
    "location": [shift_of_one, shift_of_a_few, shift_of_many, shift_of_all, shift_along_the_data],
    "scale and shape": [
        scale_of_one, scale_of_many, scale_of_all, truncation, skew, heavy_tails, wiggle, two_modes,
    ],
    "dependence": [one_correlation, many_correlations, smoothing, added_noise, curve, pattern],
    "a few rows": [outliers, bump, bump_in_one, bump_in_a_few, other_class, hole, near_copies],
    "clusters": [
        cluster_weights, lost_cluster, one_cluster_wider, clusters_sheared, clusters_moved,
    ],
    "tables": [
        other_shares, surge, filled_in, more_missing, coarser, other_unit, shift_in_a_segment,
        category_in_a_segment, linked_categories, shuffled_column,
    ],
}  # fmt: skip


def correlated(own, d):
    """Return a matrix that makes columns independent, serial, or like an embedding's."""
    kind = own.integers(3)
    if kind == 0:
        return np.eye(d)
    if kind == 1:
        lags = abs(np.subtract.outer(range(d), range(d)))
        return np.linalg.cholesky(own.uniform(0.2, 0.85) ** lags).T
    mixing = own.normal(size=(d, d)) / np.arange(1, d + 1)[:, None] ** own.uniform(0.3, 1)
    return mixing / np.linalg.norm(mixing, axis=0)


MARGINS = [
    lambda Z: Z,
    lambda Z: Z,
    ndtr,
    lambda Z: np.exp(0.8 * Z),
    lambda Z: np.sinh(Z),
    lambda Z: np.floor(np.exp(Z)),
    lambda Z: np.maximum(Z, 0),
]


def as_table(Z, own, rng):
    """Turn normal columns into numbers and categories, and add columns that others decide."""
    n_categories, table = max(2, own.binomial(Z.shape[1] - 2, 0.35)), {}
    for j, column in enumerate(Z.T[:n_categories]):
        shares = np.arange(1, own.choice([2, 3, 5, 8, 20, 300]) + 1) ** -own.uniform(0, 1.2)
        codes = np.searchsorted(shares.cumsum() / shares.sum(), ndtr(column))
        table[f"c{j}"] = np.char.add("v", codes.astype(str))
    for j, column in enumerate(Z.T[n_categories:]):
        values = np.round(10 ** own.uniform(0, 2) * own.choice(MARGINS)(column), own.integers(2, 7))
        table[f"n{j}"] = np.where(some(rng, len(Z), own.choice([0, 0, 0.05])), np.nan, values)
    a, b = table["n0"], table["n1"]
    table["n derived"] = [a + b, a * b, a - b * rng.normal(1, 0.05, len(Z))][own.integers(3)]
    table["c derived"] = np.char.add("v", (codes // 2).astype(str))
    return pd.DataFrame(table)


def problem(index):
    """Return one problem. The groups take turns, and within each, its changes do."""
    group = [*CHANGES][index % len(CHANGES)]
    change = CHANGES[group][index // len(CHANGES) % len(CHANGES[group])]
    sizes = np.random.default_rng([0, index])

    def between(low, high):
        return round(np.exp(sizes.uniform(np.log(low), np.log(high))))

    is_table = group == "tables" or (group != "clusters" and sizes.random() < 0.15)
    n = between(400, 5000) if group == "tables" else between(80, 3000)
    d = between(5, 20) if is_table else between(2, min(400, 60_000 / n))
    if group == "scale and shape" and not is_table and sizes.random() < 0.2:
        d = 1
    ratio = sizes.choice([1, 1, 1, 3])

    def sample(rng, n_rows, s):
        own, fixed = np.random.default_rng([1, index]), np.random.default_rng([2, index])
        Z = rng.normal(size=(n_rows, d)) @ correlated(own, d)
        if group == "clusters":
            centres = own.normal(size=(own.integers(3, 12), d)) * own.uniform(3, 25) / d**0.5
            cluster = rng.integers(len(centres), size=n_rows)
            if s:
                change(Z, cluster, s, fixed, rng)
            return Z + centres[cluster]
        if s and group != "tables":
            change(Z, s, fixed, rng)
        rows = as_table(Z, own, rng) if is_table else own.choice(MARGINS)(Z)
        if s and group == "tables":
            change(rows, s, fixed, rng)
        return rows

    def draw(rng, strength):
        return sample(rng, ratio * n, 0), sample(rng, n, strength / n**0.5)

    return Problem(group, f"{change.__name__}, {n} x {d}", draw)
