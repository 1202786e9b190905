"""A monitor's history as a map of updates by columns."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import MaxNLocator

from .._text import printable
from ._watch import Watch

_MAX_COLUMNS = 25


def draw_history(watch: Watch, names: list[Any], threshold: float, ax: Axes | None) -> Axes:
    """Draw the evidence for any change, and that of the columns which have had the most."""
    if not watch.history:
        raise ValueError("There is nothing to draw yet. Call update(batch) first.")
    evidence = np.array([record.evidence for record in watch.history]).T
    shown = np.sort(np.argsort(-evidence[:-1].max(axis=1), kind="stable")[:_MAX_COLUMNS])
    labels = ["any change", *(printable(names[j], 30) for j in shown)]
    ax = ax or plt.subplots(figsize=(7, 1.6 + 0.25 * len(labels)), layout="constrained")[1]
    first, last, least = watch.history[0].update, watch.history[-1].update, threshold / 1000
    image = ax.imshow(
        np.maximum(evidence[[-1, *shown]], least),
        plt.get_cmap("Blues").with_extremes(over="C3"),
        LogNorm(least, threshold),
        aspect="auto",
        interpolation="nearest",
        extent=(first - 0.5, last + 0.5, len(labels) - 0.5, -0.5),
    )
    ax.figure.colorbar(image, ax=ax, extend="max", label="evidence (red is an alarm)")
    ax.axhline(0.5, color="0.4", linewidth=0.8)
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel("update")
    if watch.alarm and watch.alarm.start >= first:
        ax.axvline(watch.alarm.start - 0.5, color="k", linestyle="--", label="likely start")
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderpad=0)
    return ax
