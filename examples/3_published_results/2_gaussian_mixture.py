"""
Two regions or four: thresholds and persistence
===============================================

The discrepancy between these mixtures has two ridges, each with two peaks. Setting both thresholds
by hand gives the ridges or the peaks, and ``with_thresholds`` reuses the neighbour search.
"""

import matplotlib.pyplot as plt

from sk2st import DiscrepancyLocalizer
from sk2st.datasets import make_gaussian_mixtures
from sk2st.plot import DiscrepancyMapDisplay, DiscrepancyProfileDisplay, PersistenceDiagramDisplay

X, Y = make_gaussian_mixtures(random_state=0)
# Telling a peak from its ridge takes a smoother estimate than finding the ridge does.
low = DiscrepancyLocalizer(40, min_discrepancy=0.25, min_persistence=0.95, random_state=0).fit(X, Y)
high = low.with_thresholds(min_discrepancy=0.6, min_persistence=0.4)

# %%
# In the diagram, each peak to the right of the dashed line and under the dotted one heads a region.

figure, axes = plt.subplots(2, 3, figsize=(13, 7.5), layout="constrained")
for where, (left, middle, right) in zip([low, high], axes, strict=True):
    print(where.summary(), end="\n\n")
    DiscrepancyMapDisplay.from_estimator(where, color="region", ax=left)
    PersistenceDiagramDisplay.from_estimator(where, ax=middle)
    DiscrepancyProfileDisplay.from_estimator(where, ax=right)
plt.show()
