"""Labellings, and the ways to turn a statistic's values on them into a p-value."""

from ._asymptotic import Asymptotic
from ._bootstrap import Bootstrap
from ._permutation import Permutation
from ._splitting import Splitting
from ._statistic import Statistic
from ._stored import StoredNull
from ._tail import Chi2Fit
from ._toys import Toys

__all__ = [
    "Asymptotic",
    "Bootstrap",
    "Chi2Fit",
    "Permutation",
    "Splitting",
    "Statistic",
    "StoredNull",
    "Toys",
]
