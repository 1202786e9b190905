"""A χ² law fitted to toys, for p-values beyond their reach."""

import math
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from .._parameters import check_option
from .._types import Array
from ._combine import holm
from ._laws import log_chi2
from ._prepared import PreparedTest
from ._pvalue import PValue
from ._result import Result

#: With fewer toys the check of the fit could not fail.
MIN_TOYS = 99
# With fewer, the check passes tails that are several times too light.
_TRUSTED_TOYS = 499
#: A fit whose check gives less than this is not used.
CHECK_LEVEL = 0.01
# From this rank on, counting toys is precise enough, and it is exact.
_RESOLVED_RANK = 10


class Chi2Fit(NamedTuple):
    """A χ² law fitted to a null distribution, and how well it fits.

    Attributes
    ----------
    dof : float
        The degrees of freedom, which are the mean of the values.
    dof_error : float
        Their standard error.
    pvalue : float
        The check of the fit: small if the values differ from the law by Kolmogorov's distance,
        or if too many of them lie in its upper tail.

    See Also
    --------
    Toys : Uses such a fit with ``tail="chi2"``.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import Chi2Fit
    >>> fit = Chi2Fit.from_values(np.random.default_rng(0).chisquare(7, 5000))
    >>> round(fit.dof), fit.pvalue > 0.01
    (7, True)
    """

    dof: float
    dof_error: float
    pvalue: float

    @classmethod
    def from_values(cls, values: Any) -> "Chi2Fit":
        """Fit a law to draws from the null.

        Parameters
        ----------
        values : array-like of shape (n_draws,)
            The draws, such as a test's ``null_distribution_``.

        Returns
        -------
        Chi2Fit
            The fit and its check.
        """
        values = np.asarray(values, dtype=float)
        if values.ndim != 1 or len(values) < 2 or not np.isfinite(values).all():
            raise ValueError("values must be a vector of at least 2 finite draws from the null.")
        count, dof = len(values), float(values.mean())
        error = float(values.std(ddof=1)) / math.sqrt(count)
        if values.min() <= 0:
            return cls(dof, error, 0.0)
        tails = np.sort(stats.chi2.sf(values, dof))
        bulk = stats.kstest(tails, "uniform").pvalue
        # Kolmogorov's distance is blind to the tail, which is the only part that is used.
        ranks = np.unique(np.ceil(count * np.array([1e-9, 0.01, 0.05]))).astype(int)
        upper = stats.beta.cdf(tails[ranks - 1], ranks, count + 1 - ranks).min() * len(ranks)
        return cls(dof, error, float(min(1, 2 * bulk, 2 * upper)))


def check_tail(tail: str | None, n_toys: int) -> None:
    """Raise unless ``tail`` is None, or a law that so many toys can be checked against."""
    if tail is not None:
        check_option(tail, "tail", ["chi2"], "None")
        if n_toys < MIN_TOYS:
            raise ValueError(
                f"A chi2 tail cannot be checked on {n_toys} toys. Set n_resamples to at least "
                f"{MIN_TOYS}, or leave out tail."
            )


def conclude(
    test: PreparedTest, values: Array, method: str, tail: str | None, is_wider: bool = False
) -> Result:
    """Rank row 0 among the toys, and continue past them by a fitted law if one is asked for.

    If the law ``is_wider``, it is a χ² times the scale, at least 1, that fits the variance too.
    """
    ranked = Result.ranked(test, values, method)
    if tail is None or ranked.pvalue is None:
        return ranked
    scale, scale_error = _fit_scales(values[1:]) if is_wider else (np.ones(values.shape[1]), 0)
    dof, error, checks = np.array([Chi2Fit.from_values(null) for null in (values[1:] / scale).T]).T
    check = min(1, checks.min() * len(checks))
    law = f"chi2 law with {', '.join(f'{k:.3g}' for k in dof)} degrees of freedom"
    if scale.max() > 1:
        law += f", times {', '.join(f'{own:.3g}' for own in scale)}"
    law += f" (fit check p = {check:.2g})"
    reach = _RESOLVED_RANK / len(values)
    if check < CHECK_LEVEL:
        if ranked.pvalue.value < reach:
            warnings.warn(
                f"A {law} does not fit the toys, so the p-value is their rank. To go lower, "
                "raise n_resamples; for NPLM, a larger reference or alpha mends the fit.",
                stacklevel=2,
            )
        return replace(ranked, notes=(f"a {law} does not fit them and is not used",))
    parameters = np.column_stack([dof, scale])
    laws = []
    for z in -1.96, 0, 1.96:
        stretch = np.maximum(np.exp(z * scale_error), 1 / scale)
        own = np.maximum(dof + z * error, dof / 2) / stretch
        laws.append(log_chi2(values[0] / (scale * stretch), own))
    least, central, most = (PValue.from_log(holm(own).min()) for own in laws)
    if max(ranked.pvalue.value, central.value) >= reach:
        note = f"a {law} would take over below p = {reach:.2g}"
        return replace(ranked, notes=(note,), tail=parameters)
    if len(values) <= _TRUSTED_TOYS:
        warnings.warn(
            f"The chi2 tail was checked on only {len(values) - 1} toys, so the p-value may be "
            f"several times too small. Set n_resamples to at least {_TRUSTED_TOYS}.",
            stacklevel=2,
        )
    fitted = Result.from_law(test, values, laws[1], f"a {law}, fitted to {method}")
    pvalue = replace(central, interval=(least.value, most.value))
    return replace(fitted, pvalue=pvalue, tail=parameters)


def _fit_scales(null: Array) -> tuple[Array, Array]:
    """Return each column's variance over twice its mean, at least 1, and its relative error."""
    squares, mean = np.square(null - null.mean(axis=0)), null.mean(axis=0)
    variance = np.maximum(squares.mean(axis=0), 1e-300)
    scale = np.where(mean > 0, variance / (2 * np.maximum(mean, 1e-300)), 1)
    return np.maximum(scale, 1), squares.std(axis=0) / variance / math.sqrt(len(null))
