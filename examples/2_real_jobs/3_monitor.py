"""
A monitor for a table whose days differ
=======================================

Orders arrive every day, with amounts, categories, flags and gaps. No two days are alike: each has
its own volume, prices and mix of channels, and weekends are different again. From day 40 of the
watch, one checkout channel stops recording the basket size.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sk2st import DriftMonitor

rng = np.random.default_rng(0)


def orders(date, broken=False):
    is_weekend = date.day_of_week >= 5
    n = int(rng.lognormal(np.log(300 if is_weekend else 500), 0.15))
    shares = rng.dirichlet([25, 25, 10] if is_weekend else [36, 18, 6])
    table = pd.DataFrame(
        {
            "date": date,
            "amount": rng.lognormal(3.5 + 0.15 * rng.standard_t(4), 1, n).round(2),
            "items": pd.array(1 + rng.poisson(1.5 + 0.4 * is_weekend, n), dtype="Int64"),
            "channel": rng.choice(["web", "app", "shop"], n, p=shares),
            "returning": rng.random(n) < rng.beta(20, 30),
        }
    )
    table.loc[(rng.random(n) < 0.02) | (broken & (table["channel"] == "shop")), "items"] = None
    return table


dates = pd.date_range("2026-01-01", periods=135)
reference = pd.concat(map(orders, dates[:90]))
days = [orders(date, broken=day >= 40) for day, date in enumerate(dates[90:], 1)]

# %%
# Taken row by row, ordinary days do differ from the reference, and raise alarms.

by_row = DriftMonitor(ignore="date", random_state=0).fit(reference)
print(sum(by_row.reset().update(day).alarm_ for day in days[:39]), "of 39 ordinary days alarm")

# %%
# With ``groups``, normal is what the reference's own days do.

monitor = DriftMonitor(run_length=365, random_state=0).fit(reference, groups="date")
for day in days:
    if monitor.update(day).alarm_:
        break
print(monitor.summary())
monitor.plot()

# %%
# The report compares the reference with the days since the change began.

print(monitor.report())
plt.show()
