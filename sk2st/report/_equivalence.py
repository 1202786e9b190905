"""Whether no simple rule picks out shares of the two samples that differ by more than a tolerance.

Samples are equivalent if every rule's own upper bound is under the tolerance. That needs no
correction for the number of rules, since the worst rule must pass too (Berger 1982). They are
different if a lower bound that does pay for all the rules is above it.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from .._text import level_name
from .._types import Array
from ..design import Design
from ..portfolio._bins import Coded, coded, recode
from ..rules._variables import Category, Condition, Missing, Range, name_of
from ..samples import Sample
from ._effect import Classifier
from ._shares import arrow

MAX_PAIRED = 128
# The bins of a column on its own, and in a pair.
_ALONE, _PAIRED = 32, 8
# Errors come from the spread between this many bundles of each sample's rows or groups.
_BUNDLES = 48


class Gap(NamedTuple):
    """The greatest difference between the shares of the samples that a rule picks out."""

    #: "equivalent", "different" or "undecided".
    outcome: str
    tolerance: float
    #: The greatest that was seen, with its rule, and one-sided bounds on the greatest there is.
    size: float
    rule: str
    low: float
    high: float
    #: The class of rules, in words.
    rules: str


class _Table(NamedTuple):
    """Some rules: each one's share of each bundle, as (2, bundles, rules), and their words."""

    shares: Array
    word: Callable[[int], str]
    #: The log of how many rules these were chosen from.
    log_count: float


def measure_gap(sample: Sample, tolerance: float, level: float, classifier: Classifier) -> Gap:
    """Bound the gap, and judge it by a tolerance."""
    parts, bundles = sample.rows.shared(coded), _Bundles(sample)
    paired = [_Bins(part, _PAIRED) for part in parts] if len(parts) <= MAX_PAIRED else []
    pairs = [(a, b) for a, b in combinations(paired, 2) if a.part.source != b.part.source]
    reach = "one or two columns" if pairs else "one column"
    gap = Gap(
        "undecided",
        tolerance,
        0,
        "no rule",
        0,
        0,
        f"ranges, categories and missing values in {reach}",
    )
    widen = partial(_widened, level, level / (len(parts) + len(pairs) + 1))
    for part in parts:
        gap = widen(gap, bundles, _alone(bundles, _Bins(part, _ALONE)))
    for pair in pairs:
        gap = widen(gap, bundles, _paired(bundles, *pair))
    if gap.low <= tolerance:
        # A difference may be spread over many columns, or over rare categories.
        bundles = _Bundles(classifier.inputs.design)
        chosen = bundles.shares(classifier.odds.values > 0, 2)[..., 1:]
        wider = widen(gap, bundles, _Table(chosen, lambda _: "the rows that a classifier chose", 0))
        if wider.size > gap.size:
            gap = wider._replace(rules=f"{gap.rules}, and a classifier's choice")
    if gap.low > tolerance or gap.high < tolerance:
        return gap._replace(outcome="different" if gap.low > tolerance else "equivalent")
    return gap


def _widened(level: float, own_level: float, gap: Gap, bundles: "_Bundles", table: _Table) -> Gap:
    """Return the gap over some more rules, whose lower bounds share ``own_level``."""
    shares, errors = bundles.totals(table.shares)
    gaps = abs(shares[1] - shares[0])
    if gaps[best := int(gaps.argmax())] > gap.size + 1e-9:
        gap = gap._replace(
            size=float(gaps[best]), rule=f"{table.word(best)}: {arrow(shares[:, best])}"
        )
    if bundles.dof < 1:
        return gap._replace(high=1.0)
    above, below = -stdtrit(bundles.dof, [level, own_level * np.exp(-table.log_count) / 2])
    low, high = float((gaps - below * errors).max()), float((gaps + above * errors).max())
    return gap._replace(low=max(gap.low, low), high=min(max(gap.high, high), 1))


