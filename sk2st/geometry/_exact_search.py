"""Exact nearest neighbours: a k-d tree for few columns, and tiles of distances for many.

Each query keeps a max-heap of (distance, turn) pairs. A row's turn is how far it lies after the
query's own position, counted round the table, so that equidistant rows are chosen by different
queries in turn and none becomes everyone's neighbour.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from .._compiled import compiled
from .._parallel import blocks, parallel_map
from .._types import Array

_LEAF = 32
# The most distances that one compiled call may have to take, so that Ctrl-C is heard.
_PAIRS_PER_CALL = 2**29


class Heaps:
    """The k best rows so far for each query, whose own row is left out if ``skips_own``."""

    def __init__(self, positions: Array, n_rows: int, k: int, skips_own: bool) -> None:
        # A new point's neighbours must not depend on its place among the queries.
        self.starts, self.n_rows, self.least_turn = positions * skips_own, n_rows, int(skips_own)
        self.distances = np.full((len(positions), k), np.inf)
        self.turns = np.full((len(positions), k), n_rows, np.int32)

    @property
    def state(self) -> tuple[Any, ...]:
        """What the compiled searches update."""
        return self.distances, self.turns, self.starts, self.n_rows, self.least_turn

    def result(self) -> tuple[Array, Array]:
        """Return the indices and distances, nearest first."""
        if (self.turns == self.n_rows).any():
            raise ValueError(
                "Some distances are NaN, so rows have no nearest neighbours. Choose a metric that "
                "is defined for every row, constant and all-zero ones included."
            )
        _sort(self.distances, self.turns)
        return (self.turns + self.starts[:, None]) % self.n_rows, self.distances


class Tree:
    """A complete k-d tree in arrays: node i has the children 2i and 2i + 1."""

    def __init__(self, values: Array) -> None:
        n_rows, n_columns = values.shape
        n_leaves = 1 << ((n_rows - 1) // _LEAF).bit_length()
        # NaN pads the leaves: it sorts last, fmin and fmax ignore it, and it is never near.
        columns = np.full((n_columns, n_leaves * _LEAF), np.nan)
        columns[:, :n_rows] = values.T
        order = np.arange(n_leaves * _LEAF)
        self.boxes = np.empty((2 * n_leaves, 2, n_columns))
        for n_nodes in 2 ** np.arange(n_leaves.bit_length()):
            nodes = columns.reshape(n_columns, n_nodes, -1)
            low, high = np.fmin.reduce(nodes, axis=2), np.fmax.reduce(nodes, axis=2)
            self.boxes[n_nodes : 2 * n_nodes] = np.stack([low.T, high.T], axis=1)
            if n_nodes < n_leaves:
                widest, size = nodes[np.argmax(high - low, axis=0), range(n_nodes)], nodes.shape[2]
                halves = np.argpartition(widest, size // 2) + size * np.arange(n_nodes)[:, None]
                columns, order = columns.take(halves.ravel(), axis=1), order[halves.ravel()]
        self.boxes[np.isnan(self.boxes)] = np.inf
        self.leaves = columns.reshape(n_columns, n_leaves, _LEAF).transpose(1, 0, 2).copy()
        self.members = order.reshape(n_leaves, _LEAF)
        #: The rows, in an order that keeps neighbours close.
        self.order = order[order < n_rows]


def tree_search(
    values: Array, queries: Array, which: Array | None, k: int, skips_own: bool, squared: bool
) -> tuple[Array, Array]:
    """Return neighbours of the queries numbered ``which``, by squared or by L1 distance.

    None stands for all the queries. Differences are taken directly, so nothing cancels.
    """
    tree = Tree(values)

    def search(positions: Array) -> tuple[Array, Array]:
        heaps = Heaps(positions, len(values), k, skips_own)
        _descend(queries[positions], tree.boxes, tree.leaves, tree.members, squared, *heaps.state)
        return heaps.result()

    size = int(np.clip(_PAIRS_PER_CALL // len(values), 64, 2048))
    if which is None:
        return in_parts(search, tree.order if skips_own else np.arange(len(queries)), size, k)
    return in_parts(search, which, size, k)


def tile_search(
    tile: Callable[[Array, slice], Array], which: Array, n_rows: int, k: int, skips_own: bool
) -> tuple[Array, Array]:
    """Return neighbours of the queries numbered ``which``, from ``tile(queries, rows)``."""

    def search(positions: Array) -> tuple[Array, Array]:
        heaps = Heaps(positions, n_rows, k, skips_own)
        for rows in blocks(n_rows, 2048):
            _scan(np.ascontiguousarray(tile(positions, rows), float), rows.start, *heaps.state)
        return heaps.result()

    return in_parts(search, which, 512, k)


def in_parts(
    search: Callable[[Array], tuple[Array, Array]], positions: Array, size: int, k: int
) -> tuple[Array, Array]:
    """Search for some queries at a time, and return the results by rising position."""
    indices, distances = np.empty((len(positions), k), np.int32), np.empty((len(positions), k))
    parts, place = blocks(len(positions), size), np.argsort(np.argsort(positions))
    found = parallel_map(
        search, [positions[part] for part in parts], "neighbours", require="sharedmem"
    )
    for part, result in zip(parts, found, strict=True):
        indices[place[part]], distances[place[part]] = result
    return indices, distances


@compiled()
def _replace_top(distances: Array, turns: Array, size: int, distance: float, turn: int) -> None:
    """Put a pair in place of the largest among the first ``size`` of a heap."""
    node, child = 0, 1
    while child < size:
        other = min(child + 1, size - 1)
        a, b = distances[child], distances[other]
        child += (b > a) | ((b == a) & (turns[other] > turns[child]))
        larger = max(a, b)
        if larger < distance or (larger == distance and turns[child] < turn):
            break
        distances[node], turns[node] = larger, turns[child]
        node, child = child, 2 * child + 1
    distances[node], turns[node] = distance, turn


@njit(inline="always")
def _offer(distances: Array, turns: Array, distance: float, turn: int, least_turn: int) -> None:
    if turn >= least_turn and (distance < distances[0] or turn < turns[0]):
        _replace_top(distances, turns, len(turns), distance, turn)


@compiled()
def _sort(all_distances: Array, all_turns: Array) -> None:
    for q in range(len(all_turns)):
        distances, turns = all_distances[q], all_turns[q]
        for last in range(len(turns) - 1, 0, -1):
            distance, turn = distances[last], turns[last]
            distances[last], turns[last] = distances[0], turns[0]
            _replace_top(distances, turns, last, distance, np.int64(turn))


@compiled()
def _scan(
    tile: Array, first: int, distances: Array, turns: Array, starts: Array, n: int, least_turn: int
) -> None:
    for q in range(len(tile)):
        row, best, best_turns = tile[q], distances[q], turns[q]
        worst = best[0]
        for j in range(len(row)):
            if row[j] <= worst:
                turn = first + j - starts[q]
                _offer(best, best_turns, row[j], turn + n * (turn < 0), least_turn)
                worst = best[0]


@compiled()
def _descend(
    queries: Array,
    boxes: Array,
    leaves: Array,
    members: Array,
    squared: bool,
    distances: Array,
    turns: Array,
    starts: Array,
    n: int,
    least_turn: int,
) -> None:
    """Visit nodes depth first, nearer child first, unless their box is too far."""
    nodes, bounds, sums = np.empty(64, np.int64), np.empty(64), np.empty(leaves.shape[2])
    for q in range(len(queries)):
        best, best_turns = distances[q], turns[q]
        nodes[0], bounds[0], top = 1, 0.0, 1
        while top:
            top -= 1
            node, worst = nodes[top], best[0]
            if bounds[top] > worst:
                continue
            if node < len(leaves):
                left = right = 0.0
                for c in range(queries.shape[1]):
                    x = queries[q, c]
                    a = max(boxes[2 * node, 0, c] - x, x - boxes[2 * node, 1, c], 0.0)
                    b = max(boxes[2 * node + 1, 0, c] - x, x - boxes[2 * node + 1, 1, c], 0.0)
                    left += a * a if squared else a
                    right += b * b if squared else b
                nodes[top], bounds[top] = 2 * node + (left <= right), max(left, right)
                nodes[top + 1], bounds[top + 1] = 2 * node + (left > right), min(left, right)
                top += 2
                continue
            leaf = node - len(leaves)
            for j in range(len(sums)):
                sums[j] = 0
            for c in range(queries.shape[1]):
                x = queries[q, c]
                for j in range(len(sums)):
                    gap = leaves[leaf, c, j] - x
                    sums[j] += gap * gap if squared else abs(gap)
            for j in range(len(sums)):
                if sums[j] <= worst:
                    turn = members[leaf, j] - starts[q]
                    _offer(best, best_turns, sums[j], turn + n * (turn < 0), least_turn)
                    worst = best[0]
