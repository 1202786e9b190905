"""How many rows of Y each region holds beyond those that X predicts."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import log_ndtr, stdtrit

from .._types import Array
from ..samples import Sample
from ._regions import Regions

TAIL = 0.025


def excess_table(regions: Regions, is_marginal: Array, cuts: Array) -> dict[str, Any]:
    """Return each region's counts, and a 95% interval that allows for its having been chosen.

    Chance adds to a region's excess in two ways, and the end of the interval that is nearer to
    0 allows for both. A row at a marginal site may be inside only by its own label, so such rows
    are not counted. And a region is reported only if its standard score reaches a part of what it
    is, given in ``cuts``, so the excess is judged by a normal law that is cut off there.
    """
    local, sign = regions.local, regions.directions()
    sample, counts = local.sample, _signed_counts(local.sample)
    observed, excess = regions.total(counts * sample.labels), regions.total(counts)
    favours = counts * np.sign(local.signed)[local.sites.of_row] > 0
    optimism = regions.total(abs(counts) * (favours & is_marginal[local.sites.of_row]))
    quantile = stdtrit(max(len(sample.units()[1]) - 2, 1), 1 - TAIL)
    errors, size = _errors(regions, counts), excess * sign
    near = size - quantile * errors - optimism
    if cuts.any():
        least = least_means(size, errors, cuts)
        near = np.clip(np.minimum(near, least - optimism), np.minimum(size, 0), None)
    interval = np.sort(np.column_stack([near, size + quantile * errors]) * sign[:, None])
    return {
        "observed": observed,
        "expected": observed - excess,
        "excess": excess,
        "excess_interval": interval + 0.0,
    }


def least_means(sizes: Array, errors: Array, cuts: Array) -> Array:
    """Return lower bounds on the means of normal values that are seen only above a cut."""
    return np.array([*map(_least_mean, sizes / errors, cuts * sizes / errors)]) * errors


def _signed_counts(sample: Sample) -> Array:
    """Return the rows of Y that each row stands for, negated on X."""
    labels, counts = sample.labels, sample.masses * sample.n_y
    if sample.n_expected is not None:
        counts[labels == 0] *= sample.n_expected / sample.n_y
    if sample.strata is not None:
        # Each stratum of X predicts the same stratum of Y.
        in_x, in_y = (np.bincount(sample.strata, labels == k)[sample.strata] for k in (0, 1))
        counts = np.where(labels, in_x > 0, in_y / np.maximum(in_x, 1))
    return np.where(labels, counts, -counts)


def _errors(regions: Regions, counts: Array) -> Array:
    """Return the standard error of each excess, from the spread between rows or groups."""
    sample, of_row = regions.local.sample, regions.of_site[regions.local.sites.of_row]
    unit, label, _ = sample.units()
    shape = len(label), len(regions) + 1
    by_unit = sparse.csr_array((counts, (unit, of_row + 1)), shape)[:, 1:]
    totals, variance = np.bincount(unit, counts), np.zeros(len(regions))
    for own in label == 0, label == 1:
        inside, whole = by_unit[own], totals[own]
        # A sample that is scaled to a given total varies only in its share.
        is_scaled = sample.n_expected is None or not label[own][0]
        share = is_scaled * inside.sum(axis=0) / whole.sum()
        squares = (inside**2).sum(axis=0) - share * (2 * whole @ inside - share * (whole @ whole))
        variance += np.maximum(squares, 0) * own.sum() / max(own.sum() - 1, 1)
    # Small counts are skewed, and a count of 0 is not certain. This gives it Poisson's bound.
    step = max(1, np.average(abs(counts), weights=abs(counts)))
    return np.sqrt(variance + step**2) + step


def _least_mean(value: float, cut: float) -> float:
    """Return the lower bound, at least 0, on the mean of a unit normal that is seen above a cut."""

    def surplus(mean: float) -> float:
        return log_ndtr(mean - value) - log_ndtr(mean - cut) - np.log(TAIL)

    return brentq(surplus, 0, value) if value > 0 > surplus(0) else 0.0
