"""Each row's cross entropy between its neighbourhood and its place in an embedding."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from .._parallel import blocks
from .._random import stream
from .._types import Array
from ..geometry._pairs import Points, Scale
from ..samples._device import Device

_MAX_TSNE_ROWS = 50_000
_PAIRS = 2**24


def tsne_entropies(
    neighbors: Array, distances: Array, coordinates: Array, perplexity: float
) -> Array:
    """Return -Σ_j p_ij log q_ij over each row's neighbours."""
    gaps = distances / np.where(distances[:, -1:] > 0, distances[:, -1:], 1)
    p = _decays(gaps**2, _entropy, np.log(perplexity))
    p /= p.sum(axis=1, keepdims=True)
    p += _reversed(p, neighbors)
    p /= p.sum(axis=1, keepdims=True)
    minus_log_q = np.log1p(_squared_lengths(coordinates, neighbors))
    return (p * minus_log_q).sum(axis=1) + np.log(_mean_similarity(coordinates))


def umap_entropies(
    neighbors: Array, distances: Array, coordinates: Array, a: float, b: float
) -> Array:
    """Return -Σ_j [v_ij log u_ij + (1 - v_ij) log(1 - u_ij)] over each row's neighbours."""
    v = _decays(distances, lambda v, _: v.sum(axis=1), np.log2(neighbors.shape[1]))
    v += _reversed(v, neighbors) * (1 - v)
    # (1 - u) / u, kept from zero so that coincident points stay finite.
    odds = np.maximum(a * _squared_lengths(coordinates, neighbors) ** b, 1e-12)
    return (np.log1p(odds) - (1 - v) * np.log(odds)).sum(axis=1)


def default_embedding(distinct: Array, perplexity: float, seed: int) -> Array:
    """Lay out distinct rows by scikit-learn's t-SNE."""
    if len(distinct) > _MAX_TSNE_ROWS:
        raise ValueError(
            f"CrossEntropyTest's own t-SNE takes up to {_MAX_TSNE_ROWS:,} distinct rows; got "
            f"{len(distinct):,}. Pass coordinates, or a quicker transformer, as embedding."
        )
    if len(distinct) == 1:
        return np.zeros((1, 2))
    rng, placed = stream(seed, "t-SNE"), Points(distinct, Scale(distinct, Device())).placed
    state = int(rng.integers(2**31))
    # TSNE's own start fails on a single column. The jitter gives that a second dimension.
    start = rng.normal(scale=1e-6, size=(len(placed), 2))
    pca = PCA(min(2, placed.shape[1]), random_state=state).set_output(transform="default")
    leading = pca.fit_transform(placed)
    start[:, : leading.shape[1]] += 1e-4 * leading / leading[:, 0].std()
    tsne = TSNE(perplexity=perplexity, init=start, random_state=state)
    if placed.shape[1] == 1:
        placed = np.hstack([placed, np.zeros_like(placed)])
    return tsne.set_output(transform="default").fit_transform(placed)


def _decays(gaps: Array, measure: Callable[[Array, Array], Array], target: float) -> Array:
    """Return exp(-β (gap - least gap)), with each row's β such that ``measure`` meets ``target``.

    ``measure`` takes these values and their exponents, and falls as β grows.
    """
    decays = np.empty_like(gaps)
    for part in blocks(len(gaps), 512):
        excess = gaps[part] - gaps[part, :1]
        excess /= np.where(excess[:, -1:] > 0, excess[:, -1:], 1)
        log_rate = np.full(len(excess), 10.0)
        for step in 10 * 0.5 ** np.arange(26):
            # The cap keeps denormal numbers, which are slow, out of the sums.
            exponents = np.minimum(np.exp(log_rate)[:, None] * excess, 200)
            values = np.exp(-exponents)
            log_rate += np.where(measure(values, exponents) > target, step, -step)
        decays[part] = values
    return decays


def _entropy(values: Array, exponents: Array) -> Array:
    total = values.sum(axis=1)
    return np.log(total) + np.einsum("ij,ij->i", values, exponents) / total


def _reversed(values: Array, neighbors: Array) -> Array:
    """Return the value of each edge's reverse, or 0 where the two rows are not mutual."""
    n, k = neighbors.shape
    rows, columns = np.repeat(np.arange(n), k), neighbors.ravel()
    return sparse.csr_array((values.ravel(), (rows, columns)), (n, n))[columns, rows].reshape(n, k)


def _squared_lengths(coordinates: Array, neighbors: Array) -> Array:
    lengths = np.zeros(neighbors.shape)
    for axis in np.ascontiguousarray(coordinates.T):
        lengths += (axis[neighbors] - axis[:, None]) ** 2
    return lengths


def _mean_similarity(coordinates: Array) -> float:
    """Return the mean over rows of Σ_l 1 / (1 + |y_k - y_l|²); among many, over the first rows.

    It adds one constant to all the entropies, so the estimate cannot change the test.
    """
    n = len(coordinates)
    n_used = min(n, max(_PAIRS // n, 64))
    total = 0.0
    for part in blocks(n_used, max(1, 2**18 // n)):
        similarities = 1 / (1 + cdist(coordinates[part], coordinates, "sqeuclidean"))
        np.fill_diagonal(similarities[:, part], 0)
        total += similarities.sum()
    return total / n_used
