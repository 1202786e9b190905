"""The calibrations that can be asked for by name."""

from importlib import import_module

from .._parameters import check_option
from ._base import Calibration

_NAMES = ("permutation", "bootstrap", "asymptotic", "splitting")


def as_calibration(calibration: str | Calibration) -> Calibration:
    """Return the object that a ``calibration`` parameter stands for."""
    if isinstance(calibration, Calibration):
        return calibration
    check_option(calibration, "calibration", _NAMES, "an object such as Permutation or Toys")
    return getattr(import_module(f"._{calibration}", __package__), calibration.capitalize())()
