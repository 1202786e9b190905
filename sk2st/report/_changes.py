"""How large one column's change is, and what it looks like."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import rel_entr

from .._text import level_name
from .._types import Array
from ..portfolio._views import Views
from ..samples import Sample
from ..samples._columns import Column


def column_divergence(sample: Sample, masses: Array, views: Views, column: int) -> float:
    """Return the Jensen-Shannon divergence of one binned column in bits, less its bias."""
    n_bins = int(np.clip(min(sample.n_x, sample.n_y) // 20, 2, 16))
    cells, coarse = views.columns[column], (np.arange(256) * n_bins // 256).astype(np.uint8)
    binned = [coarse[views.bins[output]] for output in views.numbers(column)]
    if cells.values is None:
        counts = np.bincount(cells.codes + 1)
        # Rare categories share a cell.
        binned.append(np.where(counts < 5, len(counts), np.arange(len(counts)))[cells.codes + 1])
    elif cells.kind != "vector" and len(binned) > 1:
        binned.append(np.where(np.isnan(cells.values), n_bins + 1, binned[0]))
    return max((_divergence(codes, sample.labels, masses) for codes in binned), default=0.0)


def describe_change(sample: Sample, masses: Array, views: Views, column: int) -> str:
    """Say in a few words what changed most in a column, from X to Y."""
    cells, outputs = views.columns[column], views.numbers(column)
    means = partial(_means, sample.labels, masses)
    gaps = np.round([np.ptp(means(views.scores[:, output])) for output in outputs], 9)
    if cells.values is None:
        gap, change = _category_change(cells, sample.labels, masses)
        if gap >= gaps.max(initial=0):
            return change
    if not len(outputs):
        return ""
    output = outputs[np.argmax(gaps)]
    part = views.parts[output]
    if part.startswith("=") or part == "missing" or cells.kind == "boolean":
        values = views.values[:, output]
        name = level_name(part[1:]) if part.startswith("=") else part or "true"
        return _shares(name, means(values == values.max()))
    if cells.values is None:
        return "other words" if part.startswith("words") else f"other text, by its {part}"
    scores, which = views.scores[:, output], f"{part} " if part else ""
    mean, variance = means(scores), means(scores**2)
    widening = np.log(np.maximum(variance - mean**2, 1e-12)) @ [-1, 1] / 2**0.5
    shift, noise = mean[1] - mean[0], 2 * np.sqrt(masses @ masses)
    if max(abs(shift), abs(widening)) < noise:
        return "same centre and spread"
    if abs(widening) > abs(shift) and abs(shift) < 1:
        return which + ("wider" if widening > 0 else "narrower")
    medians = "" if part else _medians(cells, sample.labels, masses)
    return f"{which}{'higher' if shift > 0 else 'lower'}{medians}"


def _means(labels: Array, masses: Array, values: Array) -> Array:
    return np.bincount(labels, masses * values)


def _category_change(column: Column, labels: Array, masses: Array) -> tuple[float, str]:
    """Return the largest standardised change of a category's share, and word it."""
    counts = np.bincount(column.codes + 1)
    # Those that occur once count as one more category.
    pooled = np.where(counts > 1, np.arange(len(counts)), len(counts))
    by_code = [np.bincount(column.codes + 1, masses * (labels == side)) for side in (0, 1)]
    *shares, usual = (np.bincount(pooled, own) for own in (*by_code, counts / counts.sum()))
    # Of two categories, the one that grew is named.
    gaps = (shares[1] - shares[0]) / np.sqrt(np.maximum(usual * (1 - usual), 1e-12))
    code = int(np.argmax(abs(gaps).round(9) + 1e-10 * (gaps > 0)))
    if np.count_nonzero(usual) < 2:
        return 0, ""
    name = {0: "missing", len(counts): "other"}.get(code) or level_name(column.levels[code - 1])
    return abs(gaps[code]), _shares(name, [own[code] for own in shares])


def _shares(name: str, shares: Any) -> str:
    return f"{name}: {shares[0]:.1%} -> {shares[1]:.1%}"


def _divergence(codes: Array, labels: Array, masses: Array) -> float:
    cells = [codes[labels == side] for side in (0, 1)]
    by_side = [np.bincount(cells[k], masses[labels == k], int(codes.max()) + 1) for k in (0, 1)]
    shares = np.transpose(by_side).clip(0)
    n_cells = np.count_nonzero(shares.any(axis=1))
    plain = rel_entr(shares, shares.mean(axis=1, keepdims=True)).sum() / (2 * np.log(2))
    bias = min((n_cells - 1) * (masses @ masses) / (8 * np.log(2)), 0.9)
    return float(np.clip((plain - bias) / (1 - bias), 0, 1))


def _median(values: Array, masses: Array) -> float:
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    cumulative = np.cumsum(masses[order])
    if not (cumulative[-1:] > 0).any():
        return np.nan
    # Negative weights make the sum cross a half several times; this is the middle of them.
    return values[order[np.sum(cumulative < cumulative[-1] / 2 - 1e-12)]]


def _medians(column: Column, labels: Array, masses: Array) -> str:
    medians = np.array([_median(column.values[labels == k], masses[labels == k]) for k in (0, 1)])
    if medians[0] == medians[1] or np.isnan(medians).any():
        return ""
    if column.kind == "duration" and (medians % 1).any():
        before, after = (f"{(median + column.origin) * 1000:.0f} ns" for median in medians)
    elif column.kind != "number":
        before, after = column.cells(medians).tolist()
    elif column.origin:
        before, after = (f"{int(median) + column.origin}" for median in medians)
    else:
        digits = next(n for n in range(4, 18) if len({f"{m:.{n}g}" for m in medians}) == 2)
        before, after = (f"{median:.{digits}g}" for median in medians)
    return f", median {before} -> {after}"
