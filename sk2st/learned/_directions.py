"""The search for the sparse direction along which two samples differ most."""

import numpy as np
from scipy.integrate import cumulative_trapezoid

from .._types import Array


class Coupling:
    """The optimal transport between two sorted samples on a line, which only their sizes fix.

    It moves ``mass[k]`` from X's row of rank ``x[k]`` to Y's row of rank ``y[k]``.
    """

    def __init__(self, n_x: int, n_y: int) -> None:
        ends = np.union1d(np.arange(1, n_x + 1) * n_y, np.arange(1, n_y + 1) * n_x)
        self.mass = np.diff(ends, prepend=0) / (n_x * n_y)
        self.x, self.y = (ends - 1) // n_y, (ends - 1) // n_x

    def distances(self, x: Array, y: Array) -> Array:
        """Return the 2-Wasserstein distance between each row of ``x`` and that of ``y``."""
        return np.sqrt(np.square(np.sort(y)[:, self.y] - np.sort(x)[:, self.x]) @ self.mass)

    def gradients(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """Return the distances, and the gradients of half their squares in ``x`` and in ``y``."""
        # Ties go by position on every processor, at half the cost of a stable sort.
        to_x, to_y = (np.argsort(v + 2.0**-50 * np.arange(v.shape[1])) for v in (x, y))
        to_x, to_y = to_x[:, self.x], to_y[:, self.y]
        gaps = np.take_along_axis(y, to_y, 1) - np.take_along_axis(x, to_x, 1)
        pulls = gaps * self.mass
        on_x, on_y = (
            np.array([np.bincount(*pair) for pair in zip(rows, pulls, strict=True)])
            for rows in (to_x, to_y)
        )
        return np.sqrt((gaps * pulls).sum(axis=1)), -on_x, on_y


def best_direction(
    X: Array, Y: Array, alpha: float, max_iter: int, rng: np.random.Generator
) -> Array:
    """Maximise W₂(Xβ, Yβ) - α Σ s_j |β_j| over unit β, with s_j a column's standard error.

    The objective is not concave, so proximal gradient steps are taken from several starts.
    """
    errors = np.vstack([X, Y]).std(axis=0) * np.sqrt(1 / len(X) + 1 / len(Y))
    penalty, coupling = alpha * errors, Coupling(len(X), len(Y))
    directions = _starts(X, Y, coupling.distances(X.T, Y.T) - penalty, errors > 0, rng)
    best, highest = directions[0], -np.inf
    for iteration in range(max_iter):
        distances, on_x, on_y = coupling.gradients(directions @ X.T, directions @ Y.T)
        objective = distances - abs(directions) @ penalty
        if objective.max() > highest:
            best, highest = directions[np.argmax(objective)], objective.max()
        distances = np.where(distances > 0, distances, np.inf)[:, None]
        step = 1 / (distances * np.sqrt(1 + iteration))
        moved = directions + step * (on_x @ X + on_y @ Y) / distances
        moved = np.sign(moved) * np.maximum(abs(moved) - step * penalty, 0)
        directions = _normalized(np.where(moved.any(axis=1, keepdims=True), moved, directions))
    return best * np.sign(best[np.argmax(abs(best))]) + 0.0


def potential(x: Array, y: Array) -> tuple[Array, Array]:
    """Return knots and values of a function whose slope is how far mass moves from x to y."""
    levels = (np.arange(256) + 0.5) / 256
    low, high = np.quantile(x, levels), np.quantile(y, levels)
    knots = (low + high) / 2
    # One more knot at each end, so that the function keeps its slope out to the farthest rows.
    knots = np.r_[min(x.min(), y.min()), knots, max(x.max(), y.max())]
    return knots, cumulative_trapezoid(np.pad(high - low, 1, "edge"), knots, initial=0)


def _starts(X: Array, Y: Array, merits: Array, varies: Array, rng: np.random.Generator) -> Array:
    """Return the best single columns, the mean difference, and the axes of changed variance."""
    d = X.shape[1]
    best_first = np.argsort(-np.where(varies, merits, -np.inf), kind="stable")
    columns = np.arange(d) == best_first[: np.clip(varies.sum(), 1, 3), None]
    shift = Y.mean(axis=0) - X.mean(axis=0)
    X, Y = X - X.mean(axis=0), Y - Y.mean(axis=0)
    axes = rng.normal(size=(d, min(d, 2)))
    for _ in range(15):
        axes = np.linalg.qr(Y.T @ (Y @ axes) / len(Y) - X.T @ (X @ axes) / len(X))[0]
    starts = np.vstack([shift, axes.T]) * varies
    return _normalized(np.vstack([columns, starts[np.linalg.norm(starts, axis=1) > 1e-12]]))


def _normalized(directions: Array) -> Array:
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)
