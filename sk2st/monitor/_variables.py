"""Each column as variables that fall into bins, with the features of each bin."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from .._types import Array
from ..portfolio._bins import normal_scores, quantile_bins
from ..samples._codecs import Circle, Numbers, Text, retyped
from ..samples._columns import Column, spell_numbers
from ..samples._encoding import Encoding
from ..samples._parsing import as_number, is_missing_mark

_N_COARSE_BINS, _TAIL = 8, 0.03
# Values this close, for their size, may be one value in two precisions.
_ROUNDING = 1e-5


@dataclass(eq=False)
class Variable:
    """The edges of some bins, and functions of the bin. Missing values have the last bin."""

    edges: Array
    #: Each feature's family, and its value in each bin.
    features: list[tuple[str, Array]]
    #: The numbers that stand for it in features of several columns.
    scores: list[Array] = field(default_factory=list)
    #: Whether to watch its share of whole numbers, which defaults and rounding raise.
    has_fractions: bool = False


class NumberVariables:
    """One variable for a column of numbers, or for each component of its vectors."""

    def __init__(self, column: Column, codec: Numbers, in_detail: bool) -> None:
        self.codec = codec
        self.variables = [_binned(values, in_detail) for values in column.components]

    def values(self, column: Column) -> Array:
        """Return values of shape (variables, rows). A word among them counts as missing."""
        return self.codec.aligned(column)


class CategoryVariables:
    """A variable for the category: a frequent one, a rare one or a new one; and those of text."""

    def __init__(self, column: Column, codec: Circle, text: Text | None = None) -> None:
        self.codec, self.text = codec, text
        self.has_numbers = any(as_number(level) is not None for level in column.levels)
        indicators, places = np.eye(len(codec.slots) + 3), np.pad(codec.points, [(0, 0), (0, 2)])
        features = [("shift", own) for own in indicators[:-2]]
        features += [("new value", indicators[-2]), ("missing", indicators[-1])]
        self.variables = [Variable(np.arange(len(indicators) - 2) + 0.5, features, [*places])]
        for values in self.values(column)[1:]:
            binned = _binned(values, in_detail=False)
            self.variables.append(Variable(binned.edges, binned.features[:1]))

    def values(self, column: Column) -> Array:
        """Return values of shape (variables, rows)."""
        spelled = spell_numbers(column)
        levels, slots = self.codec.slots_of(spelled)
        is_new = np.array([level not in self.codec.seen for level in levels])
        is_missing = np.array([level is None or is_missing_mark(level) for level in levels])
        if column.codes is None and spelled.levels and is_new[:-1].all() and not self.has_numbers:
            raise retyped(column, "categories")
        values = np.empty((1 + (len(self.text.parts) if self.text else 0), len(spelled.codes)))
        values[0] = np.where(is_missing, np.nan, slots + is_new)[spelled.codes]
        if self.text:
            self.text.encode(spelled, values[1:])
        return values


class MissingVariables:
    """For a column that is empty, or moves on as a date does: only whether it is missing."""

    def __init__(self) -> None:
        self.variables = [Variable(np.empty(0), [("missing", np.array([0.0, 1.0]))])]

    def values(self, column: Column) -> Array:
        """Return values of shape (1, rows)."""
        return np.where(column.missing, np.nan, 0)[None]


ColumnVariables = NumberVariables | CategoryVariables | MissingVariables


def learn_variables(column: Column, in_detail: bool) -> ColumnVariables:
    """Return the variables of a column, from some of its rows."""
    first, *others = Encoding([column], categories=Circle).codecs[0]
    if isinstance(first, Numbers):
        return NumberVariables(column, first, in_detail)
    assert isinstance(first, Circle)
    return CategoryVariables(column, first, next((c for c in others if isinstance(c, Text)), None))


def _binned(values: Array, in_detail: bool) -> Variable:
    """Bin numbers by their quantiles, with one more bin for what lies well beyond each end."""
    finite = values[np.isfinite(values)]
    finite = finite if len(finite) else np.zeros(1)
    _, counts, gaps = quantile_bins(finite)
    ends = np.array([finite.min(), finite.max()])
    margins = abs(ends - np.quantile(finite, [_TAIL, 1 - _TAIL])) / 2 + _ROUNDING * abs(ends).max()
    # Edges fall at no round share of a gap, so that rounding moves no tied value across one.
    inside = gaps @ [0.5**0.5, 1 - 0.5**0.5]
    edges = np.r_[ends[0] - margins[0], inside, np.nextafter(ends[1] + margins[1], np.inf)]
    inner = normal_scores(counts)[:-1]
    score = np.r_[inner[0] - 1, inner, inner[-1] + 1, 0]
    features = [("shift", score), *_shape_features(score, counts, in_detail)]
    return Variable(edges, features, [score], in_detail and bool((finite % 1).any()))


def _shape_features(score: Array, counts: Array, in_detail: bool) -> Iterator[tuple[str, Array]]:
    bins, rank = np.arange(len(score)), (counts.cumsum() - counts / 2) / counts.sum()
    rank = np.r_[0, rank, 1, np.nan]
    yield "new value", (bins == 0) | (bins == len(counts) + 1)
    yield "missing", np.isnan(rank)
    if len(counts) > 2:
        yield "spread", np.where(np.isnan(rank), 1, score**2)
        yield from (("tail", rank < _TAIL), ("tail", rank > 1 - _TAIL))
    if len(counts) > 2 and in_detail:
        coarse = np.minimum(np.floor(rank * _N_COARSE_BINS), _N_COARSE_BINS - 1)
        yield from (("shape", coarse == k) for k in np.unique(coarse[1:-2]))
