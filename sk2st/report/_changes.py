"""How large one column's change is, and what it looks like."""

import numpy as np
from scipy.special import rel_entr

from .._types import Array
from ..aggregate._portfolio._views import Views
from ..samples import Sample
from ..samples._columns import Column

_UNITS = {"date": "M8[us]", "duration": "m8[us]"}


def column_divergence(sample: Sample, masses: Array, views: Views, column: int) -> float:
    """Return the Jensen-Shannon divergence of one binned column in bits, less its bias."""
    n_bins = int(np.clip(min(sample.n_x, sample.n_y) // 20, 2, 16))
    codes = np.zeros(len(sample), np.intp)
    for quantiles in views.quantiles[views.sources == column]:
        codes = codes * (n_bins + 1) + (quantiles * n_bins).astype(np.intp)
        codes = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
    n_cells = codes.max() + 1
    shares = np.bincount(2 * codes + sample.labels, masses, 2 * n_cells).reshape(-1, 2).clip(0)
    plain = rel_entr(shares, shares.mean(axis=1, keepdims=True)).sum() / (2 * np.log(2))
    bias = min((n_cells - 1) * (masses @ masses) / (8 * np.log(2)), 0.9)
    return float(np.clip((plain - bias) / (1 - bias), 0, 1))


def describe_change(sample: Sample, masses: Array, views: Views, column: int) -> str:
    """Say in a few words what changed most in a column, from X to Y."""
    outputs = np.flatnonzero(views.sources == column)
    if not len(outputs):
        return ""
    sides = np.array([masses * (1 - sample.labels), masses * sample.labels])
    means = sides @ views.scores[:, outputs]
    output = outputs[np.argmax(np.abs(means[1] - means[0]).round(9))]
    kind, detail = views.encoder.columns_["kind"][column], views.parts[output]
    if detail == "alphabetical":
        return "other categories"
    if detail or kind == "boolean":
        values = views.values[:, output]
        before, after = sides @ (values == values.max())
        return f"{detail.removeprefix('=') or 'true'}: {before:.1%} → {after:.1%}"
    scores = views.scores[:, output]
    mean, variance = sides @ scores, sides @ scores**2
    widening = np.log(np.maximum(variance - mean**2, 1e-12)) @ [-1, 1] / 2**0.5
    shift, noise = mean[1] - mean[0], 2 * np.sqrt(masses @ masses)
    if max(abs(shift), abs(widening)) < noise:
        return "same centre and spread"
    if abs(widening) > abs(shift) and abs(shift) < 1:
        return "wider" if widening > 0 else "narrower"
    medians = _medians(views.encoder._read_one(sample.rows.table, column), sides)
    return f"{'higher' if shift > 0 else 'lower'}{medians}"


def _medians(column: Column, sides: Array) -> str:
    kind, values = column
    present = ~np.isnan(values)
    weights = sides[:, present].clip(0)
    if not weights.any(axis=1).all():
        return ""
    medians = [np.quantile(values[present], 0.5, weights=w, method="inverted_cdf") for w in weights]
    if medians[0] == medians[1]:
        return ""
    if kind in _UNITS:
        before, after = (np.int64(median).astype(_UNITS[kind]).item() for median in medians)
        return f", median {before} → {after}"
    digits = next(n for n in range(4, 18) if len({f"{median:.{n}g}" for median in medians}) == 2)
    return f", median {medians[0]:.{digits}g} → {medians[1]:.{digits}g}"
