"""Contingency tables of pairs of columns, each judged as a whole or for smooth patterns."""

import numpy as np

from .._compiled import compiled
from .._types import Array
from ._bins import Coded, recode
from ._evidence import as_one_feature, by_rank, largest, shrunk
from ._sums import Batch
from ._views import SUBSET

_MAX_COLUMNS, _MAX_TABLES = 64, 256
#: Bins for numbers and for categories, and the rows that such tables need.
_GRIDS = (4, 6, 0), (8, 16, 800)


class TwoWayTables:
    """A coarse and a fine table for the pairs that depend most on each other in the pool."""

    def __init__(self, parts: list[Coded], n_rows: int) -> None:
        self.parts = parts = parts[:: -(-len(parts) // _MAX_COLUMNS) or 1]
        self.grids, priors = [], [np.empty(0)]
        for for_numbers, for_categories, least in _GRIDS:
            if len(parts) < 2 or n_rows < least:
                break
            bins = [part.coarse(for_categories if part.levels else for_numbers) for part in parts]
            head = [recode(p.codes[: 4 * SUBSET], own) for p, own in zip(parts, bins, strict=True)]
            sizes, pairs = (
                np.array([own[-1] + 1 for own in bins], int),
                np.triu_indices(len(parts), 1),
            )
            strength, filled = _dependence(count_pairs(np.array(head), *pairs, sizes.max()))
            kept = largest(strength, min(_MAX_TABLES, 16 + n_rows // 4))
            # Tables of like size are evaluated together.
            kept = kept[np.argsort((sizes[pairs[0]] * sizes[pairs[1]])[kept], kind="stable")]
            self.grids.append((bins, sizes, np.array(pairs)[:, kept], filled[kept]))
            priors.append(by_rank(strength[kept]))
        self.prior = np.concatenate(priors)

    def __call__(self, batch: Batch) -> Array:
        """Return for each table what compares with one χ², as (B, tables)."""
        values = [np.empty((batch.count, 0))]
        for bins, sizes, (first, second), filled in self.grids:
            codes = np.empty((len(bins), batch.pool.n_rows), np.uint8)
            for own, part, coarse in zip(codes, self.parts, bins, strict=True):
                own[:] = recode(part.codes, coarse)
            for chunk in batch.chunks(len(first), int(np.mean(sizes[first] * sizes[second]))):
                a, b = first[chunk], second[chunk]
                cells = codes[a] * sizes[b, None].astype(np.uint8) + codes[b]
                chi2 = batch.bins(cells, (sizes[a] * sizes[b]).max())
                values.append(as_one_feature(np.einsum("btc->bt", chi2), filled[chunk]))
        return np.hstack(values)


class Patterns:
    """Smooth patterns in the ranks of two numbers: products of cosines, in bands of orders."""

    N_BINS, N_ORDERS, BAND, MAX_PAIRS = 12, 6, 3, 15

    def __init__(self, bins: Array, pairs: Array) -> None:
        """``bins`` has ranks in 256 steps, and ``pairs`` comes strongest first."""
        self.bins, self.coarse = bins, (np.arange(256) * self.N_BINS // 256).astype(np.uint8)
        pairs = pairs[:, : 4 * self.MAX_PAIRS]
        heads = {j: self.coarse[bins[j, :SUBSET]] for j in np.unique(pairs)}
        fine = {j for j, head in heads.items() if len(np.unique(head)) > self.N_ORDERS}
        self.pairs = [(a, b) for a, b in pairs.T if {a, b} <= fine][: self.MAX_PAIRS]
        orders, middles = np.arange(1, self.N_ORDERS + 1), np.arange(self.N_BINS) + 0.5
        cosines = np.cos(np.pi * np.outer(middles / self.N_BINS, orders))
        lags = orders[:, None] - orders[: self.N_ORDERS - self.BAND + 1]
        bands = ((lags >= 0) & (lags < self.BAND)).astype(np.float32)
        self.basis, self.bands = np.kron(cosines, cosines), np.kron(bands, bands)
        tables = [np.bincount(self._cells(*pair), minlength=self.N_BINS**2) for pair in self.pairs]
        counts = np.reshape(tables, (-1, self.N_BINS, self.N_BINS))
        excess = (counts - _if_independent(counts)).reshape(-1, self.N_BINS**2)
        zscores = shrunk(2 * excess @ self.basis / np.sqrt(bins.shape[1]))
        #: For each pair, the pattern that its pooled rows show, and how much that counts.
        self.pooled = zscores @ self.basis.T
        self.prior = by_rank(np.square(zscores).sum(axis=1))

    def __call__(self, batch: Batch) -> tuple[Array, Array]:
        """Return what compares with one χ² for each band, and the χ² of each pooled pattern."""
        chi2 = np.empty((batch.count, len(self.pairs), len(self.bands) + 1), np.float32)
        for k, pair in enumerate(self.pairs):
            basis = np.column_stack([self.basis, self.pooled[k]])
            chi2[:, k] = batch.bins(self._cells(*pair)[None], self.N_BINS**2, basis)[:, 0]
        totals = chi2[..., :-1].reshape(-1, len(self.bands)) @ self.bands
        return as_one_feature(totals.reshape(batch.count, -1), self.BAND**2), chi2[..., -1]

    def _cells(self, first: int, second: int) -> Array:
        rows = recode(self.bins[first], self.coarse * np.uint8(self.N_BINS))
        return rows + recode(self.bins[second], self.coarse)


def _if_independent(tables: Array) -> Array:
    rows, columns, whole = (tables.sum(axis, keepdims=True) for axis in (2, 1, (1, 2)))
    return rows * (columns / whole)


def _dependence(tables: Array) -> tuple[Array, Array]:
    """Return each table's standardised χ² of independence, and its number of filled cells."""
    rows, columns = tables.sum(axis=2), tables.sum(axis=1)
    expected = _if_independent(tables)
    chi2 = ((tables - expected) ** 2 / np.maximum(expected, 1)).sum(axis=(1, 2))
    dof = np.maximum(((rows > 0).sum(axis=1) - 1) * ((columns > 0).sum(axis=1) - 1), 1)
    return (chi2 - dof) / np.sqrt(dof), np.count_nonzero(tables, axis=(1, 2))


@compiled()
def count_pairs(codes: Array, first: Array, second: Array, n_bins: int) -> Array:
    """Return the pooled tables of some pairs of rows of ``codes``, as (pairs, bins, bins)."""
    tables = np.zeros((len(first), n_bins, n_bins), np.int32)
    for pair, table in enumerate(tables):
        a, b = codes[first[pair]], codes[second[pair]]
        for i in range(len(a)):
            table[a[i], b[i]] += 1
    return tables
