"""Rules that make one statistic of several, and the p-values of the several.

Each rule judges values against a reference. When that is the values themselves, observed row
included, the rule treats all labellings alike, and ranking its result gives an exact p-value.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import log_expit, logsumexp

from .._parallel import blocks
from .._types import Array

_RELATIVE_ROUNDING = 1e-11


def merge_ties(
    values: Array, reference: Array, tolerance: float | Array = 0.0
) -> tuple[Array, Array]:
    """Lower each value, and each reference value, to the least that is within rounding of it."""
    ordered = np.sort(reference.T)
    slack = tolerance + _RELATIVE_ROUNDING * np.abs(reference).max(axis=0)

    gaps = np.diff(ordered).T
    if reference is values and not ((gaps > 0) & (gaps <= slack)).any():
        return values, values

    def lowered(array: Array) -> Array:
        below = np.minimum(_count_below(ordered, array - slack), len(reference) - 1)
        nearest = np.take_along_axis(ordered.T, below, axis=0)
        return np.where(abs(array - nearest) <= slack, np.minimum(nearest, array), array)

    merged = lowered(values)
    return merged, merged if reference is values else lowered(reference)


def ranks(values: Array, reference: Array) -> Array:
    """Count, column by column, the reference values at least as large as each value."""
    return len(reference) - _count_below(np.sort(reference.T), values)


def standardize(values: Array, reference: Array) -> Array:
    """Express values in the reference's standard deviations; 0 where the reference is constant."""
    # Reductions down narrow columns are several times quicker in this layout.
    values, reference = np.asfortranarray(values), np.asfortranarray(reference)
    low, span = reference.min(axis=0), np.ptp(reference, axis=0)
    # Mapping to [0, 1] first keeps squares of very small or large values in range.
    span = np.where(span > 0, span, np.inf)
    values, reference = (values - low) / span, (reference - low) / span
    deviation = reference.std(axis=0)
    return (values - reference.mean(axis=0)) / np.where(deviation > 0, deviation, 1)


def minus_log_p(values: Array, reference: Array) -> Array:
    """Return -log p for each value, with equal ranks ordered by the standardised values.

    The tie-break moves a value by less than one rank, and keeps growing past the top rank.
    """
    log_ranks = np.empty(values.shape)
    for columns in blocks(values.shape[1], 256):
        own, others = values[:, columns], reference[:, columns]
        above, tie_break = np.maximum(ranks(own, others), 1) - 1, -standardize(own, others)
        with np.errstate(divide="ignore"):
            log_ranks[:, columns] = np.logaddexp(np.log(above), log_expit(tie_break))
    return np.subtract(np.log(len(reference)), log_ranks, out=log_ranks)


def smooth_minus_log_p(values: Array, reference: Array) -> Array:
    """Return -log p by rank, but from a fitted exponential tail where ranks are coarse."""
    ordered = np.sort(reference, axis=0)
    n_tail = min(max(len(reference) // 25, 4), len(reference) - 1)
    start = ordered[-n_tail - 1]
    # The largest is left out of the fit, as it may be the observed value and far from the rest.
    excess = np.minimum(ordered[-n_tail:], ordered[-2]).sum(axis=0) - n_tail * start
    scale = np.maximum(excess / max(n_tail - 1, 1), 0.25 * reference.std(axis=0))
    tail = np.log(len(reference) / n_tail) + (values - start) / np.where(scale > 0, scale, np.inf)
    bulk = np.log(len(reference) / np.maximum(ranks(values, reference), 1))
    return np.where(values > start, tail, bulk)


def _log_pvalues(values: Array, reference: Array) -> Array:
    """Return log p by rank, continued by an exponential tail beyond the reference."""
    top = standardize(reference.max(axis=0), reference)
    beyond = np.maximum(standardize(values, reference) - top, 0)
    return np.log(np.maximum(ranks(values, reference), 1) / len(reference)) - beyond


def _log_mean_exp(values: Array) -> Array:
    return logsumexp(values, axis=1) - np.log(values.shape[1])


RULES: dict[str, Callable[[Array, Array], Array]] = {
    "min_p": lambda values, reference: minus_log_p(values, reference).max(axis=1),
    "product": lambda values, reference: -_log_pvalues(values, reference).sum(axis=1),
    "mean": lambda values, reference: -_log_mean_exp(_log_pvalues(values, reference)),
    "smooth_max": lambda values, reference: _log_mean_exp(standardize(values, reference)),
}


def combine(rule: str, values: Array, reference: Array) -> Array:
    """Reduce values of shape (B, m) to shape (B,) by a named rule."""
    combined = RULES[rule](values, reference)
    # Sums of the same terms in another order must still tie.
    return np.round(combined, 10)


def step_down(values: Array, has_one_scale: bool = False) -> Array:
    """Return Westfall-Young adjusted p-values for row 0, given its rivals in the other rows."""
    evidence = np.round(values, 3) if has_one_scale else np.round(minus_log_p(values, values), 10)
    weakest_first = np.argsort(evidence[0], kind="stable")
    best_so_far = np.maximum.accumulate(evidence[:, weakest_first], axis=1)
    pvalues = (best_so_far >= best_so_far[0]).mean(axis=0)
    return np.maximum.accumulate(pvalues[::-1])[::-1][np.argsort(weakest_first)]


def holm(log_pvalues: Array) -> Array:
    """Return Holm's adjusted log p-values, which are valid under any dependence."""
    order = np.argsort(log_pvalues)
    paid = log_pvalues[order] + np.log(np.arange(len(order), 0, -1))
    return np.minimum(np.maximum.accumulate(paid), 0)[np.argsort(order)]


def _count_below(ordered: Array, values: Array) -> Array:
    # Sorted keys make each search start where the last one ended.
    keys = np.ascontiguousarray(values.T)
    counts = np.empty(keys.shape, np.intp)
    for column, own, order, count in zip(ordered, keys, np.argsort(keys), counts, strict=True):
        count[order] = column.searchsorted(own[order])
    return counts.T
