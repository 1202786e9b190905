"""
Goodness of fit when the parameters come from the data
======================================================

A normal distribution that was fitted to a sample lies closer to it than the true one would.
Treating the fit as a fixed model therefore hides real differences. Given the family,
``GoodnessOfFitTest`` fits it again to every toy.
"""

# %%
# The data are skewed, so no normal distribution describes them.
import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

from sk2st import AndersonDarlingTest, GoodnessOfFitTest

X = stats.gamma(8).rvs(300, random_state=np.random.default_rng(0))

refitted = GoodnessOfFitTest(AndersonDarlingTest(), stats.norm, random_state=0).fit(X)
print(refitted.summary())

# %%
# Freezing the fitted parameters gives the same statistic, but a null that is far too wide.
normal = stats.norm(*refitted.parameters_)
frozen = GoodnessOfFitTest(AndersonDarlingTest(), normal, random_state=0).fit(X)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
grid = np.linspace(0, X.max(), 200)
left.hist(X, 25, density=True, color="0.8", label="data")
left.plot(grid, normal.pdf(grid), color="k", label="fitted normal")
left.set(xlabel="x", ylabel="density")
left.legend()

bins = np.linspace(0, 4, 50)
for name, test in ("fitted to each toy", refitted), ("frozen", frozen):
    right.hist(test.null_distribution_, bins, alpha=0.6, label=f"{name}: p = {test.pvalue_:.3f}")
right.axvline(refitted.statistic_, color="k", label="observed")
right.set(xlabel="Anderson-Darling statistic", ylabel="toys")
right.legend()
plt.show()

# %%
# Any family can be tested, given a way to estimate its parameters. The right one passes.


def gamma_by_moments(x):
    return {"a": x.mean() ** 2 / x.var(), "scale": x.var() / x.mean()}


gamma = GoodnessOfFitTest(
    AndersonDarlingTest(), stats.gamma, estimate=gamma_by_moments, random_state=0
)
print(gamma.fit(X).summary())
