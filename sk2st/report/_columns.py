"""Which columns, and which pairs of columns, differ."""

from typing import Any

import numpy as np

from .._types import Array
from ..aggregate._portfolio._lenses import Probing
from ..aggregate._portfolio._pairs import ColumnPairs, choose_pairs
from ..aggregate._portfolio._probes import Batch, Features, Histogram, Measure, likelihood
from ..aggregate._portfolio._views import Views
from ..calibration._base import Bound
from ..calibration._permutation import permute
from ..samples import Sample
from ._changes import column_divergence, describe_change


class ColumnEvidence(Probing):
    """For each input column, the evidence of a change in mean, spread or shape, or of a bump."""

    def _build(self, measure: Measure) -> None:
        self.histograms = [Histogram(column, measure) for column in self.views.quantiles]
        self.width = self.views.encoder.n_features_in_

    def _read(self, batch: Batch) -> Array:
        ratios = np.zeros((self.width, batch.columns.shape[1]))
        for source, histogram in zip(self.views.sources, self.histograms, strict=True):
            orders, intervals = histogram(batch)
            ratios[source] += 2 * likelihood(orders[:1]) + likelihood(orders[1:2])
            ratios[source] += likelihood(0.7 * orders.sum(axis=0, keepdims=True)) / 2
            ratios[source] += likelihood(intervals) / len(intervals)
        return np.log1p(ratios)


class PairEvidence(Probing):
    """For pairs of input columns, the evidence of a change in their correlation."""

    def __init__(self, views: Views, scores: Array, indices: Array) -> None:
        self.pairs = ColumnPairs(scores, indices)
        self.sources, self.owner = np.unique(views.sources[indices.T], axis=0, return_inverse=True)
        self.width = len(self.sources)
        super().__init__(views)

    def _build(self, measure: Measure) -> None:
        self.features = Features(self.pairs, measure)

    def _read(self, batch: Batch) -> Array:
        strongest = np.zeros((self.width, batch.columns.shape[1]), np.float32)
        for owner, evidence in zip(self.owner, self.features(batch), strict=True):
            np.maximum(strongest[owner], evidence, out=strongest[owner])
        return strongest


def column_table(
    sample: Sample, views: Views, names: list[Any], n_resamples: int, seed: int
) -> dict[str, Any]:
    """Return each column's reading, adjusted p-value, effect size and change, strongest first."""
    outcome = permute(Bound(None, ColumnEvidence(views), sample), n_resamples, seed)
    pvalues = outcome.column_pvalues()[1]
    order = np.lexsort((-outcome.values[0], pvalues))
    read, masses = views.encoder.columns_, sample.balanced().masses
    return {
        "name": [names[j] for j in order],
        "position": order,
        "kind": [read["kind"][j] for j in order],
        "n_missing": np.array(read["n_missing"])[order],
        "pvalue": pvalues[order],
        "effect_size": np.array([column_divergence(sample, masses, views, j) for j in order]),
        "change": [describe_change(sample, masses, views, j) for j in order],
    }


def pair_table(
    sample: Sample, views: Views, names: list[Any], n_resamples: int, seed: int
) -> dict[str, Any]:
    """Return each pair's adjusted p-value and its correlation in each sample, strongest first."""
    indices = choose_pairs(views.scores, views.sources)
    if not indices.size:
        return {"columns": [], "pvalue": np.empty(0), "correlation_x": [], "correlation_y": []}
    # Two columns that both moved also change their products. That is no change of dependence,
    # so a pair must differ with each sample standardised on its own, too.
    apart, correlations = _standardize_apart(sample.balanced(), views.scores, indices)
    pvalues = np.zeros(1)
    for scores in views.scores, apart:
        statistic = PairEvidence(views, scores, indices)
        outcome = permute(Bound(None, statistic, sample), n_resamples, seed)
        pvalues = np.maximum(pvalues, outcome.column_pvalues()[1])
    order = np.lexsort((-outcome.values[0], pvalues))
    # Of a category's several indicators, show the one whose correlation changed most.
    by_change = np.argsort(-np.abs(correlations[1] - correlations[0]), kind="stable")
    shown = by_change[np.unique(statistic.owner[by_change], return_index=True)[1]][order]
    return {
        "columns": [tuple(names[j] for j in pair) for pair in statistic.sources[order]],
        "pvalue": pvalues[order],
        "correlation_x": correlations[0, shown],
        "correlation_y": correlations[1, shown],
    }


def _standardize_apart(sample: Sample, scores: Array, indices: Array) -> tuple[Array, Array]:
    """Return scores standardised within each sample, and some pairs' correlations in each."""
    apart, correlations = np.empty_like(scores), []
    for rows in sample.labels == 0, sample.labels == 1:
        own, weights = scores[rows], sample.masses[rows].clip(0).astype(np.float32)
        weights /= weights.sum()
        own -= np.einsum("i,ij->j", weights, own, dtype=float)
        own /= np.maximum(np.sqrt(np.einsum("i,ij,ij->j", weights, own, own, dtype=float)), 1e-3)
        apart[rows] = own
        used, position = np.unique(indices, return_inverse=True)
        products = (own[:, used].T * weights) @ own[:, used]
        correlations.append(products[*position.reshape(2, -1)])
    return apart, np.array(correlations, dtype=float)
