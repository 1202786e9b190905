"""What a condition can speak of. A variable codes the rows, and a condition is a span of codes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from .._compiled import compiled
from .._text import level_name, printable
from .._types import Array
from ..portfolio._bins import Coded, coded
from ..portfolio._evidence import largest
from ..samples import Rows
from ..samples._columns import Column

#: No rule picks out fewer rows.
MIN_ROWS = 3
_MAX_SPIKES, _MAX_COMBINED_LEVELS = 32, 24
_WHOLE_TIMES = {1e3: "milliseconds", 1e6: "seconds", 6e7: "minutes", 3.6e9: "hours", 864e8: "days"}


class Variable(ABC):
    """Codes for the rows, and the spans ``low <= code < high`` that are worth testing."""

    #: The kind of rule that its conditions make on their own.
    family: ClassVar[str]
    #: Of rules that are all as significant as can be told, a less plain one must be stronger.
    plainness: ClassVar[float] = 0.95
    #: The other columns that it is judged by.
    others: Sequence[Coded] = ()

    def __init__(self, part: Coded, codes: Array, n_codes: int, spans: Array) -> None:
        self.part, self.codes, self.n_codes, self.spans = part, codes, n_codes, spans

    @property
    def name(self) -> str:
        """What the user calls its column."""
        return name_of(self.part)

    def broad(self, detail: int) -> Array:
        """Return the spans that join other conditions: few at detail 0, and most at 2."""
        return each(0)

    def totals(self, by_code: Array, spans: Array | None = None) -> Array:
        """Sum the last axis, which has an amount for each code, over some spans or its own."""
        low, high = (self.spans if spans is None else spans).T
        below = np.concatenate([0 * by_code[..., :1], by_code.cumsum(axis=-1)], axis=-1)
        return below[..., high] - below[..., low]

    @abstractmethod
    def text(self, low: int, high: int) -> str:
        """Word a condition."""


class Condition(NamedTuple):
    """The rows whose code lies in a span."""

    variable: Variable
    low: int
    high: int

    def holds(self, n_rows: int | None = None) -> Array:
        """Mark its rows, among all or the first few."""
        codes = self.variable.codes[:n_rows]
        return (codes >= self.low) & (codes < self.high)

    def __str__(self) -> str:
        return self.variable.text(self.low, self.high)


class Range(Variable):
    """Ranges of a number's quantiles."""

    family = "range"

    def __init__(self, part: Coded) -> None:
        super().__init__(part, part.codes, len(part.counts) + 1, ranges(len(part.counts)))

    def broad(self, detail: int) -> Array:
        return tails(self.part.counts, [1 / 4, 1 / 2, 1 / 16][: detail + 1])

    def text(self, low: int, high: int) -> str:
        part = self.part
        inside = part.values[Condition(self, low, high).holds()]
        if inside.min() == inside.max():
            return f"{self.name} is {cell(part.column, inside[0])}"
        start = _edge(part, *part.edges[low - 1]) if low else None
        stop = _edge(part, *part.edges[high - 1]) if high < len(part.counts) else None
        if start and stop:
            return f"{start} <= {self.name} < {stop}"
        return f"{self.name} >= {start}" if start else f"{self.name} < {stop}"


class Category(Variable):
    """Each category that repeats."""

    family = "category"

    def __init__(self, part: Coded) -> None:
        codes, count = part.frequent(MIN_ROWS)
        super().__init__(part, codes, count + 1, each(count))

    def broad(self, detail: int) -> Array:
        common = np.count_nonzero(self.part.counts >= len(self.codes) / 200)
        return self.spans[: min(common, _MAX_COMBINED_LEVELS)]

    def text(self, low: int, high: int) -> str:
        if (level := self.part.levels[low]) is not None:
            return f"{self.name} is {level_name(level)}"
        return f"{self.name} is {'missing' if self.part.column.values is None else 'no word'}"


class Missing(Variable):
    """The rows without a number."""

    family = "category"

    def __init__(self, part: Coded) -> None:
        super().__init__(part, (part.codes < len(part.counts)).view(np.uint8), 2, each(1))

    def broad(self, detail: int) -> Array:
        return self.spans

    def text(self, low: int, high: int) -> str:
        return f"{self.name} is {'missing' if self.part.column.codes is None else 'no number'}"


