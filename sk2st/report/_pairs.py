"""Which pairs of columns changed their correlation."""

from collections.abc import Iterator, Sequence
from itertools import compress, groupby
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from .._parallel import blocks
from .._types import Array
from ..calibration import PreparedTest
from ..calibration._permutation import permute
from ..portfolio._bins import Coded, coded, recode
from ..portfolio._evidence import OfFeatures
from ..portfolio._pairs import ColumnPairs, choose_pairs
from ..portfolio._sums import Batch
from ..portfolio._views import SUBSET
from ..samples import Sample
from ..samples._encoding import output_name

# The commonest categories of a column take part; fewer where the columns are many.
_MAX_LEVELS, _ALL_LEVELS = 8, 128


class Feature(NamedTuple):
    """A column's numbers, or the indicator of one of its codes."""

    coded: Coded
    part: str
    code: int | None = None

    def scores(self, counts: Array, masses: Array) -> Array:
        """Return a standardised score for each code, given each code's rows and their mass."""
        codes = np.arange(len(counts))
        values, known = (
            codes == self.code,
            (codes < len(self.coded.counts)) | (self.code is not None),
        )
        if self.code is None:
            ranks = (counts.cumsum() - counts / 2) / np.maximum(counts @ known, 1)
            values = ndtri(ranks.clip(1e-9, 1 - 1e-9))
        masses = masses * known / max(masses @ known, 1e-300)
        values = (values - masses @ values) * known
        variance = masses @ values**2
        return (values / np.sqrt(variance) if variance > 1e-12 else 0 * values).astype(np.float32)


class Scores:
    """The features' scores at some rows, as (rows, features): pooled, or each sample's own."""

    def __init__(self, features: Sequence[Feature], sides: Array, masses: Array | None) -> None:
        self.features, self.sides, self.tables = features, sides, []
        for own, group in groupby(features, lambda feature: feature.coded):
            cells, size = self._cells(own, slice(None)), 2 * len(own.counts) + 2
            counts, mass = (np.bincount(cells, w, size).reshape(-1, 2).T for w in (None, masses))
            self.tables += [np.stack([*map(f.scores, counts, mass)], 1).ravel() for f in group]

    def __len__(self) -> int:
        return len(self.sides)

    def __getitem__(self, rows: slice) -> Array:
        cells = {own: self._cells(own, rows) for own in {f.coded for f in self.features}}
        tables = zip(self.features, self.tables, strict=True)
        return np.array([recode(cells[f.coded], table) for f, table in tables]).T

    def _cells(self, own: Coded, rows: slice) -> Array:
        return 2 * own.codes[rows].astype(np.uint32) + self.sides[rows]


class PairEvidence(OfFeatures):
    """For pairs of input columns, the evidence of a change in their correlation."""

    def __init__(self, pairs: ColumnPairs, owner: Array) -> None:
        super().__init__(len(pairs.scores))
        self.pairs, self.owner, self.width = pairs, owner, owner.max() + 1

    def values(self, batch: Batch) -> Array:
        strongest = np.zeros((self.width, batch.count), np.float32)
        for owner, chi2 in zip(self.owner, batch.dense(self.pairs).T, strict=True):
            np.maximum(strongest[owner], chi2, out=strongest[owner])
        return strongest.T


