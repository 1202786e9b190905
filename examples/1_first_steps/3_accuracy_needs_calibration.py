"""
Accuracy needs calibration
==========================

A classifier tells two samples apart with an accuracy of 75%. Do they differ? The number alone
cannot say. What matters is how it compares with the accuracies that the same procedure reaches
when the labels mean nothing.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.naive_bayes import GaussianNB

from sk2st import ClassifierTest

rng = np.random.default_rng(0)


def draw(n_x, n_y, shift=0.0):
    return rng.normal(size=(n_x, 20)), rng.normal(shift, size=(n_y, 20))


# %%
# In the first two cases nothing differs, yet the accuracy is high: once because the classifier
# is tested on its training rows (``cv=None``), and once because one sample is four times the
# other. In the third the accuracy is barely above a half, and the difference is real.

cases = {
    "Same law, tested on training rows": (draw(60, 60), None),
    "Same law, 400 rows against 100": (draw(400, 100), 0.5),
    "Shifted by 0.05σ, 10,000 rows a side": (draw(10_000, 10_000, shift=0.05), 0.5),
}

figure, axes = plt.subplots(3, sharex=True, figsize=(7, 6), layout="constrained")
for ax, (title, (samples, cv)) in zip(axes, cases.items(), strict=True):
    test = ClassifierTest(GaussianNB(), statistic="accuracy", cv=cv, random_state=0).fit(*samples)
    values, counts = np.unique(test.null_distribution_.round(3), return_counts=True)
    ax.vlines(values, 0, counts, color="0.6", linewidth=3, label="labels permuted")
    ax.axvline(test.statistic_, color="C3", label="observed")
    ax.set_title(f"{title}: accuracy {test.statistic_:.0%}, p = {test.pvalue_:.2g}", loc="left")
    ax.set(ylabel="permutations", ylim=(0, None))
axes[0].legend(loc="upper left")
axes[-1].set_xlabel("accuracy")
plt.show()
