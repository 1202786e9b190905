"""
Reaching five sigma
===================

999 permutations cannot give a p-value under 0.001, which is Z = 3.1. Splitting carries on from
there, for any test. For the Kolmogorov-Smirnov test the exact answer is known, so we can check it.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import ks_2samp

from sk2st import KolmogorovSmirnovTest, MMDTest
from sk2st.plot import NullDistributionDisplay
from sk2st.power import pvalue_to_zscore, zscore_to_pvalue

rng = np.random.default_rng(0)
X, Y = rng.normal(size=(2, 200))

shifts = np.linspace(0.3, 0.9, 7)
exact = [ks_2samp(X, Y + shift, method="exact").pvalue for shift in shifts]
plain = [KolmogorovSmirnovTest(random_state=0).fit(X, Y + shift) for shift in shifts]
split = [
    KolmogorovSmirnovTest(calibration="splitting", random_state=0).fit(X, Y + shift)
    for shift in shifts
]

_, ax = plt.subplots(layout="constrained")
pvalues = np.array([test.pvalue_ for test in split])
errors = abs(np.transpose([test.pvalue_interval_ for test in split]) - pvalues)
ax.plot(shifts, exact, color="0.5", label="exact")
ax.plot(shifts, [test.pvalue_ for test in plain], "s", fillstyle="none", label="999 permutations")
ax.errorbar(shifts, pvalues, errors, fmt=".", capsize=4, label="splitting, 95% interval")
ax.axhline(zscore_to_pvalue(5), color="C3", linestyle=":", label="5σ")
ax.set(xlabel="shift", ylabel="p-value", yscale="log")
ax.legend()

print("Z by splitting:", pvalue_to_zscore(pvalues).round(1))

# %%
# No such formula exists for MMD. The call is the same, and the summary says how p was obtained.

test = MMDTest(calibration="splitting", random_state=0).fit(X, Y + 0.8)
print(test.summary())
NullDistributionDisplay.from_estimator(test)
plt.show()
