"""A few conditions that describe where some rows lie. They are not tested."""

from collections.abc import Sequence

import numpy as np
from scipy.special import rel_entr

from .._types import Array
from ._variables import Condition, Range, Variable

# A condition keeps this much of the total, and its deviance is beyond what chance gives.
_KEPT, _LEAST_DEVIANCE = 0.88, 25
# Shares of the table are judged on this many of the shuffled rows.
_HEAD = 20_000


def narrow_down(
    variables: Sequence[Variable], rows: Array, amounts: Array, most: int
) -> list[Condition]:
    """Return conditions that hold most of the total that some rows carry, in few of all rows."""
    found: list[Condition] = []
    among = np.arange(min(len(variables[0].codes), _HEAD) if variables else 0)
    while variables and len(found) < most:
        options = [_narrowest(variable, rows, amounts, among) for variable in variables]
        deviance, best = max(options, key=lambda option: option[0])
        if deviance < _LEAST_DEVIANCE:
            break
        found.append(best)
        holds = best.holds()
        rows, amounts, among = rows[holds[rows]], amounts[holds[rows]], among[holds[among]]
        variables = [own for own in variables if own.part is not best.variable.part]
    return sorted(found, key=lambda condition: condition.variable.part.source)


def _narrowest(
    variable: Variable, rows: Array, amounts: Array, among: Array
) -> tuple[float, Condition]:
    """Return the deviance of a variable's best condition, and that."""
    held = np.bincount(variable.codes[rows], amounts, variable.n_codes) / amounts.sum()
    usual = np.bincount(variable.codes[among], minlength=variable.n_codes) / max(len(among), 1)
    spans, favour = variable.spans, np.ones(1)
    if isinstance(variable, Range):
        below, n_bins = held[:-1].cumsum(), variable.n_codes - 1
        low, high = np.argmax(below >= 0.02), np.argmax(below >= below[-1] - 0.02) + 1
        # A second bound must earn its place.
        spans, favour = np.array([[low, n_bins], [0, high], [low, high]]), np.array([1, 1, 0.8])
    kept, rate = variable.totals(np.array([held, usual]), spans).clip(1e-6, 1 - 1e-6)
    deviance = 2 * (rel_entr(kept, rate) + rel_entr(1 - kept, 1 - rate)) * favour
    deviance *= (kept >= _KEPT) * (rate < 0.7) * amounts.sum() ** 2 / (amounts @ amounts)
    if not len(deviance):
        return 0, Condition(variable, 0, 0)
    return deviance.max(), Condition(variable, *spans[deviance.argmax()].tolist())