class _Bundles:
    """Each sample's rows in independent bundles, with groups kept whole."""

    def __init__(self, design: Design) -> None:
        unit, label, _ = design.units()
        turn = np.where(label, np.cumsum(label == 1), np.cumsum(label == 0)) % _BUNDLES
        self.of_row, self.masses = (turn + _BUNDLES * (label == 1))[unit], design.balanced().masses
        self.counts = np.minimum(np.bincount(label), _BUNDLES)[:, None]
        self.dof = self.counts.min() - 1
        self.weights = self.shares(np.zeros(len(design), np.uint8), 1)
        self.sizes = 1 / np.bincount(design.labels, self.masses**2)[:, None]

    def shares(self, codes: Array, n_codes: int) -> Array:
        """Return the mass of each code in each bundle, as (2, bundles, codes)."""
        cells = self.of_row * n_codes + codes
        return np.bincount(cells, self.masses, 2 * _BUNDLES * n_codes).reshape(2, _BUNDLES, -1)

    def totals(self, by_bundle: Array) -> tuple[Array, Array]:
        """Return each rule's shares of the samples, and the standard error of their difference."""
        shares = by_bundle.sum(axis=1)
        residuals = by_bundle - self.weights * shares[:, None]
        between = np.einsum("sbr,sbr->sr", residuals, residuals) / (1 - 1 / self.counts.clip(2))
        # Agresti and Coull's variance stands in where a rule has too few rows to show its own.
        smoothed = (shares.clip(0, 1) * self.sizes + 2) / (self.sizes + 4)
        binomial = smoothed * (1 - smoothed) / (self.sizes + 4)
        return shares, np.sqrt(np.maximum(between, binomial).sum(axis=0))


class _Bins:
    """A column in a few bins, and its conditions as rows of 0 and 1 over those."""

    def __init__(self, part: Coded, n_bins: int) -> None:
        self.part, self.of_code = part, part.coarse(n_bins)
        self.codes, self.count = recode(part.codes, self.of_code), int(self.of_code.max()) + 1
        n_ordered = 0 if part.levels else int(self.of_code[len(part.counts) - 1]) + 1
        singles = [(k, k + 1) for k in range(n_ordered, self.count)]
        self.spans = [*combinations(range(n_ordered + 1), 2), *singles]
        low, high = np.transpose(self.spans)[..., None]
        self.conditions = ((low <= range(self.count)) & (high > range(self.count))).astype(float)

    def word(self, index: int) -> str:
        """Word one of its conditions."""
        part, (low, high) = self.part, self.of_code.searchsorted(self.spans[index]).tolist()
        if part.levels and high - low > 1:
            return f"{name_of(part)} is rare"
        if part.levels:
            return str(Condition(Category(part), low, high))
        if low == len(part.counts):
            return str(Condition(Missing(part), 0, 1))
        is_all = high - low == len(part.counts)
        return f"{name_of(part)} is present" if is_all else str(Condition(Range(part), low, high))


def _alone(bundles: _Bundles, bins: _Bins) -> _Table:
    shares, part = bundles.shares(bins.codes, bins.count), bins.part
    if not part.levels:
        return _Table(shares @ bins.conditions.T, bins.word, np.log(len(bins.spans)))
    # Of all sets of categories, the widest gap is in those that grew.
    order = np.argsort(-np.diff(shares.sum(axis=1), axis=0)[0], kind="stable")
    names = ["missing" if own is None else level_name(own) for own in part.levels[: bins.count]]
    names[-1] = "a rare one" if bins.count < len(part.levels) else names[-1]
    word = partial(_word_set, name_of(part), [names[k] for k in order])
    return _Table(shares[..., order].cumsum(axis=2), word, bins.count * np.log(2))


def _paired(bundles: _Bundles, a: _Bins, b: _Bins) -> _Table:
    shares = bundles.shares(a.codes * np.uint8(b.count) + b.codes, a.count * b.count)
    shares = a.conditions @ shares.reshape(2, _BUNDLES, a.count, b.count) @ b.conditions.T
    shares = shares.reshape(2, _BUNDLES, -1)

    def word(index: int) -> str:
        first, second = divmod(index, len(b.spans))
        return f"{a.word(first)} and {b.word(second)}"

    return _Table(shares, word, np.log(shares.shape[2]))


def _word_set(column: str, names: list[str], index: int) -> str:
    more = f" or {index - 2} more" if index > 2 else ""
    return f"{column} is {', '.join(names[: min(index + 1, 3)])}{more}"
