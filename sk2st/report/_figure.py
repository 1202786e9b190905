"""A report as one figure."""

import textwrap
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from .._text import level_name, printable
from .._types import Array
from ..plot import DiscrepancyMapDisplay
from ..samples import Sample
from ..samples._columns import Column

_MOST_BARS = 10


def draw_report(report: Any, figure: Any) -> Any:
    """Draw the lenses, the columns, the most changed column, and the map of discrepancy."""
    figure = figure or plt.figure(figsize=(11, 7.5), layout="constrained")
    figure.suptitle(
        textwrap.fill(printable(report.verdict, 300), 110), fontweight="bold", parse_math=False
    )
    (lenses, columns), (strongest, where) = figure.subplots(2, 2)
    results, level = report.test.results_, report.level
    seen = (results["adjusted_pvalue"] <= level) & report.differs
    _bars(lenses, results["name"], results["score"].clip(0), seen)
    lenses.set(title="Kind of difference", xlabel="score (null standard deviations)")
    table = report.columns
    _bars(columns, table["name"], table["effect_size"], table["pvalue"] <= level)
    columns.set(title="Columns", xlabel="effect size (bits)")
    column = report.searched.rows.columns[table["position"][0]]
    _compare_column(strongest, report.searched, column)
    strongest.set_title(f"Most changed: {printable(column.name, 50)}", parse_math=False)
    if report.localizer is None:
        where.remove()
    else:
        DiscrepancyMapDisplay.from_estimator(report.localizer, ax=where)
        where.set_title("Where")
    return figure


def _bars(ax: Axes, names: Any, lengths: Any, significant: Any) -> None:
    places = np.arange(min(len(names), _MOST_BARS))
    for chosen, colour, label in (True, "C1", "significant"), (False, "0.75", "not significant"):
        shown = places[significant[places] == chosen]
        if len(shown):
            ax.barh(shown, lengths[shown], color=colour, label=label)
    _name_rows(ax, [names[place] for place in places])
    ax.locator_params(axis="x", nbins=5)


def _name_rows(ax: Axes, names: list[Any]) -> None:
    ax.set_yticks(range(len(names)), [printable(name, 28) for name in names], parse_math=False)
    ax.invert_yaxis()
    _legend(ax)


def _legend(ax: Axes) -> None:
    for text in ax.legend(frameon=False).get_texts():
        text.set_parse_math(False)


def _compare_column(ax: Axes, sample: Sample, column: Column) -> None:
    """Draw both samples' distributions of one column, as bars or as histograms."""
    looks = [(sample.labels == k, printable(sample.names[k], 40), ("C0", "C3")[k]) for k in (0, 1)]
    masses = sample.balanced().masses
    if column.values is None:
        counts = np.bincount(column.codes + 1)
        codes = np.argsort(-counts, kind="stable")[: min(_MOST_BARS, np.count_nonzero(counts))] - 1
        for offset, (rows, name, colour) in zip((-0.2, 0.2), looks, strict=True):
            shares = [masses[rows & (column.codes == code)].sum() for code in codes]
            ax.barh(np.arange(len(codes)) + offset, shares, 0.4, color=colour, label=name)
        _name_rows(
            ax, ["missing" if code < 0 else level_name(column.levels[code]) for code in codes]
        )
        ax.set_xlabel("share of rows")
        return
    values, title = _on_an_axis(column, sample.contrast)
    finite = np.isfinite(values)
    low, high = np.quantile(values[finite], [0.002, 0.998]) if finite.any() else (0, 1)
    edges = np.histogram_bin_edges([], int(np.clip(len(sample) ** 0.5, 8, 40)), (low, high))
    for rows, name, colour in looks:
        shown, missing = rows & finite, masses[rows & ~finite].sum()
        heights = np.histogram(values[shown].clip(low, high), edges, weights=masses[shown])[0]
        label = f"{name} ({missing:.1%} missing)" if missing else name
        ax.stairs(heights, edges, color=colour, label=label, linewidth=1.5)
    ax.set(xlabel=title, ylabel="share of rows")
    _legend(ax)


def _on_an_axis(column: Column, contrast: Array) -> tuple[Array, str]:
    """Return a column as numbers that an axis can hold, and what they are if not the column's."""
    values = column.values
    if column.kind == "vector":
        component = int(np.argmax(np.abs(contrast @ np.nan_to_num(values))))
        return values[:, component], f"component {component}"
    if column.kind == "duration":
        return (values + column.origin) / 1e6, "seconds"
    finite = values[np.isfinite(values)]
    low, high = np.quantile(finite, [0.002, 0.998], method="nearest") if len(finite) else (0, 1)
    if column.kind == "date":
        return (values - low) / 86_400e6, f"days since {column.cells(np.array(low)).item()}"
    if column.origin or (abs(low) > 1e6 and high - low < 1e-9 * abs(low)):
        return values - low, f"less {int(low) + column.origin}"
    return values, ""
