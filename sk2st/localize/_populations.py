"""Sets of sites whose shares are compared between groups, chosen without the labels.

They are clusters at every scale, balls, and gates: the rows of a cluster that are highest, or
lowest, in one column.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.cluster import KMeans

from .._types import Array
from ._estimates import LocalEstimates

_ROWS_PER_CELL, _MOST_CELLS, _FITTED_ROWS = 20, 320, 20_000
# The table of sets by groups stays near this many entries.
_ENTRIES = 2**24
_MAIN_CLUSTERS, _BALL_CELLS = 24, (3, 8, 24)
# Gates cut this many clusters, at these quantiles, in up to this many columns.
_GATED, _CUTS, _MOST_GATED_COLUMNS = (1, 5, 12), (0.1, 0.25, 0.75, 0.9), 64


class Family(NamedTuple):
    """Sets that are made of the cells of one partition."""

    #: Each site's cell.
    cells: Array
    #: Which cells each set holds, and which it is a share of, as (sets, cells).
    members: Array
    among: Array
    #: How much each set counts in the search. Those of all families sum to 1.
    priors: Array


def populations(local: LocalEstimates, n_groups: int) -> list[Family]:
    """Return the family of clusters and balls, and one for the gates of each column."""
    values, room = local.sites.values, _ENTRIES // n_groups
    count = min(
        max(len(local.sample) // _ROWS_PER_CELL, 8), _MOST_CELLS, room // 6, len(local.sites)
    )
    centres, is_dense = values[: max(count, 1)], not sparse.issparse(values)
    if is_dense and local.plan.is_euclidean:
        head = values[:_FITTED_ROWS] - values[0]
        means = KMeans(count, init=head[:count], n_init=1, max_iter=10).fit(head)
        centres = means.cluster_centers_ + values[0]
    cells = local.search(centres, 1, queries=values)[0][:, 0]
    if count < 3:
        return [Family(cells, np.eye(count), np.ones((count, count)), np.full(count, 1 / count))]
    nearest, distances = local.search(centres, count - 1)
    apart = np.zeros((count, count))
    np.put_along_axis(apart, nearest, distances, 1)
    tree = linkage(squareform(apart + apart.T), "ward")
    gates = []
    if is_dense and values.shape[1] <= _MOST_GATED_COLUMNS:
        affordable = [k for k in _GATED if 8 * k * values.shape[1] <= room and k <= count / 4]
        gates = [g for k in affordable for g in _gates(local, fcluster(tree, k, "maxclust")[cells])]
    gates = [own._replace(priors=own.priors * 0.4 / len(gates)) for own in gates]
    return [_clusters(cells, tree, nearest), *gates]


def _clusters(cells: Array, tree: Array, nearest: Array) -> Family:
    count = len(nearest)
    members = [*np.eye(count)]
    for left, right in tree[:-1, :2].astype(int):
        members.append(members[left] + members[right])
    # The last to be merged stand most apart.
    main = tree[-_MAIN_CLUSTERS // 2 :, :2].astype(int).ravel()
    for size in (size for size in _BALL_CELLS if 3 * size <= count):
        for centre in range(min(count, 4 * count // size)):
            members.append(np.bincount([centre, *nearest[centre, : size - 1]], minlength=count))
    priors = np.full(len(members), 0.2 / len(members))
    priors[main] += 0.4 / len(main)
    return Family(cells, np.array(members), np.ones((len(members), count)), priors)


def _gates(local: LocalEstimates, clusters: Array) -> Iterator[Family]:
    """Yield each column's. A gate is a share of its cluster, whose own size then cancels."""
    clusters, n_bins = np.unique(clusters, return_inverse=True)[1], len(_CUTS) + 1
    blocks, head = np.eye(clusters.max() + 1), local.sites.of_row[:_FITTED_ROWS]
    ends = [np.arange(n_bins) <= k for k in (0, 1)] + [np.arange(n_bins) >= k for k in (3, 4)]
    members, among = np.kron(blocks, ends), np.kron(blocks, np.ones((len(ends), n_bins)))
    by_cluster = [head[clusters[head] == k] for k in range(len(blocks))]
    for column in local.sites.values.T:
        cuts = np.array(
            [np.quantile(column[own if len(own) else head], _CUTS) for own in by_cluster]
        )
        # Tied values stay outside a gate.
        bins = sum(
            (np.greater_equal if k < 2 else np.greater)(column, cuts[clusters, k]) for k in range(4)
        )
        cells = (clusters * n_bins + bins).astype(np.uint8)
        yield Family(cells, members, among, np.full(len(members), 1 / len(members)))
