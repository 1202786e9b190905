"""
Tutorial
========

A shop has its orders from May and from June. Did anything change, how sure can we be, and where?
This page goes from one call that answers all three to the tests and regions behind it.

It needs the ``plot`` extra. The :doc:`/glossary` explains the terms.
"""

# %%
# A table
# -------
#
# We simulate the orders, so we know the truth. Two things happen in June: an offer for students
# brings young customers with orders of about 90, and a new channel opens.

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

rng = np.random.default_rng(0)


def orders(n):
    return pd.DataFrame(
        {
            "amount": rng.lognormal(3.5, 0.6, n).round(2),
            "age": rng.uniform(18, 75, n).round(1),
            "items": 1 + rng.poisson(1.5, n),
            "channel": rng.choice(["web", "app", "shop"], n, p=[0.5, 0.3, 0.2]),
        }
    )


may, june = orders(2000), orders(2000)
students = rng.choice(2000, 100, replace=False)
june.loc[students, "age"] = rng.uniform(19, 24, 100).round(1)
june.loc[students, "amount"] = rng.normal(90, 6, 100).round(2)
june.loc[rng.random(2000) < 0.04, "channel"] = "phone"
print(june.head())

# %%
# Compare
# -------
#
# :func:`~sk2st.compare` takes the *reference* first and the *data* second. They need no scaling or
# encoding, and may differ in size.

from sk2st import compare

report = compare(may, june, names=("May", "June"), random_state=0)
print(report)

# %%
# Read the report
# ---------------
#
# - **The verdict** comes first. Its p-value is the chance of so clear a difference if the months
#   were alike. To get it, the rows were dealt to two random "months" 999 times. Such a deal is
#   a *permutation*, and ``p <= 0.001`` says that none differed as much as the real months do.
# - **The effect size** says how much, from 0 bits for one distribution to 1 bit for samples that
#   share nothing. With enough rows the slightest change has a tiny p-value, so read both. The AUC
#   says the same in a classifier's terms, where 0.5 is a guess.
# - **Seen in** lists those of the nine :doc:`default tests </portfolio>` that saw it.
# - **The findings** say what changed, with shares that run from May to June. Their p-values allow
#   for the many columns and rules that were tried.
# - **Read as** says how each column was understood. Check it: a postcode that is read as a number
#   should be given a categorical dtype.
#
# All of it is there for a program too, and ``report.to_html("report.html")`` makes a page to share.

print(report.differs, report.pvalue, round(report.effect_size, 3))
print(pd.DataFrame(report.columns)[["name", "kind", "adjusted_pvalue"]])
report.plot()

# %%
# If nothing has changed, the report names nothing, except by a chance of 5%.

print(compare(may, orders(2000), random_state=0).verdict)

# %%
# One test
# --------
#
# If you know what to ask, one test that is aimed at it needs fewer rows; see :doc:`/choosing`. Each
# is a scikit-learn estimator, whose results end in an underscore. Did the amounts change?

from sk2st import AndersonDarlingTest
from sk2st.plot import NullDistributionDisplay

test = AndersonDarlingTest(random_state=0).fit(may["amount"], june["amount"])
print(test.summary())
NullDistributionDisplay.from_estimator(test)

# %%
# The histogram is the statistic on the 999 random deals, and ``test.pvalue_`` is the rank of the
# observed one among them.
#
# A search over parameters
# ------------------------
#
# :doc:`MMD </mmd>` compares several columns at once, at the scale of its ``bandwidth``. It takes
# columns in their own units, so a pipeline scales them first.
#
# We do not know the right bandwidth. Trying several and quoting the best would overstate the
# evidence, so :class:`~sk2st.MultiTestAggregator` tries them on the same deals and pays for that.
# Quote its p-value, and not a member's local one.

from sklearn.preprocessing import StandardScaler

from sk2st import MMDTest, MultiTestAggregator, make_pipeline
from sk2st.plot import ScanDisplay

X, Y = may[["amount", "age"]], june[["amount", "age"]]
scan = MultiTestAggregator(MMDTest(), {"bandwidth": [0.01, 0.1, 1, 10]}, random_state=0)
pipeline = make_pipeline(StandardScaler(), scan).fit(X, Y)
print(pipeline.summary())
ScanDisplay.from_estimator(pipeline[-1], param="bandwidth")

# %%
# Groups
# ------
#
# So far each row was an independent observation. Now take twelve stores in the north and twelve in
# the south. Each store has its own prices, and north and south are alike.


def stores(side):
    names = np.repeat([f"{side} {k}" for k in range(12)], 100)
    prices = np.repeat(rng.lognormal(0, 0.3, 12), 100)
    return pd.DataFrame({"store": names, "amount": prices * orders(1200)["amount"]})


test = AndersonDarlingTest(random_state=0)
by_row = by_store = 0
for _ in range(40):
    north, south = stores("north"), stores("south")
    by_row += test.fit(north["amount"], south["amount"]).pvalue_ <= 0.05
    by_store += test.fit(north, south, groups="store").pvalue_ <= 0.05
print(f"false alarms in 40 studies: {by_row} with rows dealt, {by_store} with stores dealt")

# %%
# A valid test has about two. Dealing rows shows only that these stores differ, as any two sets of
# stores would. With ``groups``, whole stores are dealt, which asks whether north and south do.
# ``compare`` takes ``groups`` too, and patients, days and customers are the same case; see
# :doc:`/replicates`.
#
# Regions
# -------
#
# Back to May and June. :class:`~sk2st.DiscrepancyLocalizer` finds the regions in which one sample
# is in excess, and gives each a p-value.

from sk2st import DiscrepancyLocalizer, pool
from sk2st.plot import DiscrepancyMapDisplay

where = make_pipeline(StandardScaler(), DiscrepancyLocalizer(random_state=0)).fit(X, Y)
print(where.summary())

# %%
# A region's rows are positions in X stacked above Y, which is what ``pool`` returns. They are the
# students.

both, _ = pool(X, Y)
print(both.iloc[where.regions_["rows"][0]].describe().round(1))

_, ax = plt.subplots(layout="constrained")
DiscrepancyMapDisplay.from_estimator(where, both[["age", "amount"]], color="region", ax=ax)
ax.set(xlabel="age", ylabel="amount")
plt.show()

# %%
# Next
# ----
#
# - :doc:`/compare` has all that a report can say, and :doc:`/monitoring` watches new rows as they
#   come.
# - :doc:`/far_tails` takes a p-value below 0.001.
# - The :doc:`gallery </gallery/index>` has four whole analyses.
