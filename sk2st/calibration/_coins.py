"""Independent labels, for tests that also see a change in the number of rows.

A test with ``n_expected`` returns `Rate` as its labelling key, which also makes `Toys` draw
Poisson sizes, and takes `Coins.expecting` as its scheme.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from .._compiled import compiled
from .._types import Array
from ..samples import Sample
from ._draws import _STEP, _mix, _seeds
from ._schemes import Scheme


class Rate(NamedTuple):
    """The labelling key of a test under whose null Y has a Poisson number of rows."""

    n_expected: float


class Coins(Scheme):
    """Each row goes to Y independently, so that Y's size varies and may be zero."""

    noun = "draws of independent labels"

    def __init__(self, n_rows: int, probability: float) -> None:
        self.n_rows, self.probability = n_rows, probability

    @classmethod
    def expecting(cls, n_expected: float, sample: Sample) -> "Coins":
        """Return the law of the labels, given the pooled rows, if Y's size is Poisson."""
        if any(design is not None for design in (sample.weights, sample.groups, sample.strata)):
            raise ValueError(
                "n_expected describes a Poisson count of independent, unweighted rows, so it "
                "cannot honour sample_weight, groups or strata. Leave out one of the two."
            )
        return cls(len(sample), n_expected / (n_expected + sample.n_x))

    def draw(self, seed: int, indices: range) -> Array:
        """Return labellings of independent coins."""
        threshold = np.uint64(self.probability * 2**53)
        return _flip(_seeds(seed, "coins", indices), self.n_rows, threshold)


@compiled()
def _flip(seeds: Array, n_rows: int, threshold: int) -> Array:
    labels = np.empty((n_rows, len(seeds)), np.uint8)
    for i in range(n_rows):
        offset, row = _STEP * uint64(i), labels[i]
        for b in range(len(seeds)):
            row[b] = _mix(seeds[b] + offset) >> uint64(11) < threshold
    return labels
