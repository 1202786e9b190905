"""
Scanning NPLM's width for a bump
================================

A narrow kernel sees a narrow bump, and a wide kernel sees a broad distortion. Not knowing
which to expect, we try several widths on the same toys and pay for having looked more than
once. The toys are simulated once, before any data is seen.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import expon

from sk2st import MultiTestAggregator, NPLMTest, StoredNull

rng = np.random.default_rng(0)
n_expected, widths = 1000, [0.03, 0.1, 0.3, 1, 3]
reference = rng.exponential(size=20_000)

test = NPLMTest(n_components=300, n_expected=n_expected)
scan = MultiTestAggregator(test, {"bandwidth": widths}, n_resamples=299, random_state=0)
null = StoredNull.from_toys(scan, reference, expon())

# %%
# The data holds the expected background, and 45 events in a narrow bump at 2.

data = np.concatenate([rng.exponential(size=rng.poisson(n_expected)), rng.normal(2, 0.05, 45)])
scan.set_params(calibration=null).fit(reference, data)
print(scan.summary())

# %%
# The best member's log ratio says where the excess is.

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.semilogx(widths, scan.results_["score"], "o-")
left.set_xticks(widths, map(str, widths))
left.minorticks_off()
left.set(xlabel="bandwidth", ylabel="t, in null standard deviations")
left.set_title(f"Global p = {scan.pvalue_:.2g}")

edges, points = np.linspace(0, 3, 31), np.linspace(0, 3, 300)
counts, centres = np.histogram(data, edges)[0], (edges[1:] + edges[:-1]) / 2
expected = n_expected * np.diff(expon.cdf(edges))
right.errorbar(centres, counts / expected, np.sqrt(counts) / expected, fmt="k.", label="binned")
learned = np.exp(scan.best_estimator_.log_ratio(points))
right.plot(points, learned, label=f"learned, bandwidth {scan.best_params_['bandwidth']}")
right.axhline(1, color="grey", linewidth=0.8)
right.set(xlabel="x", ylabel="data / expected", title="Where the samples differ")
right.legend(loc="upper left")
plt.show()
