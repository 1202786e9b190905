"""Samples whose rows are images, or blocks of one."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import map_coordinates
from sklearn.datasets import load_digits, load_sample_image
from sklearn.utils import check_scalar

from .._random import draw_seed, stream
from .._types import Array, RandomStateLike


def make_crenels(
    n_samples: int = 2000, *, return_angles: bool = False, random_state: RandomStateLike = None
) -> tuple[Array, ...]:
    """Rotate one 11 × 11 picture of a battlement: a curve in 121 dimensions.

    X's angles are uniform from 0° to 180°. So are 70% of Y's; the rest are uniform on 40° to 50°
    or on 120° to 130°. The problem is after Cazals and Lhéritier [1]_, with other parameters.

    Parameters
    ----------
    n_samples : int, default=2000
        The rows in each sample.
    return_angles : bool, default=False
        Whether to return the angles too.
    random_state : int, RandomState, Generator or None, default=None
        The seed.

    Returns
    -------
    X, Y : ndarray of shape (n_samples, 121)
        Grey levels from 0 to 1.
    angles : ndarray of shape (2 * n_samples,)
        The degrees of X's rows, then Y's, if asked for.

    See Also
    --------
    make_digit_mixtures : Real images, in separate clusters.

    References
    ----------
    .. [1] Cazals and Lhéritier (2015). Beyond two-sample-tests: localizing data discrepancies in
       high-dimensional spaces. Inria research report 8734.

    Examples
    --------
    >>> from sk2st.datasets import make_crenels
    >>> X, Y = make_crenels(100, random_state=0)
    >>> X.shape
    (100, 121)
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    rng = stream(draw_seed(random_state), "crenels")
    angles = rng.uniform(0, 180, 2 * n_samples)
    moved = n_samples + np.flatnonzero(rng.random(n_samples) < 0.3)
    angles[moved] = rng.choice([40, 120], len(moved)) + rng.uniform(0, 10, len(moved))
    picture = np.zeros((11, 11))
    picture[5:8, 2:9] = picture[3:5, 2:9:3] = 1
    down, right = np.mgrid[-5:6, -5:6].reshape(2, -1)
    sources = (right + 1j * down) * np.exp(1j * np.radians(angles))[:, None] + (5 + 5j)
    X, Y = np.split(map_coordinates(picture, [sources.imag, sources.real], order=1), 2)
    return (X, Y, angles) if return_angles else (X, Y)


def make_digit_mixtures(
    counts: Mapping[int, tuple[int, int]] | None = None,
    *,
    return_digits: bool = False,
    random_state: RandomStateLike = None,
) -> tuple[Array, ...]:
    """Deal scikit-learn's bundled 8 × 8 digits into two samples, in different proportions.

    Parameters
    ----------
    counts : dict, optional
        For each digit, its rows in X and in Y. No image is used twice, and there are 174 to 183
        of each. The default is ``{3: (15, 155), 6: (85, 85), 8: (155, 15)}``.
    return_digits : bool, default=False
        Whether to return the digits too.
    random_state : int, RandomState, Generator or None, default=None
        The seed.

    Returns
    -------
    X, Y : ndarray of shape (n_rows, 64)
        Grey levels from 0 to 16.
    digits : ndarray
        The digit of X's rows, then Y's, if asked for.

    See Also
    --------
    make_crenels : Simulated images, of any number.

    Examples
    --------
    >>> from sk2st.datasets import make_digit_mixtures
    >>> X, Y, digits = make_digit_mixtures({1: (2, 1), 7: (0, 2)}, return_digits=True)
    >>> X.shape, Y.shape, digits
    ((2, 64), (3, 64), array([1, 1, 1, 7, 7]))
    """
    images, digits = load_digits(return_X_y=True)
    rng, dealt = stream(draw_seed(random_state), "digits"), []
    for digit, (n_x, n_y) in (counts or {3: (15, 155), 6: (85, 85), 8: (155, 15)}).items():
        rows = rng.permutation(np.flatnonzero(digits == digit))
        if min(n_x, n_y) < 0 or n_x + n_y > len(rows):
            raise ValueError(
                f"counts asks for {n_x} and {n_y} images of {digit!r}, but there are {len(rows)}. "
                "Use digits from 0 to 9, and counts that add up to no more than that."
            )
        dealt.append((rows[:n_x], rows[n_x : n_x + n_y]))
    x, y = (np.concatenate(rows) for rows in zip(*dealt, strict=True))
    X, Y = images[x], images[y]
    return (X, Y, digits[np.append(x, y)]) if return_digits else (X, Y)


def make_image_pair() -> tuple[Array, Array]:
    """Make two small photographs of one scene, the second with a flower pasted in.

    They take different pixels of scikit-learn's bundled pictures, so no block is a plain copy.
    Reading those needs Pillow, which comes with the ``plot`` extra.

    Returns
    -------
    first, second : ndarray of uint8, of shape (106, 160, 3)
        The images.

    See Also
    --------
    image_blocks : Turns each image into a sample.

    Examples
    --------
    >>> from sk2st.datasets import make_image_pair
    >>> first, second = make_image_pair()
    >>> first.shape
    (106, 160, 3)
    """
    scene = load_sample_image("china.jpg")[:424]
    first, second = scene[::4, ::4].copy(), scene[1::4, 1::4].copy()
    flower = load_sample_image("flower.jpg")[80:380:8, 160:460:8]
    petals = flower[..., 0] > flower[..., 1]
    second[62:100, 110:148][petals] = flower[petals]
    return first, second


def image_blocks(image: Any, size: int = 2) -> Array:
    """Turn an image into a sample: one row for the square block under each pixel.

    Blocks overlap and nearby ones are alike, so the rows are not independent. Their δ̂ describes
    two images, but p-values that treat them as independent are too small.

    Parameters
    ----------
    image : array-like of shape (height, width) or (height, width, channels)
        The image.
    size : int, default=2
        The side of a block.

    Returns
    -------
    ndarray of shape ((height - size + 1) * (width - size + 1), channels * size²)
        The blocks, in the reading order of their upper left pixels.

    See Also
    --------
    make_image_pair : Two images to try it on.
    sk2st.plot.DiscrepancyImageDisplay : Draws the blocks' δ̂ on the image.

    Examples
    --------
    >>> from sk2st.datasets import image_blocks
    >>> image_blocks([[1, 2, 3], [4, 5, 6]])
    array([[1, 2, 4, 5],
           [2, 3, 5, 6]])
    """
    image = np.asarray(image)
    if image.ndim not in (2, 3):
        raise ValueError(
            f"image must be (height, width) or (height, width, channels); got shape {image.shape}."
        )
    check_scalar(size, "size", Integral, min_val=1, max_val=min(image.shape[:2]))
    windows = sliding_window_view(image, (size, size), axis=(0, 1))
    return np.array(windows).reshape(windows.shape[0] * windows.shape[1], -1)
