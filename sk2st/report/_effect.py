"""How much two samples differ: what a classifier learns of the sample from a row."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from .._types import Array
from ..design import Design
from ._odds import Inputs, Odds, held_out_odds, standard_error

# About the χ² that the best of all rules has by chance.
_SELECTION = 20


class Effect(NamedTuple):
    """A lower bound on the Jensen-Shannon divergence in bits, its 95% interval, and the AUC."""

    size: float
    interval: tuple[float, float]
    auc: float


@dataclass(eq=False)
class Classifier:
    """Tells some rows' samples apart, once it is asked to."""

    inputs: Inputs
    seed: int
    #: The bits of the strongest finding, since a scan can single out rows that this misses.
    found: float = 0

    @cached_property
    def odds(self) -> Odds:
        """The held-out log odds."""
        return held_out_odds(self.inputs, self.seed)

    @cached_property
    def effect(self) -> Effect:
        """One less the balanced cross-entropy of those."""
        return _measure(self.inputs.design, self.odds, self.found)


def _measure(design: Design, odds: Odds, found: float) -> Effect:
    masses = design.masses
    losses = np.logaddexp(0, np.where(design.labels, -odds.values, odds.values)) / np.log(2)
    # What one fitted number gains by chance.
    chance = masses @ masses / (8 * np.log(2))
    size = float(np.clip(1 - masses @ losses / 2 / max(1 - odds.n_fitted * chance, 0.5), 0, 1))
    error, dof = standard_error(design, losses / 2)
    best = max(size, found - _SELECTION * chance)
    if dof < 1:
        return Effect(best, (0.0, 1.0), 0.5)
    # The root of a divergence has about one error at any size, and has it at zero too.
    of_root = error / (2 * np.sqrt(size)) if size else np.sqrt(chance)
    margin = stdtrit(dof, 0.975) * max(of_root, np.sqrt(chance * (1 - size)))
    low, high = np.clip(np.sqrt([size, best]) + np.array([-margin, margin]), 0, 1) ** 2
    return Effect(best, (float(low * odds.is_proven), float(high)), _auc(design, odds.values))


def _auc(design: Design, odds: Array) -> float:
    """Return the chance that a row of Y outranks one of X; weights may be negative."""
    distinct, rank = np.unique(odds, return_inverse=True)
    x, y = np.bincount(2 * rank + design.labels, design.masses, 2 * len(distinct)).reshape(-1, 2).T
    return float(np.clip(y @ (x.cumsum() - x / 2), 0, 1).round(12))
