"""Uneven groups, and regions with donors as the replicates.

python -m tests.studies.donors [depths] [regions]
"""

import sys

import numpy as np

from sk2st import DiscrepancyLocalizer, KolmogorovSmirnovTest, MultiTestAggregator
from tests.donors import study, uneven


def trials(count):
    return ((np.random.default_rng([9, seed]), seed) for seed in range(count))


def of_depths():
    print("| groups x depth | KS, 2000 trials | default tests, 300 |")
    for name, design in {
        "20 x 30, and 4 x 21": ((20, 30), (4, 21), 0, False),
        "20 x about 60, and 4 x about 15": ((20, 60), (4, 15), 0.4, False),
        "the same, mostly zeros": ((20, 60), (4, 15), 0.4, True),
        "8 x about 40 in both": ((8, 40), (8, 40), 0.6, False),
    }.items():
        rates = [
            np.mean(
                [
                    cls(n_resamples=99, random_state=seed).fit(X, Y=Y, groups=groups).pvalue_
                    <= 0.05
                    for rng, seed in trials(count)
                    for X, Y, groups in [uneven(rng, *design)]
                ]
            )
            for cls, count in ((KolmogorovSmirnovTest, 2000), (MultiTestAggregator, 300))
        ]
        print(f"| {name} | {rates[0]:.3f} | {rates[1]:.3f} |")


def covered(where, fold, kind, paired, rng):
    """Tell whether each interval holds the change in its region among very many donors."""
    X, Y, _, _ = study(rng, fold, kind, (400, 400), (40, 40), paired)
    bins = np.arange(len(where.regions_["label"]) + 1) - 0.5
    x, y = (np.histogram(where.predict(own), bins)[0] / len(own) for own in (X, Y))
    low, high = where.regions_["fold_change_interval"].T
    return (low <= np.log2(y / x)) & (np.log2(y / x) <= high)


def of_regions():
    print("| donors | calibration | change | trials | right region | false region | covered |")
    for n, paired, calibration, fold, kind, count in [
        (4, True, "moderated", 1, "population", 300),
        (3, False, "moderated", 1, "population", 300),
        (4, True, "moderated", 4, "population", 60),
        (8, False, "permutation", 3, "population", 60),
        (8, False, "permutation", 3, "edge", 60),
    ]:
        found, holds = [], []
        for rng, seed in trials(count):
            X, Y, groups, changed = study(rng, fold, kind, (n, n), (300, 300), paired)
            where = DiscrepancyLocalizer(
                calibration=calibration, n_resamples=199, random_state=seed
            )
            regions = where.fit(X, Y, groups=groups).regions_["rows"]
            purity = np.array([changed[rows].mean() * (fold != 1) for rows in regions])
            found.append([(purity > 0.4).any(), (purity < 0.1).any()])
            holds += [*covered(where, fold, kind, paired, rng)] if regions and fold != 1 else []
        right, false = np.mean(found, axis=0)
        design, change = f"{n} {'pairs' if paired else 'an arm'}", f"{kind} x {fold}"
        rates = f"{right:.2f} | {false:.3f} | {sum(holds)}/{len(holds)}"
        print(f"| {design} | {calibration} | {change} | {count} | {rates} |")


if __name__ == "__main__":
    studies = {"depths": of_depths, "regions": of_regions}
    for name in sys.argv[1:] or studies:
        studies[name]()
