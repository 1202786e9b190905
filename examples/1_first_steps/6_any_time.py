"""
A p-value that may be read every day
====================================

A test of fixed size, repeated every day, raises a false alarm sooner or later.
:class:`~sk2st.SequentialTest` may be read every day: the chance that it ever raises a false
alarm is at most its ``level``.
"""

# %%
# Thirty days of 200 rows. From day 21, a fifth of the rows come from a new cluster.

import matplotlib.pyplot as plt
import numpy as np

from sk2st import SequentialTest
from sk2st.plot import EvidenceDisplay

rng = np.random.default_rng(0)
reference = rng.normal(size=(2000, 3))
batches = rng.normal(size=(30, 200, 3))
batches[20:, :40] = rng.normal([2, 1, 0], 0.3, size=(10, 40, 3))

# %%
# Pass the reference once, then each batch as it comes.

test = SequentialTest(level=0.01, random_state=0).partial_fit(reference)
for batch in batches:
    if test.partial_fit(Y=batch).pvalue_ <= test.level:
        break
print(test.summary())

# %%
# The evidence drifts down while nothing differs, and climbs once the cluster appears.

EvidenceDisplay.from_estimator(test).ax_.set_title(
    f"The alarm is raised on day {test.stopping_batch_}"
)

# %%
# Larger differences stop the test sooner.

_, ax = plt.subplots(layout="constrained")
for shift in (1, 0.5, 0.25, 0):
    X, Y = rng.normal(size=(2, 1500, 3))
    Y[:, 0] += shift
    path = SequentialTest(random_state=0).fit(X, Y).evidence_
    ax.plot(path["n_rows"], path["log_wealth"] / np.log(10), label=f"shift of {shift}σ")
ax.axhline(2, color="0.4", linestyle="--", label="p = 0.01")
ax.set(xlabel="rows bet on", ylabel="evidence (log₁₀ of the wealth)", ylim=(-3, 8))
ax.legend()
plt.show()
