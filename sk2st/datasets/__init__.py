"""Pairs of samples whose differences are known, after Cazals and Lhéritier's examples."""

from ._images import image_blocks, make_crenels, make_digit_mixtures, make_image_pair
from ._points import make_ellipses, make_gaussian_mixtures

__all__ = [
    "image_blocks",
    "make_crenels",
    "make_digit_mixtures",
    "make_ellipses",
    "make_gaussian_mixtures",
    "make_image_pair",
]
