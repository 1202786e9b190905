"""Labellings, and the ways to turn a statistic's values on them into a p-value."""

from ._permutation import Permutation
from ._statistic import Statistic

__all__ = ["Permutation", "Statistic"]
