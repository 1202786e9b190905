"""
A curve in 121 dimensions: rotated crenels
==========================================

Each row is one small picture, rotated. Y favours two narrow ranges of angles. Nearest neighbours
adapt to the one dimension that the data really has, and recover both ranges from the pixels.
"""

import matplotlib.pyplot as plt

from sk2st import DiscrepancyLocalizer, pool
from sk2st.datasets import make_crenels
from sk2st.plot import DiscrepancyMapDisplay, DiscrepancyProfileDisplay

X, Y, angles = make_crenels(return_angles=True, random_state=0)
where = DiscrepancyLocalizer(
    n_neighbors=60, n_graph_neighbors=30, min_discrepancy=0.1, random_state=0
).fit(X, Y)

Z, _ = pool(X, Y)
figure, axes = plt.subplots(1, 6, figsize=(9, 1.9), layout="constrained")
for ax, picture, angle in zip(axes, Z, angles, strict=False):
    ax.imshow(picture.reshape(11, 11), cmap="gray_r")
    ax.set(title=f"{angle:.0f}°", xticks=[], yticks=[])

# %%
# The localizer never sees the angles; here they serve as our own coordinate. Since Y spends 30%
# of its rows on the two ranges, X is in slight excess everywhere else.

for rows, direction in zip(where.regions_["rows"], where.regions_["direction"], strict=True):
    excess = "Y" if direction > 0 else "X"
    print(f"excess of {excess}: {angles[rows].min():.0f}° to {angles[rows].max():.0f}°")

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
DiscrepancyMapDisplay.from_estimator(where, ax=left)
DiscrepancyMapDisplay.from_estimator(where, angles, color="region", ax=middle)
middle.set_xlabel("angle (degrees)")
DiscrepancyProfileDisplay.from_estimator(where, ax=right)
plt.show()
