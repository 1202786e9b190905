"""Whether a table's rows are copies of each other, in all their columns or in some."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import binom

from .._random import stream
from .._types import Array
from ..samples import Sample
from ..samples._columns import Column
from ..samples._read import MIN_ROWS
from ..samples._recurrence import equal_rows
from ..samples._rounding import count_digits

# Fewer repeated rows than this are spikes in the distribution, and not a habit of the table.
_LEAST_REPEATED, _MOST_COPIES = 4, 30
# A change of unit is sought between this many of each sample's commonest values.
_COMMON = 8


def find_copies(sample: Sample) -> tuple[Array, list[Column]] | None:
    """Return for each row the first of its copies, and the columns that show them, if any do.

    Rows that are equal by nature fall in both samples. Copies stay in one beyond chance, and
    agree in more detail than separate rows could. A join copies only some of the columns.
    """
    columns = sample.rows.columns
    # The first rows, which are a random subset, settle most columns.
    tied = [c for c in columns if c.kind in ("number", "vector") and _agreement(c.keys[0][:20_000])]
    alone = {c: sets[1] for c in tied if (sets := _sets_apart([c], sample, 1e-4))}
    alone = {c: sizes for c, sizes in alone.items() if not _is_rescaled(c, sample.labels)}
    joined, n_sets = [*alone], max(((sizes > 1).sum() for sizes in alone.values()), default=0)
    for key in [joined, columns] if 0 < len(joined) < len(columns) else [columns]:
        if not (sets := _sets_apart(key, sample, 0.005)):
            continue
        first, sizes, only = sets
        copied = only[0] | only[1]
        # A few values that many rows share are levels, as in a price list.
        n_samples = (len(key) * only.sum(axis=1) ** 2 > only @ sizes).sum()
        # A join's columns repeat together. One alone, in one sample, may have been filled in.
        is_join = copied.sum() > 0.9 * n_sets and n_samples > (len(key) == 1)
        if not (is_join if key is joined else n_samples or len(key) > 1):
            continue
        chance = np.prod([_coincidence(c, np.flatnonzero(copied), sizes > 0) for c in key])
        is_common = (only @ sizes >= 0.02 * np.bincount(sample.labels)).any()
        if is_common and chance * len(sample) ** 2 <= 0.2 * (sizes[copied] @ (sizes[copied] - 1)):
            return np.where(copied[first], first, np.arange(len(sample))), key
    return None


def without_shared(sample: Sample) -> Sample | None:
    """Drop from the larger sample the rows that the other has too, if those are beyond chance.

    Rows that are equal by nature pair up as often within a sample as across the two.
    """
    first = equal_rows((own for column in sample.rows.columns for own in column.keys), len(sample))
    counts = np.array([np.bincount(first, sample.labels == k, len(sample)) for k in (0, 1)])
    across, within = counts[0] @ counts[1], (counts * (counts - 1)).sum() / 2
    chance = 2 * sample.n_x * sample.n_y / (len(sample) * (len(sample) - 1))
    pairs = across + within
    if across < 1.2 * chance * pairs or binom.sf(across - 1, pairs, chance) > 1e-4:
        return None
    larger = int(sample.n_y > sample.n_x)
    rows = np.flatnonzero(sample.labels == larger)
    turns = pd.Series(rows).groupby(first[rows]).cumcount().to_numpy()
    dropped = rows[turns < counts[1 - larger, first[rows]]]
    if len(rows) - len(dropped) < MIN_ROWS:
        return None
    return sample.take(_reshuffled(np.setdiff1d(np.arange(len(sample)), dropped)))


def merge_copies(sample: Sample, owner: Array) -> Sample:
    """Return the sample with each row's copies merged into it."""
    kept = _reshuffled(np.flatnonzero(owner == np.arange(len(sample))))
    merged = sample.take(kept)
    # A row takes the place of its earliest copy, so that rows in time order stay so.
    order = sample.order.copy()
    np.minimum.at(order, owner, sample.order)
    if sample.weights is None:
        return replace(merged, order=order[kept], copies=np.bincount(owner)[kept])
    return replace(merged, order=order[kept], weights=np.bincount(owner, sample.weights)[kept])


