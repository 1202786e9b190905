"""Bets whose payoff has mean 1 under the null, whatever the experts believe.

Each returns log payoffs of shape (rows, experts, stakes).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from .._types import Array
from ._experts import Memory

#: How far each expert's opinion is followed. Small stakes profit from faint differences.
STAKES = np.array([1.5, 0.6, 0.25, 0.1])
# The pool is scored afresh once the memory has gained this many rows of Y, or a quarter.
_REFRESH = 64


def bet_on_labels(log_ratios: Array, labels: Array) -> Array:
    """Guess, one row after another, the labels of a shuffled batch with known counts.

    The null probability of Y is the share of Y among the labels left. A guess tilts those odds
    by how the row compares with the rows after it.
    """
    left = np.arange(len(labels), 0, -1)
    share = np.cumsum(labels[::-1])[::-1] / left
    centred = log_ratios - log_ratios[-1]
    later = np.cumsum(centred[::-1], axis=0)[::-1] - centred
    tilt = (centred - later / np.maximum(left - 1, 1)[:, None])[..., None] * STAKES
    # Where only one label is left there is nothing to guess.
    tilt[(share == 0) | (share == 1)] = 0
    return labels[:, None, None] * tilt - np.log1p(share[:, None, None] * np.expm1(tilt))


@dataclass(frozen=True, eq=False)
class Pool:
    """Rows that no expert has seen, among which new rows are ranked.

    Under the null, a new row's rank is uniform and says nothing about the pool that it then
    joins, taken as a set. So the pool can be used again without end, provided that it is
    ranked by one score at a time and thinned without regard to which rows are new.
    """

    values: Array
    #: The memory that the ``scores`` of the values came from.
    scorer: Memory
    scores: Array

    @classmethod
    def of(cls, values: Array, scorer: Memory) -> "Pool":
        """Score some rows."""
        return cls(values, scorer, scorer.consensus(values))

    def bet_on_ranks(
        self, values: Array, memory: Memory, rng: np.random.Generator
    ) -> tuple[Array, "Pool"]:
        """Bet that new rows rank high; return the log payoffs and the pool with the rows in it."""
        gained, pool = memory.n_y_seen - self.scorer.n_y_seen, self
        if gained > min(_REFRESH, self.scorer.n_y_seen // 4):
            pool = Pool.of(self.values, memory)
        own = pool.scorer.consensus(values)
        scores = np.concatenate([pool.scores, own])
        # Each row is ranked among the pool, the new rows before it, and itself.
        sizes = len(pool.scores) + 1 + np.arange(len(own))
        present = np.arange(len(scores)) < sizes[:, None]
        below = (present & (scores < own[:, None])).sum(axis=1)
        tied = (present & (scores == own[:, None])).sum(axis=1)
        quantile = (below + tied * rng.random(len(own))) / sizes
        normal = ndtri(np.clip(quantile, 1e-300, 1 - 1e-16))
        payoffs = normal[:, None, None] * STAKES - STAKES**2 / 2
        kept = rng.permutation(len(scores))[: memory.limit]
        return payoffs, Pool(np.concatenate([pool.values, values])[kept], pool.scorer, scores[kept])
