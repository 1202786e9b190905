"""
Comparing samples in one t-SNE map
==================================

Four simulated samples of cells share one embedding. In the two treated ones, a tight population
has expanded. The cross-entropy test turns that impression into p-values and a dendrogram.
"""

import matplotlib.pyplot as plt
import numpy as np

from sk2st import CrossEntropyTest, cross_entropy_table
from sk2st.plot import DendrogramDisplay

rng = np.random.default_rng(0)
centres = 4 * rng.normal(size=(3, 10))
# The third population varies in two markers only, so a map keeps its neighbours well.
spreads = np.array([[1.0] * 10, [1.0] * 10, [1.0] * 2 + [0.05] * 8])


def cells(share_tight, n=200):
    rest = (1 - share_tight) / 2
    kind = rng.choice(3, n, p=[rest, rest, share_tight])
    return centres[kind] + spreads[kind] * rng.normal(size=(n, 10))


samples = {
    "control 1": cells(0.1),
    "control 2": cells(0.1),
    "treated 1": cells(0.5),
    "treated 2": cells(0.5),
}
table = cross_entropy_table(samples, CrossEntropyTest(random_state=0))
print(table)

figure, axes = plt.subplots(1, 4, figsize=(10, 2.7), sharex=True, sharey=True, layout="constrained")
low, high = np.quantile(np.concatenate([*table.cross_entropies.values()]), [0.01, 0.99])
for ax, name in zip(axes, samples, strict=True):
    colours = table.cross_entropies[name]
    dots = ax.scatter(*table.embeddings[name].T, c=colours, s=6, vmin=low, vmax=high)
    ax.set(title=name, xticks=[], yticks=[])
figure.colorbar(dots, label="cross entropy")

# %%
# Samples are compared by the distribution of their rows' cross entropies.

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
for name, entropies in table.cross_entropies.items():
    left.ecdf(entropies, label=name)
left.set(xlabel="cross entropy", ylabel="share of rows")
left.legend()
DendrogramDisplay.from_table(table, ax=right)
plt.show()
