"""Weights under which two samples have one mix of some given columns.

A row's contrast is its label less its chance of that label. It is then made orthogonal to a
basis of functions of the given columns. A weighted difference of another column is biased only by
the product of two misfits: of the chance, and of that column's regression on the basis.
"""

from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement, islice

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from .._text import listed
from .._types import Array
from ..portfolio._bins import coded
from ..portfolio._views import Views
from ..samples import Rows, Sample
from ..samples._read_design import crossed
from ._shares import percent

# A row is in the overlap if neither sample is this many times as dense there as the other.
_MOST_UNEVEN = 50
# Each sample needs this many rows there, and one of them this share of its rows.
_LEAST_ROWS, _LEAST_SHARE = 30, 0.1
_ROWS_PER_CELL, _ROWS_PER_TERM, _MAX_TERMS = 10, 10, 320
# A number with no more values than this is also a category.
_MAX_LEVELS = 32


class Balance:
    """The contrasts of the rows in the overlap, and the regression that they are orthogonal to.

    Attributes
    ----------
    rows : ndarray of int
        The rows in the overlap, which the other attributes cover.
    outside : ndarray
        Each sample's share that is not in it.
    contrasts : ndarray
        Positive on Y, and negative on X, but for small corrections.
    variances, skews : ndarray
        The second and third moments that each contrast has by its chance.
    """

    def __init__(self, given: Sample, odds: Array) -> None:
        labels, masses, cells = given.labels, given.masses, _cells(given)
        is_mixed = np.bincount(cells, labels) % np.bincount(cells) > 0
        inside = is_mixed[cells] & (abs(odds) < np.log(_MOST_UNEVEN))
        self.rows, self.outside = np.flatnonzero(inside), np.bincount(labels, masses * ~inside)
        counts = np.bincount(labels[inside], minlength=2)
        if counts.min() < _LEAST_ROWS or self.outside.min() > 1 - _LEAST_SHARE:
            x, y = given.names
            raise ValueError(
                f"The samples hardly overlap in {listed(given.rows.names or [])}: only "
                f"{counts[0]:,} rows of {x} ({percent(1 - self.outside[0])}) and {counts[1]:,} of "
                f"{y} ({percent(1 - self.outside[1])}) have counterparts in the other. Give "
                "fewer or coarser columns, or compare without given=."
            )
        sizes = 1 / np.bincount(labels, masses**2)
        weights = (masses * sizes[labels])[inside]
        chances = expit(odds[inside] + np.log(sizes[1] / sizes[0]))
        self.variances = weights**2 * chances * (1 - chances)
        self.skews = self.variances * weights * (1 - 2 * chances)
        self._roots = np.sqrt(abs(weights) * chances * (1 - chances) + 1e-12)[:, None]
        cells, roots = pd.factorize(cells[inside])[0], self._roots[:, 0]
        entries = roots / np.sqrt(np.bincount(cells, roots**2))[cells]
        self._cells = sparse.csr_array((entries, (range(len(cells)), cells)))
        self._axes = np.empty((len(cells), 0))
        most = min(_MAX_TERMS, int(4 / (1 / counts).sum()) // _ROWS_PER_TERM)
        self._axes = self._orthonormal(_basis(given.rows, odds, self.rows, most))
        raw = (weights * (labels[inside] - chances))[:, None]
        self.contrasts = (self._roots * self._beyond(raw / self._roots))[:, 0]

    def residuals(self, features: Array) -> Array:
        """Return what the given columns do not explain of some features of `rows`."""
        return self._beyond(features * self._roots) / self._roots

    def leverages(self, summing: sparse.csr_array) -> Array:
        """Return the share of each bundle's noise that the regression takes up."""
        directions = summing * (self.contrasts / self._roots[:, 0])
        fitted = np.square(directions @ self._axes).sum(axis=1)
        fitted += ((directions @ self._cells) ** 2).sum(axis=1)
        return fitted / np.maximum((directions**2).sum(axis=1), 1e-300)

    def _beyond(self, vectors: Array) -> Array:
        vectors = vectors - self._cells @ (self._cells.T @ vectors)
        return vectors - self._axes @ (self._axes.T @ vectors)

    def _orthonormal(self, basis: Array) -> Array:
        basis *= self._roots
        basis = self._beyond(basis / np.maximum(np.linalg.norm(basis, axis=0), 1e-150))
        variances, axes = np.linalg.eigh(basis.T @ basis)
        kept = variances > 1e-11
        return basis @ (axes[:, kept] / np.sqrt(variances[kept]))


def _cells(given: Sample) -> Array:
    """Cross the strata and the given categories, for as long as the cells keep enough rows."""
    levels = [
        pd.factorize(part.codes if part.levels else part.values, use_na_sentinel=False)[0]
        for part in given.rows.shared(coded)
        if part.levels or len(np.unique(part.values)) <= _MAX_LEVELS
    ]
    cells = np.zeros(len(given), np.intp) if given.strata is None else given.strata
    for codes in sorted(levels, key=lambda codes: -codes.max()):
        finer = crossed(cells, codes)
        if not cells.any() or _ROWS_PER_CELL * finer.max() < len(given):
            cells = finer
    return pd.factorize(cells)[0]


def _basis(given: Rows, odds: Array, rows: Array, most: int) -> Array:
    """Return at most ``most`` functions of the given columns, the plainest first."""
    views = Views.of(given)
    outputs = [output for j in range(given.n_features) for output in views.numbers(j)]
    numbers = [views.values[rows, output].astype(float) for output in outputs]
    if len(numbers) > most:
        raise ValueError(
            f"given holds {len(numbers)} numbers, but these rows can account for only {most}. "
            "Give fewer columns, or reduce them first."
        )
    # Each category's commonest levels have terms of their own, in case it is not in the cells.
    parts = [part for part in given.shared(coded) if part.levels]
    by_rank = [
        (part.codes[rows] == code) * 1.0
        for code in range(_MAX_LEVELS)
        for part in parts
        if code < len(part.counts) - 1
    ]
    curved = [odds[rows], *numbers]
    n_knots = int(np.clip(len(rows) ** (1 / 3), 1, max((most // 2) // len(curved), 1)))
    # Knots are closer in the tails, where a curve is least constrained.
    shares = (1 - np.cos(np.pi * np.arange(1, n_knots + 1) / (n_knots + 1))) / 2
    factors = [*numbers, *by_rank[: 24 // max(len(numbers), 1) + len(parts)]]

    def terms() -> Iterator[Array]:
        yield from curved
        yield from by_rank[: most // 4]
        yield from (own**2 for own in curved)
        for own in curved:
            yield from (np.maximum(own - knot, 0) ** 2 for knot in np.quantile(own, shares))
        yield from (views.scores[rows, output] for output in outputs)
        yield from (a * b for a, b in combinations(factors, 2))
        yield from (a * b * c for a, b, c in combinations_with_replacement(numbers, 3))

    return np.column_stack([*islice(terms(), max(most, 1))])
