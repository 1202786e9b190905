"""Lists of rules that are evaluated together, chosen without the labels."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

import numpy as np

from .._compiled import compiled
from .._types import Array
from ..portfolio._evidence import largest
from ..portfolio._sums import CHUNK, CHUNK_ROWS, Batch
from ._variables import Condition, Variable, each

#: For rules of two conditions and of three: the most conditions, the most rules (in all and for
#: each row), and the fewest rows that one picks out.
_LIMITS = {2: (256, 16_384, 4, 8), 3: (96, 65_536, 8, 16)}
_SCREENED_WORDS, _MAX_SCREENED = 128, 1024


class Candidates(ABC):
    """Some rules of one family."""

    family: str
    #: How much each rule counts, beside the others of its family.
    prior: Array
    #: A number for each rule, which is equal for rules on the same variables.
    subjects: Array

    @abstractmethod
    def chi2(self, batch: Batch) -> Iterator[Array]:
        """Yield the χ² of the next few rules, as (B, rules)."""

    @abstractmethod
    def rule(self, index: int) -> list[Condition]:
        """Return the conditions of one rule."""


class Singles(Candidates):
    """The conditions of variables that have the same spans, each on its own."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables, first = variables, variables[0]
        self.family, self.spans, self.n_codes = first.family, first.spans, first.n_codes
        count = len(self.spans)
        # Between counting each variable alike and each rule alike.
        self.prior = np.full(len(variables) * count, count**-0.5)
        self.subjects = np.arange(len(variables)).repeat(count)

    def chi2(self, batch: Batch) -> Iterator[Array]:
        (low, high), codes, basis = self.spans.T, np.arange(self.n_codes)[:, None], None
        if not np.array_equal(self.spans, each(len(low))):
            basis = ((low <= codes) & (codes < high)).astype(float)
        for chunk in batch.chunks(len(self.variables), len(low)):
            codes = np.array([variable.codes for variable in self.variables[chunk]])
            yield batch.bins(codes, self.n_codes, basis)[..., : len(low)].reshape(batch.count, -1)

    def rule(self, index: int) -> list[Condition]:
        variable, span = divmod(index, len(self.spans))
        return [Condition(self.variables[variable], *self.spans[span].tolist())]


