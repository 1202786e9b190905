"""Features of single rows: the portfolio's, learned once and then held fixed."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._compiled import compiled
from .._parallel import blocks
from .._types import Array
from ..portfolio._evidence import by_rank, largest
from ..portfolio._pairs import ColumnPairs, choose_pairs, products
from ..portfolio._structure import Eigenfunctions
from ..portfolio._views import whitening
from ..samples._columns import Column
from ._variables import MissingVariables, learn_variables

#: For each family of features, its weight and the share of that which is bet on a rise.
FAMILIES = {
    "shift": (0.5, 0.5),
    "spread": (0.06, 0.65),
    "shape": (0.03, 0.8),
    "tail": (0.03, 0.85),
    "new value": (0.06, 0.98),
    "missing": (0.04, 0.85),
    "whole": (0.01, 0.9),
    "correlation": (0.08, 0.5),
    "residual": (0.03, 0.5),
    "misfit": (0.03, 0.9),
    "axis": (0.03, 0.5),
    "all one way": (0.07, 0.5),
    "distance": (0.08, 0.7),
    "kernel": (0.02, 0.5),
}
#: Stands for a column where a feature has fewer than two.
NO_COLUMN = -1
#: Features are standardised, and cut off at this many deviations.
BOUND = 4.0
# The most columns that are watched in detail, that predict others, and that are predicted.
_MAX_DETAILED, _MAX_RELATED, _MAX_RELATIONS = 64, 256, 24
_N_FUNCTIONS, _BLOCK_CELLS = 24, 2**18


class Catalogue(NamedTuple):
    """What some features are: each one's family, weight, share for a rise, and columns."""

    family: Array
    weight: Array
    rising: Array
    #: As (2, features).
    columns: Array

    @classmethod
    def of(cls, entries: Sequence[tuple[str, float, int, int]]) -> "Catalogue":
        """Divide the families' weights among entries: a family, a prior and two columns."""
        family, prior, *columns = map(np.array, zip(*entries, strict=True))
        codes = np.unique(family, return_inverse=True)[1]
        weight, rising = np.array([FAMILIES[name] for name in family]).T
        share = prior / np.bincount(codes, prior)[codes]
        return cls(family, weight * share, rising, np.array(columns))

    def with_totals(self, columns: Array, weights: Array) -> "Catalogue":
        """Add features that only rise, each of one column or of none, with a share of all."""
        own = self.weight * (1 - weights.sum()) / self.weight.sum()
        return Catalogue(
            np.append(self.family, ["total"] * len(columns)),
            np.append(own, weights),
            np.append(self.rising, np.ones(len(columns))),
            np.hstack([self.columns, [columns, np.full_like(columns, NO_COLUMN)]]).astype(int),
        )


