"""Whether a table's rows resemble their neighbours, as those of a time series do."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from .._compiled import compiled
from .._types import Array
from ..aggregate._portfolio._views import Views
from ..calibration._blocks import follows_position
from ..samples import Sample
from ..samples._columns import Column
from ..samples._encoding import number_kind

# Removing steps errs towards independence, so independent rows fail at a tenth of this rate.
_LEVEL = 0.1
_LEAST_ROWS = 20
#: Each row is compared with this many before it.
_WINDOWS = np.array([1, 4, 16, 64, 512])
# A table that was stacked from a few different parts is no series.
_STEPS = 4


def serial_columns(sample: Sample, views: Views, runs: list[Array]) -> list[int]:
    """Return the columns whose values, or magnitudes, follow those of the rows before."""
    series = sample.series()
    outputs = [
        output
        for output, quantiles in enumerate(views.quantiles)
        if not all(_is_clock(quantiles, rows) for rows in series)
    ]
    scores = np.ascontiguousarray(views.scores.T[outputs])
    # For each sample and then both; each output and then all; values and magnitudes.
    sums = np.zeros((3, len(scores) + 1, 2, len(_WINDOWS), 2))
    for own, rows, starts in zip(sums, _in_order(sample), runs, strict=False):
        if len(rows) >= _LEAST_ROWS:
            _lagged_sums(scores, rows, starts, own)
    sums[2] = sums[0] + sums[1]
    zscores = (sums[..., 0] / np.sqrt(sums[..., 1] + 1e-9)).max(axis=(0, 2, 3))
    # Half of the level goes to the outputs one by one, and half to their sum.
    alone, together = -ndtri(_LEVEL / 2 / sums[:, 0, ..., 0].size / np.array([len(zscores), 1]))
    found = np.flatnonzero(zscores[:-1] > alone)
    if not len(found) and zscores[-1] > together:
        found = np.argmax(zscores[:-1], keepdims=True)
    return list(dict.fromkeys(views.sources[outputs][found].tolist()))


def sorted_runs(sample: Sample) -> tuple[list[Array], list[Any]]:
    """Mark in each sample the rows at which a column that it is sorted by changes; name those.

    Only within such runs can the order be time. A date or a counter cuts no runs.
    """
    runs, names = [], []
    for rows in _in_order(sample):
        starts = np.arange(len(rows)) == 0
        if sample.strata is not None:
            starts[1:] = np.diff(sample.strata[rows]) != 0
        while len(rows) >= _LEAST_ROWS and (key := _sort_key(sample.rows.columns, rows, starts)):
            values = (key.codes if key.values is None else key.values)[rows]
            starts[1:] |= (values[1:] != values[:-1]) & (values == values)[1:]
            names.append(key.name)
        runs.append(starts)
    return runs, list(dict.fromkeys(names))


def _in_order(sample: Sample) -> list[Array]:
    """Return each sample's rows in input order, stratum by stratum."""
    if sample.strata is None:
        return sample.series()
    return [rows[np.argsort(sample.strata[rows], kind="stable")] for rows in sample.series()]


def _sort_key(columns: list[Column], rows: Array, starts: Array) -> Column | None:
    """Return a column that is sorted within the runs, unless a date is."""
    if starts.mean() > 0.9:
        return None
    head = np.flatnonzero(~starts)[:32]
    ordered = []
    for column in columns:
        if column.values is None:
            ordered += [column] * _is_grouped(column.codes[rows], starts)
        elif column.kind != "vector":
            # A few rows settle most columns.
            steps = column.values[rows[head]] - column.values[rows[head - 1]]
            if not ((steps > 0).any() and (steps < 0).any()):
                steps = np.diff(column.values[rows])[~starts[1:]]
                if (steps > 0).any() != (steps < 0).any():
                    if number_kind(column) in ("date", "duration", "timestamp"):
                        return None
                    is_counter = np.isclose(steps, steps[0], atol=0).mean() > 0.9 and steps[0]
                    ordered += [column] * (not is_counter and number_kind(column) != "identifier")
    return ordered[0] if ordered else None


def _is_grouped(codes: Array, starts: Array) -> bool:
    """Tell whether, within each run, all the rows of a category stand together."""
    changes = (np.diff(codes) != 0) & ~starts[1:]
    if not 0 < changes.sum() < 0.4 * np.count_nonzero(~starts):
        return False
    pieces = (np.cumsum(starts) * (codes.max() + 2) + codes)[starts | np.append(False, changes)]
    return len(np.unique(pieces)) == len(pieces)


def _is_clock(quantiles: Array, rows: Array) -> bool:
    return follows_position(quantiles[rows[:: len(rows) // 1000 + 1]])


@compiled(fastmath=True)
def _lagged_sums(scores: Array, rows: Array, starts: Array, sums: Array) -> None:
    """Sum each residual's product with the sum of those before it, and the product's square."""
    for view in range(2):
        together = np.zeros((len(_WINDOWS), len(rows)), np.float32)
        for output in range(len(scores)):
            values = scores[output][rows].astype(np.float64)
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
                sums[output, view, k] = first, second
        for k, products in enumerate(together):
            sums[-1, view, k] = products.sum(), (products * products).sum()


@compiled(fastmath=True)
def _remove_steps(values: Array, starts: Array) -> None:
    """Centre each run, and cut the runs again at the few largest changes of level."""
    for _ in range(_STEPS + 1):
        best, cut = 0.0, 0
        bounds = np.append(np.flatnonzero(starts), len(values))
        for piece in range(len(bounds) - 1):
            run = values[bounds[piece] : bounds[piece + 1]]
            run -= run.mean()
            total = 0.0
            for i in range(1, len(run)):
                total += run[i - 1]
                if total * total * len(run) > best * i * (len(run) - i):
                    best, cut = total * total * len(run) / (i * (len(run) - i)), bounds[piece] + i
        starts[cut] = True
