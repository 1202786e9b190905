"""The observed labels, and all that is known of how they came about."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np

from .._types import Array
from ._schemes import Bernoulli, Exchange, Scheme


@dataclass(frozen=True, eq=False)
class Design:
    """The null hypothesis, as the labels of some rows and the ways in which they may change.

    Attributes
    ----------
    labels : ndarray of uint8
        0 for the reference X, 1 for the data Y.
    weights : ndarray or None
        Event weights. None if they are equal within each sample.
    groups : ndarray of int or None
        Rows with one code share a label and a stratum, and move together. Blocks are groups.
    strata : ndarray of int or None
        Labels move only among rows with one code. A pair is a stratum of two groups.
    copies : ndarray of int or None
        How many times each row stood in the input, if its copies were merged into it.
    n_expected : float or None
        The Poisson mean of Y's size, if that is tested too.

    See Also
    --------
    Sample : A design with its rows.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import Design
    >>> design = Design(np.uint8([0, 0, 1, 1]), strata=np.array([0, 1, 0, 1]))
    >>> design.scheme().count
    4
    >>> design.scheme().draw(seed=0, indices=range(3)).shape
    (4, 3)
    """

    labels: Array
    _: KW_ONLY
    weights: Array | None = None
    groups: Array | None = None
    strata: Array | None = None
    copies: Array | None = None
    n_expected: float | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def n_y(self) -> int:
        """The number of rows of Y."""
        return int(np.count_nonzero(self.labels))

    @property
    def n_x(self) -> int:
        """The number of rows of X."""
        return len(self) - self.n_y

    @property
    def features(self) -> frozenset[str]:
        """Which of "sample_weight", "groups", "strata" and "n_expected" it has."""
        given = self.weights, self.groups, self.strata, self.n_expected
        names = "sample_weight", "groups", "strata", "n_expected"
        return frozenset(name for name, own in zip(names, given, strict=True) if own is not None)

    @property
    def masses(self) -> Array:
        """Each row's share of its own sample's weight."""
        weights = np.ones(len(self)) if self.weights is None else self.weights
        weights = weights if self.copies is None else weights * self.copies
        return weights / np.bincount(self.labels, weights)[self.labels]

    @property
    def contrast(self) -> Array:
        """The signed measure Y - X: `masses`, negated on X."""
        return np.where(self.labels, 1, -1) * self.masses

    def pooled_masses(self) -> tuple[Array, float]:
        """Return a distribution on the weighted rows, and what stands in for n_x n_y / N.

        Each sample counts by its effective size, and a negative weight by its magnitude.
        """
        masses, labels = np.abs(self.masses), self.labels
        variances = np.bincount(labels, masses**2)
        pooled = masses / (np.bincount(labels, masses) * variances)[labels]
        return pooled / pooled.sum(), 1 / variances.sum()

    def balanced(self) -> Self:
        """Return the design weighted so that X and Y mix its strata alike."""
        if self.strata is None:
            return self
        counts = np.maximum(np.bincount(self.strata), 1)
        shares = (np.bincount(self.strata, self.labels) / counts)[self.strata]
        return replace(self, weights=np.abs(self.labels - shares)) if np.ptp(shares) else self

    def units(self) -> tuple[Array, Array, Array]:
        """Return what moves as one: each row's unit, and each unit's label and stratum."""
        strata = np.zeros(len(self), np.intp) if self.strata is None else self.strata
        if self.groups is None:
            return np.arange(len(self)), self.labels, strata
        _, first, unit = np.unique(self.groups, return_index=True, return_inverse=True)
        # Numbered as they are met, since the codes of a pair's halves give their labels away.
        unit, first = np.argsort(np.argsort(first))[unit], np.sort(first)
        return unit, self.labels[first], strata[first]

    def scheme(self) -> Scheme:
        """Return the law of the labels under the null, if the rows are not weighted."""
        if self.n_expected is None:
            return self.exchange()
        return Bernoulli(len(self), self.n_expected / (self.n_expected + self.n_x))

    def exchange(self) -> Exchange:
        """Return the permutations of the labels among units, within strata."""
        noun = "permutations" if self.groups is None else "permutations of groups"
        if self.strata is not None:
            noun += " within strata"
        if self.groups is None and self.strata is None:
            return Exchange(None, self.labels, None, noun)
        return Exchange(*self.units(), noun)