class Spike(Variable):
    """Numbers that repeat far more often than their neighbours do."""

    family = "exact value"

    def __init__(self, part: Coded, values: Array) -> None:
        self.values = values
        codes = (pd.Index(values).get_indexer(part.values) % (len(values) + 1)).astype(np.uint8)
        super().__init__(part, codes, len(values) + 1, each(len(values)))

    def text(self, low: int, high: int) -> str:
        return f"{self.name} is {cell(self.part.column, self.values[low])}"


class Round(Variable):
    """Multiples of each of some steps, each of which divides the next."""

    family, plainness = "exact value", 0.8

    def __init__(self, part: Coded, steps: Array, codes: Array) -> None:
        self.steps, counts = steps, np.bincount(codes, minlength=len(steps) + 1)
        multiples = counts[::-1].cumsum()[::-1]
        is_new = (multiples[1:] >= MIN_ROWS) & (counts[1:] > 0)
        # Coarsest first, since of equally strong rules the first is listed.
        lows = np.flatnonzero(is_new & (multiples[1:] < part.counts.sum()))[::-1] + 1
        spans = np.column_stack([lows, np.full_like(lows, len(counts))])
        super().__init__(part, codes, len(counts), spans)

    def text(self, low: int, high: int) -> str:
        step, inside = self.steps[low - 1], self.part.values[self.codes >= low]
        # Zero is a multiple of every step.
        if inside.min() == inside.max():
            return f"{self.name} is {cell(self.part.column, inside[0])}"
        if self.part.column.kind in ("date", "duration"):
            return f"{self.name} is in whole {_WHOLE_TIMES[step]}"
        return f"{self.name} is a multiple of {step:g}"


def column_variables(rows: Rows) -> list[Variable]:
    """Return the variables that speak of one column alone."""
    return [variable for part in rows.shared(coded) for variable in _variables_of(part)]


def by_column(rows: Rows) -> list[list[Variable]]:
    """Return the same for each column in turn."""
    variables: list[list[Variable]] = [[] for _ in rows.columns]
    for variable in rows.shared(column_variables):
        variables[variable.part.source].append(variable)
    return variables


def _variables_of(part: Coded) -> Iterator[Variable]:
    if part.levels:
        yield Category(part)
        return
    if part.counts.sum() < len(part.codes):
        yield Missing(part)
    if len(part.counts) == 1:
        return
    yield Range(part)
    distinct, counts = _runs(np.sort(part.values)[: part.counts.sum()])
    # With so few values, each is a range of its own.
    if len(distinct) <= len(part.counts):
        return
    if counts.max() >= MIN_ROWS and len(spikes := _spikes(counts)):
        yield Spike(part, distinct[spikes])
    steps, tolerance, origin = _steps(part, distinct)
    if (codes := _roundness(part.values, origin, steps, tolerance)).any():
        yield Round(part, steps, codes)


def name_of(part: Coded) -> str:
    """Name a column, or a component of its vectors."""
    column = part.column
    is_position = isinstance(column.name, int) and column.name == part.source
    name = f"x{column.name}" if is_position else printable(column.name)
    return name if part.component is None else f"{name}[{part.component}]"


def columns_of(rule: Sequence[Condition]) -> tuple[Any, ...]:
    """Return the names of the columns that some conditions speak of."""
    parts = (part for own, _, _ in rule for part in (own.part, *own.others))
    return tuple(dict.fromkeys(part.column.name for part in parts))


def each(count: int) -> Array:
    """Return the spans of single codes."""
    return np.arange(count)[:, None] + np.arange(2)


def tails(counts: Array, shares: list[float]) -> Array:
    """Return the spans at both ends of some bins that come closest to given shares of the rows."""
    if len(counts) < 2:
        return each(0)
    below = counts.cumsum()[:-1] / counts.sum()
    low, high = (
        abs(np.subtract.outer(shares, side)).argmin(axis=1) + 1 for side in (below, 1 - below)
    )
    return np.array(sorted({(0, k) for k in low} | {(k, len(counts)) for k in high}))