class Features:
    """Standardised functions of a row: of each column's bins, and of several columns' scores."""

    def __init__(self, columns: Sequence[Column], only_gaps: Container[int]) -> None:
        """Learn from rows in random order. Of some columns, only the gaps are watched."""
        width = sum(1 if c.values is None else len(c.components) for c in columns)
        in_detail = width <= _MAX_DETAILED
        self.readers = [
            MissingVariables() if j in only_gaps else learn_variables(column, in_detail)
            for j, column in enumerate(columns)
        ]
        variables = [variable for reader in self.readers for variable in reader.variables]
        source = np.repeat(range(len(columns)), [len(own.variables) for own in self.readers])
        self.edges = np.concatenate([variable.edges for variable in variables])
        self.bounds = np.cumsum([0, *(len(variable.edges) for variable in variables)])
        values = self.values(columns)
        codes = _find_bins(values, self.edges, self.bounds)

        # In the catalogue's order: features of one variable, whole numbers, then joint ones.
        own = [(k, *feature) for k, v in enumerate(variables) for feature in v.features]
        self.own = _tabulate([(k, table) for k, _, table in own], codes)
        self.fractional = np.flatnonzero([variable.has_fractions for variable in variables])
        named = [(family, source[k]) for k, family, _ in own]
        named += [("whole", j) for j in source[self.fractional]]
        # A column counts alike, however many categories or components it has.
        counts = Counter(named)
        entries = [(family, 1 / counts[family, j], j, NO_COLUMN) for family, j in named]

        scores = [(k, s) for k, v in enumerate(variables) for s in v.scores if np.ptp(s[codes[k]])]
        self.scores, self.joint = _tabulate(scores, codes), None
        if len(scores) > 1:
            self.joint = Joint(_look_up(codes, *self.scores), source[[k for k, _ in scores]])
            entries += self.joint.entries
        self.catalogue = Catalogue.of(entries)

    def values(self, columns: Iterable[Column]) -> Array:
        """Return the variables of some columns, as (variables, rows)."""
        pairs = zip(self.readers, columns, strict=True)
        return np.concatenate([reader.values(column) for reader, column in pairs])

    def __call__(self, values: Array) -> Iterator[Array]:
        """Yield the features of the rows, in blocks of shape (rows, features)."""
        for block in blocks(values.shape[1], 1 + _BLOCK_CELLS // len(self.catalogue.family)):
            own = np.ascontiguousarray(values[:, block])
            codes = _find_bins(own, self.edges, self.bounds)
            parts = [_look_up(codes, *self.own), _are_whole(own, self.fractional)]
            if self.joint:
                parts.append(self.joint(_look_up(codes, *self.scores)))
            yield np.concatenate(parts, axis=1)


class Joint:
    """Features of several columns' normal scores."""

    def __init__(self, scores: Array, sources: Array) -> None:
        indices, strength = choose_pairs(scores, sources)
        self.pairs = *indices, ColumnPairs(scores, indices).halves
        axes, (residuals, related) = whitening(scores), _residuals(scores[:, :_MAX_RELATED])
        residuals = np.pad(residuals, [(0, len(axes) - len(residuals)), (0, 0)])
        self.forms = np.hstack([axes, residuals, np.ones((len(axes), 1))], dtype=np.float32)
        self.n_axes, self.functions = axes.shape[1], Eigenfunctions(scores)
        self.functions.axes = self.functions.axes[:, :_N_FUNCTIONS].copy()

        def of_all(family: str, count: int) -> list[tuple[str, float, int, int]]:
            return [(family, (1 + k) ** -0.5, NO_COLUMN, NO_COLUMN) for k in range(count)]

        pairs = zip(by_rank(strength), *sources[indices], strict=True)
        self.entries: list[Any] = [
            *of_all("axis", self.n_axes),
            *(("residual", 1.0, *sources[pair]) for pair in related),
            *of_all("all one way", 1),
            *(("misfit", 1.0, *sources[pair]) for pair in related),
            *of_all("distance", 2),
            *(("correlation", *pair) for pair in pairs),
            *of_all("kernel", self.functions.axes.shape[1]),
        ]
        features = self._raw(scores)
        self.centre, self.unit = features.mean(axis=0), np.maximum(features.std(axis=0), 1e-4)

    def __call__(self, scores: Array) -> Array:
        """Return standardised features, as (rows, features)."""
        return _standardised(self._raw(scores), self.centre, self.unit)

    def _raw(self, scores: Array) -> Array:
        quadratic = _with_squares(scores @ self.forms, scores, self.n_axes)
        parts = quadratic, products(scores, *self.pairs), self.functions(scores)
        return np.concatenate(parts, axis=1)


def _residuals(scores: Array) -> tuple[Array, Array]:
    """Return the best predicted columns' residuals as linear forms, and their predictors."""
    scores = scores[:, : max(len(scores) // 8, 2)]
    precision = np.linalg.inv(np.cov(scores.T) + 1e-3 * np.eye(scores.shape[1]))
    inflation = precision.diagonal()
    targets = largest(inflation, _MAX_RELATIONS)
    targets = targets[inflation[targets] > 1.5]
    partial = abs(precision - np.diag(inflation)) / np.sqrt(inflation)
    return precision[:, targets], np.column_stack([targets, partial[targets].argmax(axis=1)])


def _tabulate(functions: list[tuple[int, Array]], codes: Array) -> tuple[Array, Array, Array]:
    """Standardise functions of variables' bins; return their variables, offsets and values."""
    tables = [np.empty(0)]
    for k, table in functions:
        seen = table[codes[k]]
        tables.append(np.clip((table - seen.mean()) / max(seen.std(), 1e-6), -BOUND, BOUND))
    offsets = np.cumsum([*map(len, tables)])[:-1]
    return np.array([k for k, _ in functions], int), offsets, np.concatenate(tables, dtype="f4")


@compiled()
def _find_bins(values: Array, edges: Array, bounds: Array) -> Array:
    codes = np.empty(values.shape, np.uint8)
    for k in range(len(values)):
        own = edges[bounds[k] : bounds[k + 1]]
        for i, value in enumerate(values[k]):
            codes[k, i] = np.searchsorted(own, value, "right") if value == value else len(own) + 1
    return codes


@compiled()
def _look_up(codes: Array, variables: Array, offsets: Array, tables: Array) -> Array:
    features = np.empty((codes.shape[1], len(variables)), np.float32)
    for i in range(len(features)):
        for f in range(len(variables)):
            features[i, f] = tables[offsets[f] + codes[variables[f], i]]
    return features


@compiled()
def _are_whole(values: Array, variables: Array) -> Array:
    features = np.empty((values.shape[1], len(variables)), np.float32)
    for f, k in enumerate(variables):
        # In float32, so that the precision in which a batch was stored does not matter.
        for i, value in enumerate(values[k].astype(np.float32)):
            features[i, f] = BOUND * (value == np.rint(value))
    return features


@compiled()
def _with_squares(linear: Array, scores: Array, n_axes: int) -> Array:
    """Add the residuals' squares, and the squared distance along the columns and the axes."""
    width = linear.shape[1]
    features = np.zeros((len(linear), 2 * width - n_axes + 1), np.float32)
    for i, row in enumerate(features):
        row[:width] = linear[i]
        row[width:-2] = linear[i, n_axes:-1] ** 2
        row[-2], row[-1] = (scores[i] ** 2).sum(), (linear[i, :n_axes] ** 2).sum()
    return features


@compiled()
def _standardised(features: Array, centre: Array, unit: Array) -> Array:
    for row in features:
        for f in range(len(row)):
            row[f] = min(max((row[f] - centre[f]) / unit[f], -BOUND), BOUND)
    return features