class Joined(Candidates):
    """Rules of several conditions, whose rows are found from each condition's bits."""

    def __init__(self, family: str, conditions: list[Condition], rules: Array) -> None:
        """``rules`` has three positions in ``conditions`` for each rule; two may be the same."""
        self.family, self.conditions, self.rules = family, conditions, rules
        self.prior = np.ones(len(rules))
        sources = np.array([condition.variable.part.source for condition in conditions], int)
        self.subjects = np.sort(sources[rules]) @ (sources.max(initial=0) + 1) ** np.arange(3)

    def chi2(self, batch: Batch) -> Iterator[Array]:
        bits = as_bits(self.conditions, batch.pool.n_rows)
        sizes = count_rows(bits, self.rules)
        load = np.cumsum(np.maximum(sizes, CHUNK_ROWS // CHUNK)) // CHUNK_ROWS
        starts = np.flatnonzero(np.diff(load, prepend=-1, append=-1))
        for start, stop in pairwise(starts):
            bounds = np.append(0, np.cumsum(sizes[start:stop]))
            yield batch.sets(bounds, _list_rows(bits, self.rules[start:stop], bounds[-1]))

    def rule(self, index: int) -> list[Condition]:
        conditions = (self.conditions[k] for k in set(self.rules[index].tolist()))
        return sorted(conditions, key=lambda condition: condition.variable.part.source)


def singles(variables: list[Variable]) -> list[Singles]:
    """Return the rules of one condition."""
    alike = defaultdict(list)
    for variable in variables:
        if len(variable.spans):
            alike[variable.family, variable.n_codes, variable.spans.tobytes()].append(variable)
    return [*map(Singles, alike.values())]


def combined(variables: list[Variable], n_rows: int, length: int) -> Joined:
    """Return the rules of two or of three conditions, each on a column of its own.

    Of too many, those are kept whose pooled counts stray most from independence.
    """
    most_conditions, most, for_each_row, least = _LIMITS[length]
    for detail in [2] if length == 2 else [1, 0]:
        broad = (Condition(own, *span) for own in variables for span in own.broad(detail).tolist())
        screened = [*islice(broad, min(_MAX_SCREENED, most_conditions + n_rows // 4))]
        if len(screened) <= min(most_conditions, n_rows // 32):
            break
    conditions = _most_dependent(screened, most_conditions, n_rows)
    head = as_bits(conditions, min(n_rows, 64 * _SCREENED_WORDS))
    rules = _all_rules(conditions, length)
    seen = count_rows(head, rules)
    # Rules that the first rows show to be nearly empty are not counted further.
    is_open = seen >= least * min(64 * _SCREENED_WORDS / n_rows, 1) ** 0.5
    rules, surprise = rules[is_open], _surprise(head, rules[is_open], seen[is_open], n_rows, length)
    rules = rules[np.sort(largest(surprise, min(most, for_each_row * n_rows)))]
    family = "two conditions" if length == 2 else "three conditions"
    return Joined(family, conditions, rules)


def as_bits(conditions: Sequence[Condition], n_rows: int) -> Array:
    """Return which of the first rows meet each condition, 64 to a word."""
    bits = np.zeros((len(conditions), -(-n_rows // 64) * 8), np.uint8)
    for own, condition in zip(bits, conditions, strict=True):
        own[: -(-n_rows // 8)] = np.packbits(condition.holds(n_rows), bitorder="little")
    return bits.view("<u8")


def _all_rules(conditions: list[Condition], length: int) -> Array:
    """Return every choice of conditions on different columns, with at most one relation."""
    sources = np.array([condition.variable.part.source for condition in conditions])
    is_relation = np.array([c.variable.family == "relation" for c in conditions], bool)
    allowed = np.triu(sources[:, None] != sources) & ~np.outer(is_relation, is_relation)
    if length == 2:
        return np.argwhere(allowed)[:, [0, 1, 1]]
    return np.argwhere(allowed[:, :, None] & allowed[:, None] & allowed)


def _most_dependent(conditions: list[Condition], most: int, n_rows: int) -> list[Condition]:
    if len(conditions) <= most:
        return conditions
    n_rows = min(n_rows, 64 * _SCREENED_WORDS)
    bits, pairs = as_bits(conditions, n_rows), _all_rules(conditions, 2)
    surprise, interest = (
        _surprise(bits, pairs, count_rows(bits, pairs), n_rows, 2),
        np.zeros(len(bits)),
    )
    for side in pairs.T[:2]:
        np.maximum.at(interest, side, surprise)
    return [conditions[k] for k in np.sort(largest(interest, most))]


def _surprise(bits: Array, rules: Array, counts: Array, n_rows: int, length: int) -> Array:
    n_rows = min(n_rows, 64 * bits.shape[1])
    shares = np.bitwise_count(bits).sum(axis=1) / n_rows
    return abs(np.sqrt(counts) - np.sqrt(n_rows * shares[rules[:, :length]].prod(axis=1)))


@compiled(inline="always")
def _count_bits(word: np.uint64) -> np.uint64:
    """Count the ones, in a form that compilers turn into one instruction."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@compiled()
def count_rows(bits: Array, rules: Array) -> Array:
    """Return the number of rows that each rule picks out."""
    counts = np.empty(len(rules), np.int64)
    for r in range(len(rules)):
        a, b, c, count = bits[rules[r, 0]], bits[rules[r, 1]], bits[rules[r, 2]], np.uint64(0)
        for w in range(len(a)):
            count += _count_bits(a[w] & b[w] & c[w])
        counts[r] = count
    return counts


@compiled()
def _list_rows(bits: Array, rules: Array, total: int) -> Array:
    rows, at, one = np.empty(total + 4, np.int32), np.uint64(0), np.uint64(1)
    for r in range(len(rules)):
        a, b, c = bits[rules[r, 0]], bits[rules[r, 1]], bits[rules[r, 2]]
        for w in range(len(a)):
            word, place = a[w] & b[w] & c[w], at
            at += _count_bits(word)
            # Four at a time, needed or not, since a mispredicted branch costs more.
            while True:
                for _ in range(4):
                    rows[place] = 64 * w + np.int64(_count_bits(~word & (word - one)))
                    word, place = word & (word - one), place + one
                if not word:
                    break
    return rows[:total]
