"""Groups thinned to like depths, so that each is one observation.

Weights alone would not do. A shallow group is noisier and lacks rare values, so groups can be
exchanged only if their depth says nothing of their sample.
"""

from dataclasses import replace

import numpy as np

from .._random import stream
from .._types import Array
from ..design import Design
from ._sample import Sample


def level_groups(sample: Sample) -> Sample:
    """Thin the user's groups to at most the median depth, and to one profile in both samples."""
    if sample.reading.groups is None or sample.weights is not None:
        return sample
    depths = np.bincount(sample.units()[0])
    kept = np.flatnonzero(at_matched_depths(sample, most := int(np.ceil(np.median(depths)))))
    notes = sample.reading.notes
    if len(kept) < len(sample):
        notes += (
            f"Groups of {depths.min():,} to {depths.max():,} rows were thinned at random to at "
            f"most {most:,}, and to like depths in both samples: {len(kept):,} of "
            f"{len(sample):,} rows were tested.",
        )
        sample = sample.take(kept)
    return replace(sample, reading=replace(sample.reading, groups=None, notes=notes))


def at_matched_depths(design: Design, most: int | None = None) -> Array:
    """Mark random rows of each group, up to the depth at its quantile in the other sample.

    Depths are matched within strata, so both halves of a pair get that of the shallower.
    """
    unit, label, stratum = design.units()
    sizes = np.bincount(unit)
    depths = sizes if most is None else np.minimum(sizes, most)
    cell = 2 * np.unique(stratum, return_inverse=True)[1] + label
    counts = np.bincount(cell, minlength=cell.max() // 2 * 2 + 2)
    order, starts = np.lexsort((depths, cell)), counts.cumsum() - counts
    quantile = (np.argsort(order) - starts[cell] + 0.5) / counts[cell]
    rival = starts[cell ^ 1] + (quantile * counts[cell ^ 1]).astype(int)
    matched = np.minimum(depths, depths[order].take(rival, mode="clip"))
    # Not its first rows, or an early place in the shuffle would mark the deeper sample.
    by_group = np.lexsort((stream(0, "depths").random(len(unit)), unit))
    place = np.argsort(by_group) - (sizes.cumsum() - sizes)[unit]
    return place < np.where(counts[cell ^ 1], matched, depths)[unit]
