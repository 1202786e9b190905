"""
Two regions or four: thresholds and persistence
===============================================

The discrepancy between these mixtures has two ridges, each with two peaks. A low threshold gives
the ridges and a high one the peaks. ``with_thresholds`` reuses the neighbour search.
"""

import matplotlib.pyplot as plt

from sk2st import DiscrepancyLocalizer
from sk2st.datasets import make_gaussian_mixtures
from sk2st.plot import DiscrepancyMapDisplay, DiscrepancyProfileDisplay, PersistenceDiagramDisplay

X, Y = make_gaussian_mixtures(random_state=0)
# Telling a peak from its ridge takes a smoother estimate than finding the ridge does.
low = DiscrepancyLocalizer(n_neighbors=60, min_discrepancy=0.05, random_state=0).fit(X, Y)
high = low.with_thresholds(min_discrepancy=0.45)

# %%
# In the diagram, a peak heads a region of its own once its saddle is below the threshold.

figure, axes = plt.subplots(2, 3, figsize=(13, 7.5), layout="constrained")
for where, (left, middle, right) in zip([low, high], axes, strict=True):
    print(where.summary(), end="\n\n")
    DiscrepancyMapDisplay.from_estimator(where, color="region", ax=left)
    PersistenceDiagramDisplay.from_estimator(where, ax=middle)
    DiscrepancyProfileDisplay.from_estimator(where, ax=right)
plt.show()
