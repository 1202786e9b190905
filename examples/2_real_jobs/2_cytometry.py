"""
A cytometry study
=================

Ten controls and ten patients each gave some hundreds of cells, with six markers. Which kinds of
cell are more or less common in patients? Donors differ a good deal among themselves, so the
evidence lies in the 20 donors, and not in their thousands of cells. :doc:`/donors` has the method.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sk2st import DiscrepancyLocalizer
from sk2st.plot import GroupShareDisplay, RegionHeatmapDisplay

rng = np.random.default_rng(0)

# %%
# Each donor has its own mix of five populations, its own brightness of each stain, and its own
# number of cells. In the simulated patients, NK cells are about three times as common, and B cells
# a third as common.

MARKERS = ["CD3", "CD4", "CD8", "CD19", "CD14", "CD56"]
POPULATIONS = {  # the usual share, and the markers that are expressed
    "CD4 T": (0.40, ["CD3", "CD4"]),
    "CD8 T": (0.25, ["CD3", "CD8"]),
    "monocyte": (0.20, ["CD14"]),
    "B": (0.11, ["CD19"]),
    "NK": (0.04, ["CD56"]),
}
shares = np.array([share for share, _ in POPULATIONS.values()])
levels = np.array([np.where(np.isin(MARKERS, own), 100, 2) for _, own in POPULATIONS.values()])


def cells(donor, folds=1):
    mix = shares * folds * rng.lognormal(0, 0.3, len(shares))
    kinds = rng.choice(len(shares), rng.integers(400, 1200), p=mix / mix.sum())
    stains = rng.lognormal(0, 0.25, len(MARKERS))
    counts = stains * levels[kinds] * rng.lognormal(0, 0.5, (len(kinds), len(MARKERS)))
    return pd.DataFrame(np.arcsinh(counts / 5), columns=MARKERS).assign(donor=donor)


controls = pd.concat(cells(f"control {k}") for k in range(10))
patients = pd.concat(cells(f"patient {k}", [1, 1, 1, 1 / 3, 3]) for k in range(10))

# %%
# First a check on the controls alone, in random splits of five against five. Taking cells as the
# replicates finds differences between these ten people, which say nothing of any disease.

check = DiscrepancyLocalizer(n_resamples=199, random_state=0)
by_cell = by_donor = 0
for _ in range(10):
    is_drawn = controls["donor"].isin(rng.choice(controls["donor"].unique(), 5, replace=False))
    some, others = controls[is_drawn], controls[~is_drawn]
    by_cell += check.fit(some[MARKERS], others[MARKERS]).pvalue_ <= 0.05
    by_donor += check.fit(some, others, groups="donor").pvalue_ <= 0.05
print(f"false alarms in 10 splits: {by_cell} with cells as replicates, {by_donor} with donors")

# %%
# Now the study. Each region has a fold change, and the number of donors that agree with it.

where = DiscrepancyLocalizer(random_state=0).fit(controls, patients, groups="donor")
print(where.summary())

# %%
# The heat map says which cells a region holds, and the dots show each donor's share of them.

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
RegionHeatmapDisplay.from_estimator(where, ax=left)
GroupShareDisplay.from_estimator(where, ax=right)

# %%
# The counts are there for a table, or for a model with covariates.

print(pd.DataFrame(where.groups_).join(pd.DataFrame(where.counts_).add_prefix("region ")))
plt.show()
