"""
Daily drift on a mixed table
============================

Orders arrive every day, with amounts, categories, flags and gaps. From day 8 one checkout
channel stops recording the basket size. ``compare`` takes the frames as they are.

Each day is one more look at the data, so each is tested at 0.05 divided by the number of days.
For monitoring without a planned end, use ``SequentialTest``.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sk2st import compare

rng = np.random.default_rng(0)


def orders(n, first_id, broken=False):
    table = pd.DataFrame(
        {
            "order_id": first_id + np.arange(n),
            "amount": rng.lognormal(3.5, 1, n).round(2),
            "items": pd.array(1 + rng.poisson(1.5, n), dtype="Int64"),
            "channel": rng.choice(["web", "app", "shop"], n, p=[0.6, 0.3, 0.1]),
            "returning": rng.random(n) < 0.4,
        }
    )
    table.loc[(rng.random(n) < 0.02) | (broken & (table["channel"] == "shop")), "items"] = None
    return table


reference, days = orders(3000, 0), range(1, 11)
level = 0.05 / len(days)
reports = [
    compare(
        reference, orders(500, 3000 + 500 * day, day >= 8), ignore="order_id", level=level,
        random_state=day,
    )
    for day in days
]  # fmt: skip

_, ax = plt.subplots(figsize=(6, 3), layout="constrained")
ax.semilogy(days, [report.pvalue for report in reports], "o-")
ax.axhline(level, color="C3", linestyle="--", label="level")
ax.set(xlabel="day", ylabel="p-value")
ax.legend()

# %%
# The last day's report names the column, the pair and the rows.

print(reports[-1])
reports[-1].plot()
plt.show()
