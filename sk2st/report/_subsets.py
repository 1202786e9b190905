"""Fewer rows, for the parts of a report that need no more."""

import numpy as np

from .._random import stream
from .._types import Array
from ..portfolio._views import Views
from ..samples import Sample

#: Regions and the effect size use at most this many rows, and fewer if they are long.
MAX_ROWS = 40_000
_MAX_CELLS = 2**23


def rows_to_classify(sample: Sample, seed: int) -> Array:
    """Choose the rows that the effect size is measured on."""
    n_outputs = Views.of(sample.rows).values.shape[1]
    return choose_rows(sample, min(MAX_ROWS, max(_MAX_CELLS // n_outputs, 4000)), seed)


def rows_to_search(sample: Sample, seed: int) -> Array:
    """Choose the rows to search for regions.

    Indicators of categories blur neighbourhoods and cost time, and rules serve them better.
    """
    views = Views.of(sample.rows)
    n_numbers = sum(len(views.numbers(j)) for j in range(len(views.columns)))
    n_outputs = n_numbers + sum(min(len(c.levels), 33) for c in views.columns if c.values is None)
    most = max(MAX_ROWS * n_numbers // max(n_outputs, 1), MAX_ROWS // 10)
    return choose_rows(sample, min(most, max(_MAX_CELLS // max(n_outputs, 1), 2000)), seed)


def choose_rows(sample: Sample, most: int, seed: int) -> Array:
    """Choose about ``most`` rows."""
    smaller = min(sample.n_x, sample.n_y)
    codes = [codes for codes in (sample.strata, sample.groups) if codes is not None]
    if not codes:
        # The smaller sample gets up to half of the places.
        count = max(most // 2, most - smaller)
        # Not the first rows, or an early place in the shuffle would mark the larger sample.
        drawn = stream(seed, "subset").permutation(len(sample))
        return np.sort(np.concatenate([drawn[sample.labels[drawn] == k][:count] for k in (0, 1)]))
    # One rate for both samples keeps groups comparable; many small ones go in whole.
    units = next((own for own in codes if own.max() > 1000), np.arange(len(sample)))
    rate = max(most / len(sample), 100 / smaller)
    return np.flatnonzero(stream(seed, "subset").random(units.max() + 1)[units] < rate)
