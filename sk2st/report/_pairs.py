"""Which pairs of columns changed their correlation."""

from typing import Any

import numpy as np

from .._parallel import blocks
from .._types import Array
from ..aggregate._portfolio._feature_sums import Batch, Features, Measure
from ..aggregate._portfolio._lenses import OfViews
from ..aggregate._portfolio._pairs import ColumnPairs, choose_pairs
from ..aggregate._portfolio._views import Views, mid_quantiles, normal_scores
from ..calibration import PreparedTest
from ..calibration._permutation import permute
from ..samples import Sample
from ..samples._encoding import output_name


class PairEvidence(OfViews):
    """For pairs of input columns, the evidence of a change in their correlation."""

    def __init__(self, views: Views, pairs: ColumnPairs, indices: Array) -> None:
        self.pairs = pairs
        self.sources, self.owner = np.unique(views.sources[indices.T], axis=0, return_inverse=True)
        self.width = len(self.sources)
        super().__init__(views)

    def build(self, measure: Measure) -> None:
        self.features = Features(self.pairs, measure)

    def _read(self, batch: Batch) -> Array:
        strongest = np.zeros((self.width, batch.columns.shape[1]), np.float32)
        for owner, chi2 in zip(self.owner, self.features(batch), strict=True):
            np.maximum(strongest[owner], chi2, out=strongest[owner])
        return strongest


def pair_table(
    sample: Sample, views: Views, n_resamples: int, seed: int, level: float
) -> dict[str, Any]:
    """Return each pair's adjusted p-value and its correlation in each sample, strongest first."""
    indices = choose_pairs(views.scores, views.sources)
    if not indices.size:
        empty = np.empty(0)
        numbers = dict.fromkeys(["pvalue", "correlation_x", "correlation_y"], empty)
        return {"columns": [], "features": []} | numbers
    masses = sample.balanced().masses
    # Two columns that both moved also change their products. That is no change of dependence,
    # so a pair must differ with each sample ranked on its own, too.
    used, position = np.unique(indices, return_inverse=True)
    apart, present = _ranked_apart(views, used, sample.labels, masses)
    local = position.reshape(2, -1)
    pvalues = np.zeros(1)
    for pairs in ColumnPairs(views.scores, indices), ColumnPairs(apart, local):
        statistic = PairEvidence(views, pairs, indices)
        result = permute(PreparedTest(statistic, sample), n_resamples, seed)
        pvalues = np.maximum(pvalues, result.column_pvalues()[1])
    order = np.lexsort((-result.values[0], pvalues))
    correlations = _correlations(apart, present, local, sample.labels, masses)
    # Two numbers are shown by their own correlation, unless the pair differs in other features.
    is_own = np.array([part == "" for part in views.parts])[indices].all(axis=0)
    change = np.nan_to_num(np.abs(correlations[1] - correlations[0]), nan=-1)
    by_change = np.lexsort((-change, ~(is_own & (pvalues[statistic.owner] > level))))
    shown = by_change[np.unique(statistic.owner[by_change], return_index=True)[1]][order]
    names = [column.name for column in views.columns]
    return {
        "columns": [tuple(names[j] for j in pair) for pair in statistic.sources[order]],
        "features": [
            tuple(output_name(names[views.sources[k]], views.parts[k]) for k in pair)
            for pair in indices.T[shown]
        ],
        "pvalue": pvalues[order],
        "correlation_x": correlations[0, shown],
        "correlation_y": correlations[1, shown],
    }


def _ranked_apart(
    views: Views, outputs: Array, labels: Array, masses: Array
) -> tuple[Array, Array]:
    """Return standardised normal scores within each sample, and which values are not missing."""
    scores = np.zeros((len(outputs), len(labels)), np.float32)
    present = np.ones(scores.shape, bool)
    for output, own, known in zip(outputs, scores, present, strict=True):
        if views.parts[output] == "":
            known[:] = ~np.isnan(views.columns[views.sources[output]].values)
        for rows in (np.flatnonzero(known & (labels == side)) for side in (0, 1)):
            if masses[rows].sum() > 0:
                ranked = normal_scores(mid_quantiles(views.quantiles[output, rows])[None])[:, 0]
                weights = masses[rows] / masses[rows].sum()
                ranked -= weights @ ranked
                own[rows] = ranked / np.sqrt(max(weights @ ranked**2, 1e-6))
    return np.ascontiguousarray(scores.T), present


def _correlations(scores: Array, known: Array, pairs: Array, labels: Array, masses: Array) -> Array:
    """Return the pairs' correlations in each sample, on the rows where both values are present.

    There is none, and so NaN, if either is constant on those rows.
    """
    # The outputs that miss no value share the first pattern.
    has_gaps = ~known.all(axis=1)
    present = np.column_stack([np.ones(len(scores), bool), *known[has_gaps]])
    (first, second), (of_first, of_second) = pairs, (np.cumsum(has_gaps) * has_gaps)[pairs]
    moments = np.zeros((2, 6, len(first)))
    for block in blocks(len(scores), max(256, 2**20 // scores.shape[1])):
        for side, own in enumerate(moments):
            rows = block.start + np.flatnonzero(labels[block] == side)
            z, weights = scores[rows].astype(float), present[rows] * masses[rows, None]
            own[0] += (weights.T @ present[rows])[of_first, of_second]
            own[1] += ((z.T * masses[rows]) @ z)[first, second]
            for at, sums in (2, z.T @ weights), (4, (z * z).T @ weights):
                own[at : at + 2] += sums[first, of_second], sums[second, of_first]
    count, product, a, b, aa, bb = moments.transpose(1, 0, 2)
    variances = np.array([aa * count - a * a, bb * count - b * b])
    variances[variances <= 1e-10 * count**2] = np.nan
    return np.clip((product * count - a * b) / np.sqrt(variances.prod(axis=0)), -1, 1)
