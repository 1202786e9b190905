"""Tests of one column at a time, and the tests that are built from them."""

from ._anderson_darling import AndersonDarlingTest
from ._cramer_von_mises import CramerVonMisesTest
from ._kolmogorov_smirnov import KolmogorovSmirnovTest
from ._moran import MoranTest
from ._wasserstein import WassersteinTest

__all__ = [
    "AndersonDarlingTest",
    "CramerVonMisesTest",
    "KolmogorovSmirnovTest",
    "MoranTest",
    "WassersteinTest",
]
