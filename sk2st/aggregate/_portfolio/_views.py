"""The label-free views of a table that the lenses share, each made once."""

from functools import cached_property
from itertools import compress

import numpy as np
from scipy.special import ndtri
from sklearn.utils.extmath import randomized_svd

from ..._text import listed
from ..._types import Array
from ...geometry._cells import Neighbourhoods, neighbourhoods
from ...samples import Rows
from ...samples._encoding import Encoding

#: Rows enough to estimate a covariance. They are a random subset, since rows are shuffled.
SUBSET = 4096
BALL_SIZES = 16, 48, 144


class Views:
    """A table as encoded numbers, normal scores, principal components and neighbourhoods."""

    def __init__(self, rows: Rows) -> None:
        self.columns, self.encoding = rows.columns, Encoding(rows.columns)
        encoded = self.encoding.encode(self.columns, len(rows), np.float32)
        varies = np.ptp(encoded, axis=1) > 0
        if not varies.any() and (named := [c.name for c in self.columns if len(c.levels) > 1]):
            raise ValueError(
                f"Nothing is left to compare: {listed(named)} holds identifiers of one pattern, "
                "and no other column varies. If they stand for quantities, convert them to numbers."
            )
        # One column stays even if all are constant, so that no lens needs a special case.
        varies[0] |= not varies.any()
        self.values = np.ascontiguousarray((encoded if varies.all() else encoded[varies]).T)
        self.sources = self.encoding.sources[varies]
        #: Which part of its source each column is: "", "missing", "=category" and so on.
        self.parts = list(compress(self.encoding.parts, varies))

    def outputs(self, column: int) -> slice:
        """Return which of the values encode one input column."""
        return slice(*self.sources.searchsorted([column, column + 1]))

    @cached_property
    def quantiles(self) -> Array:
        """Mid-ranks in (0, 1), one row for each column."""
        quantiles = np.empty(self.values.shape[::-1], np.float32)
        for column, out in zip(self.values.T, quantiles, strict=True):
            out[:] = mid_quantiles(column)
        return quantiles

    @cached_property
    def scores(self) -> Array:
        """Standardised normal scores."""
        return normal_scores(self.quantiles)

    @cached_property
    def components(self) -> Array:
        """The leading principal components of the scores."""
        return whitened(self.scores)

    @cached_property
    def radii(self) -> Array:
        """Each row's squared Mahalanobis distance from the centre."""
        components = whitened(self.values - self.values.mean(axis=0))
        return np.einsum("ij,ij->i", components, components)

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods:
        """Balls of several sizes, and how crowded each row's surroundings are."""
        largest = len(self.values) // 4
        sizes = [max(2, min(size, largest)) for size in BALL_SIZES]
        return neighbourhoods(self.values, sizes)


def mid_quantiles(values: Array) -> Array:
    """Return each value's mid-rank as a share of the rows; equal values get equal ones."""
    order = np.argsort(values)
    ordered = values[order]
    bounds = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    quantiles = np.empty(len(values), np.float32)
    quantiles[order] = np.repeat((bounds[1:] + bounds[:-1]) / (2 * len(values)), np.diff(bounds))
    return quantiles


def normal_scores(quantiles: Array) -> Array:
    """Map quantiles of shape (columns, rows) to standardised scores of shape (rows, columns)."""
    scores = ndtri(np.minimum(quantiles, np.float32(1 - 1e-7)))
    scores -= scores.mean(axis=1, keepdims=True)
    scores /= np.maximum(scores.std(axis=1, keepdims=True), 1e-6)
    return np.ascontiguousarray(scores.T)


def whitened(centred: Array) -> Array:
    """Return the leading principal components of some centred columns, with unit variances."""
    subset = centred[:SUBSET].astype(np.float64)
    count = min(subset.shape[1], max(len(subset) // 6, 2), 96)
    if subset.shape[1] > 256:
        _, singular, axes = randomized_svd(subset, count, n_iter=2, random_state=0)
        variances, axes = singular**2 / len(subset), axes.T
    else:
        variances, axes = principal_axes(subset, count)
    kept = variances > 1e-6
    return centred @ (axes[:, kept] / np.sqrt(variances[kept])).astype(np.float32)


def principal_axes(centred: Array, count: int) -> tuple[Array, Array]:
    """Return the largest variances of some centred columns, and their directions."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return variances[::-1][:count], axes[:, ::-1][:, :count]
