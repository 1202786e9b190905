"""
Fréchet distance against MMD
============================

The Fréchet distance, known as FID for images, compares means and covariances and nothing else.
Here the data is a ring of eight modes. The generators go from one blob with the data's mean and
covariance to the right modes, slightly too far out. MMD follows that improvement, and the Fréchet
distance ranks them in the opposite order.
"""

import matplotlib.pyplot as plt
import numpy as np

from sk2st import FrechetTest, MMDTest

rng = np.random.default_rng(0)
RADIUS, WIDTH = 2.0, 0.25


def generate(n, progress, overshoot=0.0):
    """Draw rows whose covariance stays the data's at any progress, but for the overshoot."""
    angles = rng.integers(8, size=n) * np.pi / 4
    modes = progress * RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    width = np.sqrt(WIDTH**2 + (1 - progress**2) * RADIUS**2 / 2)
    return (1 + overshoot) * modes + width * rng.normal(size=(n, 2))


data = generate(4000, 1)
steps = [(0, 0), (0.85, 0.03), (0.94, 0.05), (1, 0.07)]
generated = [generate(4000, *step) for step in steps]

_, axes = plt.subplots(1, 5, figsize=(10, 2.4), sharex=True, sharey=True, layout="constrained")
titles = ["data", *(f"generator {number}" for number in range(1, 5))]
for ax, rows, title in zip(axes, [data, *generated], titles, strict=True):
    ax.plot(*rows[:1500].T, ".", markersize=1.5, color="0.3" if rows is data else "C0")
    ax.set(title=title, aspect="equal", xticks=[], yticks=[], xlim=(-4, 4), ylim=(-4, 4))

# %%
# ``n_resamples=0`` gives a distance without its p-value.

distances = {
    "squared Fréchet distance": FrechetTest(n_resamples=0),
    "MMD², bandwidth 0.5": MMDTest(bandwidth=0.5, n_resamples=0),
}
_, axes = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
for ax, (name, test) in zip(axes, distances.items(), strict=True):
    ax.bar(range(1, 5), [test.fit(data, rows).statistic_ for rows in generated])
    ax.set(title=name, xlabel="generator", xticks=range(1, 5))

# %%
# As a test, the Fréchet distance cannot tell the blob from the data.

for test in (FrechetTest(random_state=0), MMDTest(bandwidth=0.5, random_state=0)):
    print(f"{type(test).__name__}: p = {test.fit(data[:1000], generated[0][:1000]).pvalue_}")
plt.show()
