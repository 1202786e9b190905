"""
No test sees everything
=======================

Each test spends its power on some differences and misses others. A sensitivity table shows which,
on simulated data, before any real data is looked at.
"""

import matplotlib.pyplot as plt
import numpy as np

from sk2st import (
    FrechetTest,
    KernelFisherTest,
    KolmogorovSmirnovTest,
    MMDTest,
    NearestNeighborTest,
)
from sk2st.plot import PowerCurveDisplay
from sk2st.power import sensitivity_table


def reference(n, rng):
    return rng.normal(size=(n, 2))


def clumped(n, rng):
    rows = reference(n, rng)
    rows[rng.random(n) < 0.15] *= 0.01
    return rows


alternatives = {
    "shift": lambda n, rng: reference(n, rng) + 0.3,
    "correlation": lambda n, rng: reference(n, rng) @ [[1, 0.6], [0, 0.8]],
    "clump": clumped,
    "uniform": lambda n, rng: rng.uniform(-(3**0.5), 3**0.5, (n, 2)),
}
tests = {
    "KS by column": KolmogorovSmirnovTest(n_resamples=199),
    "Fréchet": FrechetTest(n_resamples=199),
    "MMD": MMDTest(n_resamples=199),
    "kernel Fisher": KernelFisherTest(n_components=40, n_resamples=199),
    "neighbours": NearestNeighborTest(n_resamples=199),
}
table = sensitivity_table(tests, reference, alternatives, n_rows=120, n_trials=80, random_state=0)
print(table)

_, ax = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
ax.imshow(table.power, vmin=0, vmax=1, cmap="Blues", aspect="auto")
for (row, column), power in np.ndenumerate(table.power):
    ax.text(column, row, f"{power:.2f}", ha="center", va="center", color="kw"[int(power > 0.6)])
ax.set_xticks(range(len(table.alternatives)), table.alternatives)
ax.set_yticks(range(len(table.tests)), table.tests)
ax.set_title("Share of trials that reject at level 0.05")

# %%
# The table keeps every p-value, so the same trials give the power at any threshold. Tests of
# single columns do no better than chance against a change of correlation.

display = PowerCurveDisplay.from_rates({name: table.rates[name, "correlation"] for name in tests})
display.ax_.set_title("Power against a correlation of 0.6")
plt.show()