@cache
def ranges(n_bins: int) -> Array:
    """Return intervals of all widths, of which the wider start less often, and all tails."""
    spans = {
        (start, start + width)
        for width in (1, 2, 3, 4, 6, 9, 14, 20, 30, 45, 64)
        if width == 1 or 2 * width <= n_bins
        for start in {*range(0, n_bins - width, max(1, width // 2)), n_bins - width}
    }
    ends = {*range(1, n_bins // 8), *range(1, n_bins // 2 + 1, n_bins // 32 + 1)}
    return np.array(sorted(spans | {(0, k) for k in ends} | {(n_bins - k, n_bins) for k in ends}))


@compiled()
def _runs(ordered: Array) -> tuple[Array, Array]:
    """Return the distinct values, written over the sorted ones, and how often each occurs."""
    counts, last = np.zeros(len(ordered), np.int32), 0
    for value in ordered:
        last += value != ordered[last]
        ordered[last] = value
        counts[last] += 1
    return ordered[: last + 1], counts[: last + 1]


def _spikes(counts: Array) -> Array:
    """Return which of the distinct values stand out most from the six beside them."""
    repeated = np.flatnonzero(counts >= MIN_ROWS)
    beside = np.clip(repeated[:, None] + np.array([-3, -2, -1, 1, 2, 3]), 0, len(counts) - 1)
    # The lower of the middle two, since at an end a value is its own neighbour.
    usual = np.sort(counts[beside], axis=1)[:, 2]
    excess = np.sqrt(counts[repeated]) - np.sqrt(usual)
    kept = largest(excess, _MAX_SPIKES)
    return repeated[kept[excess[kept] > 0.7]]


def _steps(part: Coded, distinct: Array) -> tuple[Array, float, float]:
    """Return round steps, the relative error that a multiple may have, and the values' origin."""
    column, some = part.column, distinct[:: len(distinct) // 256 + 1]
    if column.kind in ("date", "duration"):
        return np.array([*_WHOLE_TIMES]), 0, column.origin % (864 * 10**8)
    if (np.rint(some) == some).all():
        return 10.0 ** np.arange(1, 8), 0, column.origin % 10**7
    # Finer steps would tell float32 from float64, or one file format from another.
    sizes = abs(some[np.isfinite(some) & (some != 0)])
    finest = math.ceil(math.log10(np.sort(sizes)[len(sizes) // 2]) - 5)
    return 10.0 ** np.arange(finest, finest + 7), 2.5e-7, 0


@compiled(error_model="numpy")
def _roundness(values: Array, origin: float, steps: Array, tolerance: float) -> Array:
    """Count the steps that divide each value."""
    codes = np.zeros(len(values), np.uint8)
    for i in range(len(values)):
        for step in steps:
            ratio = (values[i] + origin) / step
            if not abs(ratio - np.rint(ratio)) <= tolerance * abs(ratio):
                break
            codes[i] += 1
    return codes


def _edge(part: Coded, below: float, above: float) -> str:
    """Return a short number that exceeds one value and is at most the next."""
    if part.column.kind == "number" and not part.column.origin and np.isfinite(above):
        coarsest = math.ceil(math.log10(max(abs(above), 1e-300)))
        for digits in range(-coarsest, 17 - coarsest):
            for short in round(above, digits), round(above - 0.5 * 10.0**-digits, digits):
                if below < short <= above:
                    return cell(part.column, short)
    return cell(part.column, above)


def cell(column: Column, value: float) -> str:
    """Write one of a column's values as the user would."""
    if column.kind == "boolean":
        return str(bool(value))
    if column.kind in ("date", "duration"):
        time = pd.Index(column.cells(np.array([value])))[0]
        time = time.tz_localize("UTC").tz_convert(column.zone) if column.zone else time
        return str(time).removesuffix(" 00:00:00")
    if column.origin or (value.is_integer() and abs(value) < 1e15):
        return str(int(value) + column.origin)
    with np.errstate(over="ignore"):
        return str(np.float32(value)) if np.float32(value) == value else repr(float(value))
