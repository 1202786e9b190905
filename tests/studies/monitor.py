"""DriftMonitor: its promise, its delays, and half a year of flights.

python -m tests.studies.monitor promise
python -m tests.studies.monitor delays
python -m tests.studies.monitor panel PATH/change_panel.py
python -m tests.studies.monitor flights PATH/flights_2013_h1.csv.gz
"""

import copy
import runpy
import sys

import numpy as np
import pandas as pd
from scipy.stats import gmean

from sk2st import DriftMonitor
from tests.monitoring import TABLES, first_alarm, single_rows


def promise():
    """Count the false alarms within t updates, with a fresh reference for each stream."""
    run_length, horizons = 200, np.array([5, 20, 50, 100])
    print("promised by update", horizons, horizons / run_length)
    for name, draw in TABLES.items():
        for n_reference, sizes in (300, [1]), (300, [1, 10, 100]), (2000, [50]):
            trials, times = 200, []
            for seed in range(trials):
                rng = np.random.default_rng(seed)
                monitor = DriftMonitor(run_length, random_state=seed).fit(draw(rng, n_reference))
                ends = rng.choice(sizes, horizons[-1]).cumsum()
                rows = draw(rng, ends[-1])
                batches = (rows[a:b] for a, b in zip([0, *ends], ends, strict=False))
                times.append(first_alarm(monitor, batches))
            shares = (np.array(times)[:, None] <= horizons).mean(axis=0)
            print(f"{name}, reference {n_reference}, batches {sizes}, {trials} streams: {shares}")
    for weekend in 0, 3:
        times = []
        for seed in range(200):
            rng, is_weekend = np.random.default_rng(seed), np.arange(142)[:, None, None] % 7 > 4
            levels = 0.3 * (rng.standard_t(3, size=(142, 1, 5)) + weekend * is_weekend)
            days = levels + rng.normal(size=(142, 50, 5))
            monitor = DriftMonitor(run_length, random_state=seed)
            monitor.fit(np.vstack(days[:42]), groups=np.arange(42 * 50) // 50)
            times.append(first_alarm(monitor, days[42:]))
        shares = (np.array(times)[:, None] <= horizons).mean(axis=0)
        print(f"42 heavy-tailed periods, weekends {weekend} higher, 200 streams: {shares}")


def mean_delay(before, after, n_reference, quiet, trials):
    """Return the mean rows to an alarm and its error, over streams that were quiet till then."""
    delays, seed = {name: [] for name in after}, 0
    while len(delays[next(iter(after))]) < trials:
        rng, seed = np.random.default_rng(seed), seed + 1
        monitor = DriftMonitor(2000, random_state=seed).fit(before(rng, n_reference))
        if first_alarm(monitor, single_rows(before(rng, quiet))) == np.inf:
            for name, change in after.items():
                rows = single_rows(change(rng, 3000))
                delays[name].append(min(first_alarm(copy.copy(monitor), rows), 3000))
    print(f"after {quiet} quiet rows; {seed - trials} of {seed} streams alarmed in those")
    for name, own in delays.items():
        print(f"  {name}: {np.mean(own):.1f} +- {np.std(own) / trials**0.5:.1f}")
    print(f"  geometric mean: {gmean([*map(np.mean, delays.values())]):.1f}")


def panel(path):
    """Run the changes of a script that defines none, CHANGES and REFERENCE."""
    found = runpy.run_path(path)
    for quiet in 0, 1000:
        changes = {change.__name__: change for change in found["CHANGES"]}
        mean_delay(found["none"], changes, found["REFERENCE"], quiet, 300)


def delays():
    """Run changes of 20 skewed columns that share a factor."""

    def rows(rng, n, shift=0.0, scale=1.0, loading=0.6):
        values = rng.normal(size=(n, 20)) + loading * rng.normal(size=(n, 1))
        return np.exp((scale * values + shift) / 2)

    def filled(value, share):
        return lambda rng, n: np.where(first & (rng.random((n, 1)) < share), value, rows(rng, n))

    first, signs = np.arange(20) == 0, np.resize([1, -1], 20)
    changes = {
        "one shifts": lambda rng, n: rows(rng, n, shift=0.8 * first),
        "all shift, either way": lambda rng, n: rows(rng, n, shift=0.2 * signs),
        "one narrows": lambda rng, n: rows(rng, n, scale=1 - 0.5 * first),
        "all widen": lambda rng, n: rows(rng, n, scale=1.15),
        "correlations fade": lambda rng, n: 1.0 * rows(rng, n, scale=1.17, loading=0),
        "one leaves the factor": lambda rng, n: rows(rng, n, loading=0.6 - 1.6 * first),
        "5% missing": filled(np.nan, 0.05),
        "10% filled with 1": filled(1, 0.1),
        "3% in other units": filled(1000, 0.03),
    }
    mean_delay(rows, changes, 4000, 0, 20)
    for size in 4, 6, 8, 10:
        found = 0
        for seed in range(20):
            rng = np.random.default_rng(seed)
            monitor = DriftMonitor(random_state=seed).fit(rng.normal(size=(2000, 5)))
            shift = size / 2000**0.5 * (np.arange(5) == 0)
            found += first_alarm(monitor, rng.normal(size=(30, 200, 5)) + shift) < np.inf
        print(f"a shift of {size} / sqrt(n) is found in {found} of 20 streams of 30 batches")


def flights(path):
    """Watch the days after a reference of 90, in random orders and in the calendar's."""
    days = [day for _, day in pd.read_csv(path).groupby("date")]

    def fitted(days, seed):
        return DriftMonitor(100, random_state=seed).fit(pd.concat(days), groups="date")

    times, named = [], []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        shuffled = [days[k] for k in rng.permutation(len(days))]
        monitor = fitted(shuffled[:90], seed)
        times.append(first_alarm(copy.copy(monitor), shuffled[90:]))
        for quiet in 0, 60:
            watching = copy.copy(monitor)
            for day in shuffled[90 : 90 + quiet]:
                if watching.update(day).alarm_:
                    watching.reset()
            broken = (
                day.assign(distance=day["distance"].mask(rng.random(len(day)) < 0.1))
                for day in shuffled[90 + quiet :]
            )
            named.append((quiet, first_alarm(watching, broken), *watching.columns_))
    for t in 10, 25, 50, 91:
        print(f"false alarms within {t} days: {np.sum(np.array(times) <= t)}; promised {t / 5}")
    print("quiet days, days to the alarm, columns:", pd.Series(named).value_counts(), sep="\n")
    for seed in range(5):
        monitor = fitted(days[:90], seed)
        print("in calendar order:", first_alarm(monitor, days[90:]), monitor.columns_)
    print(monitor.summary(), monitor.report(), sep="\n")
    for day in days[90 + monitor.n_updates_ :]:
        if (monitor.reset() if monitor.alarm_ else monitor).update(day).alarm_:
            print(day["date"].iloc[0], monitor.columns_)


if __name__ == "__main__":
    {"promise": promise, "delays": delays, "panel": panel, "flights": flights}[sys.argv[1]](
        *sys.argv[2:]
    )
