"""A report, or a ranking, as a matplotlib figure."""

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from .._text import printable
from .._types import Array
from ._charts import REACH, Chart, Histogram
from ._document import Charts, typeset
from ._shares import percent

_COLOURS = "#3b75af", "#d9601a"
_MOST_CHARTS, _ACROSS = 6, 3


def draw_report(verdict: str, findings: Sequence[str], shown: Charts, figure: Any) -> Any:
    """Draw the verdict, the first findings, and the columns that changed most."""
    charts = shown.charts[:_MOST_CHARTS]
    n_down, n_across = -(-len(charts) // _ACROSS), min(len(charts), _ACROSS)
    lines = [_fill(f"{k + 1}. {text}", 135) for k, text in enumerate(findings[:4])]
    heights = [0.3 + 0.18 * sum(line.count("\n") + 1 for line in lines), 3.6 * n_down]
    figure = figure or plt.figure(figsize=(11, 0.7 + sum(heights)), layout="constrained")
    figure.suptitle(_fill(verdict, 105), fontweight="bold", x=0.01, ha="left", parse_math=False)
    top, grid = figure.subfigures(2, height_ratios=heights)
    top.text(0.01, 1, "\n".join(lines), va="top", fontsize=9.5, parse_math=False)
    keys = [Patch(color=colour) for colour in _COLOURS]
    names = [printable(name, 40) for name in shown.names]
    legend = top.legend(keys, names, loc="lower right", ncols=2, frameon=False, borderpad=0)
    for text in legend.get_texts():
        text.set_parse_math(False)
    for chart, panel in zip(
        charts, grid.subfigures(n_down, n_across, False, wspace=0.03).flat, strict=False
    ):
        _draw_chart(panel, chart)
    return figure


def draw_ranking(rows: Sequence[tuple[str, float, float, float, bool]], ax: Axes | None) -> Axes:
    """Draw each name's statistic and interval, in grey if it is no candidate to choose."""
    ax = ax or plt.subplots(figsize=(7, 1.2 + 0.4 * len(rows)), layout="constrained")[1]
    for place, (_, statistic, low, high, is_faint) in enumerate(rows):
        colour, margins = (
            "0.55" if is_faint else _COLOURS[0],
            [[statistic - low], [high - statistic]],
        )
        ax.errorbar(statistic, place, xerr=margins, fmt="o", color=colour, capsize=3)
    # Candidates often differ by orders of magnitude, and a good one can lie below zero.
    linear = 10 ** np.ceil(np.log10(min(row[3] - row[2] for row in rows) or 1))
    if max(row[3] for row in rows) > 30 * linear:
        ax.set_xscale("symlog", linthresh=linear)
    _name_rows(ax, [row[0] for row in rows])
    ax.set_xlabel("distance from the reference, with its 95% interval")
    return ax


def _draw_chart(panel: Any, chart: Chart) -> None:
    heights = [3, 1.3] if chart.histogram else []
    heights += [0.45 * len(chart.bars)] if chart.bars else []
    axes = panel.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    title = _fill(f"{chart.title}: {chart.change}" if chart.change else chart.title, 40, 2)
    axes[0].set_title(title, loc="left", fontsize=9.5, parse_math=False)
    if chart.histogram:
        _draw_histogram(axes[0], axes[1], chart.histogram)
    if chart.bars:
        _draw_bars(axes[-1], chart.bars, chart.histogram.shares.max() if chart.histogram else 0)
    for ax in axes:
        ax.tick_params(labelsize=8)
        ax.spines[["top", "right"]].set_visible(False)


def _draw_histogram(above: Axes, below: Axes, bins: Histogram) -> None:
    for shares, colour in zip(bins.shares, _COLOURS, strict=True):
        above.stairs(shares, fill=True, facecolor=(colour, 0.14), edgecolor=colour, linewidth=1.5)
    above.yaxis.set_major_formatter(PercentFormatter(1))
    (low, ratio, high), count = bins.ratios, bins.shares.shape[1]
    below.axhline(0, color="0.8")
    below.errorbar(np.arange(count) + 0.5, ratio, [ratio - low, high - ratio], fmt="k.", lw=0.8)
    below.set_yticks([-REACH, 0, REACH], [f"1/{2**REACH}", "ratio", 2**REACH])
    below.set(xlim=(0, count), ylim=(-REACH - 0.3, REACH + 0.3))
    below.set_xticks([*bins.ticks], [*bins.ticks.values()])
    above.set(xlim=(0, count), xticks=[])


def _draw_bars(ax: Axes, bars: list[tuple[str, Array]], reach: float) -> None:
    shares, places = np.array([own for _, own in bars]).T.clip(0), np.arange(len(bars))
    for offset, own, colour in zip((-0.2, 0.2), shares, _COLOURS, strict=True):
        ax.bar_label(
            ax.barh(places + offset, own, 0.4, color=colour), fmt=percent, padding=2, size=7
        )
    ax.set(xlim=(0, 1.25 * max(reach, shares.max())), xticks=[])
    ax.spines["bottom"].set_visible(False)
    _name_rows(ax, [name for name, _ in bars])


def _name_rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), [printable(name, 40) for name in names], parse_math=False)
    ax.set_ylim(len(names) - 0.5, -0.5)


def _fill(text: str, width: int, most: int = 3) -> str:
    return textwrap.fill(typeset(text), width, max_lines=most, placeholder=" ...")
