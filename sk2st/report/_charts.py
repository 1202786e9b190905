"""What a column's picture shows, for the page and the figure alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._text import level_name, printable
from .._types import Array
from ..rules._variables import cell
from ..samples._columns import Column
from ._shares import Weighing, bits_of

_MOST_BARS, _MOST_BINS, _MOST_TICKS = 10, 40, 5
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
    if column.values is None:
        names = ["missing", *column.levels]
        return Chart(title, change, _bars(weighing, column.codes + 1, names, level_name))
    values = column.values
    if column.kind == "vector":
        contrast = np.where(weighing.labels, 1, -1) * weighing.masses
        component = int(np.argmax(np.abs(contrast @ np.nan_to_num(values))))
        values, title = values[:, component], f"{title}[{component}]"
    codes, distinct = pd.factorize(values, sort=True)
    if len(distinct) <= _MOST_BARS:
        bars = _bars(weighing, codes + 1, ["missing", *distinct], lambda v: cell(column, v))
        return Chart(title, change, bars)
    edges = _edges(weighing, values, distinct)
    codes = np.where(np.isnan(values), len(edges) + 1, edges.searchsorted(values, "right"))
    shares, squares = (weighing.shares(codes, len(edges) + 2, weighing.masses**k) for k in (1, 2))
    names = [f"below {_label(column, edges[0])}", f"from {_label(column, edges[-1])}", "missing"]
    rest = zip(names, shares[:, [0, -2, -1]].T, strict=True)
    step = -(-len(edges) // (_MOST_TICKS if column.kind == "number" else 3))
    ticks = {float(k): _label(column, edges[k]) for k in range(0, len(edges), step)}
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


def _edges(weighing: Weighing, values: Array, distinct: Array) -> Array:
    """Return round edges that span the bulk of both samples."""
    finite = np.where(np.isfinite(values), values, np.nan)
    least, low, high, most = weighing.quantiles(finite, [0.002, 0.1, 0.9, 0.998]).T
    start = np.nanmin(np.maximum(least, low - 2 * (high - low)))
    stop = np.nanmax(np.minimum(most, high + 2 * (high - low)))
    distinct = distinct[np.isfinite(distinct)]
    start, stop = (start, stop) if start < stop else distinct[[0, -1]]
    count = np.clip(weighing.sizes.min() ** 0.5, 8, _MOST_BINS)
    # Bins narrower than the values' own steps would make a comb.
    rough = max(stop / count - start / count, np.median(np.diff(distinct)))
    widths = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    width = widths[np.argmax(widths >= rough * (1 - 1e-9))]
    return np.arange(np.floor(start / width), np.floor(stop / width) + 2) * width


def _ratios(shares: Array, squares: Array) -> Array:
    with np.errstate(all="ignore"):
        ratios = np.diff(np.log2(shares.clip(0)), axis=0)[0]
        errors = np.sqrt(np.nansum(squares / shares**2, axis=0)) / np.log(2)
        ratios[(shares**2 <= 3 * squares).all(axis=0)] = np.nan
        return (ratios + np.outer([-1, 0, 1], errors)).clip(-REACH, REACH)


def _label(column: Column, value: float) -> str:
    if column.kind == "number" and not column.origin:
        return f"{value:.12g}"
    return cell(column, float(np.round(value))).partition(".")[0]
