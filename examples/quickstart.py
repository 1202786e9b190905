"""Do two collections of handwritten digits differ, how surely, and where?"""

import matplotlib.pyplot as plt

from sk2st import DiscrepancyLocalizer, MultiTestAggregator, pool
from sk2st.datasets import make_digit_mixtures
from sk2st.plot import DiscrepancyMapDisplay, DiscrepancyProfileDisplay

# X is rich in eights and Y in threes; they have as many sixes.
X, Y = make_digit_mixtures(random_state=0)

print(MultiTestAggregator(random_state=0).fit(X, Y).summary(), end="\n\n")

where = DiscrepancyLocalizer(random_state=0).fit(X, Y)
print(where.summary())

figure, axes = plt.subplot_mosaic(
    [["map", "profile", 0], ["map", "profile", 1]],
    width_ratios=[3, 3, 1],
    figsize=(12, 4.2),
    layout="constrained",
)
DiscrepancyMapDisplay.from_estimator(where, color="region", ax=axes["map"])
DiscrepancyProfileDisplay.from_estimator(where, ax=axes["profile"])
Z, _ = pool(X, Y)
for region, rows in enumerate(where.regions_["rows"][:2]):
    axes[region].imshow(Z[rows].mean(axis=0).reshape(8, 8), cmap="gray_r")
    axes[region].set(title=f"mean of region {region}", xticks=[], yticks=[])
figure.savefig("quickstart.png", dpi=120)
print("\nSaved quickstart.png")
