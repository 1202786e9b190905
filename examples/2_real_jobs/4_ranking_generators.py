"""
Ranking generators
==================

Four generators imitate a table of patients. Which is closest to it, is that lead real, and what
does each get wrong? :doc:`/ranking` explains the columns.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.mixture import GaussianMixture

from sk2st import compare_many

rng = np.random.default_rng(0)


def patients(n):
    height = rng.normal(rng.choice([163, 178], n), 6)
    weight = rng.lognormal(np.log(25), 0.15, n) * (height / 100) ** 2
    return pd.DataFrame({"height": height, "weight": weight, "days": rng.gamma(1.5, 3, n)})


n = 2000
train, held_out = patients(n).round(2), patients(n).round(2)

mixture = GaussianMixture(4, random_state=0).fit(np.log(train.to_numpy()))
generated = {
    "independent columns": rng.permuted(train.to_numpy(), axis=0),
    "one Gaussian": rng.multivariate_normal(train.mean(), train.cov(), n),
    "log-normal mixture": np.exp(rng.permutation(mixture.sample(n)[0])),
    "memoriser": train.to_numpy() * rng.normal(1, 0.0001, train.shape),
}
candidates = {
    name: pd.DataFrame(rows.round(2), columns=train.columns) for name, rows in generated.items()
}

# %%
# Rank them against rows that they were not trained on. The first line is one half of those against
# the other, which is what a perfect generator would score.

ranking = compare_many(held_out, candidates, random_state=0)
print(ranking)
ranking.plot()

# %%
# The intervals do not settle which of two is closer, since both hold the reference's noise. This
# test allows for that.

print(f"p = {ranking.pvalue_closer('log-normal mixture', 'independent columns'):.1g}")

# %%
# One candidate does well only by repeating its training rows. To see that, make those the
# reference.

print(compare_many(train, candidates, random_state=0))
plt.show()
