"""How many rows of Y each region holds beyond those that X predicts."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import log_ndtr, stdtrit

from .._types import Array
from ..samples import Sample
from ._evidence import PatchEvidence
from ._regions import Regions

_TAIL = 0.025


def excess_table(regions: Regions, statistic: PatchEvidence, critical: float) -> dict[str, Any]:
    """Return each region's counts, and a 95% interval that allows for its having been chosen.

    Chance adds to a region's excess in two ways, and the end of the interval that is nearer to
    0 allows for both. A row at the edge may be inside only by its own label, so such rows are
    not counted. And a region is reported only if its evidence reaches ``critical``, so the
    excess is judged by a normal law that is cut off there.
    """
    local, sign = regions.local, regions.directions()
    sample, counts = local.sample, _signed_counts(local.sample)
    observed, excess = regions.total(counts * sample.labels), regions.total(counts)
    favours = counts * np.sign(local.signed)[local.sites.of_row] > 0
    at_edge = favours & statistic.is_marginal()[local.sites.of_row]
    optimism = regions.total(abs(counts) * at_edge)
    evidence = regions.heaviest_parts(statistic.observed(local.prior))
    cuts = np.sqrt(np.minimum(critical / np.maximum(evidence, 1e-300), 1))
    quantile = stdtrit(max(len(sample.units()[1]) - 2, 1), 1 - _TAIL)
    errors, size = _errors(regions, counts), excess * sign
    near = size - quantile * errors - optimism
    if critical:
        least = np.array([*map(_least_mean, size / errors, cuts * size / errors)]) * errors
        near = np.clip(np.minimum(near, least - optimism), np.minimum(size, 0), None)
    interval = np.sort(np.column_stack([near, size + quantile * errors]) * sign[:, None])
    return {
        "observed": observed,
        "expected": observed - excess,
        "excess": excess,
        "excess_interval": interval + 0.0,
    }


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
        return log_ndtr(mean - value) - log_ndtr(mean - cut) - np.log(_TAIL)

    return brentq(surplus, 0, value) if value > 0 > surplus(0) else 0.0
