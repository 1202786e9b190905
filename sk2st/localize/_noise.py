"""What the shares of a sample's sites look like when nothing differs."""

from typing import NamedTuple

import numpy as np

from .._types import Array
from ._divergence import ROUNDING, expected_shares, signed_discrepancy

# The share of sites that pass the default threshold on each side, at least, by chance alone.
_CHANCE = 0.02


class Tally(NamedTuple):
    """Some labellings as the sites see them, whatever the thresholds."""

    #: Y's shares are ``sums / sizes[:, None]``, of shape (sites, B).
    sums: Array
    sizes: Array
    #: The share of Y that each labelling is judged against.
    priors: Array
    #: The rows at each site, weighted so that each sample counts for half of all; if asked for.
    masses: Array | None = None


class Noise:
    """The spread of the shares, from labellings that are used for no p-value.

    Attributes
    ----------
    bias : float
        The mean of the estimated divergence.
    below, above : ndarray
        How far each site's share must lie from the expected one to be unusual.
    min_discrepancy : float
        The least δ̂ that this asks of a typical site.
    min_persistence : float
        The most that the largest fluctuation could move δ̂ by, at any level.
    """

    def __init__(self, pilot: Tally, offsets: Array, variance: Array) -> None:
        assert pilot.masses is not None
        shares, prior = pilot.sums / pilot.sizes[:, None], float(pilot.priors.mean())
        expected, deviation = expected_shares(offsets, pilot.priors), np.sqrt(variance)
        heights = np.abs(signed_discrepancy(shares, expected))
        self.bias = float(np.average(heights, weights=pilot.masses))
        # Where a stratum is mostly one sample, shares vary less.
        usual = np.clip(prior + offsets, 0.01 * prior, 1 - 0.01 * (1 - prior))
        deviation *= np.sqrt(usual * (1 - usual) / (prior * (1 - prior)))
        scores = (shares - expected) / deviation[:, None]
        # With a handful of sites, a strict threshold would leave most of the level unspent.
        tail = max(_CHANCE, 0.25 / len(shares))
        low, high = np.quantile(scores, [tail, 1 - tail], method="nearest")
        self.below = np.maximum(-low * deviation - ROUNDING, ROUNDING)
        self.above = np.maximum(high * deviation - ROUNDING, ROUNDING)
        bounds = np.clip([usual - self.below, usual + self.above], 0, 1)
        typical = np.median(np.abs(signed_discrepancy(bounds, usual)), axis=1)
        self.min_discrepancy = float(typical.min())
        swing = np.quantile(np.abs(_angle(shares) - _angle(expected)).max(axis=0), 0.95)
        self.min_persistence = _largest_change(swing, np.median(np.minimum(usual, 1 - usual)))


def _angle(share: Array | float) -> Array:
    """Return the scale on which a share's noise is the same at every level."""
    return np.arcsin(np.sqrt(share))


def _largest_change(swing: float, prior: float) -> float:
    """Return the most that δ̂ can rise on one side of the prior while the angle moves by a swing."""
    centre, rises = _angle(prior), []
    for end in (0, np.pi / 2):
        tops = np.linspace(centre, end, 200)
        feet = tops - np.clip(tops - centre, -swing, swing)
        top, foot = np.abs(signed_discrepancy(np.sin([tops, feet]) ** 2, prior))
        rises.append((top - foot).max())
    return float(max(rises))
