"""What each of the localizer's rules for regions buys, by leaving it out.

python -m tests.studies.regions [TRIALS]

Each problem returns X, Y and the changed population of every pooled row, which is positive where
Y is in excess, negative where X is, and 0 for rows that belong to none. The columns are means
over the trials:

regions   the regions that are reported
false     those with under a fifth of their rows in any one population that changed in their
          direction, or whose own rows do not show that excess at all
found     the populations that are the main one of a region that is not false
purity    the share of the regions' rows that are in their region's main population
coverage  the share of the populations' rows that are in a region of their own population
"""

import sys
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd

from sk2st import DiscrepancyLocalizer
from sk2st.datasets import make_crenels, make_digit_mixtures, make_ellipses
from sk2st.localize._regions import Regions
from sk2st.localize._selection import RegionTest


def unchanged(regions, *_):
    return regions


def merging_anywhere(local, passes, min_persistence, _, cluster=Regions.of_discrepancy):
    return cluster(local, passes, min_persistence, merges_below=True)


RULES = {
    "all rules": nullcontext(),
    "merging under the threshold": patch.object(Regions, "of_discrepancy", merging_anywhere),
    "no with_excess": patch.object(Regions, "with_excess", unchanged),
    "no split_at_bridges": patch.object(Regions, "split_at_bridges", unchanged),
    "no join_across_gaps": patch.object(Regions, "join_across_gaps", unchanged),
    "no _among_the_rest": patch.object(RegionTest, "_among_the_rest", lambda *_: 0),
}


def bumps(n_features, sizes, width=0.1, n_x=1000, n_y=1000):
    """Y also has tight bumps inside a normal bulk."""

    def draw(rng):
        centres = 1.2 * np.vstack([np.eye(n_features), -np.eye(n_features)])[: len(sizes)]
        Z = rng.normal(size=(n_x + n_y, n_features))
        Z = np.vstack([Z, rng.normal(np.repeat(centres, sizes, axis=0), width)])
        distances = np.linalg.norm(Z[:, None] - centres, axis=2)
        inside = distances.min(axis=1) < width * (np.sqrt(n_features) + 2)
        return Z[:n_x], Z[n_x:], np.where(inside, distances.argmin(axis=1) + 1, 0)

    return draw


def clusters(n_features, counts, apart, dof=np.inf):
    """Clusters with the given expected rows in X and in Y, and tails of Student's t."""

    def draw(rng):
        sizes = rng.poisson(counts).T
        cluster = np.concatenate([np.repeat(np.arange(len(counts)), size) for size in sizes])
        noise = rng.normal(size=(len(cluster), n_features))
        if dof < np.inf:
            noise /= np.sqrt(rng.chisquare(dof, (len(cluster), 1)) / dof)
        Z = noise + apart / np.sqrt(2) * np.eye(len(counts), n_features)[cluster]
        # The first cluster's ratio is that of the unchanged ones.
        change = np.sign([y * counts[0][0] - x * counts[0][1] for x, y in counts])
        return *np.split(Z, [sizes[0].sum()]), (change * np.arange(len(counts)))[cluster]

    return draw


def wider(n_features, factor):
    """Y is the wider, so it is in excess on the outer half of the rows."""

    def draw(rng):
        X, Y = rng.normal(size=(2, 500, n_features)) * [[[1]], [[factor]]]
        radii = np.linalg.norm(np.vstack([X, Y]), axis=1)
        return X, Y, np.where(radii > np.median(radii), 1, -1)

    return draw


def spike(rng):
    X, Y = rng.poisson(4, size=(2, 1500, 3))
    Y[:40] = 2, 6, 4
    return X, Y, 1 * (np.vstack([X, Y]) == Y[0]).all(axis=1)


def digits(rng):
    """Two digits grow, two shrink and two stay."""
    chosen = rng.permutation(10)[:6]
    counts = dict(zip(chosen, 2 * [(15, 155)] + 2 * [(155, 15)] + 2 * [(85, 85)], strict=True))
    X, Y, digit = make_digit_mixtures(counts, return_digits=True, random_state=rng)
    return X, Y, (digit[:, None] == chosen) @ [1, 2, -1, -2, 0, 0]


def ellipses(rng):
    X, Y = make_ellipses(1000, random_state=rng)
    a, b = np.vstack([X, Y]).T
    tips = np.where(abs(a) > abs(b), -1 - (a > 0), 1 + (b > 0))
    return X, Y, tips * (np.maximum(a**2 / 9 + b**2, a**2 + b**2 / 9) > 1)


def crenels(rng):
    X, Y, angles = make_crenels(1000, return_angles=True, random_state=rng)
    return X, Y, (abs(angles - 45) < 5) + 2 * (abs(angles - 125) < 5)


PROBLEMS = {
    "a bump, 1 column": bumps(1, [150], 0.05),
    "a bump, 2 columns": bumps(2, [100]),
    "a small bump, 2 columns": bumps(2, [20], 0.05),
    "three bumps, 5 columns": bumps(5, [150, 50, 20], 0.2),
    "a bump, 300 against 4000": bumps(3, [40], 0.15, 4000, 300),
    "a spike in counts": spike,
    "a large new cluster": clusters(4, [(1000, 1000), (0, 300)], 8),
    "a large and a small one": clusters(4, [(1000, 1000), (0, 300), (25, 0)], 8),
    "two new clusters, heavy tails": clusters(5, [(800, 800), (0, 150), (0, 150)], 10, dof=3),
    "cell types, 12 columns": clusters(
        12, [(400, 400), (200, 200), (30, 200), (20, 100), (200, 40), (50, 5)], 7, dof=6
    ),
    "wider, 10 columns": wider(10, 1.4),
    "wider, 100 columns": wider(100, 1.15),
    "much wider, 100 columns": wider(100, 1.4),
    "digits": digits,
    "ellipses": ellipses,
    "crenels": crenels,
}


def scores(regions, truth, is_y):
    mains, hits = [], 0
    for rows, direction in zip(regions["rows"], regions["direction"], strict=True):
        counts = np.bincount((direction * truth[rows]).clip(0), minlength=2)[1:]
        excess = direction * (is_y[rows].mean() - is_y.mean())
        if counts.max() >= len(rows) / 5 and excess > 0:
            mains.append(direction * (counts.argmax() + 1))
            hits += counts.max()
    n_rows = sum(map(len, regions["rows"]))
    return {
        "regions": len(regions["rows"]),
        "false": len(regions["rows"]) - len(mains),
        "found": len(set(mains)),
        "purity": hits / n_rows if n_rows else np.nan,
        "coverage": hits / np.count_nonzero(truth),
    }


def main(trials=30):
    results = []
    for name, draw in PROBLEMS.items():
        for seed in range(trials):
            X, Y, truth = draw(np.random.default_rng([4, seed]))
            is_y = np.arange(len(truth)) >= len(X)
            where = DiscrepancyLocalizer(n_resamples=99, random_state=seed).fit(X, Y)
            for rule, leaving_out in RULES.items():
                with leaving_out:
                    regions = where.with_thresholds().regions_
                results.append({"problem": name, "rule": rule} | scores(regions, truth, is_y))
    table = pd.DataFrame(results)
    print(table.groupby(["problem", "rule"], sort=False).mean().round(3).to_string())
    print(table.drop(columns="problem").groupby("rule", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
