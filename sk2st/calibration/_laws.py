"""Upper tails of limiting laws, as logarithms that stay finite however far out they are."""

import numpy as np
from scipy.special import gammaincc, gammaln, kolmogorov, rel_entr

from .._types import Array

_UNDERFLOW = 1e-280


def log_kolmogorov(x: Array) -> Array:
    """Return log P(sup |Brownian bridge| ≥ x)."""
    return np.where(x < 5, np.log(kolmogorov(np.minimum(x, 5))), np.log(2) - 2 * x**2)


def log_chi2(x: Array, dof: Array | float) -> Array:
    """Return log P(χ² ≥ x); 0 where there are no degrees of freedom."""
    shape, x = np.maximum(dof, 1e-9) / 2, np.maximum(x, 0) / 2
    direct = gammaincc(shape, x)
    # The first convergent of the continued fraction, on arguments kept inside its domain.
    far = np.maximum(x, shape + 1)
    tail = shape * np.log(far) - far - gammaln(shape) - np.log(far - shape + 1)
    log = np.where(direct > _UNDERFLOW, np.log(np.maximum(direct, _UNDERFLOW)), tail)
    return np.where(np.asarray(dof) > 0, log, 0.0)


def log_chi2_mixture(x: Array, eigenvalues: Array) -> Array:
    """Return log P(Σ λ_k Z_k² ≥ x) for independent standard normal Z_k.

    The moment generating function is inverted along a parabola through its saddle point. The
    integrand hardly oscillates there, so the relative error is small at any depth.
    """
    shares = eigenvalues / eigenvalues.max()
    # In these units the integrand has a pole at 0 and its first branch point at 1.
    x = np.maximum(x / (2 * eigenvalues.max()), 1e-6)[:, None]
    low, high = np.full_like(x, -40.0), np.zeros_like(x)
    for _ in range(24):
        room = np.exp((low + high) / 2)
        pulls = shares / (1 - shares + shares * room)
        too_far = pulls.sum(axis=1, keepdims=True) / 2 - 1 / (1 - room) > x
        low, high = np.where(too_far, np.log(room), low), np.where(too_far, high, np.log(room))
    width = ((pulls**2).sum(axis=1, keepdims=True) / 2 + (1 - room) ** -2) ** -0.5
    step = 0.1
    nodes = np.arange(step / 2, 9, step)
    height = width * np.sinh(nodes)
    offset = height**2 / (4 * room) + 1j * height
    exponent = -x * offset - sum(np.log1p(-pull[:, None] * offset) for pull in pulls.T) / 2
    slope = width * np.cosh(nodes) * (height / (2 * room) + 1j)
    integral = (np.exp(exponent) * slope / (1 - room + offset)).imag.sum(axis=1) * step / np.pi
    at_saddle = np.log(pulls / shares).sum(axis=1) / 2 - (x * (1 - room))[:, 0]
    return np.minimum(at_saddle + np.log(integral), 0)


def bridge_eigenvalues(points: Array, weights: Array, most: int = 64) -> Array:
    """Return the λ of Σ weight × B(point)² for a Brownian bridge B, merging close points."""
    means = weights * points * (1 - points)
    if len(points) > most:
        cell = np.unique((points * most).astype(np.intp), return_inverse=True)[1]
        points = np.bincount(cell, means * points) / np.bincount(cell, means)
        means = np.bincount(cell, means)
    roots = np.sqrt(means / (points * (1 - points)))
    covariance = np.minimum.outer(points, points) - np.outer(points, points)
    eigenvalues = np.linalg.eigvalsh(roots[:, None] * covariance * roots)
    return eigenvalues[eigenvalues > 1e-12 * eigenvalues[-1]]


def binomial_deviance(excess: Array, expected: Array, share: float) -> Array:
    """Return the Z² that a binomial count really has when it is ``excess`` above ``expected``.

    ``share`` is the probability of success. Past the count's range, Z² grows in proportion to
    the square of the excess.
    """
    others = expected * (1 - share) / share
    # A count reaches an integer as soon as its smooth approximation passes half way there.
    excess = excess - np.clip(excess, -0.5, 0.5)
    within = np.clip(excess, -expected, others)
    deviance = rel_entr(expected + within, expected) + rel_entr(others - within, others)
    return 2 * deviance * np.maximum(excess / np.where(excess > 0, others, -expected), 1) ** 2


def unless_skewed(textbook: Array, allowing_for_skew: Array) -> Array:
    """Keep a law's log p-value until it falls under half of one that allows for skewed counts.

    Limiting laws take counts to be normal. A small count is skewed, and its far tail is heavier
    by orders of magnitude, which matters as soon as many columns are tested.
    """
    return np.maximum(textbook, allowing_for_skew - np.log(2))
