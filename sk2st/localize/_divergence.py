"""The local discrepancy δ, whose mean is the Jensen-Shannon divergence.

A *share* is Y's fraction of the rows near a point, and the *prior* is its fraction of all rows.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import entr

from .._types import Array

#: Shares closer than this are equal.
ROUNDING = 1e-9


def reweigh(share: Array | float, old: Array | float, new: Array | float) -> Array:
    """Return what a share would be if the prior were ``new`` in place of ``old``."""
    y, x = share * (new / old), (1 - share) * ((1 - new) / (1 - old))
    return np.asarray(y / (x + y))


def expected_shares(offsets: Array, priors: Array | float) -> Array:
    """Return the shares that strata or weights explain, as (sites or 1, priors)."""
    offsets = offsets if offsets.any() else offsets[:1]
    return np.clip(offsets[:, None] + priors, ROUNDING / 2, 1 - ROUNDING / 2)


def signed_discrepancy(share: Array, prior: Array | float) -> Array:
    """Return 1 - H₂(p) in bits, with p the share under equal priors; negative for X's excess."""
    gap = share - prior
    return np.where(abs(gap) > ROUNDING, np.sign(gap) * _bits(reweigh(share, prior, 0.5)), 0.0)


def balance_at(discrepancy: float) -> float:
    """Return the share of at least ½ that has this discrepancy under equal priors."""
    return brentq(lambda share: _bits(share) - discrepancy, 0.5, 1, xtol=1e-14)


def _bits(share: Array | float) -> Array:
    return np.clip(1 - (entr(share) + entr(1 - share)) / np.log(2), 0, 1)