def pair_table(sample: Sample, n_resamples: int, seed: int, level: float) -> dict[str, Any]:
    """Return each pair's adjusted p-value and its correlation in each sample, strongest first."""
    features = [*_features(sample.rows.shared(coded))]
    sources = np.array([feature.coded.source for feature in features], int)
    if len(set(sources)) < 2:
        numbers = "pvalue", "correlation_x", "correlation_y"
        return {"columns": [], "features": []} | dict.fromkeys(numbers, np.empty(0))
    pooled = Scores(features, 0 * sample.labels, None)
    used, pairs = np.unique(choose_pairs(pooled[:SUBSET], sources)[0], return_inverse=True)
    features, pairs = [features[k] for k in used], pairs.reshape(2, -1)
    pooled.features, pooled.tables = features, [pooled.tables[k] for k in used]
    masses = sample.balanced().masses
    columns, owner = np.unique(sources[used][pairs.T], axis=0, return_inverse=True)
    # Two columns that both moved also change their products. That is no change of dependence,
    # so a pair must differ with each sample ranked on its own, too.
    apart, pvalues = Scores(features, sample.labels, masses), np.zeros(1)
    for scores in pooled, apart:
        statistic = PairEvidence(ColumnPairs(scores, pairs), owner)
        result = permute(PreparedTest(statistic, sample), n_resamples, seed)
        pvalues = np.maximum(pvalues, result.column_pvalues()[1])
    order = np.lexsort((-result.values[0], pvalues))
    correlations = _correlations(apart, pairs, masses)
    # Two numbers are shown by their own correlation, unless the pair differs in other features.
    is_own = np.array([feature.part == "" for feature in features])[pairs].all(axis=0)
    change = np.nan_to_num(np.abs(correlations[1] - correlations[0]), nan=-1)
    by_change = np.lexsort((-change, ~(is_own & (pvalues[owner] > level))))
    shown = by_change[np.unique(owner[by_change], return_index=True)[1]][order]
    names = [output_name(feature.coded.column.name, feature.part) for feature in features]
    return {
        "columns": [tuple(sample.rows.columns[j].name for j in pair) for pair in columns[order]],
        "features": [(names[first], names[second]) for first, second in pairs.T[shown]],
        "pvalue": pvalues[order],
        "correlation_x": correlations[0, shown],
        "correlation_y": correlations[1, shown],
    }


def _features(parts: list[Coded]) -> Iterator[Feature]:
    most = np.clip(_ALL_LEVELS // max(sum(bool(part.levels) for part in parts), 1), 1, _MAX_LEVELS)
    for part in parts:
        for code, level in enumerate(part.levels[: min(most, np.count_nonzero(part.counts > 1))]):
            if level is not None or part.column.values is None:
                yield Feature(part, "missing" if level is None else f"={level}", code)
        if not part.levels and len(part.counts) > 1:
            yield Feature(part, "" if part.component is None else f"[{part.component}]")
        if not part.levels and not part.component and part.counts.sum() < len(part.codes):
            yield Feature(part, "missing", len(part.counts))


def _correlations(scores: Scores, pairs: Array, masses: Array) -> Array:
    """Return the pairs' correlations in each sample, on the rows where both values are present.

    There is none, and so NaN, if either is constant on those rows.
    """
    features, n_rows = scores.features, len(scores)
    has_gaps = np.array([f.code is None and f.coded.counts.sum() < n_rows for f in features])
    with_gaps = [feature.coded for feature in compress(features, has_gaps)]
    # The features that miss no value share the first pattern.
    (first, second), (of_first, of_second) = pairs, (np.cumsum(has_gaps) * has_gaps)[pairs]
    moments = np.zeros((2, 6, len(first)))
    for block in blocks(n_rows, max(256, 2**18 // len(features))):
        values, sides = scores[block].T, scores.sides[block]
        known = np.array([sides >= 0, *(c.codes[block] < len(c.counts) for c in with_gaps)])
        for side, own in enumerate(moments):
            rows = np.flatnonzero(sides == side)
            z, present, mass = values[:, rows].astype(float), known[:, rows], masses[block][rows]
            weights = (present * mass).T
            own[0] += (present @ weights)[of_first, of_second]
            own[1] += ((z * mass) @ z.T)[first, second]
            for at, sums in (2, z @ weights), (4, (z * z) @ weights):
                own[at : at + 2] += sums[first, of_second], sums[second, of_first]
    count, product, a, b, aa, bb = moments.transpose(1, 0, 2)
    variances = np.array([aa * count - a * a, bb * count - b * b])
    variances[variances <= 1e-10 * count**2] = np.nan
    return np.clip((product * count - a * b) / np.sqrt(variances.prod(axis=0)), -1, 1)
