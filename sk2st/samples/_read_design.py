"""Event weights, groups and strata: read, checked, and reduced to exchangeable units."""

from typing import Any

import numpy as np
from scipy.special import stdtr

from .._text import listed, quoted
from .._types import Array, Table
from ._tables import as_array, as_columns, as_pandas, column_names, take_columns


def take_named(tables: list[Table], design: dict[str, Any]) -> tuple[list[Table], dict[str, Any]]:
    """Move the columns that some arguments name out of the tables, and into those arguments."""
    named = {key: name for key, name in design.items() if isinstance(name, str)}
    if not named:
        return tables, design
    tables = [*map(as_columns, tables)]
    names = [column_names(table) or [] for table in tables]
    design = dict(design)
    for key, name in named.items():
        lacking = [own for own in names if name not in own]
        # Often only the simulation is weighted.
        if len(lacking) > (key == "sample_weight" and len(tables) == 2):
            raise ValueError(
                f"{key} names the column {quoted(name)}, but {'XY'[names.index(lacking[0])]} has "
                f"[{listed(lacking[0], 12)}]. Pass a column's name, or one value for each row."
            )
        cells = [
            as_pandas(take_columns(table, [own.index(name)])).iloc[:, 0] if name in own else None
            for table, own in zip(tables, names, strict=True)
        ]
        design[key] = cells if len(tables) == 2 else cells[0]
    kept = [[j for j, name in enumerate(own) if name not in named.values()] for own in names]
    pairs = zip(tables, names, kept, strict=True)
    return [take_columns(table, index) if own else table for table, own, index in pairs], design


def per_row(values: Any, name: str, labels: Array) -> Array:
    """Read one value a row, given for the pooled rows or as an (X, Y) pair."""
    sizes = np.bincount(labels, minlength=2).tolist()
    advice = (
        f"{name} needs one value for each of the {len(labels)} pooled rows, or a pair "
        f"({sizes[0]} values for X, {sizes[1]} for Y)"
    )
    if isinstance(values, tuple | list) and len(values) == 2:
        if name == "sample_weight":
            values = [np.ones(n) if v is None else v for v, n in zip(values, sizes, strict=True)]
        if any(isinstance(part, str) for part in values):
            raise ValueError(f"{advice}, or a column's name alone, outside any pair.")
        parts = [as_array(part) for part in values]
        if [part.shape for part in parts] != [(n,) for n in sizes]:
            raise ValueError(f"{advice}; got shapes {parts[0].shape} and {parts[1].shape}.")
        return np.concatenate(parts)[np.argsort(np.argsort(labels, kind="stable"))]
    pooled = as_array(values)
    if pooled.shape != labels.shape:
        raise ValueError(f"{advice}; got shape {pooled.shape}.")
    return pooled


def encode(values: Array, name: str) -> tuple[Array, Array]:
    """Return the distinct values and each row's code, refusing missing ones."""
    advice = f"{name} contains NaN or values of mixed types. Give every row a value of one type."
    try:
        distinct, codes = np.unique(values, return_inverse=True)
    except TypeError as error:
        raise ValueError(advice) from error
    if (distinct != distinct).any():
        raise ValueError(advice)
    return distinct, codes


def read_weights(weights: Array | None, labels: Array) -> Array | None:
    """Return checked event weights, or None if they make no difference."""
    if weights is None:
        return None
    weights = weights.astype(np.float64)
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight contains NaN or inf, or is masked. Drop those rows.")
    sides = weights[labels == 0], weights[labels == 1]
    for name, side in zip("XY", sides, strict=True):
        if side.sum() <= 0:
            raise ValueError(
                f"The weights of {name} sum to zero or less, so they describe no distribution. "
                "Check sample_weight."
            )
    return weights if any(np.ptp(side) for side in sides) else None


def read_design(
    groups: Array | None, strata: Array | None, labels: Array, is_weighted: bool
) -> tuple[Array | None, Array | None, Array | None]:
    """Return codes for groups that have one label each, those for strata, and the groups' ids."""
    strata = None if strata is None else encode(strata, "strata")[1]
    if groups is None:
        return None, strata, None
    ids, groups = encode(groups, "groups")
    if strata is not None and len(np.unique(crossed(groups, strata))) > groups.max() + 1:
        raise ValueError(
            "A group spans several strata, so it cannot both move as one and stay in its "
            "stratum. Give each group within a stratum its own id."
        )
    # A group seen in both samples is a pair whose halves can only swap. This is also valid
    # if the two samples merely number their groups alike.
    share = np.bincount(groups, labels) / np.bincount(groups)
    paired = ((share > 0) & (share < 1))[groups]
    if paired.any():
        pairs = np.where(paired, groups + 1, 0)
        strata = pairs if strata is None else crossed(strata, pairs)
    units = crossed(groups, labels)
    # Weighted rows cannot be thinned without changing what they describe.
    if is_weighted:
        _check_comparable_sizes(units, labels)
    return units, strata, ids[groups[np.unique(units, return_index=True)[1]]]


def crossed(first: Array, second: Array) -> Array:
    """Return a code for each combination of two codes."""
    return np.unique(first * (int(second.max()) + 1) + second, return_inverse=True)[1]


def _check_comparable_sizes(units: Array, labels: Array) -> None:
    """Refuse groups whose size gives their sample away, since they are not exchangeable."""
    sizes = np.bincount(units)
    in_y = np.bincount(units, labels) > 0
    x, y = np.log(sizes[~in_y]), np.log(sizes[in_y])
    gap, dof = abs(x.mean() - y.mean()), len(sizes) - 2
    if gap <= np.log(1.5) or dof < 1:
        return
    variance = (len(x) * x.var() + len(y) * y.var()) / dof * (1 / len(x) + 1 / len(y))
    if 2 * stdtr(dof, -gap / np.sqrt(variance + 1e-12)) < 1e-3:
        raise ValueError(
            f"Groups have about {np.exp(x.mean()):.0f} rows in X but {np.exp(y.mean()):.0f} in "
            "Y, so exchanging them would give a wrong p-value. Subsample the larger groups to "
            "the size of the smaller ones."
        )
