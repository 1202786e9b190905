"""Wealth from betting against the null, and which rows are bet on in which way."""

from copy import copy

import numpy as np

from .._random import stream
from .._types import Array
from ._bets import STAKES, Pool, bet_on_labels
from ._experts import N_EXPERTS, Memory

_MAX_ROUND = 256
_MAX_WAITING_ROWS, _MAX_WAITING_CELLS = 2**17, 2**24
_MAX_POINTS = 4096


class Wealth:
    """A mixture of bets: a martingale that starts at 1, with a bounded record of its path.

    Before round t, the share 1/(t + 1) of what has not yet been staked goes to the experts. So
    a difference that appears late is not swamped by their early losses.
    """

    def __init__(self, level: float) -> None:
        self.target = -np.log(level)
        self.staked = np.full((N_EXPERTS, len(STAKES)), -np.inf)
        self.n_rounds = self.n_rows = 0
        self.peak = 0.0
        #: The number of rows at which the wealth first reached 1 / level.
        self.crossing: int | None = None
        self.rows, self.logs = np.zeros(1, np.int64), np.zeros(1)
        self._stride = 1

    def settle(self, payoffs: Array) -> None:
        """Play one round with the given log payoffs."""
        t = self.n_rounds = self.n_rounds + 1
        fresh = -np.log(t * (t + 1.0) * self.staked.size)
        paths = np.logaddexp(self.staked, fresh) + np.cumsum(payoffs, axis=0)
        self.staked, paths = paths[-1], paths.reshape(len(paths), -1)
        top = paths.max(axis=1)
        staked = top + np.log(np.exp(paths - top[:, None]).sum(axis=1))
        # Rounded so that bets that risk nothing leave exactly 1.
        logs = np.round(np.logaddexp(staked, -np.log(t + 1)), 10)
        rows = self.n_rows + 1 + np.arange(len(logs))
        if self.crossing is None and logs.max() >= self.target:
            self.crossing = int(rows[np.argmax(logs >= self.target)])
        self.peak, self.n_rows = max(self.peak, float(logs.max())), int(rows[-1])
        self._record(np.append(self.rows, rows), np.append(self.logs, logs))

    def _record(self, rows: Array, logs: Array) -> None:
        """Keep the path's ends, its peak, its crossing, and evenly spaced points between."""
        while self.n_rows > _MAX_POINTS * self._stride:
            self._stride *= 2
        kept = (rows % self._stride == 0) | (rows == self.crossing)
        kept[[np.argmax(logs), -1]] = True
        self.rows, self.logs = rows[kept], logs[kept]


class Martingale:
    """Evidence from two streams, in which no row's label or rank is ever bet on twice.

    Rows of Y are shuffled with unused rows of X, and their labels are guessed. Once X has run
    out, they are ranked in a pool that began as a reserved part of it.
    """

    def __init__(self, memory: Memory, level: float, seed: int) -> None:
        self.memory, self.wealth, self.rng = memory, Wealth(level), stream(seed, "bets")
        self.waiting_x = self.waiting_y = memory.x[:0]
        self.pool: Pool | None = None
        #: The rows of Y that came after X ran out.
        self.n_ranked = 0

    def extended(self, x: Array, y: Array, whole: bool) -> "Martingale":
        """Take new rows of either sample or both; ``whole`` if none need be kept for later."""
        # On a copy, so that an interrupted call counts none of its rows.
        played = copy(self)
        played.wealth = copy(self.wealth)
        played.play(self.rng.permutation(x), self.rng.permutation(y), whole)
        return played

    def play(self, x: Array, y: Array, whole: bool) -> None:
        if len(x) and len(y) and (whole or self.pool is not None):
            # The reference is being renewed, so there is no reason to spare it.
            self.pool = self.pool or Pool.of(x[:0], self.memory)
            return self._play_labels(x, y)
        only_x, only_y = not len(y), not len(x)
        x, y = self._queue(self.waiting_x, x), self._queue(self.waiting_y, y)
        if len(x) and len(y) and self.pool is None:
            reserved = min(len(x) // 2, self.memory.limit)
            self.pool, x = Pool.of(x[:reserved].copy(), self.memory), x[reserved:]
        n_x = min(len(x), len(y))
        n_y = n_x if only_x or only_y else len(y)
        self._play_labels(x[:n_x], y[:n_y])
        x, y = x[n_x:], y[n_y:]
        if only_y and self.pool is not None:
            self.pool, y = self._play_ranks(self.pool, y), y[:0]
        most = min(_MAX_WAITING_ROWS, _MAX_WAITING_CELLS // x.shape[1])
        self.waiting_x, self.waiting_y = (w if len(w) <= most else w[:most].copy() for w in (x, y))

    def _queue(self, waiting: Array, new: Array) -> Array:
        """Mix new rows among those that wait, so that any stretch of them is a fair sample."""
        if not (len(new) and len(waiting)):
            return new if len(new) else waiting
        return np.insert(waiting, self.rng.integers(len(waiting) + 1, size=len(new)), new, axis=0)

    def _round_size(self) -> int:
        # The experts learn only between rounds, so rounds are short while they know little.
        return min(max(len(self.memory) // 4, 8), _MAX_ROUND)

    def _play_labels(self, x: Array, y: Array) -> None:
        values, order = np.concatenate([x, y]), self.rng.permutation(len(x) + len(y))
        while len(order):
            taken, order = np.split(order, [self._round_size()])
            rows, labels = values[taken], taken >= len(x)
            self.wealth.settle(bet_on_labels(self.memory.log_ratios(rows), labels))
            self.memory = self.memory.extended(rows[~labels], rows[labels])

    def _play_ranks(self, pool: Pool, y: Array) -> Pool:
        while len(y):
            rows, y = np.split(y, [self._round_size()])
            # A row in the pool must stay unknown to the experts, so each is taught or ranked.
            ranked = (self.n_ranked + np.arange(len(rows))) % 2 == 1
            self.memory = self.memory.extended(rows[:0], rows[~ranked])
            payoffs = np.zeros((len(rows), 1, len(STAKES)))
            if ranked.any():
                payoffs[ranked], pool = pool.bet_on_ranks(rows[ranked], self.memory, self.rng)
            self.wealth.settle(payoffs)
            self.n_ranked += len(rows)
        return pool
