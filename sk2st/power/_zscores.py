"""One-sided p-values and the numbers of standard deviations that they stand for."""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri


def pvalue_to_zscore(pvalue: Any) -> Any:
    """Return Z = Φ⁻¹(1 - p), without losing small p-values to rounding.

    Parameters
    ----------
    pvalue : float or array-like
        Values from 0 to 1. The two ends give infinite scores.

    Returns
    -------
    float or ndarray
        The one-sided Z-scores.

    See Also
    --------
    zscore_to_pvalue : The inverse.

    Examples
    --------
    >>> from sk2st.power import pvalue_to_zscore
    >>> pvalue_to_zscore([0.05, 2.87e-7]).round(2)
    array([1.64, 5.  ])
    """
    values = np.asarray(pvalue, dtype=float)
    if not ((values >= 0) & (values <= 1)).all():
        raise ValueError(f"pvalue must lie between 0 and 1; got {pvalue!r}.")
    return 0.0 - ndtri(values)


def zscore_to_pvalue(zscore: Any) -> Any:
    """Return the one-sided p = 1 - Φ(Z).

    Parameters
    ----------
    zscore : float or array-like
        Numbers of standard deviations. Past 37, p is too small for a float.

    Returns
    -------
    float or ndarray
        The p-values.

    See Also
    --------
    pvalue_to_zscore : The inverse.

    Examples
    --------
    >>> from sk2st.power import zscore_to_pvalue
    >>> print(f"{zscore_to_pvalue(3):.3g}")
    0.00135
    """
    values = np.asarray(zscore, dtype=float)
    if np.isnan(values).any():
        raise ValueError(f"zscore must be a number; got {zscore!r}.")
    return ndtr(-values)
