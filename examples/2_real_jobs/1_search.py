"""
A search for new physics
========================

The simulation of the background has importance weights, a tenth of them negative. It predicts 2000
events, and its rate and energy scale are each known to 5%. The data have a scale that is 3% high,
and 140 events of a narrow resonance. We do not say where to look.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import norm

from sk2st import (
    DiscrepancyLocalizer,
    MultiTestAggregator,
    NPLMTest,
    RateNuisance,
    ShapeNuisance,
    Toys,
    power,
)
from sk2st.plot import NullDistributionDisplay, ScanDisplay, SpectrumDisplay

rng = np.random.default_rng(0)
X = rng.exponential(1.3, 20_000)
w = np.exp(X / 1.3 - X) * rng.choice([1, -1], len(X), p=[0.9, 0.1])
signal = norm(3, 0.15)
background = 1.03 * rng.exponential(size=rng.poisson(2000))
Y = np.concatenate([background, signal.rvs(140, random_state=rng)])

nuisances = [RateNuisance(0.05), ShapeNuisance(up=X * 1.05, down=X / 1.05)]
test = NPLMTest(1.0, n_expected=2000, nuisances=nuisances, n_resamples=499)

# %%
# Before looking at the data: how large must such a signal be?

options = {"sample_weight": w, "n_trials": 50, "random_state": 0}
print("60 events:", power.median_significance(test, X, signal, 60, **options))
print("5 sigma:", power.required_events(test, X, signal, **options))

# %%
# The search tries three kernel widths on the same toys, and pays for that. Each toy is held out of
# the simulation, and a fitted chi-square law carries the p-value beyond the last of them.

scan = MultiTestAggregator(
    test, {"bandwidth": [0.5, 1, 2]}, calibration=Toys(tail="chi2"), n_resamples=499, random_state=0
)
scan.fit(X, Y, sample_weight=(w, None))
print(scan.summary())

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
ScanDisplay.from_estimator(scan, param="bandwidth", ax=left)
NullDistributionDisplay.from_estimator(scan.best_estimator_, log=True, ax=right)

# %%
# Where is it, and how large? The localizer fits no nuisances, so it gets the nominal simulation.
# The pulls come from a fit without a signal, which the resonance drags upwards.

print("pulls of the rate and the scale:", scan.best_estimator_.pulls_.round(2))
where = DiscrepancyLocalizer(n_expected=2000, n_resamples=199, random_state=0)
print(where.fit(X, Y, sample_weight=(w, None)).summary())
SpectrumDisplay.from_estimator(where, bins=np.linspace(0, 8, 49))

# %%
# Had the data held background alone, we would have set a limit instead.

known = {"n_expected": 2000, "sample_weight": w, "nuisances": nuisances}
print(power.upper_limit(X, background, signal, random_state=0, **known))
plt.show()
