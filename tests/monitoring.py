"""Streams for the monitor."""

import numpy as np
import pandas as pd

from tests.problems import mixed_table

TABLES = {
    "normal": lambda rng, n: rng.normal(size=(n, 5)),
    "heavy-tailed": lambda rng, n: rng.standard_cauchy((n, 5)) * rng.lognormal(size=(n, 1)),
    "tied": lambda rng, n: rng.poisson([0.01, 0.2, 3], (n, 3)),
    "mixed": mixed_table,
}


def orders(rng, n, busy=0.0):
    amount = rng.lognormal(3 + busy, 1, n)
    return pd.DataFrame(
        {
            "amount": amount,
            "tax": amount * rng.uniform(0.1, 0.2, n),
            "age": rng.normal(40 - 5 * busy, 10, n),
            "shop": rng.choice(["web", "app", "store", None], n, p=[0.55, 0.3, 0.1, 0.05]),
        }
    )


def day_of_orders(rng, day):
    """A day with a size and a level of its own."""
    table = orders(rng, rng.integers(150, 250), rng.normal(0, 0.3))
    return table.assign(date=pd.Timestamp("2026") + pd.Timedelta(days=day))


def single_rows(rows):
    return rows[:, None]


def first_alarm(monitor, batches):
    """Return how many of the batches it takes to raise an alarm, or infinity."""
    return next((t for t, batch in enumerate(batches, 1) if monitor.update(batch).alarm_), np.inf)
