"""The calibrations that can be asked for by name."""

from .._parameters import check_option
from ._asymptotic import Asymptotic
from ._base import Calibration
from ._bootstrap import Bootstrap
from ._moderated import Moderated
from ._permutation import Permutation
from ._splitting import Splitting

_NAMED = {
    cls.__name__.lower(): cls for cls in (Permutation, Bootstrap, Asymptotic, Splitting, Moderated)
}


def as_calibration(calibration: str | Calibration) -> Calibration:
    """Return the object that a ``calibration`` parameter stands for."""
    if isinstance(calibration, Calibration):
        return calibration
    check_option(calibration, "calibration", _NAMED, "an instance such as Permutation()")
    return _NAMED[calibration]()
