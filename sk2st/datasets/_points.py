"""Samples in the plane."""

from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

from .._random import draw_seed, stream
from .._types import Array, RandomStateLike


def make_ellipses(
    n_samples: int = 2000, *, random_state: RandomStateLike = None
) -> tuple[Array, Array]:
    """Draw uniformly from two crossed ellipses, which agree in the middle and differ at four tips.

    Parameters
    ----------
    n_samples : int, default=2000
        The rows in each sample.
    random_state : int, RandomState, Generator or None, default=None
        The seed.

    Returns
    -------
    X, Y : ndarray of shape (n_samples, 2)
        X's ellipse has the half-axes (3, 1), and Y's (1, 3).

    See Also
    --------
    make_gaussian_mixtures : Regions that merge or split with the thresholds.

    Examples
    --------
    >>> from sk2st.datasets import make_ellipses
    >>> X, Y = make_ellipses(random_state=0)
    >>> abs(X).max(axis=0).round(), abs(Y).max(axis=0).round()
    (array([3., 1.]), array([1., 3.]))
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    area, turn = stream(draw_seed(random_state), "ellipses").random((2, 2, n_samples, 1))
    angle = 2 * np.pi * turn
    X, Y = np.sqrt(area) * np.concatenate([np.cos(angle), np.sin(angle)], axis=2)
    return X * [3, 1], Y * [1, 3]


def make_gaussian_mixtures(
    n_samples: int = 2000, *, random_state: RandomStateLike = None
) -> tuple[Array, Array]:
    """Draw from two mixtures of four Gaussians, whose discrepancy has two ridges of two peaks.

    X has 40% of its rows at each of (-3, ±1.8), 3% at (3, 0) and 17% at the origin. Y is its
    mirror image, so each sample's light component makes the saddle in the other's ridge. The
    problem is after Cazals and Lhéritier [1]_, with other parameters.

    Parameters
    ----------
    n_samples : int, default=2000
        The rows in each sample.
    random_state : int, RandomState, Generator or None, default=None
        The seed.

    Returns
    -------
    X, Y : ndarray of shape (n_samples, 2)
        The two samples.

    See Also
    --------
    make_ellipses : Four regions with sharp edges.

    References
    ----------
    .. [1] Cazals and Lhéritier (2015). Beyond two-sample-tests: localizing data discrepancies in
       high-dimensional spaces. Inria research report 8734.

    Examples
    --------
    >>> from sk2st.datasets import make_gaussian_mixtures
    >>> X, Y = make_gaussian_mixtures(random_state=0)
    >>> print(round(X[:, 0].mean()), round(Y[:, 0].mean()))
    -2 2
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    rng = stream(draw_seed(random_state), "mixtures")
    centres = np.array([[-3, -1.8], [-3, 1.8], [3, 0], [0, 0]])
    deviations = np.array([[0.8], [0.8], [0.8], [0.5]])
    component = rng.choice(4, size=(2, n_samples), p=[0.4, 0.4, 0.03, 0.17])
    X, Y = rng.normal(centres[component], deviations[component])
    return X, Y * [-1, 1]
