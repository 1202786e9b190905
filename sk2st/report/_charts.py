"""What a column's picture shows, for the page and the figure alike."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._text import level_name, printable
from .._types import Array
from ..rules._variables import cell
from ..samples._columns import Column
from ._changes import text_lengths
from ._shares import Weighing, bits_of

_MOST_BARS, _MOST_BINS, _MOST_TICKS = 10, 40, 5
_AXIS_CHARACTERS = 40
# A second, a minute, an hour and a day, in microseconds.
_TIMES = 1e6, 6e7, 3.6e9, 864e8
_ENOUGH = 100_000
#: A ratio panel reaches this many doublings either way.
REACH = 2


class Histogram(NamedTuple):
    """Bins of one width, on an axis from 0 to their number."""

    #: As (2, bins).
    shares: Array
    #: Y's share over X's in doublings, as (3, bins): less an error, as it is, and plus one. They
    #: stop at `REACH`, and are NaN where both samples have next to nothing.
    ratios: Array
    ticks: dict[float, str]


class Chart(NamedTuple):
    """Bars for categories or for what a histogram leaves out, each with its two shares."""

    title: str
    change: str
    bars: list[tuple[str, Array]]
    histogram: Histogram | None = None


def chart_column(weighing: Weighing, column: Column, change: str) -> Chart:
    """Return the picture of one column."""
    title = printable(column.name, 60)
    if len(column.levels) > max(len(weighing.labels) / 2, _MOST_BARS) and column.values is None:
        # Text that hardly repeats has no categories worth a bar.
        column, title = Column(column.name, "number", text_lengths(column)), f"{title} (length)"
    if column.kind in ("date", "duration"):
        column = replace(column, values=column.values + column.origin, origin=0)
    if column.values is None:
        names = ["missing", *column.levels]
        return Chart(title, change, _bars(weighing, column.codes + 1, names, level_name))
    values = column.values
    if column.kind == "vector":
        contrast = np.where(weighing.labels, 1, -1) * weighing.masses
        component = int(np.argmax(np.abs(contrast @ np.nan_to_num(values))))
        values, title = values[:, component], f"{title}[{component}]"
        change = change.removeprefix(f"[{component}] ")
    # The rows are shuffled, so of a column with many values the first show enough.
    codes, distinct = pd.factorize(values[:_ENOUGH], sort=True)
    if len(values) > _ENOUGH and len(distinct) <= _MOST_BARS:
        codes, distinct = pd.factorize(values, sort=True)
    if len(distinct) <= _MOST_BARS:
        bars = _bars(weighing, codes + 1, ["missing", *distinct], partial(_label, column, digits=6))
        return Chart(title, change, bars)
    edges = _edges(weighing, values, distinct, column.kind in ("date", "duration"))
    codes = np.where(np.isnan(values), len(edges) + 1, edges.searchsorted(values, "right"))
    shares, squares = (weighing.shares(codes, len(edges) + 2, weighing.masses**k) for k in (1, 2))
    names = [f"below {_label(column, edges[0])}", f"{_label(column, edges[-1])} or more", "missing"]
    rest = zip(names, shares[:, [0, -2, -1]].T, strict=True)
    labels = [_label(column, edge) for edge in edges]
    step = -(-len(edges) // int(np.clip(_AXIS_CHARACTERS // max(map(len, labels)), 1, _MOST_TICKS)))
    # A long label at the very start would hang over the edge.
    first = step // 2 if len(labels[0]) > 8 else 0
    ticks = {float(k): labels[k] for k in range(first, len(edges), step)}
    histogram = Histogram(shares[:, 1:-2], _ratios(shares[:, 1:-2], squares[:, 1:-2]), ticks)
    return Chart(title, change, [bar for bar in rest if bar[1].any()], histogram)


def _bars(
    weighing: Weighing, codes: Array, levels: list[Any], word: Callable[[Any], str]
) -> list[tuple[str, Array]]:
    """Return the bars of the levels that changed most, in a natural order, and of the rest."""
    shares = weighing.shares(codes, len(levels))
    shown = np.argsort(-bits_of(shares) - 1e-9 * shares.sum(axis=0), kind="stable")[:_MOST_BARS]
    shown = shown[shares[:, shown].any(axis=0)]
    is_ordered = not isinstance(levels[-1], str)
    shown = shown[np.argsort(shown if is_ordered else -shares[:, shown].sum(axis=0), kind="stable")]
    bars = [(printable(word(levels[k]), 28) if k else "missing", shares[:, k]) for k in shown]
    rest, count = 1 - shares[:, shown].sum(axis=1), shares.any(axis=0).sum() - len(shown)
    # A bar for all the rest would dwarf those of rare levels.
    return bars + ([(f"{count:,} others", rest)] if count and rest.max() < 0.5 else [])


def _edges(weighing: Weighing, values: Array, distinct: Array, is_time: bool) -> Array:
    """Return round edges that span the bulk of both samples."""
    finite = np.where(np.isfinite(values), values, np.nan)
    masses = weighing.masses.copy()
    for label in 0, 1:
        masses[np.flatnonzero((weighing.labels == label) & ~np.isnan(finite))[_ENOUGH:]] = 0
    least, low, high, most = weighing.quantiles(finite, [0.002, 0.1, 0.9, 0.998], masses).T
    start = np.nanmin(np.maximum(least, low - 2 * (high - low)))
    stop = np.nanmax(np.minimum(most, high + 2 * (high - low)))
    distinct = distinct[np.isfinite(distinct)]
    start, stop = (start, stop) if start < stop else distinct[[0, -1]]
    count = np.clip(weighing.sizes.min() ** 0.5, 8, _MOST_BINS)
    # Bins narrower than the values' own steps would make a comb.
    rough = max(stop / count - start / count, np.median(np.diff(distinct)))
    unit = max([1, *(own for own in _TIMES if is_time and own <= 5 * rough)])
    widths = unit * 10 ** np.floor(np.log10(rough / unit)) * np.array([1, 2, 5, 10])
    widths = np.maximum(widths, unit) if unit > 1 else widths
    width = widths[np.argmax(widths >= rough * (1 - 1e-9))]
    return np.arange(np.floor(start / width), np.floor(stop / width) + 2) * width


def _ratios(shares: Array, squares: Array) -> Array:
    with np.errstate(all="ignore"):
        ratios = np.diff(np.log2(shares.clip(0)), axis=0)[0]
        errors = np.sqrt(np.nansum(squares / shares**2, axis=0)) / np.log(2)
        ratios[(shares**2 <= 3 * squares).all(axis=0)] = np.nan
        return (ratios + np.outer([-1, 0, 1], errors)).clip(-REACH, REACH)


def _label(column: Column, value: float, digits: int = 12) -> str:
    if column.kind in ("number", "vector") and not column.origin:
        return f"{value:.{digits if np.modf(value)[0] else 15}g}"
    return cell(column, float(np.round(value))).partition(".")[0]
