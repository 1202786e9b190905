"""The two samples' shares of some rows, how far apart they are, and how to write them."""

from typing import Any

import numpy as np
from scipy.special import rel_entr

from .._types import Array
from ..design import Design


class Weighing:
    """Each row's sample, and its share of that once both mix their strata alike."""

    def __init__(self, design: Design) -> None:
        self.labels, self.masses = design.labels, design.balanced().masses
        self.sizes = np.bincount(self.labels)
        #: The bits that one degree of freedom of noise adds to a divergence.
        self.chance = self.masses @ self.masses / (8 * np.log(2))

    def shares(self, codes: Array, n_codes: int, masses: Array | None = None) -> Array:
        """Return each sample's share of each code, as (2, codes)."""
        cells, masses = 2 * codes.astype(np.intp) + self.labels, self._or_own(masses)
        return np.bincount(cells, masses, 2 * n_codes).reshape(-1, 2).T

    def sums(self, values: Array | float, masses: Array | None = None) -> Array:
        """Return each sample's weighted sum of some values."""
        return np.bincount(self.labels, self._or_own(masses) * values, 2)

    def quantiles(self, values: Array, shares: Any, masses: Array | None = None) -> Array:
        """Return each sample's quantiles of the values that are present, as (2, shares)."""
        found, masses = np.full((2, len(shares)), np.nan), self._or_own(masses)
        for label, own in enumerate(found):
            rows = np.flatnonzero((self.labels == label) & (masses != 0) & ~np.isnan(values))
            rows = rows[np.argsort(values[rows])]
            if (cumulative := np.cumsum(masses[rows]))[-1:].sum() > 0:
                # Negative weights make the sum cross a share several times; this is the middle.
                limits = np.multiply.outer(shares, cumulative[-1]) - 1e-12
                own[:] = values[rows[[np.sum(cumulative[:-1] < limit) for limit in limits]]]
        return found

    def divergence(self, shares: Array) -> float:
        """Return that of a table of shares, less its bias."""
        # The bias is known for cells of five rows or more, so the others share one.
        is_rare = abs(shares).mean(axis=0) < 10 * np.log(2) * self.chance
        shares = np.column_stack([shares[:, ~is_rare], shares @ is_rare])
        bias = min((np.count_nonzero(shares.any(axis=0)) - 1) * self.chance, 0.9)
        return float(np.clip((_terms(shares).sum() - bias) / (1 - bias), 0, 1))

    def _or_own(self, masses: Array | None) -> Array:
        return self.masses if masses is None else masses


def bits_of(shares: Array) -> Array:
    """Return the Jensen-Shannon divergence of being among some rows, from shares of (2, ...)."""
    return _terms(shares) + _terms(1 - shares)


def bits_told(explained: Any) -> Any:
    """Return about the bits that a number tells of the sample, from their squared correlation."""
    return -np.log2(1 - np.clip(explained, 0, 0.75)) / 2


def percent(share: float) -> str:
    """Write a share, with two digits however small it is."""
    if share > 1 - 1e-9:
        return "100%"
    digits = int(np.clip(1 - np.floor(np.log10(100.5 * share)), 1, 5)) if share > 1e-9 else 0
    return f"{max(share, 0) + 0:.{digits}%}"


def arrow(shares: Array) -> str:
    """Write the two samples' shares."""
    return " -> ".join(map(percent, shares))


def _terms(shares: Array) -> Array:
    shares = shares.clip(0, 1)
    return rel_entr(shares, shares.mean(axis=0)).sum(axis=0) / (2 * np.log(2))
