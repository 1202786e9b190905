"""Statistics of many labellings, and the ways to turn their values into a p-value."""

from ._asymptotic import Asymptotic
from ._base import Calibration, Procedure
from ._bootstrap import Bootstrap
from ._moderated import Moderated
from ._permutation import Permutation
from ._prepared import PreparedTest
from ._result import Result
from ._splitting import Splitting
from ._statistic import Statistic
from ._stored import StoredNull
from ._tail import Chi2Fit
from ._toys import Toys

__all__ = [
    "Asymptotic",
    "Bootstrap",
    "Calibration",
    "Chi2Fit",
    "Moderated",
    "Permutation",
    "PreparedTest",
    "Procedure",
    "Result",
    "Splitting",
    "Statistic",
    "StoredNull",
    "Toys",
]
