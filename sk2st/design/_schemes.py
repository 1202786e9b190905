"""What is exchangeable under the null, and how labellings are drawn from it."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from itertools import combinations, product

import numpy as np
from scipy.special import gammaln

from .._types import Array
from ._draws import coin_flips, selections, tilted_selections


class Scheme(ABC):
    """A law of labellings under which the observed one is an ordinary draw."""

    #: What the labellings are called in a summary.
    noun: str
    #: How many equally likely labellings there are; infinite if they cannot be listed.
    count: float = math.inf
    #: Its logarithm, also where they are too many to list.
    log_count: float = math.inf
    #: Each row's unit. None if rows are the units.
    unit: Array | None = None
    #: Each unit's chance of being Y's, unless all labellings are equally likely.
    chances: Array | None = None

    @abstractmethod
    def draw(self, seed: int, indices: range) -> Array:
        """Return uint8 labels of shape (rows, len(indices)); each depends on its index alone."""

    def listed(self, indices: range) -> Array:
        """Return labellings from a list of all ``count`` that starts with the observed one."""
        raise NotImplementedError

    def to_rows(self, unit_labels: Array) -> Array:
        """Give each row the labels of its unit."""
        return unit_labels if self.unit is None else unit_labels.take(self.unit, axis=0)


class Bernoulli(Scheme):
    """Each row goes to Y independently, so that Y's size varies and may be zero."""

    noun = "draws of independent labels"
    chances: Array

    def __init__(self, n_rows: int, chances: float | Array) -> None:
        self.chances = np.broadcast_to(chances, n_rows)

    def draw(self, seed: int, indices: range) -> Array:
        """Return labellings of independent rows."""
        return coin_flips(self.chances, seed, indices)


class Tilted(Scheme):
    """A fixed number of units goes to Y, each with a chance of its own."""

    noun = "weighted relabellings"
    chances: Array

    def __init__(self, unit: Array | None, chances: Array) -> None:
        self.unit, self.chances = unit, chances
        self.bounds = np.array([0, len(chances)])
        self.quotas = np.clip([round(chances.sum())], 1, len(chances) - 1)

    def draw(self, seed: int, indices: range) -> Array:
        """Return random labellings."""
        return self.to_rows(tilted_selections(self.chances, self.quotas[0], seed, indices))


class Exchange(Scheme):
    """Labels permuted among units (rows or groups) within strata.

    Attributes
    ----------
    unit : ndarray or None
        Each row's unit, with units numbered stratum by stratum. None if rows are the units.
    unit_labels : ndarray of uint8
        Each unit's observed label.
    bounds : ndarray
        Stratum s holds the units ``bounds[s]:bounds[s + 1]``.
    """

    def __init__(self, unit: Array | None, labels: Array, strata: Array | None, noun: str) -> None:
        self.unit, self.unit_labels, self.noun = unit, labels, noun
        self.bounds = np.array([0, len(labels)])
        if strata is not None:
            by_stratum = np.argsort(strata, kind="stable")
            self.unit, self.unit_labels = np.argsort(by_stratum)[unit], labels[by_stratum]
            self.bounds = np.cumsum([0, *np.unique(strata, return_counts=True)[1]])
        self.quotas = np.add.reduceat(self.unit_labels, self.bounds[:-1], dtype=np.int64)
        n, k = np.diff(self.bounds), self.quotas
        self.log_count = float((gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)).sum())
        self.count = round(math.exp(self.log_count)) if self.log_count < 25 else math.inf
        if self.count == 1:
            raise ValueError(
                "No stratum holds rows of both samples, so no label can move. Use strata that "
                "the two samples share."
            )

    def draw(self, seed: int, indices: range) -> Array:
        """Return uniformly random labellings."""
        return self.to_rows(selections(self.bounds, self.quotas, seed, indices))

    def listed(self, indices: range) -> Array:
        """Return labellings from the list of all."""
        return self.to_rows(np.ascontiguousarray(self._all[indices.start : indices.stop].T))

    @cached_property
    def _all(self) -> Array:
        choices = []
        for start, stop in zip(self.bounds[:-1], self.bounds[1:], strict=True):
            # With Y's units first, the first combination is the observed one.
            observed = self.unit_labels[start:stop]
            units = start + np.argsort(1 - observed, kind="stable")
            choices.append(combinations(units.tolist(), int(observed.sum())))
        labellings = np.zeros((int(self.count), len(self.unit_labels)), np.uint8)
        for labelling, chosen in zip(labellings, product(*choices), strict=True):
            labelling[[unit for units in chosen for unit in units]] = 1
        return labellings
