"""The least sample size, or the least deformation, at which a test has a given power."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._parameters import check_positive, check_share
from .._types import RandomStateLike
from ._deformations import Deformation, largest_size
from ._rates import RejectionRate, out_of_reach
from ._trials import Experiment, Sizes, Trials, tests_rate

_BISECTIONS = 3
_LEAST_ROWS = 8


@dataclass(frozen=True, eq=False)
class Threshold:
    """Where a test's power reaches a target, from a search such as `required_rows`.

    Attributes
    ----------
    value : int or float
        The estimate; infinite if the target was not reached within the limits of the search.
    interval : tuple of float
        The nearest values tried whose 95% intervals of power lie below and above the target.
        An end is 0 or infinite if there is none; more trials bring them closer.
    power : float
        The target.
    rates : dict
        The `RejectionRate` at each value tried, in increasing order.

    See Also
    --------
    RejectionRate : The power at one value.

    Examples
    --------
    >>> from sk2st.power import Threshold
    >>> print(Threshold(120, (96, 160), 0.8, {}))
    power 0.8 at about 120 (between 96 and 160)
    """

    value: float
    interval: tuple[float, float]
    power: float
    rates: dict[float, RejectionRate]

    def __str__(self) -> str:
        if math.isinf(self.value):
            last = max(self.rates)
            return f"power {self.power:g} is not reached by {last:g}, where {self.rates[last]}"
        low, high = (f"{end:,.0f}" if end >= 100 else f"{end:.3g}" for end in self.interval)
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"power {self.power:g} at about {value} (between {low} and {high})"


def required_rows(
    test: Any,
    reference: Any,
    data: Any,
    *,
    power: float = 0.8,
    level: float = 0.05,
    ratio: float = 1.0,
    max_rows: int = 10_000,
    n_trials: int = 200,
    random_state: RandomStateLike = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Threshold:
    """Estimate how many rows of the data a test needs to reach a given power.

    The size is doubled or halved from 64 until it brackets the target, and then bisected. That
    takes about eight runs of `estimate_power`.

    Parameters
    ----------
    test, reference, data
        As in `estimate_power`.
    power : float, default=0.8
        The target.
    level : float, default=0.05
        A trial rejects if its p-value is at most this.
    ratio : float, default=1.0
        The rows of X for each row of Y.
    max_rows : int, default=10_000
        The most rows of Y to try, unless a table runs out first. The least is 8 in each sample.
    n_trials, random_state, n_jobs, verbose
        As in `estimate_power`; ``n_trials`` is for each size.

    Returns
    -------
    Threshold
        The number of rows of Y as ``value``.

    See Also
    --------
    least_deformation : For the least change that is seen at a given size.
    required_events : For a signal on top of a fixed background.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from sk2st import EnergyTest
    >>> from sk2st.power import required_rows
    >>> test = EnergyTest(n_resamples=39)
    >>> 12 < required_rows(test, norm(0), norm(1), n_trials=30, random_state=0).value < 30
    True
    """
    if tests_rate(test):
        raise ValueError(
            "n_expected fixes the size of Y, so it cannot be searched for. Leave it out, or use "
            "required_events for the size of a signal."
        )
    least = math.ceil(_LEAST_ROWS / min(check_positive(ratio, "ratio"), 1))
    check_scalar(max_rows, "max_rows", Integral, min_val=least)
    trials = Trials(n_trials, random_state, n_jobs, verbose)
    smallest = Experiment.read(reference, data, (round(ratio * least), least))
    most = min(max_rows, smallest.headroom(ratio, 1))

    def results(n_y: float) -> Any:
        return trials.run([test], replace(smallest, n_x=int(ratio * n_y), n_y=int(n_y)))[0]

    return search(results, power, level, 64, least, max(int(most), least), math.ceil)


def least_deformation(
    test: Any,
    reference: Any,
    deformation: str | Deformation,
    n_rows: Sizes,
    *,
    power: float = 0.8,
    level: float = 0.05,
    max_size: float = 10.0,
    n_trials: int = 200,
    random_state: RandomStateLike = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Threshold:
    """Estimate the least deformation of the reference that a test detects with a given power.

    The smaller it is, the more sensitive is the test to that kind of change [1]_. The size is
    doubled or halved from ``max_size / 32`` until it brackets the target, and then bisected.

    Parameters
    ----------
    test, reference
        As in `estimate_power`.
    deformation : str or callable
        As in `deform`. Each trial draws it afresh.
    n_rows : int or pair of int
        The size of each sample, or (X's, Y's).
    power : float, default=0.8
        The target.
    level : float, default=0.05
        A trial rejects if its p-value is at most this.
    max_size : float, default=10.0
        The largest size to try; at most 1 for "shuffle" and "power_down".
    n_trials, random_state, n_jobs, verbose
        As in `estimate_power`; ``n_trials`` is for each size.

    Returns
    -------
    Threshold
        The size ε as ``value``.

    See Also
    --------
    required_rows : For the size at which a given change is seen.
    deform : The deformations.

    References
    ----------
    .. [1] Grossi, Letizia and Torre (2025). Refereeing the referees: evaluating two-sample tests
       for validating generators in precision sciences. Machine Learning: Science and Technology
       6, 015052.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import KolmogorovSmirnovTest
    >>> from sk2st.power import least_deformation
    >>> def correlated(n, rng):
    ...     return rng.normal(size=(n, 1)) + 0.1 * rng.normal(size=(n, 2))
    >>> test = KolmogorovSmirnovTest(n_resamples=39)
    >>> least_deformation(test, correlated, "shuffle", 50, n_trials=20, random_state=0).value
    inf
    """
    most = min(check_positive(max_size, "max_size"), largest_size(deformation))
    trials = Trials(n_trials, random_state, n_jobs, verbose)
    experiment = Experiment.read(reference, None, n_rows)

    def results(size: float) -> Any:
        return trials.run([test], replace(experiment, change=(deformation, size)))[0]

    return search(results, power, level, max_size / 32, most / 2**40, most, float)


def search(
    results: Callable[[float], Any],
    power: float,
    level: float,
    start: float,
    least: float,
    most: float,
    rounded: Callable[[float], float],
) -> Threshold:
    """Find where a power that grows with one number reaches a target."""
    check_share(level, "level")
    check_share(power, "power")
    if power <= level:
        raise ValueError(f"power must exceed level, which chance gives; got {power} and {level}.")
    rates: dict[float, RejectionRate] = {}

    def suffices(value: float) -> bool:
        if value not in rates:
            rates[value] = RejectionRate.of(results(value), level)
        if not rates[value].in_reach and value >= start:
            raise ValueError(out_of_reach(rates[value]))
        return rates[value].rate >= power

    low = high = start = min(max(start, least), most)
    while not suffices(high) and high < most:
        low, high = high, min(2 * high, most)
    while suffices(low) and low > least:
        low, high = max(rounded(low / 2), least), low
    if suffices(low) or not suffices(high):
        value = low if suffices(low) else math.inf
    else:
        for _ in range(_BISECTIONS):
            middle = rounded(math.sqrt(low * high))
            low, high = (low, middle) if suffices(middle) else (middle, high)
        value = rounded(np.interp(power, [rates[low].rate, rates[high].rate], [low, high]))
    below = [x for x, rate in rates.items() if x < value and rate.interval[1] < power]
    above = [x for x, rate in rates.items() if x >= value and rate.interval[0] > power]
    interval = max(below, default=0), min(above, default=math.inf)
    return Threshold(value, interval, power, dict(sorted(rates.items())))
