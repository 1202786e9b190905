"""Tests that take any table, each for one kind of difference. With rules, they are the default."""

from ._clusters import ClusterTest
from ._dependence import DependenceTest
from ._mixture import MixtureTest
from ._shape import ShapeTest
from ._shift import ShiftTest
from ._spread import SpreadTest
from ._structure import StructureTest
from ._tails import TailTest

__all__ = [
    "ClusterTest",
    "DependenceTest",
    "MixtureTest",
    "ShapeTest",
    "ShiftTest",
    "SpreadTest",
    "StructureTest",
    "TailTest",
]
