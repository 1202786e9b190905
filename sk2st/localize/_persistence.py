"""Clustering by topological persistence (ToMATo) on a neighbour graph."""

import numpy as np
from numba import njit

from .._compiled import compiled
from .._types import Array


class Landscape:
    """Heights on a graph, reduced to its critical points: peaks, and the saddles between them.

    That is the Morse-Smale-Witten complex of the top two indices. Simplifying it at any
    threshold visits each peak once, and no other site.

    Site i is joined to the sites ``graph[i]``, in both directions, where the signs of their
    heights agree. Sites at height 0 are joined to none. Of equal heights, the first is highest.

    Attributes
    ----------
    peaks : ndarray
        The site at the top of each basin, highest first.
    basins : ndarray
        The basin that each site reaches by always moving to its highest neighbour, or -1.
    births, deaths : ndarray
        The height of each peak, without its sign; and that at which its basin meets a higher
        peak's, or 0 if it never does.
    """

    def __init__(self, signed: Array, graph: Array) -> None:
        heights, signs = np.abs(signed), np.sign(signed).astype(np.int8)
        order = np.argsort(-heights, kind="stable")
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        self.basins, is_peak = _climb(graph, signs, order, ranks)
        self.peaks = order[is_peak[order]]
        self.births = heights[self.peaks]
        # Each crossing is the ranks of an edge's lower and upper end, packed to sort as one.
        lower, upper = np.divmod(np.sort(_cross(graph, signs, ranks, self.basins)), len(order))
        saddles = self.basins[order[lower]], self.basins[order[upper]], heights[order[lower]]
        _, self.deaths, is_paired = _merge(self.births, *saddles, np.inf)
        # A saddle that cancels no peak when all may merge cancels none at any threshold.
        self._saddles = [own[is_paired] for own in saddles]

    def clusters(self, min_persistence: float) -> Array:
        """Return each site's top basin after merging the less persistent ones, or -1."""
        tops = _merge(self.births, *self._saddles, float(min_persistence))[0]
        return np.append(tops, -1)[self.basins]


@njit(inline="always")
def find_root(parents: Array, node: int) -> int:
    """Follow a union-find forest to its root, halving the path."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@compiled()
def _climb(graph: Array, signs: Array, order: Array, ranks: Array) -> tuple[Array, Array]:
    highest = ranks.copy()
    for i in range(len(graph)):
        for j in graph[i]:
            if signs[i] == signs[j]:
                highest[i], highest[j] = min(highest[i], ranks[j]), min(highest[j], ranks[i])
    basins, is_peak, count = np.empty_like(ranks), np.zeros(len(order), np.bool_), 0
    for site in order:
        if signs[site] == 0:
            basins[site] = -1
        elif highest[site] == ranks[site]:
            basins[site], is_peak[site] = count, True
            count += 1
        else:
            basins[site] = basins[order[highest[site]]]
    return basins, is_peak


@compiled()
def _cross(graph: Array, signs: Array, ranks: Array, basins: Array) -> Array:
    crossings, count = np.empty(graph.size, np.int64), 0
    for i in range(len(graph)):
        for j in graph[i]:
            if signs[i] == signs[j] and basins[i] != basins[j]:
                crossings[count] = max(ranks[i], ranks[j]) * len(ranks) + min(ranks[i], ranks[j])
                count += 1
    return crossings[:count]


@compiled()
def _merge(
    births: Array, left: Array, right: Array, saddles: Array, limit: float
) -> tuple[Array, Array, Array]:
    parents, deaths = np.arange(len(births)), np.zeros(len(births))
    is_paired = np.zeros(len(saddles), np.bool_)
    for edge in range(len(saddles)):
        a, b = find_root(parents, left[edge]), find_root(parents, right[edge])
        elder, younger = min(a, b), max(a, b)
        persistence = births[younger] - saddles[edge]
        # The steps of one plateau always merge.
        if elder != younger and (persistence < limit or persistence == 0):
            parents[younger], deaths[younger], is_paired[edge] = elder, saddles[edge], True
    for basin in range(len(parents)):
        parents[basin] = parents[parents[basin]]
    return parents, deaths, is_paired