def _reshuffled(rows: Array) -> Array:
    """Shuffle rows that were chosen by their place, which would otherwise hint at their sample."""
    return stream(0, "reshuffle").permutation(rows)


def _sets_apart(key: list[Column], sample: Sample, level: float) -> tuple[Array, ...]:
    """Find the sets of rows that are equal in some columns, if too many lie within one sample.

    Return each row's first equal, and for those their set's size and whether it is X's or Y's.
    """
    keys = (own for column in key for own in column.keys)
    first = equal_rows(keys if sample.strata is None else (*keys, sample.strata), len(sample))
    sizes = np.bincount(first, minlength=len(sample))
    in_y = np.bincount(first, sample.labels, len(sample))
    # A value that fills much of a sample is a spike too.
    most = np.maximum([[sample.n_x / 20], [sample.n_y / 20]], _MOST_COPIES)
    only = np.array([in_y == 0, in_y == sizes]) & (sizes > 1) & (sizes <= most)
    if only.sum() < _LEAST_REPEATED:
        return ()
    repeated, counts = sizes[sizes > 1], only.sum(axis=1)
    chances = [((n / len(sample)) ** repeated).mean() for n in (sample.n_x, sample.n_y)]
    counts = np.append(counts, counts.sum())
    pvalues = binom.sf(counts - 1, len(repeated), [*chances, sum(chances)])
    return (first, sizes, only) if ((pvalues < level) & (counts >= _LEAST_REPEATED)).any() else ()


def _is_rescaled(column: Column, labels: Array) -> bool:
    """Tell whether a factor or an offset takes one sample's repeated values to the other's.

    A new unit would. The map is sought among those that take a common value to a common one.
    """
    values, levels = column.components[0], []
    for own in (values[(labels == k) & np.isfinite(values)] for k in (0, 1)):
        distinct, counts = np.unique(own, return_counts=True)
        levels.append(
            (distinct, counts > 1, distinct[np.argsort(-counts, kind="stable")[:_COMMON]])
        )
    (x, repeats, of_x), (y, _, of_y) = sorted(levels, key=lambda own: len(own[0]))
    if min(len(x := x[repeats][:: 1 + repeats.sum() // 500]), len(y)) < 2:
        return False
    factors = (of_y[:, None] / of_x[of_x != 0]).reshape(-1, 1)
    mapped = np.vstack([factors * x, (of_y[:, None] - of_x).reshape(-1, 1) + x])
    # Where each lands between two values. By chance it is a quarter of the way from one.
    places = np.interp(mapped, y, np.arange(len(y)), -0.5, -0.5)
    is_taken = np.diff(places.round(), prepend=np.nan) == 0
    misses = np.where(is_taken, 0.5, abs(places - places.round())).mean(axis=1)
    # On a coarse grid, many hit one under any whole offset, as they do under none.
    chance = 0.25 * (1 - np.isin(x, y).mean())
    return bool(misses.min() < min(0.6 * chance, chance - 0.6 / np.sqrt(len(x))))


def _coincidence(column: Column, repeated: Array, distinct: Array) -> float:
    """Return the chance that two separate rows agree in a column."""
    if column.values is None:
        return _agreement(column.codes)
    values = column.components[0]
    some, finite = values[repeated[:500]], values[distinct & np.isfinite(values)]
    spread = 3.5 * finite.std() if len(finite) else 0
    # The digits that the repeated values have bound it from below, however few are distinct.
    step = 10.0 ** -np.median(count_digits(np.where(np.isfinite(some), some, 0))[:, 1])
    return max(min(step / spread, 1) if spread else 1, _agreement(values[distinct]))


def _agreement(values: Array) -> float:
    counts = np.unique(values, return_counts=True)[1]
    return float(counts @ (counts - 1)) / max(len(values) * (len(values) - 1), 1)
