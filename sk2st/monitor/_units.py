"""What is bet on: each row, or each period as a whole."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np

from .._compiled import compiled
from .._types import Array
from ._bets import Bets
from ._features import BOUND, NO_COLUMN, Catalogue, Features

# The families in which a small change of many features is looked for.
_DIFFUSE = "shift", "axis", "spread", "correlation", "kernel"


class Units(Protocol):
    """Turns the rows of an update into the features of exchangeable units."""

    catalogue: Catalogue
    bets: Bets
    #: The ``pending`` of a stream without rows.
    nothing: Array

    def __call__(self, values: Array, pending: Array) -> Iterator[Array]:
        """Yield features of shape (units, features), and keep unfinished units in ``pending``."""


class RowUnits:
    """Each row is a unit, and so are blocks of rows, whose means show a change of many features."""

    #: A gross change is soon found at any weight, so moderate stakes get most. The lowest serve
    #: large batches.
    STAKES = 0.06, 0.2, 0.48, 0.14, 0.06, 0.03, 0.02, 0.01
    BLOCKS_WEIGHT, LEAST_BLOCKS = 0.08, 12

    def __init__(self, features: Features, training: Array, n_calibrating: int) -> None:
        self.features, family = features, features.catalogue.family
        sets = [own for name in _DIFFUSE if len(own := np.flatnonzero(family == name)) > 3]
        sizes = 8 * 4 ** np.arange(5)
        self.sizes = sizes[sizes * self.LEAST_BLOCKS <= n_calibrating]
        self.members = np.concatenate([np.empty(0, int), *sets])
        self.bounds = np.cumsum([0, *map(len, sets)])
        head = np.concatenate([*features(training[:, :256])])
        norms, roots = np.reshape([_moments_of_squares(head[:, own]) for own in sets], (-1, 2)).T
        # The features' centres are as uncertain as a mean of the training rows.
        self.expected = np.outer(self.sizes * (1 + self.sizes / training.shape[1]), norms)
        self.roots, count = roots.copy(), self.expected.size
        weights = np.full(count, self.BLOCKS_WEIGHT) / max(count, 1)
        self.catalogue = features.catalogue.with_totals(np.full(count, NO_COLUMN), weights)
        self.bets = Bets(self.catalogue.weight, self.catalogue.rising, self.STAKES)
        self.nothing = np.zeros((len(self.sizes), len(self.members) + 1))

    def __call__(self, values: Array, pending: Array) -> Iterator[Array]:
        blocks = self.sizes, self.members, self.bounds, self.expected, self.roots
        return (_with_blocks(rows, pending, *blocks) for rows in self.features(values))


class PeriodUnits:
    """Each update is one unit: its features' means, against their spread between periods."""

    STAKES = 0.4, 0.35, 0.2, 0.05
    #: The weights of the totals over each column, each family, and all features.
    WEIGHTS = 0.35, 0.1, 0.2
    nothing = np.empty(0)

    def __init__(self, features: Features, periods: Iterable[Array]) -> None:
        self.features = features
        moments = [(*self._moments(values), values.shape[1:]) for values in periods]
        means, variances, sizes = map(np.array, zip(*moments, strict=True))
        self.centre = np.median(means, axis=0)
        self.within = np.average(variances, axis=0, weights=sizes[:, 0])
        # A deviation that a few wild periods do not decide, less what counting alone gives.
        spread = np.pi / 2 * abs(means - self.centre).mean(axis=0) ** 2
        self.between = np.maximum(spread - np.median(self._noise(sizes), axis=0), 0)

        family, _, _, (first, second) = features.catalogue
        columns = np.arange(len(features.readers))
        by_column = [np.flatnonzero((first == j) & (second == NO_COLUMN)) for j in columns]
        by_family = [np.flatnonzero(family == name) for name in _DIFFUSE if name in family]
        kinds = by_column, by_family, [np.arange(len(family))]
        self.sets = [own for kind in kinds for own in kind]
        weights = [w / len(kind) for w, kind in zip(self.WEIGHTS, kinds, strict=True) for _ in kind]
        owners = np.append(columns, [NO_COLUMN] * (len(by_family) + 1))
        self.catalogue = features.catalogue.with_totals(owners, np.array(weights))
        self.bets = Bets(self.catalogue.weight, self.catalogue.rising, self.STAKES)

    def __call__(self, values: Array, pending: Array) -> Iterator[Array]:
        deviation = np.sqrt(self.between + self._noise(values.shape[1]))
        zscores = (self._moments(values)[0] - self.centre) / deviation
        # Logarithms, so that a gross change outranks the wildest period of the reference.
        totals = [1.5 * np.log1p(np.mean(zscores[own] ** 4)) for own in self.sets]
        yield np.append(2 * np.arcsinh(zscores / 2), totals)[None].astype(np.float32)

    def _noise(self, size: Array | int) -> Array:
        """Return the variance of a mean, which allows for one row unlike any seen before."""
        return (self.within + BOUND**2 / size) / size

    def _moments(self, values: Array) -> tuple[Array, Array]:
        sums = [(f.sum(0, float), (f * f).sum(0, float)) for f in self.features(values)]
        mean, square = np.sum(sums, axis=0) / values.shape[1]
        return mean, np.maximum(square - mean**2, 0)


def _moments_of_squares(features: Array) -> tuple[float, float]:
    """Return the mean squared norm, and the root of twice its effective degrees of freedom."""
    gram = features.astype(float) @ features.T
    norm = max(gram.trace() / len(gram), 1.0)
    crossed = np.square(gram[np.triu_indices(len(gram), 1)]).sum() / (len(gram) ** 2 / 2)
    return norm, np.sqrt(2 * min(norm**2 / max(crossed, 1e-9), features.shape[1]))


@compiled()
def _with_blocks(
    rows: Array,
    pending: Array,
    sizes: Array,
    members: Array,
    bounds: Array,
    expected: Array,
    roots: Array,
) -> Array:
    """Add each set's χ² as a normal score at the rows that complete a block, and NaN elsewhere."""
    width = rows.shape[1]
    features = np.full((len(rows), width + expected.size), np.nan, np.float32)
    for i, row in enumerate(rows):
        features[i, :width] = row
        for b, sums in enumerate(pending):
            for m, member in enumerate(members):
                sums[m] += row[member]
            sums[-1] += 1
            if sums[-1] == sizes[b]:
                for s, root in enumerate(roots):
                    ratio = (sums[bounds[s] : bounds[s + 1]] ** 2).sum() / expected[b, s]
                    features[i, width + b * len(roots) + s] = min(root * (ratio**0.5 - 1), 30)
                sums[:] = 0
    return features
