"""Rows bundled at random into a few hundred units, so that a permutation costs nothing per row.

Bundles of equally many rows from one sample are exchangeable wherever the rows are, so permuting
them is exact. The observed statistic is the same, and its null is nearly so.
"""

from typing import NamedTuple

import numpy as np

from .._compiled import compiled
from .._types import Array
from ._schemes import Exchange

# The smaller sample gets at least this many bundles, shared among the strata.
_BUNDLES, _FEWEST = 128, 16
# The larger sample gets at most this many times as many. More would hardly change the null.
_IMBALANCE = 32
#: Beyond this many, summing features by unit saves too little.
MAX_UNITS = 4608


class Units(NamedTuple):
    """Sets of rows that have one label in every labelling."""

    #: Each row's unit.
    of_row: Array
    #: Each unit's number of rows.
    sizes: Array


def bundle(scheme: Exchange, rng: np.random.Generator) -> tuple[Units, Array, Exchange] | None:
    """Return bundles of a scheme's units, their observed labels, and the permutations of those.

    What is left over keeps its label. Returns None if the bundles would be too many to help.
    """
    sizes = np.diff(scheme.bounds)
    n_strata, n_rows = len(sizes), len(scheme.unit_labels if scheme.unit is None else scheme.unit)
    counts = np.column_stack([sizes - scheme.quotas, scheme.quotas])
    wanted = max(_BUNDLES // n_strata, _FEWEST)
    length = np.maximum(counts.min(axis=1) // wanted, 1).repeat(2)
    counts = counts.ravel()
    moving = np.minimum(counts // length, _IMBALANCE * wanted)
    n_units = moving + (counts > moving * length)
    if n_units.sum() > min(MAX_UNITS, n_rows // 2):
        return None
    # A cell is one sample's part of a stratum.
    cell = np.repeat(np.arange(len(counts)), n_units)
    is_moving = np.arange(len(cell)) < (n_units.cumsum() - n_units + moving)[cell]
    # Rows are shuffled already, but large groups are met sooner than small ones.
    order = np.empty(0, int) if scheme.unit is None else rng.permutation(len(scheme.unit_labels))
    own_cell = 2 * np.repeat(np.arange(n_strata, dtype=np.int16), sizes) + scheme.unit_labels
    of_row = scheme.to_rows(_deal(own_cell, order, n_units.cumsum() - n_units, length, moving))
    labels = (cell % 2).astype(np.uint8)
    strata = np.where(is_moving, cell // 2, n_strata + cell)
    exchange = Exchange(np.arange(len(cell)), labels, strata, scheme.noun)
    return Units(of_row, np.bincount(of_row)), labels, exchange


@compiled()
def _deal(cell: Array, order: Array, first: Array, length: Array, moving: Array) -> Array:
    """Fill each cell's bundles in turn, in any order that is given, then its remainder."""
    bundles, dealt = np.empty(len(cell), np.uint16), np.zeros(len(first), np.int64)
    for turn in range(len(cell)):
        i = order[turn] if len(order) else turn
        own = cell[i]
        bundles[i] = first[own] + min(dealt[own] // length[own], moving[own])
        dealt[own] += 1
    return bundles
