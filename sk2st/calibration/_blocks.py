"""Blocks of consecutive rows, for series whose rows are not independent."""

import math
from dataclasses import replace
from numbers import Integral

import numpy as np
from scipy import fft
from scipy.stats import rankdata

from .._types import Array
from ..samples import Sample
from ..samples._encoding import encode_rows
from ..samples._read_design import crossed

#: A block spans this many autocorrelation times, and this many of the longest correlated lag.
_SPANS = np.array([5, 4])


def in_blocks(sample: Sample, block_size: int | str) -> Sample:
    """Return the sample with each series cut into groups of at least ``block_size`` rows."""
    if sample.groups is not None:
        raise ValueError("Pass groups or block_size, not both: each says which rows move together.")
    labels = sample.labels.astype(np.intp)
    codes = labels if sample.strata is None else crossed(sample.strata, labels)
    in_time = np.lexsort((sample.order, codes))
    series = np.split(in_time, np.cumsum(np.bincount(codes))[:-1])
    if block_size == "auto":
        values = encode_rows(sample.rows)
        # Sample by sample, since only one of them may be in time order.
        by_sample = ([values[rows] for rows in series if labels[rows[0]] == k] for k in (0, 1))
        block_size = math.ceil((_SPANS * [*map(time_scales, by_sample)]).max())
    if not (isinstance(block_size, Integral) and int(block_size) >= 1):
        raise ValueError(
            f'block_size must be a positive integer, "auto" or None; got {block_size!r}.'
        )
    groups, used = np.empty(len(sample), np.intp), 0
    for rows in series:
        n_blocks = max(1, len(rows) // int(block_size))
        groups[rows] = used + np.arange(len(rows)) * n_blocks // len(rows)
        used += n_blocks
    return replace(sample, groups=groups)


def time_scales(series: list[Array]) -> tuple[float, int]:
    """Return the longest integrated autocorrelation time, and correlated lag, of any column."""
    n_lags = max(map(len, series)) // 2 * 2
    longest, reach = 1.0, 0
    for column in range(series[0].shape[1]):
        covariance = np.zeros((n_lags, 2))
        for values in series:
            # Ranks, so that no outlier hides the dependence; magnitudes, for volatility.
            level = rankdata(values[:, column]) / (len(values) + 1) - 0.5
            if follows_position(level):
                continue
            views = np.column_stack([level, abs(level) - abs(level).mean()])
            size = fft.next_fast_len(2 * len(values))
            lags = min(n_lags, len(values))
            covariance[:lags] += fft.irfft(abs(fft.rfft(views, size, 0)) ** 2, size, 0)[:lags]
        for view in covariance.T[covariance[0] > 1e-12]:
            # Geyer's estimate sums pairs of lags while they are positive and falling. Wider
            # groups see a weak dependence that lasts long.
            for width in (width for width in (2, 8, 32) if width == 2 or 12 * width <= n_lags):
                sums = view[: n_lags // width * width].reshape(-1, width).sum(axis=1)
                falling = np.minimum.accumulate(sums)
                longest = max(longest, 2 * falling[falling > 0].sum() / view[0] - 1)
                # Such a dependence adds little to the sum, but a block must still span it.
                near, far = view[: max(width // 4, 1)].sum(), view[max(width // 4, 1) : width].sum()
                if far > 3 * (2 * near - view[0]) * math.sqrt(0.75 * width / n_lags):
                    reach = max(reach, width)
    return longest, reach


def follows_position(ranks: Array) -> bool:
    """Tell whether ranks are those of a clock, which would count as one endless correlation."""
    centred = ranks - ranks.mean(dtype=float)
    return bool(
        abs(np.arange(len(ranks)) @ centred) >= 0.99 * np.arange(len(ranks)) @ np.sort(centred)
    )
