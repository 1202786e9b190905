"""Simulated studies in which donors differ in their mix of cells, and in their depth."""

import numpy as np


def study(rng, fold=1.0, kind="population", n_donors=(8, 8), depth=(400, 400), paired=False):
    """Return X, Y, their donors, and which pooled cells are of the kind that changes by ``fold``.

    Six populations lie in six markers. The kind is the rarest population, the upper fifth of the
    commonest in one marker, or a ball at the edge of that.
    """
    centres, usual = 2.5 * np.eye(6), np.array([0.03, 0.07, 0.1, 0.2, 0.25, 0.35])
    tastes, arms = rng.lognormal(0, 0.4, (max(n_donors), 6)), []
    for arm, count in enumerate(n_donors):
        parts = []
        for donor in range(count):
            n = max(int(rng.lognormal(np.log(depth[arm]), 0.5)), 5)
            drawn = int(fold + 2) * n
            mix = usual * (
                tastes[donor] * rng.lognormal(0, 0.2, 6) if paired else rng.lognormal(0, 0.45, 6)
            )
            k = rng.choice(6, drawn, p=mix / mix.sum())
            noise = rng.normal(size=(drawn, 6))
            changes = {
                "population": k == 0,
                "edge": (k == 5) & (noise[:, 1] < -0.84),
                "ball": (k == 5) & (noise[:, :3].sum(axis=1) > 1.5),
            }[kind]
            odds = np.where(changes, fold**arm, 1)
            kept = np.flatnonzero(rng.random(drawn) * odds.max() < odds)[:n]
            name = donor if paired else 100 * arm + donor
            parts.append(
                (centres[k[kept]] + 0.6 * noise[kept], np.full(len(kept), name), changes[kept])
            )
        arms.append([np.concatenate(column) for column in zip(*parts, strict=True)])
    (X, of_x, in_x), (Y, of_y, in_y) = arms
    return X, Y, (of_x, of_y), np.r_[in_x, in_y]


def uneven(rng, of_x, of_y, spread, is_tied):
    """Return X, Y and their groups, from one law; each sample has (groups, usual depth)."""
    depths = [
        np.round(rng.lognormal(np.log(depth), spread, n)).astype(int) + 1
        for n, depth in (of_x, of_y)
    ]
    groups = np.repeat(np.arange(of_x[0] + of_y[0]), np.concatenate(depths))
    Z = rng.normal(rng.normal(0, 0.1, groups[-1] + 1)[groups])[:, None]
    Z = np.where(Z > 1, Z.round(), 0) if is_tied else Z
    return *np.split(Z, [depths[0].sum()]), groups
