"""Tests on the moments, the neighbours or an embedding of the pooled rows."""

from ._cross_entropy import CrossEntropyTest
from ._frechet import FrechetTest
from ._nearest_neighbor import NearestNeighborTest
from ._pairwise import CrossEntropyTable, cross_entropy_table

__all__ = [
    "CrossEntropyTable",
    "CrossEntropyTest",
    "FrechetTest",
    "NearestNeighborTest",
    "cross_entropy_table",
]
