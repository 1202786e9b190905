"""Labellings, and the ways to turn a statistic's values on them into a p-value."""

from ._permutation import Permutation
from ._statistic import Statistic
from ._tail import Chi2Fit
from ._toys import Toys

__all__ = ["Chi2Fit", "Permutation", "Statistic", "Toys"]
