"""How often a test rejects: its type I error, its power, and power against the level."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._parameters import check_share
from .._types import Array, RandomStateLike
from ..calibration._pvalue import clopper_pearson
from ._trials import Experiment, Sizes, Trials
from ._zscores import pvalue_to_zscore, zscore_to_pvalue


class PowerCurve(NamedTuple):
    """Power against the threshold Z_α, from `RejectionRate.curve`.

    Attributes
    ----------
    zscores, power : ndarray
        The thresholds, and the share of trials that reach each.
    low, high : ndarray
        The 95% Clopper-Pearson interval at each threshold.

    See Also
    --------
    sk2st.plot.PowerCurveDisplay : Draws it.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st.power import RejectionRate
    >>> RejectionRate(np.array([0.001, 0.1])).curve([1, 2]).power
    array([1. , 0.5])
    """

    zscores: Array
    power: Array
    low: Array
    high: Array


@dataclass(frozen=True, eq=False)
class RejectionRate:
    """The p-values of many trials, and the share of them that reject.

    Attributes
    ----------
    pvalues : ndarray of shape (n_trials,)
        The p-value of each trial.
    level : float
        A trial rejects if its p-value is at most this.
    min_pvalue : float
        The least p-value that the calibration could have given in any trial.

    See Also
    --------
    estimate_power : Makes one, as `type_one_error` does.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st.power import RejectionRate
    >>> print(RejectionRate(np.arange(1, 101) / 100).at(0.1))
    10 of 100 trials reject at level 0.1: 0.100 (95% interval 0.049 to 0.176)
    """

    pvalues: Array
    level: float = 0.05
    min_pvalue: float = 0.0

    def __post_init__(self) -> None:
        check_share(self.level, "level")

    @classmethod
    def of(cls, results: Array, level: float) -> "RejectionRate":
        """Summarise one test's p-values and floors, which have shape (2, n_trials)."""
        return cls(results[0], level, float(results[1].min()))

    @property
    def n_rejections(self) -> int:
        """The number of trials that reject."""
        return int(np.count_nonzero(self.pvalues <= self.level * (1 + 1e-9)))

    @property
    def rate(self) -> float:
        """The share of trials that reject: the type I error, or the power."""
        return self.n_rejections / len(self.pvalues)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Clopper-Pearson interval of `rate`."""
        return clopper_pearson(self.n_rejections, len(self.pvalues))

    @property
    def in_reach(self) -> bool:
        """Whether the calibration can give a p-value as small as the level."""
        return self.min_pvalue <= self.level * (1 + 1e-9)

    def at(self, level: float) -> "RejectionRate":
        """Judge the same trials at another level.

        Parameters
        ----------
        level : float
            The new level.

        Returns
        -------
        RejectionRate
            The rate at that level.
        """
        return replace(self, level=level)

    def curve(self, zscores: Any = None) -> PowerCurve:
        """Return the power against the threshold Z_α = Φ⁻¹(1 - α).

        Parameters
        ----------
        zscores : array-like, optional
            The thresholds. By default they run from 0 to 5, or to the calibration's floor if
            that comes first. Past the floor the power is 0.

        Returns
        -------
        PowerCurve
            The thresholds, the power and its intervals.
        """
        if zscores is None:
            zscores = np.linspace(0, np.clip(pvalue_to_zscore(self.min_pvalue), 0, 5), 51)
        zscores = np.asarray(zscores, dtype=float).ravel()
        levels = np.clip(zscore_to_pvalue(zscores), 1e-300, 1 - 1e-16)
        rows = [(rate.rate, *rate.interval) for rate in map(self.at, levels)]
        return PowerCurve(zscores, *np.reshape(rows, (-1, 3)).T)

    def __str__(self) -> str:
        low, high = self.interval
        text = (
            f"{self.n_rejections} of {len(self.pvalues)} trials reject at level {self.level:.3g}: "
            f"{self.rate:.3f} (95% interval {low:.3f} to {high:.3f})"
        )
        return text if self.in_reach else f"{text}. {out_of_reach(self)}"


def estimate_power(
    test: Any,
    reference: Any,
    data: Any,
    n_rows: Sizes,
    *,
    level: float = 0.05,
    n_trials: int = 200,
    random_state: RandomStateLike = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> RejectionRate:
    """Estimate how often a test tells samples of the data from samples of the reference.

    Parameters
    ----------
    test : test, pipeline or localizer
        It is cloned for each trial, with a new seed wherever ``random_state`` is None.
    reference, data : callable, scipy distribution or table
        Where X and Y come from: a function ``sampler(n, rng)``, a distribution, or rows to draw
        from without replacement. The result is then conditional on those rows, so they should
        far outnumber ``n_rows``. ``data`` may also be a pair (deformation, size) that `deform`
        applies to other rows of the reference. A weighted source is a pair (rows, weights), or
        a sampler that returns one; X keeps its weights, and Y is drawn by them.
    n_rows : int or pair of int
        The size of each sample, or (X's, Y's). For a test with ``n_expected``, Y's is the mean
        of a Poisson size.
    level : float, default=0.05
        A trial rejects if its p-value is at most this.
    n_trials : int, default=200
        The number of simulated experiments.
    random_state : int, RandomState, Generator or None, default=None
        One seed gives one result, for any ``n_jobs`` and joblib backend.
    n_jobs : int or None, default=None
        The number of joblib workers that share the trials.
    verbose : int, default=0
        If not 0, show a progress bar.

    Returns
    -------
    RejectionRate
        The power as ``rate``, with its ``interval`` and its ``curve()`` against Z_α.

    See Also
    --------
    required_rows : For the size that reaches a given power.
    sensitivity_table : For several tests and alternatives at once.
    type_one_error : For the rate when nothing differs.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from sk2st import KolmogorovSmirnovTest
    >>> from sk2st.power import estimate_power
    >>> test = KolmogorovSmirnovTest(n_resamples=99)
    >>> estimate_power(test, norm(0), norm(2), 50, n_trials=20, random_state=0).rate
    1.0
    """
    check_share(level, "level")
    trials = Trials(n_trials, random_state, n_jobs, verbose)
    return RejectionRate.of(trials.run([test], Experiment.read(reference, data, n_rows))[0], level)


def type_one_error(test: Any, reference: Any, n_rows: Sizes, **options: Any) -> RejectionRate:
    """Estimate how often a test rejects when both samples come from the reference.

    Parameters
    ----------
    test, reference, n_rows
        As in `estimate_power`. From a table, the two samples share no row.
    **options
        ``level``, ``n_trials``, ``random_state``, ``n_jobs`` and ``verbose``, as there.

    Returns
    -------
    RejectionRate
        The type I error as ``rate``, with its ``interval``.

    See Also
    --------
    estimate_power : For the rate when the samples differ.

    Examples
    --------
    >>> from scipy.stats import expon
    >>> from sk2st import KolmogorovSmirnovTest
    >>> from sk2st.power import type_one_error
    >>> error = type_one_error(KolmogorovSmirnovTest(n_resamples=99), expon(), 50, random_state=0)
    >>> error.interval[0] <= 0.05
    True
    """
    return estimate_power(test, reference, None, n_rows, **options)


def out_of_reach(rate: RejectionRate) -> str:
    """Say why no trial could reject."""
    return (
        f"The test's p-value cannot fall below {rate.min_pvalue:.3g}, so it cannot reject at level "
        f'{rate.level:.3g}. Raise its n_resamples, or use calibration="splitting".'
    )
