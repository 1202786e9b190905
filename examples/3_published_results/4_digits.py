"""
Which digits differ?
====================

X is rich in eights, Y is rich in threes, and they have as many sixes. The localizer sees only the
pixels and which sample each image is from.
"""

import matplotlib.pyplot as plt
import numpy as np

from sk2st import DiscrepancyLocalizer, pool
from sk2st.datasets import make_digit_mixtures
from sk2st.plot import DiscrepancyMapDisplay, DiscrepancyProfileDisplay

X, Y, digits = make_digit_mixtures(return_digits=True, random_state=0)
where = DiscrepancyLocalizer(random_state=0).fit(X, Y)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
DiscrepancyMapDisplay.from_estimator(where, ax=left)
DiscrepancyProfileDisplay.from_estimator(where, ax=right)

# %%
# The regions of discrepancy are the threes and the eights, and the main region of agreement is
# the sixes.

Z, _ = pool(X, Y)
shown = {f"region {label}": rows for label, rows in enumerate(where.regions_["rows"])}
shown["agreement"] = where.agreement()["rows"][0]
figure, axes = plt.subplots(len(shown), figsize=(8, 1.1 * len(shown)), layout="constrained")
for ax, (name, rows) in zip(axes, shown.items(), strict=True):
    print(name, {digit: int(np.sum(digits[rows] == digit)) for digit in (3, 6, 8)})
    some = np.random.default_rng(0).permutation(rows)[:10]
    ax.imshow(np.hstack(Z[some].reshape(-1, 8, 8)), cmap="gray_r")
    ax.set(ylabel=name, xticks=[], yticks=[])
plt.show()
