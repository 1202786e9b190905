"""Tests of one column at a time, and the tests that are built from them."""

from ._anderson_darling import AndersonDarlingTest
from ._chi_square import ChiSquareTest
from ._cramer_von_mises import CramerVonMisesTest
from ._goodness_of_fit import GoodnessOfFitTest
from ._kolmogorov_smirnov import KolmogorovSmirnovTest
from ._moran import MoranTest
from ._sliced import SlicedTest
from ._wasserstein import WassersteinTest

__all__ = [
    "AndersonDarlingTest",
    "ChiSquareTest",
    "CramerVonMisesTest",
    "GoodnessOfFitTest",
    "KolmogorovSmirnovTest",
    "MoranTest",
    "SlicedTest",
    "WassersteinTest",
]
