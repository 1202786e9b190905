"""Narrow boxes in two or three numbers, where the pooled rows are denser than around them.

Narrow boxes are too many to try, but a bump in one sample is a bump in the pool too.
"""

from collections.abc import Iterator

import numpy as np

from .._compiled import compiled
from .._parallel import blocks
from .._types import Array
from ..portfolio._bins import recode
from ..portfolio._evidence import by_rank, largest
from ..portfolio._two_way import count_pairs
from ._candidates import Joined
from ._variables import Condition, Range

# A box spans two steps of a grid on the quantiles. A grid is used if a box expects enough rows.
_GRIDS, _LEAST_EXPECTED = (8, 16, 32), 12
_MAX_COLUMNS, _COUNTED_CELLS, _N_FOLLOWED, _N_KEPT = 64, 2**25, 96, 32


def dense_boxes(ranges: list[Range], n_rows: int) -> Iterator[Joined]:
    """Yield the boxes that stand out most, with priors that favour the first few."""
    found = ranked_boxes(ranges, n_rows, _MAX_COLUMNS)
    priors = by_rank(np.array([excess for excess, _ in found]))
    # A few at a time, since each has conditions of its own.
    for some in blocks(len(found), _N_KEPT):
        conditions = [*dict.fromkeys(condition for _, box in found[some] for condition in box)]
        rules = np.array([[*map(conditions.index, box)] for _, box in found[some]])
        boxes = Joined("dense box", conditions, rules)
        boxes.prior = priors[some]
        yield boxes


def ranked_boxes(
    ranges: list[Range], n_rows: int, most: int
) -> list[tuple[float, list[Condition]]]:
    """Return boxes in the first columns, each with the excess of its pooled rows in deviations."""
    ranges = [own for own in ranges if len(own.part.counts) >= _GRIDS[0]][:most]
    grids = [size for size in _GRIDS if 4 * n_rows / size**2 >= _LEAST_EXPECTED and ranges[1:]]
    return [box for size in grids for box in _boxes(ranges, size)]


def _boxes(ranges: list[Range], size: int) -> Iterator[tuple[float, list[Condition]]]:
    """Yield those of one grid."""
    first, second = np.triu_indices(len(ranges), 1)
    head = slice(min(_COUNTED_CELLS // len(first), 2**16))
    steps = []
    for counts in (own.part.counts for own in ranges):
        middles = (counts.cumsum() - counts / 2) / counts.sum()
        steps.append(np.append(middles * size, size).astype(np.uint8))
    codes = np.array([recode(own.codes[head], s) for own, s in zip(ranges, steps, strict=True)])

    def side(j: int, start: int) -> Condition:
        return Condition(ranges[j], *steps[j].searchsorted([start, min(start + 2, size)]).tolist())

    tables = count_pairs(codes, first, second, size + 1)[:, :size, :size]
    excess = _excess_in_pairs(tables)
    followed = largest(excess.ravel(), _N_FOLLOWED)
    pairs, lows, others = np.unravel_index(followed, excess.shape)
    a, b, strength = first[pairs], second[pairs], excess.ravel()[followed]
    for k in range(min(_N_KEPT, len(a))):
        yield strength[k], [side(a[k], lows[k]), *[side(b[k], others[k])] * 2]
    inside, around = _windows(_count_within(codes, a, lows, b, others, size + 1)[..., :size], 2)
    excess = _excess(inside, around, _share(size))
    excess[range(len(a)), a] = excess[range(len(a)), b] = 0
    excess = np.where(excess > 0, np.hypot(excess, np.maximum(strength, 0)[:, None, None]), 0)
    for k, j, low in np.transpose(np.unravel_index(largest(excess.ravel(), _N_KEPT), excess.shape)):
        if excess[k, j, low]:
            yield excess[k, j, low], [side(a[k], lows[k]), side(b[k], others[k]), side(j, low)]


def _excess_in_pairs(tables: Array) -> Array:
    """Return how far each box of two exceeds both an even density and independence around it.

    Only its surroundings are consulted, so a correlation is no bump.
    """
    (inside, wide), (tall, around) = (_windows(own, 2) for own in _windows(tables, 1))
    if_independent = (wide - inside) * (tall - inside) / (around - wide - tall + inside + 1)
    share = _share(tables.shape[1])
    over_even = _excess(inside, around, np.outer(share, share))
    return np.minimum(over_even, 2 * (np.sqrt(inside) - np.sqrt(if_independent + 1)))


def _windows(counts: Array, axis: int) -> tuple[Array, Array]:
    """Sum along an axis over each two steps, and over those with the two on either side."""
    size, starts = counts.shape[axis], np.arange(counts.shape[axis] - 1)
    totals = np.insert(counts.cumsum(axis, dtype=np.float32), 0, 0, axis)
    inside, around = (
        totals.take(np.minimum(starts + 2 + reach, size), axis)
        - totals.take(np.maximum(starts - reach, 0), axis)
        for reach in (0, 2)
    )
    return inside, around


def _share(size: int) -> Array:
    """Return each window's share of the steps around it."""
    inside, around = _windows(np.ones(size), 0)
    return inside / around


def _excess(inside: Array, around: Array, share: Array) -> Array:
    return 2 * (np.sqrt(inside) - np.sqrt((around - inside) * share / (1 - share) + 1))


@compiled()
def _count_within(codes: Array, a: Array, lows: Array, b: Array, others: Array, n: int) -> Array:
    """Return the histogram of each column within each of some boxes of two."""
    counts = np.zeros((len(a), len(codes), n), np.int32)
    for k in range(len(a)):
        first, second = codes[a[k]], codes[b[k]]
        low, other, two = np.uint8(lows[k]), np.uint8(others[k]), np.uint8(2)
        inside = np.empty(len(first), np.bool_)
        for i in range(len(first)):
            inside[i] = (np.uint8(first[i] - low) < two) & (np.uint8(second[i] - other) < two)
        rows = np.flatnonzero(inside)
        for j in range(len(codes)):
            for row in rows:
                counts[k, j, codes[j, row]] += 1
    return counts
