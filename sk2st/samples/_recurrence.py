"""Telling rows that were used again from rows that are equal by chance."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from .._random import stream
from .._types import Array


def hash_rows(values: Array) -> Array:
    """Return one integer for each row of floats, equal for equal rows."""
    bits = np.add(values, 0.0, order="C").view(np.uint64)
    multipliers = stream(0, "hash").integers(2**64, size=values.shape[1], dtype=np.uint64) | 1
    mixed = (bits ^ (bits >> 32)) * multipliers
    return (mixed ^ (mixed >> 29)) @ multipliers


def equal_rows(columns: Iterable[Array], n_rows: int) -> Array:
    """Return for each row the first that equals it in all the columns; NaN equals NaN."""
    first, tied = np.zeros(n_rows, np.intp), np.arange(n_rows)
    for column in columns:
        # A sort shows in far less time and memory that a column has no ties.
        if (
            column.dtype.kind == "f"
            and ((ordered := np.sort(column[tied]))[1:] > ordered[:-1]).all()
        ):
            first[tied] = tied
            break
        codes, levels = pd.factorize(column[tied], use_na_sentinel=False)
        sets = pd.factorize(first[tied] * len(levels) + codes)[0]
        # Sets are numbered as they are met, so each begins where the largest number rises.
        first[tied] = tied[np.diff(np.maximum.accumulate(sets), prepend=-1) > 0][sets]
        tied = tied[np.bincount(sets)[sets] > 1]
        if not len(tied):
            break
    return first


def is_resampled(new: Array, earlier: Array) -> bool:
    """Tell from their hashes whether new rows were taken from earlier ones, beyond doubt.

    By Good and Turing's estimate, a fresh row equals one that was seen just once with a chance
    of twice the number seen twice, over all that were seen.
    """
    distinct, counts = np.unique(earlier, return_counts=True)
    matches = np.isin(distinct[counts == 1], new).sum()
    chance = (3 * (counts == 2).sum() + 10) / max(len(earlier), 1)
    return bool(matches and pdtrc(matches - 1, chance * len(new)) < 1e-9)
