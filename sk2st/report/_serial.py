"""Whether a table's rows resemble their neighbours, as those of a time series do."""

import numpy as np
from scipy.special import ndtri

from .._compiled import compiled
from .._types import Array
from ..calibration._blocks import follows_position
from ..portfolio._views import Views
from ..samples import Sample
from ..samples._bookkeeping import is_sorted, tells_time
from ..samples._columns import Column
from ..samples._encoding import number_kind

# Removing steps errs towards independence, so independent rows fail at a tenth of this rate.
_LEVEL = 0.1
_LEAST_ROWS = 20
#: Each row is compared with this many before it.
_WINDOWS = np.array([1, 4, 16, 64, 512])
# A table that was stacked from a few different parts is no series.
_STEPS = 4


def serial_columns(sample: Sample, views: Views, are_sorted: list[bool]) -> list[int]:
    """Return the columns whose values, or magnitudes, follow those of the rows before."""
    series = sample.series()
    some = [rows[:: len(rows) // 1000 + 1] for rows in series]
    are_clocks = [all(follows_position(own[rows]) for rows in some) for own in views.bins]
    outputs = np.flatnonzero(np.logical_not(are_clocks))
    # For each sample and then both; each output and then all; values and magnitudes.
    sums = np.zeros((3, len(outputs) + 1, 2, len(_WINDOWS), 2))
    for own, rows, has_key in zip(sums, series, are_sorted, strict=False):
        strata = np.zeros(len(rows), np.int8) if sample.strata is None else sample.strata[rows]
        if len(rows) >= _LEAST_ROWS and not has_key:
            starts = np.diff(np.sort(strata), prepend=-1) > 0
            rows = rows[np.argsort(strata, kind="stable")]
            _lagged_sums(views.scores.T, outputs, rows, starts, own)
    sums[2] = sums[0] + sums[1]
    zscores = (sums[..., 0] / np.sqrt(sums[..., 1] + 1e-9)).max(axis=(0, 2, 3))
    # Half of the level goes to the outputs one by one, and half to their sum.
    alone, together = -ndtri(_LEVEL / 2 / sums[:, 0, ..., 0].size / np.array([len(zscores), 1]))
    found = np.flatnonzero(zscores[:-1] > alone)
    if not len(found) and zscores[-1] > together:
        found = np.argmax(zscores[:-1], keepdims=True)
    return list(dict.fromkeys(views.sources[outputs][found].tolist()))


def sort_key(columns: list[Column], rows: Array) -> Column | None:
    """Return a column that some rows are sorted or grouped by, unless a date is sorted too."""
    ordered = [column for column in columns if _is_ordered(column, rows)]
    if len(rows) < _LEAST_ROWS or any(map(tells_time, ordered)):
        return None
    return next((column for column in ordered if not _is_counter(column, rows)), None)


def _is_ordered(column: Column, rows: Array) -> bool:
    if column.values is None:
        codes = column.codes[rows]
        pieces = codes[np.diff(codes, prepend=-2) != 0]
        # All the rows of a category stand together, in a table where that is no accident.
        return 1 < len(pieces) <= len(rows) - 5 and len(np.unique(pieces)) == len(pieces)
    head = column.values[rows[:32]]
    # A few rows settle most columns.
    is_open = column.kind != "vector" and not (
        (head[1:] > head[:-1]).any() and (head[1:] < head[:-1]).any()
    )
    return is_open and is_sorted(column.values[rows])


def _is_counter(column: Column, rows: Array) -> bool:
    if column.values is None:
        return False
    steps = np.diff(column.values[rows])
    is_even = steps[0] != 0 and np.isclose(steps, steps[0], atol=0).mean() > 0.9
    return bool(is_even or number_kind(column) == "identifier")


@compiled(fastmath=True)
def _lagged_sums(scores: Array, outputs: Array, rows: Array, starts: Array, sums: Array) -> None:
    """Sum each residual's product with the sum of those before it, and the product's square."""
    for view in range(2):
        together = np.zeros((len(_WINDOWS), len(rows)), np.float32)
        for output in range(len(outputs)):
            values = scores[outputs[output]][rows].astype(np.float64)
            if view:
                values = np.abs(values - values.mean())
            _remove_steps(values, starts.copy())
            totals = np.cumsum(values)
            for k, window in enumerate(_WINDOWS):
                first = second = 0.0
                for i in range(window + 1, len(values) if 8 * window <= len(values) else 0):
                    product = values[i] * (totals[i - 1] - totals[i - 1 - window])
                    first += product
                    second += product * product
                    together[k, i] += product
                sums[output, view, k, 0], sums[output, view, k, 1] = first, second
        for k, products in enumerate(together):
            for product in products:
                sums[-1, view, k, 0] += product
                sums[-1, view, k, 1] += product * product


@compiled(fastmath=True)
def _remove_steps(values: Array, starts: Array) -> None:
    """Centre each run, and cut the runs again at the few largest changes of level."""
    for _ in range(_STEPS + 1):
        best, cut = 0.0, 0
        bounds = [i for i in range(len(values) + 1) if i == len(values) or starts[i]]
        for piece in range(len(bounds) - 1):
            run = values[bounds[piece] : bounds[piece + 1]]
            run -= run.mean()
            total = 0.0
            for i in range(1, len(run)):
                total += run[i - 1]
                if total * total * len(run) > best * i * (len(run) - i):
                    best, cut = total * total * len(run) / (i * (len(run) - i)), bounds[piece] + i
        starts[cut] = True
