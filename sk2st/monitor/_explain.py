"""A monitor's state in words, and a report on the rows behind it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._text import listed
from .._types import Table
from ..report import Report, compare
from ..samples._encoder import as_list
from ..samples._tables import as_pandas
from ._reader import DATES, Reader
from ._reference import Reference
from ._watch import Watch


def describe(
    watch: Watch, reference: Reference, columns: list[Any], run_length: float
) -> list[str]:
    """Return lines on the alarm, the promise, its assumption and the least delay."""
    if alarm := watch.alarm:
        raised, began = (name_update(watch, number) for number in (alarm.update, alarm.start))
        is_local = len(columns) == 1 or alarm.evidence[:-1].max() >= run_length
        where = "in" if is_local else "spread out, but most in"
        state = f"alarm at {raised}, {where} {listed(columns, 8)}. It likely began at {began}."
    else:
        state = f"no alarm, after {watch.n_updates:,} update{'' if watch.n_updates == 1 else 's'}."
    bets, first = reference.units.bets, reference.start.ledger
    soonest = f"It can alarm after {bets.least_units(first, run_length)}"
    if reference.periods is None:
        soonest += " rows at the soonest."
        assumption = (
            f"rows are independent, and drawn as the reference's {reference.n_rows:,} were."
        )
    else:
        usual = bets.least_units(first, run_length, are_alike=True)
        soonest += f" periods at the soonest, and a gross change takes about {usual}."
        assumption = (
            f"new periods are exchangeable with the reference's {reference.n_periods:,}: of like "
            "sizes, and with no trend, season or spell. Nothing is assumed of how far they vary."
        )
    return [
        f"DriftMonitor: {state}",
        f"The chance of a false alarm within t updates is at most t / {run_length:g}.",
        f"That assumes that {assumption}",
        soonest,
        *reference.notes,
    ]


def name_update(watch: Watch, number: int) -> str:
    """Name an update, with its period if that is known."""
    period = next((record.period for record in watch.history if record.update == number), None)
    if period is None:
        return f"update {number:,}"
    return f"update {number:,} ({str(period).removesuffix(' 00:00:00')})"


def report_on(
    watch: Watch, reference: Reference, reader: Reader, options: dict[str, Any]
) -> Report:
    """Compare the reference with the kept rows since the change began, or with all of them."""
    start = watch.alarm.start if watch.alarm else 0
    batches = [batch for batch in watch.batches if batch.update >= start]
    sizes = [batch.table.shape[0] for batch in batches]
    if sum(sizes) < 2:
        raise ValueError("A report needs at least 2 new rows. Call update(batch) first.")
    X, Y = (_stacked(own, reader) for own in ([reference.table], [b.table for b in batches]))
    if reference.periods is not None:
        new = reference.n_periods + np.repeat(range(len(sizes)), sizes)
        options = {"groups": (reference.periods, new), **options}
    if not reader.steps:
        # compare knows dates for what they are, but not a counter in a sample of its rows.
        counters = [reader.names[j] for j, what in reference.clocks.items() if what != DATES]
        options = {**options, "ignore": [*as_list(options.get("ignore")), *counters]}
    report = compare(X, Y, **{"names": ("baseline", "stream"), "schema": "report", **options})
    note = f"The new rows are from {name_update(watch, batches[0].update)} onwards."
    if watch.alarm:
        note += " They were chosen because they raised an alarm, which flatters the p-values."
    report.notes.append(note)
    return report


def _stacked(tables: list[Table], reader: Reader) -> pd.DataFrame:
    """Stack tables that have the same columns, whatever their containers."""
    dense = [table.toarray() if sparse.issparse(table) else table for table in tables]
    frames = [as_pandas(table).set_axis(reader.input_names, axis=1) for table in dense]
    return pd.concat(frames, ignore_index=True)
