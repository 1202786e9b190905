"""Checks of constructor parameters that ``sklearn.utils.check_scalar`` does not cover."""

import math
from collections.abc import Collection
from numbers import Integral, Real


def check_option(value: object, name: str, options: Collection[str], also: str = "") -> None:
    """Raise unless ``value`` is one of ``options``; ``also`` words what else is accepted."""
    if not (isinstance(value, str) and value in options):
        accepted = ", ".join(map(repr, options)) + (f" or {also}" if also else "")
        raise ValueError(f"{name} must be one of {accepted}; got {value!r}.")


def check_flag(value: object, name: str) -> None:
    """Raise unless ``value`` is True or False."""
    if value not in (True, False):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


def check_count(value: object, name: str) -> int | None:
    """Return a positive integer, or None for "auto"."""
    if isinstance(value, Integral) and int(value) >= 1:
        return int(value)
    check_option(value, name, ["auto"], "a positive integer")
    return None


def check_positive(value: object, name: str, also: str = "") -> float:
    """Return a positive, finite number as a float; ``also`` words what else is accepted."""
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        accepted = "a positive number" + (f" or {also}" if also else "")
        raise ValueError(f"{name} must be {accepted}; got {value!r}.")
    return float(value)


def check_share(value: object, name: str) -> float:
    """Return a share or a probability as a float."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(
            f"{name} is a share, and must lie strictly between 0 and 1; got {value!r}."
        )
    return float(value)


def check_size(value: float, name: str, most: float, n_rows: int) -> None:
    """Raise if a size that the user chose exceeds ``most``. Only defaults shrink to fit."""
    if value > most:
        raise ValueError(
            f"{name}={value} is too large for {n_rows:,} rows, which allow at most {most:g}. "
            "Lower it, or leave it at its default."
        )
