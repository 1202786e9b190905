"""A table as numbers, and the label-free views of them that several tests share."""

from functools import cached_property
from itertools import compress

import numpy as np
from scipy.special import ndtri
from sklearn.utils.extmath import randomized_svd

from .._compiled import compiled
from .._parallel import blocks
from .._text import listed
from .._types import Array
from ..samples import Rows
from ..samples._codecs import Circle
from ..samples._encoding import Encoding

#: Rows enough to estimate a covariance. They are a random subset, since rows are shuffled.
SUBSET = 4096


class Layout:
    """How a table becomes numbers. A column of categories takes two, whatever its levels."""

    def __init__(self, rows: Rows) -> None:
        self.encoding = Encoding(rows.columns, categories=Circle)
        self.varies = np.ptp(rows.shared(_encode, self.encoding), axis=1) > 0
        named = [column.name for column in rows.columns if len(column.levels) > 1]
        if named and not self.varies.any():
            raise ValueError(
                f"Nothing is left to compare: {listed(named)} holds identifiers of one pattern, "
                "and no other column varies. If they stand for quantities, convert them to numbers."
            )
        # One column stays even if all are constant, so that no test needs a special case.
        self.varies[0] |= not self.varies.any()


class Views:
    """Some rows in a layout, with their ranks and normal scores."""

    def __init__(self, rows: Rows, layout: Layout) -> None:
        self.columns, self.encoding = rows.columns, layout.encoding
        encoded = rows.shared(_encode, self.encoding)
        #: The numbers, as (rows, outputs).
        self.values = (encoded if layout.varies.all() else encoded[layout.varies]).T
        self.sources = self.encoding.sources[layout.varies]
        #: Which part of its source each output is: "", "missing", "length" and so on.
        self.parts = list(compress(self.encoding.parts, layout.varies))

    @classmethod
    def of(cls, rows: Rows, layout: Layout | None = None) -> "Views":
        """Return the views that all tests of these rows share; by default in their own layout."""
        return rows.shared(cls, layout or rows.shared(Layout))

    def numbers(self, column: int) -> list[int]:
        """Return which outputs encode one input column, less those that place its categories."""
        outputs = range(*self.sources.searchsorted([column, column + 1]))
        return [output for output in outputs if self.parts[output] not in Circle.PARTS]

    def squared_distances(self, axes: Array | None = None) -> Array:
        """Return each row's squared distance from the mean, along some axes if they are given."""
        centre, distances = self.values.mean(axis=0), np.empty(len(self.values), np.float32)
        for block in blocks(len(distances), SUBSET):
            offsets = self.values[block] - centre
            # einsum, because BLAS rounds a row by its position, which would split equal rows.
            offsets = offsets if axes is None else np.einsum("ij,jk->ik", offsets, axes)
            distances[block] = np.einsum("ij,ij->i", offsets, offsets)
        return distances

    @property
    def scores(self) -> Array:
        """Standardised normal scores, as (rows, outputs)."""
        return self._ranked[0].T

    @property
    def bins(self) -> Array:
        """Each value's mid-rank in 256 steps, as (outputs, rows)."""
        return self._ranked[1]

    @cached_property
    def _ranked(self) -> tuple[Array, Array]:
        shape = self.values.shape[::-1]
        scores, bins = np.empty(shape, np.float32), np.empty(shape, np.uint8)
        for j, column in enumerate(self.values.T):
            scores[j], bins[j] = ranked(column)
        return scores, bins


def ranked(values: Array) -> tuple[Array, Array]:
    """Return standardised normal scores, and mid-ranks in 256 steps; equal values tie."""
    order = np.argsort(values)
    tails = _middles(values, order)
    scores, bins = _spread_out(values, order, np.copysign(ndtri(abs(tails)), tails))
    scores -= scores.mean(dtype=float)
    scores /= max(np.sqrt(np.einsum("i,i", scores, scores, dtype=float) / len(scores)), 1e-6)
    return scores, bins


@compiled()
def _middles(values: Array, order: Array) -> Array:
    """Return the share of rows beyond the middle of each distinct value; negative if below."""
    tails, count, start, n = np.empty(len(order), np.float32), 0, 0, len(order)
    for stop in range(1, n + 1):
        if stop == n or values[order[stop]] != values[order[start]]:
            middle = (start + stop) / (2 * n)
            tails[count], count, start = -middle if middle < 0.5 else 1 - middle, count + 1, stop
    return tails[:count]


@compiled()
def _spread_out(values: Array, order: Array, distinct: Array) -> tuple[Array, Array]:
    count, start, n = 0, 0, len(order)
    scores, bins = np.empty(n, np.float32), np.empty(n, np.uint8)
    for stop in range(1, n + 1):
        if stop == n or values[order[stop]] != values[order[start]]:
            step = 128 * (start + stop) // n
            for row in order[start:stop]:
                scores[row], bins[row] = distinct[count], step
            count, start = count + 1, stop
    return scores, bins


def score_axes(rows: Rows) -> Array:
    """Return the matrix that takes normal scores to their leading principal components."""
    return whitening(Views.of(rows).scores)


def value_axes(rows: Rows) -> Array:
    """Return the same for the values themselves."""
    return whitening(Views.of(rows).values)


def whitening(values: Array) -> Array:
    """Return the leading principal axes of some columns, scaled to give unit variances."""
    subset = values[:SUBSET].astype(np.float64)
    subset -= subset.mean(axis=0)
    count = min(subset.shape[1], max(len(subset) // 6, 2), 96)
    if subset.shape[1] > 256:
        _, singular, axes = randomized_svd(subset, count, n_iter=2, random_state=0)
        variances, axes = singular**2 / len(subset), axes.T
    else:
        variances, axes = principal_axes(subset, count)
    kept = variances > 1e-6
    return (axes[:, kept] / np.sqrt(variances[kept])).astype(np.float32)


def principal_axes(centred: Array, count: int) -> tuple[Array, Array]:
    """Return the largest variances of some centred columns, and their directions."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return variances[::-1][:count], axes[:, ::-1][:, :count]


def _encode(rows: Rows, encoding: Encoding) -> Array:
    return encoding.encode(rows.columns, len(rows), np.float32)
