"""
Localizing a difference: two ellipses
=====================================

Two crossed ellipses agree in the middle, and each has two tips to itself. With no parameters, the
localizer returns those four regions, each with a p-value.
"""

import matplotlib.pyplot as plt

from sk2st import DiscrepancyLocalizer
from sk2st.datasets import make_ellipses
from sk2st.plot import DiscrepancyMapDisplay, DiscrepancyProfileDisplay

X, Y = make_ellipses(random_state=0)
where = DiscrepancyLocalizer(random_state=0).fit(X, Y)
print(where.summary())

# %%
# The method has three steps: estimate the discrepancy at each point, cluster the points where it
# is high, and split the divergence among the clusters.

figure, axes = plt.subplots(2, 2, figsize=(9, 7.5), layout="constrained")
for ax, color in zip(axes.flat, ["sample", "discrepancy", "region"], strict=False):
    DiscrepancyMapDisplay.from_estimator(where, color=color, ax=ax)
DiscrepancyProfileDisplay.from_estimator(where, ax=axes[1, 1])

# %%
# The middle is a region of agreement, and new points can be placed too.

print(where.agreement()["description"])
print(where.predict([[0, 0], [2.5, 0], [0, 2.5]]))
plt.show()
