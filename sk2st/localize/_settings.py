"""The localizer's parameters, checked, with None in place of "auto"."""

from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils import check_scalar

from .._estimators import seeded_clone
from .._parameters import check_count, check_option
from .._random import stream
from ..geometry._neighbors import nearest_neighbors
from ..samples import Sample
from ..samples._device import Device
from ._estimates import Plan

# Shallower groups have no shares to speak of. If the samples' mean depths are within the first
# ratio, their rows can be counted as they are; beyond the second, they must not be.
_LEAST_DEPTH, _EVEN_DEPTHS, _UNEVEN_DEPTHS = 10, 1.1, 2.5
_MOST_NOISE = 1.15


class Thresholds(NamedTuple):
    """δ_max and ρ; and the level, which is None if all regions are kept."""

    discrepancy: float | None
    persistence: float | None
    level: float | None


def read_thresholds(given: Any) -> Thresholds:
    """Return what turns δ̂ into regions."""
    discrepancy = read_fraction(given.min_discrepancy, "min_discrepancy")
    persistence = read_fraction(given.min_persistence, "min_persistence", most=np.inf)
    level = read_fraction(given.level, "level")
    if level is not None and not given.n_resamples:
        raise ValueError('level needs p-values. Raise n_resamples, or leave level="auto".')
    if level is None and given.n_resamples and None in (discrepancy, persistence):
        level = 0.05
    return Thresholds(discrepancy, persistence, level)


def read_plan(given: Any, seed: int, device: Device) -> Plan:
    """Return how δ̂ is to be estimated."""
    check_option(given.balance, "balance", ["reweight", "multiplex"])
    n_repeats = check_scalar(given.n_repeats, "n_repeats", Integral, min_val=1)
    regressor = given.regressor
    if regressor is not None:
        if not (hasattr(regressor, "__sklearn_tags__") and is_regressor(regressor)):
            raise TypeError(
                "regressor must be a scikit-learn regressor, such as "
                f"DecisionTreeRegressor(min_samples_leaf=30); got {regressor!r}."
            )
        # Seeded, so that one rule is applied to every labelling.
        regressor = seeded_clone(regressor, stream(seed, "regressor"))
    return Plan(
        check_count(given.n_neighbors, "n_neighbors"),
        check_count(given.n_graph_neighbors, "n_graph_neighbors"),
        regressor,
        n_repeats if given.balance == "multiplex" else 0,
        partial(
            nearest_neighbors,
            metric=given.metric,
            algorithm=given.algorithm,
            seed=seed,
            device=device,
        ),
        given.metric == "euclidean",
        given.algorithm == "auto",
    )


def compares_groups(given: Any, sample: Sample) -> bool:
    """Tell whether regions come from the groups' shares, and not from δ̂."""
    if sample.reading.groups is None or sample.weights is not None:
        return False
    unit, label, _ = sample.units()
    depths = np.bincount(unit)
    counts = np.bincount(label)
    x, y = means = np.bincount(label, depths) / counts
    is_even, thresholds = max(x / y, y / x) <= _EVEN_DEPTHS, read_thresholds(given)
    if thresholds[:2] == (None, None) and thresholds.level and given.regressor is None:
        return bool(np.median(depths) >= _LEAST_DEPTH or not is_even)
    # The counting noise of the observed labelling, over that of a typical one.
    noise = np.average(1 / means, weights=1 / counts) / np.average(1 / means, weights=counts)
    if given.n_resamples and (noise > _MOST_NOISE or max(x / y, y / x) > _UNEVEN_DEPTHS):
        raise ValueError(
            f"Groups have about {x:.0f} rows in X but {y:.0f} in Y, which would give wrong "
            "p-values with a regressor or fixed thresholds. Leave those at their defaults, or "
            "subsample the deeper groups."
        )
    return False


def read_fraction(value: Any, name: str, most: float = 1) -> float | None:
    """Return a number from 0 to ``most``, or None for "auto"."""
    if isinstance(value, Real) and 0 <= float(value) <= most:
        return float(value)
    check_option(value, name, ["auto"], f"a number from 0 to {most}")
    return None
