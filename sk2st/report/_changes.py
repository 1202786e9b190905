"""How large one column's change is, and what it looks like."""

import numpy as np
from scipy.special import rel_entr

from .._text import printable, quoted
from .._types import Array
from ..aggregate._portfolio._views import Views
from ..samples import Sample
from ..samples._columns import Column


def column_divergence(sample: Sample, masses: Array, views: Views, column: int) -> float:
    """Return the Jensen-Shannon divergence of one binned column in bits, less its bias."""
    n_bins = int(np.clip(min(sample.n_x, sample.n_y) // 20, 2, 16))
    cells, outputs = views.columns[column], views.outputs(column)
    binned = [(quantiles * n_bins).astype(np.intp) for quantiles in views.quantiles[outputs]]
    if cells.values is None:
        # Rare categories share a cell.
        binned.append(
            np.where(np.bincount(cells.codes + 1)[cells.codes + 1] < 5, 0, cells.codes + 2)
        )
    elif cells.kind != "vector" and len(binned) > 1:
        binned.append(np.where(np.isnan(cells.values), n_bins + 1, binned[0]))
    return max((_divergence(codes, sample.labels, masses) for codes in binned), default=0.0)


def describe_change(sample: Sample, masses: Array, views: Views, column: int) -> str:
    """Say in a few words what changed most in a column, from X to Y."""
    outputs = views.outputs(column)
    if outputs.start == outputs.stop:
        return ""
    sides = np.array([masses * (1 - sample.labels), masses * sample.labels])
    means = sides @ views.scores[:, outputs]
    output = outputs.start + np.argmax(np.abs(means[1] - means[0]).round(9))
    cells, part = views.columns[column], views.parts[output]
    if part.startswith("=") or part == "missing" or cells.kind == "boolean":
        values = views.values[:, output]
        before, after = sides @ (values == values.max())
        return f"{name_level(part[1:]) if part[:1] == '=' else part or 'true'}: " + (
            f"{before:.1%} -> {after:.1%}"
        )
    if part == "alphabetical":
        return "other categories"
    if cells.values is None:
        return "other words" if part.startswith("words") else f"other text, by its {part}"
    scores, which = views.scores[:, output], f"{part} " if part else ""
    mean, variance = sides @ scores, sides @ scores**2
    widening = np.log(np.maximum(variance - mean**2, 1e-12)) @ [-1, 1] / 2**0.5
    shift, noise = mean[1] - mean[0], 2 * np.sqrt(masses @ masses)
    if max(abs(shift), abs(widening)) < noise:
        return "same centre and spread"
    if abs(widening) > abs(shift) and abs(shift) < 1:
        return which + ("wider" if widening > 0 else "narrower")
    return f"{which}{'higher' if shift > 0 else 'lower'}{'' if part else _medians(cells, sides)}"


def name_level(level: str) -> str:
    """Show a category, in quotes if it would otherwise look like another or like nothing."""
    if not level:
        return "empty text"
    is_plain = level == printable(level, 60).strip() and level != "missing"
    return level if is_plain else quoted(level)


def _divergence(codes: Array, labels: Array, masses: Array) -> float:
    codes = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
    n_cells = codes.max() + 1
    shares = np.bincount(2 * codes + labels, masses, 2 * n_cells).reshape(-1, 2).clip(0)
    plain = rel_entr(shares, shares.mean(axis=1, keepdims=True)).sum() / (2 * np.log(2))
    bias = min((n_cells - 1) * (masses @ masses) / (8 * np.log(2)), 0.9)
    return float(np.clip((plain - bias) / (1 - bias), 0, 1))


def _medians(column: Column, sides: Array) -> str:
    order = np.argsort(column.values)[: np.count_nonzero(~np.isnan(column.values))]
    cumulative = np.cumsum(sides[:, order], axis=1)
    if not (cumulative[:, -1] > 0).all():
        return ""
    # Negative weights make the sum cross a half several times; this is the middle of them.
    medians = column.values[order[(cumulative < cumulative[:, -1:] / 2 - 1e-12).sum(axis=1)]]
    if medians[0] == medians[1]:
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
