"""Each group's rows in each region, and the change of their shares from X to Y."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from .._types import Array
from ..samples import Sample
from ._excess import TAIL, least_means
from ._regions import Regions

# The best of some overlapping sets overstates its change by about this many standard errors.
_OPTIMISM = 0.75


def count_groups(regions: Regions) -> tuple[Array, dict[str, Any]]:
    """Return the counts as (groups, regions), and each group's id, sample and size."""
    sample, of_row = regions.local.sample, regions.of_site[regions.local.sites.of_row]
    assert sample.groups is not None
    assert sample.reading.groups is not None
    codes, first, unit = np.unique(sample.groups, return_index=True, return_inverse=True)
    width = len(regions) + 1
    counts = np.bincount(unit * width + of_row + 1, minlength=len(codes) * width).reshape(-1, width)
    groups = {"group": sample.reading.groups[codes], "sample": sample.labels[first].astype(int)}
    return counts[:, 1:], groups | {"n_rows": counts.sum(axis=1)}


def fold_table(regions: Regions, counts: Array, sizes: Array, cuts: Array) -> dict[str, Any]:
    """Return the log ratios of the groups' mean shares, their intervals, and the groups that agree.

    ``cuts`` is the part of each region's standard score that it needed to be reported.
    """
    labels, strata = _design(regions.local.sample)
    summing = sparse.csr_array((np.ones(len(strata)), (strata, range(len(strata)))))
    n_groups = np.bincount(strata)
    chances = (np.bincount(strata, labels) / n_groups)[strata]
    # Each stratum counts alike in both samples.
    weights = (labels - chances) / ((labels - chances) @ labels)
    sides, shares = np.array([-weights * (1 - labels), weights * labels]), counts / sizes[:, None]
    # Half a row in each sample keeps the ratio finite.
    means = sides @ shares + 0.5 * (sides @ (1 / sizes) / np.count_nonzero(sides, axis=1))[:, None]
    errors = shares / means[labels] - 1
    errors -= (summing @ errors / n_groups[:, None])[strata]
    dof = max(len(labels) - len(n_groups) - 1, 1)
    counting = (sides**2 @ (1 / sizes)) @ ((1 - means).clip(0) / means)
    error = np.sqrt(np.maximum(weights**2 @ errors**2 * len(labels) / dof, counting))
    change, margin = np.log(means[1] / means[0]), error * stdtrit(dof, 1 - TAIL)
    near = abs(change) - margin - _OPTIMISM * error * (cuts > 0)
    near = np.minimum(near, least_means(abs(change), error, cuts))
    ends = np.sort(np.column_stack([near, abs(change) + margin]) * np.copysign(1, change)[:, None])
    # A group agrees if it lies on its sample's side of the middle between the two in its stratum.
    in_sample = np.maximum(np.where(labels, chances, 1 - chances) * n_groups[strata], 1)
    roots = np.sqrt(shares)
    offsets = roots - (summing @ (roots / in_sample[:, None]) / 2)[strata]
    return {
        "log2_fold_change": change / np.log(2),
        "fold_change_interval": ends / np.log(2) + 0.0,
        "n_agreeing": (np.outer(weights, change) * offsets > 0).sum(axis=0),
    }


def _design(sample: Sample) -> tuple[Array, Array]:
    """Return each group's label and stratum, in the order of the counts."""
    assert sample.groups is not None
    first = np.unique(sample.groups, return_index=True)[1]
    strata = 0 * first if sample.strata is None else sample.strata[first]
    return sample.labels[first].astype(int), np.unique(strata, return_inverse=True)[1]
