"""What changed in one column.

Each way to describe it accounts for some bits of the divergence, and pays for how many ways there
are of its kind. The best is taken, and then the best among the rows that it leaves.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .._text import quoted
from .._types import Array
from ..portfolio._bins import Coded
from ..portfolio._views import Views
from ..rules._variables import (
    MIN_ROWS,
    Category,
    Condition,
    Missing,
    Range,
    Round,
    Spike,
    Variable,
    cell,
)
from ..samples._columns import Column
from ._shares import Weighing, arrow, bits_of, bits_told

# A further change needs this χ², and this share of the first one's bits.
_LEAST_CHI2, _LEAST_SHARE, _MOST_CHANGES = 15, 0.1, 3
# A range of more of the pooled rows is better described as a move of the whole column.
_WIDEST_RANGE = 0.25
# An offset or a factor leaves at most this much of the distance between the deciles.
_MOST_MISFIT = 0.3
_PLAINNESS = {Spike: 1.05, Range: 0.85, Round: 0.75}
_OF_TEXT = {
    "length": ("shorter text", "longer text"),
    "number": ("its {} is lower", "its {} is higher"),
    "words": ("other words", "other words"),
}


class Change(NamedTuple):
    """Something that differs, in words."""

    text: str
    bits: float
    #: The rows that it speaks of, unless that is all of them.
    rows: Array | None = None


class _Option(NamedTuple):
    bits: float
    #: How many descriptions it is the best of.
    n_tried: float
    #: Returns its text and its rows.
    word: Callable[[], tuple[str, Array | None]]
    #: Of descriptions with nearly the same bits, the plainer is taken.
    plainness: float = 1
    #: Whether it is one side of a wider change, whose other sides need no telling.
    is_partial: bool = False


def column_divergence(weighing: Weighing, variables: Sequence[Variable]) -> float:
    """Return the Jensen-Shannon divergence of a column's most changed part, in bits."""
    n_bins, found = int(np.clip(weighing.sizes.min() // 20, 2, 16)), [0.0]
    for variable in variables:
        shares = weighing.shares(variable.codes, variable.n_codes)
        if isinstance(variable, Range):
            # The best threshold pays for its choice.
            paid = min(_LEAST_CHI2 * weighing.chance, 0.9)
            found.append((bits_of(shares.cumsum(axis=1)).max() - paid) / (1 - paid))
            # Edges are even in both samples together, and missing values stay apart.
            pooled = abs(shares[:, :-1]).mean(axis=0)
            bins = ((pooled.cumsum() - pooled / 2) / pooled.sum() * n_bins).astype(int)
            bins = np.append(bins if len(bins) > n_bins else range(len(bins)), n_bins + 1)
            shares = np.array([np.bincount(bins, own) for own in shares])
        found.append(weighing.divergence(shares))
    return max(found)


def column_changes(
    weighing: Weighing, variables: Sequence[Variable], views: Views, position: int
) -> list[Change]:
    """Describe how one column differs from X to Y, most important first."""
    changes: list[Change] = []
    masses, is_text = weighing.masses, views.columns[position].values is None
    while len(changes) < _MOST_CHANGES:
        left = _Left(weighing, masses, is_first=not changes)
        options = [*left.options(variables), *(left.of_text(views, position) if is_text else ())]
        scores = [o.plainness * o.bits / weighing.chance - 2 * np.log(o.n_tried) for o in options]
        if not options:
            break
        best = options[np.argmax(scores)]
        bits = best.bits * left.totals.min()
        if changes and (max(scores) < _LEAST_CHI2 or bits < _LEAST_SHARE * changes[0].bits):
            break
        text, rows = best.word()
        changes.append(Change(text, bits, rows))
        if rows is None or best.is_partial:
            # Whatever moved as a whole, its missing values are another matter.
            variables, is_text = [own for own in variables if isinstance(own, Missing)], False
        elif weighing.sums(1, masses := masses * ~rows).min() < 0.02:
            break
    return changes


def text_lengths(column: Column) -> Array:
    """Return the characters in each cell of text, and NaN where it is missing."""
    return np.array([*map(len, column.levels), np.nan])[column.codes]


class _Left:
    """The rows that no change has described yet, and the ways to describe them."""

    def __init__(self, weighing: Weighing, masses: Array, is_first: bool) -> None:
        self.weighing, self.masses, self.is_first = weighing, masses, is_first
        self.totals = weighing.sums(1, masses)

    def options(self, variables: Sequence[Variable]) -> Iterator[_Option]:
        """Yield the best description of each kind that a column's variables offer."""
        moves: dict[Coded, float] = {}
        for variable in variables:
            shares = self.weighing.shares(variable.codes, variable.n_codes, self.masses)
            shares /= self.totals[:, None]
            spans, picked = variable.spans, variable.totals(shares)
            # Of two sides of one coin, the one that grew is named.
            bits = bits_of(picked) * (1 + 1e-9 * (picked[1] > picked[0]))
            if isinstance(variable, Range):
                is_narrow = (picked.mean(axis=0) <= _WIDEST_RANGE) & self.is_first
                bits *= is_narrow | _is_one_value(variable)
            if len(spans):
                best = Condition(variable, *spans[bits.argmax()].tolist())
                word = partial(self._word_condition, best)
                is_range = (
                    isinstance(variable, Range) and not _is_one_value(variable)[bits.argmax()]
                )
                plainness = _PLAINNESS.get(type(variable), 1)
                yield _Option(bits.max(), len(spans), word, plainness, is_range)
            if isinstance(variable, Category):
                yield from self._unseen(variable)
                # One category that is half of the story is the better account.
                if len(spans) > 3:
                    overall = self.weighing.divergence(shares)
                    yield _Option(overall, 1, partial(self._word_mix, best), 0.5)
            elif isinstance(variable, Range) and variable.n_codes > 3:
                yield from (own := [*self._moves(variable, shares[:, :-1])])
                yield from self._beyond(variable)
                moves[variable.part] = max((option.bits for option in own), default=0)
            # A new unit or origin moves every range, spike and round number with it.
            is_wide = len(spans) and picked[:, bits.argmax()].max() > _WIDEST_RANGE
            has_moved = moves.get(variable.part, 0) > _LEAST_CHI2 * self.weighing.chance
            if has_moved and (is_wide or isinstance(variable, Range)):
                yield from self._transform(variable, max(bits.max(), moves[variable.part]))

    def of_text(self, views: Views, position: int) -> Iterator[_Option]:
        """Yield how the length, the characters or the words of free text moved."""
        outputs = views.numbers(position)
        for output in outputs:
            means = self.weighing.sums(views.scores[:, output], self.masses) / self.totals
            part, gap = views.parts[output], means[1] - means[0]
            words = _OF_TEXT.get(part.partition(" ")[0], ("fewer {}", "more {}"))
            text = words[int(gap > 0)].format(part)
            if part == "length":
                lengths = text_lengths(views.columns[position])
                text += ", mean length {:.3g} -> {:.3g}".format(*self._means(lengths))
            yield _Option(bits_told(gap**2 / 4), len(outputs), partial(_whole, text))

    def _means(self, values: Array) -> Array:
        known = ~np.isnan(values)
        return self.weighing.sums(np.where(known, values, 0)) / self.weighing.sums(known).clip(1e-9)

    def _moves(self, variable: Range, shares: Array) -> Iterator[_Option]:
        present = shares.sum(axis=1, keepdims=True)
        if present.min() <= 0:
            return
        shares = shares / present
        pooled = abs(shares).mean(axis=0) / abs(shares).mean(axis=0).sum()
        scores = ndtri((pooled.cumsum() - pooled / 2).clip(1e-9, 1 - 1e-9))
        centred = scores - pooled @ scores
        for feature, word in (scores, self._word_shift), (abs(centred), self._word_spread):
            deviation = np.sqrt(pooled @ (feature - pooled @ feature) ** 2)
            gap = (shares[1] - shares[0]) @ feature / max(deviation, 1e-9)
            bits = bits_told(gap**2 / 4) * present.min()
            yield _Option(bits, 1, partial(word, variable, gap > 0))

    def _transform(self, variable: Variable, bits: float) -> Iterator[_Option]:
        """Yield the factor or the offset that takes X's deciles to Y's, if one does."""
        column = variable.part.column
        x, y = self.weighing.quantiles(variable.part.values, np.arange(1, 10) / 10, self.masses)
        if column.kind != "number" or not (np.isfinite([x, y]).all() and x.any()):
            return
        offset, (factor, mirror) = np.mean(y - x), [x @ own / (x @ x) for own in (y, y[::-1])]
        # Signs do get flipped, but seldom together with a change of unit.
        factor, mirror = abs(factor), np.clip(mirror, -1.25, -0.8)
        misfits = abs(np.array([x + offset, factor * x, mirror * x[::-1]]) - y).sum(axis=1)
        # An offset is the plainer account, and a factor must fit clearly better.
        best = np.argmin(misfits * [1, 1.5, 2])
        # It must give Y's shape too, or a factor near 0 would fit any collapse.
        if misfits[best] < _MOST_MISFIT * min(abs(y - x).sum(), 2 * abs(y - y[4]).sum()):
            text = f"{'higher' if offset > 0 else 'lower'} by about {_rounded(abs(offset))}"
            if best and not column.origin:
                text = f"multiplied by about {_rounded(factor if best == 1 else mirror, 1)}"
            if x[4] != y[4]:
                text += f", median {' -> '.join(_distinct(column, np.array([x[4], y[4]])))}"
            yield _Option(bits, 1, partial(_whole, _component(variable) + text), 1.01)

    def _beyond(self, variable: Range) -> Iterator[_Option]:
        """Yield the values of each sample that lie outside the other's range."""
        values, labels = variable.part.values, self.weighing.labels
        for label, verb in (0, "new values"), (1, "no more values"):
            others = values[(labels == label) & (self.weighing.masses != 0)]
            for limit, compare, side in (np.fmin, np.less, "below"), (np.fmax, np.greater, "above"):
                end = limit.reduce(others)
                shares = self.weighing.sums(rows := compare(values, end), self.masses) / self.totals
                if 0 < shares.max() < 0.9:
                    text = f"{verb} {side} {_distinct(variable.part.column, np.r_[end])[0]}"
                    word = partial(self._word_rows, _component(variable) + text, rows)
                    yield _Option(float(bits_of(shares)), 40, word, 0.9)

    def _unseen(self, variable: Category) -> Iterator[_Option]:
        """Yield the categories that one sample has, and the other lacks."""
        part = variable.part
        shares = self.weighing.shares(part.codes, len(part.counts), self.masses)
        shares = shares / self.totals[:, None] * [level is not None for level in part.levels]
        counts = self.weighing.shares(part.codes, len(part.counts), self.masses != 0)
        for label, adjective in (1, "new"), (0, "vanished"):
            only = (shares[label] != 0) & (shares[1 - label] == 0)
            # By chance, a sample misses about the share that its single rows have (Good-Turing).
            found = np.array([shares[1 - label] @ (counts[1 - label] == 1), shares[label] @ only])
            named = np.flatnonzero(only & (part.counts >= MIN_ROWS))
            if found[1] <= found[0]:
                continue
            only = only if len(named) != 1 else np.arange(len(only)) == named
            first = quoted(level := part.levels[only.argmax()])
            text = f"{adjective} category {first}" if level else "empty text"
            if only.sum() > 1:
                text = f"{only.sum():,} {adjective} categories, such as {first}"
            word = partial(self._word_rows, text, only[part.codes])
            yield _Option(float(bits_of(found)), 1, word, 1.05)

    def _word_rows(self, text: str, rows: Array) -> tuple[str, Array]:
        rows = rows & (self.masses != 0)
        return f"{text}: {arrow(self.weighing.sums(rows))}", rows

    def _word_condition(self, condition: Condition) -> tuple[str, Array]:
        (variable, low, _), rows = condition, condition.holds()
        text = str(condition).removeprefix(f"{variable.name} is ")
        values = None if isinstance(variable, Category | Missing) else variable.part.values[rows]
        if values is not None and values.min() == values.max():
            before, after = self.weighing.sums(rows)
            if np.isinf(values[0]):
                text = f"infinite ({text})"
            elif variable.part.column.kind != "boolean":
                is_spike = after > 2 * before and len(variable.part.counts) > 8
                text = f"a spike at {text}" if is_spike else f"the value {text}"
        elif text.startswith(f"{variable.name} "):
            text = f"{'upper' if low else 'lower'} tail, {text}"
        return self._word_rows(_component(variable) + text, rows)

    def _word_mix(self, most: Condition) -> tuple[str, None]:
        count = len(most.variable.part.counts)
        return (
            f"another mix of {count:,} categories, above all {self._word_condition(most)[0]}",
            None,
        )

    def _word_shift(self, variable: Range, is_up: bool) -> tuple[str, None]:
        column, values = variable.part.column, variable.part.values
        x, y = quantiles = self.weighing.quantiles(values, [0.5, 0.1, 0.9], self.masses)
        text = _component(variable) + ("higher" if is_up else "lower")
        with np.errstate(invalid="ignore"):
            moved = (y - x) * (1 if is_up else -1)
        # Where the median stayed or went the other way, an end of the column moved.
        shown = 0 if moved[0] > 0 else int(np.argmax(np.nan_to_num(moved)))
        if moved[shown] > 0:
            name = ("median", "10th percentile", "90th percentile")[shown]
            text += f", {name} {' -> '.join(_distinct(column, quantiles[:, shown]))}"
        return text, None

    def _word_spread(self, variable: Range, is_up: bool) -> tuple[str, None]:
        ends = self.weighing.quantiles(variable.part.values, [0.1, 0.9], self.masses)
        text = _component(variable) + ("wider" if is_up else "narrower")
        if np.isfinite(ends).all() and np.diff(np.diff(ends)[:, 0]) * (1 if is_up else -1) > 0:
            low, high, *after = _distinct(variable.part.column, ends.ravel())
            text += f", middle 80% {low} to {high} -> {' to '.join(after)}"
        return text, None


def _is_one_value(variable: Variable) -> Array:
    """Mark the spans that hold one value alone."""
    part, (low, high) = variable.part, variable.spans.T
    ends = np.r_[np.nanmin(part.values), part.edges.ravel(), np.nanmax(part.values)]
    return ends[2 * low] == ends[2 * high - 1]


def _rounded(value: float, plain: float = 0) -> str:
    """Write a number with two digits of its distance from a plain one."""
    size = min(abs(value), abs(value - plain)) or 1
    return f"{round(value, 1 - int(np.floor(np.log10(size)))):.12g}"


def _whole(text: str) -> tuple[str, None]:
    return text, None


def _component(variable: Variable) -> str:
    return "" if variable.part.component is None else f"[{variable.part.component}] "


def _distinct(column: Column, values: Array) -> list[str]:
    """Write some values with as few digits as tell them apart."""
    if column.kind not in ("number", "vector") or column.origin:
        return [cell(column, value) for value in values]
    count = len(set(values))
    digits = next(n for n in range(4, 18) if len({f"{v:.{n}g}" for v in values}) == count)
    return [f"{float(f'{value:.{digits}g}'):.{max(digits, 9)}g}" for value in values]
