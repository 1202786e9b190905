"""
Discovering a digit that was never seen
=======================================

A supervised contrastive embedding is trained on the digits 1 to 9. It gathers each into a tight
cluster, which removes the variety of handwriting from what a test must search. A few zeros are
then hidden in new data. This example needs the ``torch`` extra.

The images are scikit-learn's copy of the UCI optical digits, by E. Alpaydin and C. Kaynak.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.frozen import FrozenEstimator

from sk2st import ContrastiveEmbedding, NPLMTest, make_pipeline

rng = np.random.default_rng(0)
images, digits = load_digits(return_X_y=True)
train, rest = np.split(rng.permutation(np.flatnonzero(digits != 0)), [800])

embedding = ContrastiveEmbedding(loss="supervised", random_state=0)
embedding.fit(images[train], digits[train])

# %%
# The embedding has seen labels, so it is frozen, and only other rows are tested. The reference
# has 500 rows and the data 300. Each share of zeros is drawn ten times.


def draw(n_zeros):
    known = images[rng.permutation(rest)]
    zeros = rng.choice(images[digits == 0], n_zeros, replace=False)
    return known[:500], np.vstack([known[500 : 800 - n_zeros], zeros])


tests = {
    "64 pixels": NPLMTest(n_resamples=99, random_state=0),
    "8 learned coordinates": make_pipeline(
        FrozenEstimator(embedding), NPLMTest(n_resamples=99, random_state=0)
    ),
}
counts = np.array([0, 6, 12, 18, 24])
draws = [[draw(count) for _ in range(10)] for count in counts]

figure, ax = plt.subplots(figsize=(6, 4), layout="constrained")
for name, test in tests.items():
    scores = [[test.fit(X, Y).score() for X, Y in repeats] for repeats in draws]
    low, median, high = np.quantile(scores, [0.25, 0.5, 0.75], axis=1)
    ax.plot(counts / 3, median, "o-", label=name)
    ax.fill_between(counts / 3, low, high, alpha=0.2)
ax.set(xlabel="zeros in the data (%)", ylabel="statistic, in null standard deviations")
ax.legend(title="median and quartiles")
plt.show()

# %%
# The gain depends on the missing class. One that the embedding places on top of a known class
# gets harder to find, not easier.
