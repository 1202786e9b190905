"""Bets that features have changed, and the alarm that they add up to.

A bet gives each unit, a row or a period, the score g = exp(stake × feature). Its e-value is the
unit's g over the mean g of all units so far, the reference's and its own included. If the units
are exchangeable, the products of e-values from any update backwards form a martingale. Their sum
over the updates since some start (Vovk, Nouretdinov and Gammerman's reverse Shiryaev-Roberts
statistic) then reaches A within t updates with a chance of at most t / A, for a reference of any
size. Bets share that chance by their weights, and each starts again when it has lost, as a CUSUM.
The start may lie among the reference's units, so a new monitor is as quick as one that has run.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._compiled import compiled
from .._types import Array

#: The highest stake. Each of the others is half of the one before.
TOP_STAKE = 2.0
_MOST_WEALTH, _MOST_EVIDENCE = 1e200, 1e100
# A constant feature leaves the wealth at 1, but for rounding.
_EVEN = 1 + 1e-6


class Ledger(NamedTuple):
    """Where all the bets stand. It is never changed once it is returned."""

    #: The total g, the wealth, the sum of the wealth over updates, and the update at which the bet
    #: last started, as (4, signs, stakes, features).
    bets: Array
    #: The number of units, and the last update that brought one, as (2, features).
    units: Array

    def at(self, update: int) -> "Ledger":
        """Return the same, as if all its units had come with some update."""
        bets, units = self.bets.copy(), self.units.copy()
        bets[3], units[1] = update + 1, update
        return Ledger(bets, units)


class Bets:
    """For each feature, a bet on a rise and on a fall at each of some stakes."""

    def __init__(self, weights: Array, rising: Array, stakes: tuple[float, ...]) -> None:
        """``rising`` is each feature's share for a rise, and ``stakes`` each stake's share."""
        signs = np.array([rising, 1 - rising]) * weights / weights.sum()
        self.weights = signs[:, None] * np.array(stakes[::-1])[:, None] / sum(stakes)

    def calibrated(self, features: Iterable[Array]) -> Ledger:
        """Return the ledger of the reference's units: they leave wealth, but no sums."""
        ledger = Ledger(np.zeros((4, *self.weights.shape)), np.zeros((2, self.weights.shape[2])))
        for block in features:
            _add_units(block, len(block), 0, 1.0, *ledger)
        return ledger.at(0)

    def played(self, ledger: Ledger, features: Iterable[Array], most: int, update: int) -> Ledger:
        """Return the ledger after an update, of whose units the first ``most`` are bet on.

        Features come in blocks of shape (units, features), with NaN where one has no unit.
        """
        ledger = Ledger(ledger.bets.copy(), ledger.units.copy())
        _restart_losers(*ledger)
        for block in features:
            _add_units(block, most, update, 0.0, *ledger)
            most -= len(block)
        ledger.bets[2] += ledger.bets[1]
        return ledger

    def evidence(self, ledger: Ledger) -> Array:
        """Return each feature's greatest weighted sum."""
        return _strongest(ledger.bets, self.weights)

    def start(self, ledger: Ledger, update: int) -> int:
        """Return the update at which a change most likely began.

        The strongest bet is often one that was lucky before the change, so of the strong bets,
        one that rose quickly is preferred.
        """
        evidence, starts = ledger.bets[2] * self.weights, ledger.bets[3]
        is_strong = evidence >= evidence.max() / 50
        ages = update + 1 - starts[is_strong]
        return int(starts[is_strong][np.argmax(evidence[is_strong] / ages**2)])

    def least_units(self, ledger: Ledger, threshold: float, are_alike: bool = False) -> int:
        """Return how few units can reach a threshold, if each dwarfs all before or all the old."""
        head_start = 1 if are_alike else np.maximum(ledger.bets[1], 1)
        n_before, wealth, total, count = (
            ledger.units[0].max(),
            (self.weights * head_start).max(),
            0,
            0,
        )
        while total < threshold:
            count += 1
            wealth *= (n_before + count) / (count if are_alike else 1)
            total += wealth
        return count


@compiled()
def _restart_losers(bets: Array, units: Array) -> None:
    latest = units[1]
    for sign in range(2):
        for stake in range(bets.shape[2]):
            wealth, sums, starts = bets[1, sign, stake], bets[2, sign, stake], bets[3, sign, stake]
            # Arithmetic, since a branch would be mispredicted half of the time.
            for f in range(len(wealth)):
                has_lost = 1.0 * (wealth[f] <= _EVEN)
                wealth[f] = wealth[f] * (1 - has_lost) + has_lost
                sums[f] *= 1 - has_lost
                starts[f] += has_lost * (latest[f] + 1 - starts[f])


@compiled(error_model="numpy")
def _add_units(
    features: Array, most: int, update: int, floor: float, bets: Array, units: Array
) -> None:
    """Add units to the totals, and bet on the first ``most``, keeping wealth above a floor."""
    n_stakes, width = bets.shape[2:]
    least, counts, scores = TOP_STAKE / 2 ** (n_stakes - 1), units[0], np.empty((2, width))
    for i in range(len(features)):
        for f in range(width):
            # A score of 0 stands for no unit.
            scores[0, f] = scores[1, f] = 0
            if features[i, f] == features[i, f]:
                scores[0, f] = np.exp(least * features[i, f])
                scores[1, f] = 1 / scores[0, f]
                counts[f] += 1
                units[1, f] = update
        for sign in range(2):
            g = scores[sign]
            for stake in range(n_stakes):
                totals, wealth = bets[0, sign, stake], bets[1, sign, stake]
                for f in range(width):
                    totals[f] += g[f]
                if i < most:
                    for f in range(width):
                        won = min(wealth[f] * g[f] * counts[f] / totals[f], _MOST_WEALTH)
                        # Denormal numbers are slow.
                        won = max(won if won > 1 / _MOST_WEALTH else 0.0, floor)
                        wealth[f] = won if g[f] > 0 else wealth[f]
                for f in range(width):
                    g[f] *= g[f]


@compiled()
def _strongest(bets: Array, weights: Array) -> Array:
    evidence = np.zeros(bets.shape[3])
    for sign in range(2):
        for stake in range(bets.shape[2]):
            sums, own = bets[2, sign, stake], weights[sign, stake]
            for f in range(len(sums)):
                evidence[f] = max(evidence[f], min(sums[f] * own[f], _MOST_EVIDENCE))
    return evidence
