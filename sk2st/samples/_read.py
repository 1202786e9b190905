"""From ``(X, Y)`` or ``(Z, y)`` to a `Sample`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from .._random import stream
from .._types import Array, Table
from ._blank_rows import trailing_blanks
from ._device import Device
from ._read_design import encode, per_row, read_design, read_weights, take_named
from ._reconcile import reconcile
from ._rows import Rows
from ._sample import Reading, Sample
from ._stacking import stack
from ._tables import as_array, as_columns, as_table, column_names, is_dask, take_rows

MIN_ROWS = 2
# Enough rows to tell labels from a second sample.
_HEAD = 10_000


def pool(X: Any, Y: Any) -> tuple[Table, Array]:
    """Stack two samples into the labelled form that scikit-learn's tools expect.

    Parameters
    ----------
    X, Y : array-like, sparse matrix, data frame or dict of columns
        The reference and the data. Frames are matched by column name; a vector is one column.

    Returns
    -------
    Z : array, sparse matrix or data frame
        X's rows, then Y's, with one spelling and one rounding for each value.
    y : ndarray of int
        0 for X's rows and 1 for Y's.

    See Also
    --------
    make_pipeline : For steps in front of a test, with no need to stack the samples.

    Examples
    --------
    >>> from sk2st import pool
    >>> Z, y = pool([1.0, 2.0], [3.0])
    >>> Z.shape, y
    ((3, 1), array([0, 0, 1]))
    """
    X, Y = as_table(X, "X"), as_table(Y, "Y")
    return stack(X, Y)[0], np.repeat([0, 1], [X.shape[0], Y.shape[0]])


def read_sample(
    X: Any,
    y: Any = None,
    Y: Any = None,
    *,
    seed: int,
    sample_weight: Any = None,
    groups: Any = None,
    strata: Any = None,
    min_rows: int = MIN_ROWS,
) -> Sample:
    """Read the arguments of ``fit`` into a shuffled `Sample`."""
    device = Device.of(X)
    X, second, classes = read_arguments(X, y, Y)
    given = {"sample_weight": sample_weight, "groups": groups, "strata": strata}
    tables, given = take_named([X, second] if classes is None else [X], given)
    if classes is None:
        labels = np.repeat(np.arange(2, dtype=np.uint8), [X.shape[0], second.shape[0]])
        blank = np.concatenate([trailing_blanks(table) for table in tables])
    else:
        labels, blank = second, trailing_blanks(tables[0], second)
    design = {key: per_row(v, key, labels)[~blank] for key, v in given.items() if v is not None}
    notes = [
        f"{name} ends with {count:,} blank row{'s' if count > 1 else ''}, left out here."
        for name, count in zip("XY", np.bincount(labels[blank], minlength=2), strict=True)
        if count
    ]
    if notes:
        keeps = np.split(~blank, [X.shape[0]])
        tables = [take_rows(t, np.flatnonzero(k)) for t, k in zip(tables, keeps, strict=False)]
        labels = labels[~blank]
    table, changes = stack(*tables) if classes is None else reconcile(tables[0], labels)
    check_sizes(table, np.bincount(labels, minlength=2), min_rows)
    reference = take_rows(as_columns(tables[0]), np.flatnonzero(labels == 0)) if changes else None
    weights = read_weights(design.get("sample_weight"), labels)
    codes = design.get("groups"), design.get("strata")
    groups, strata, ids = read_design(*codes, labels, is_weighted=weights is not None)
    if "sample_weight" in design and weights is None and (design["sample_weight"] != 1).any():
        changes = [*changes, "Equal weights change no shape. Only n_expected tests a rate."]
    sample = Sample(
        Rows(table, device),
        labels,
        np.arange(len(labels)),
        classes,
        weights=weights,
        groups=groups,
        strata=strata,
        reading=Reading(
            (*notes, *changes), np.flatnonzero(~blank) if notes else None, reference, groups=ids
        ),
    )
    # Sorting by label first makes the result the same however the two samples interleave.
    by_label = np.argsort(labels, kind="stable")
    return sample.take(stream(seed, "shuffle").permutation(by_label))


def read_arguments(
    X: Any, y: Any, Y: Any, classes: Any = None, lazy: bool = False
) -> tuple[Table, Table, Array | None]:
    """Return X, the second sample and None; or pooled rows, labels of 0 and 1, and their classes.

    If ``lazy``, no sample is loaded from a Dask or memory-mapped array.
    """
    read = as_lazy_table if lazy else as_table
    if (y is None) == (Y is None):
        raise ValueError(
            "A two-sample estimator requires y to be passed, but the target y is None. Write "
            "fit(X, Y) for two samples, or fit(Z, y) for pooled rows and their labels."
            if y is None
            else "Both y and Y were given. Pass labels as y or a second sample as Y, not both."
        )
    X, second = read(X, "X"), read(y, "y") if Y is None else read(Y, "Y")
    if Y is not None or is_second_sample(X, second, _HEAD if lazy else None):
        return X, second, None
    classes, labels = _read_labels(as_array(second), X.shape[0], classes)
    return X, labels.astype(np.uint8), classes


def as_lazy_table(data: Any, name: str) -> Table:
    """Return a table whose rows can be counted, leaving a Dask array uncomputed."""
    if not is_dask(data):
        return as_table(data, name)
    if not (hasattr(type(data), "chunks") and data.ndim in (1, 2)):
        raise ValueError(
            f"{name} must be a Dask array with one row for each observation. Convert a Dask "
            f"frame with {name}.to_dask_array(), or reshape with {name}.reshape(len({name}), -1)."
        )
    return data.copy().compute_chunk_sizes() if np.isnan(data.size) else data


def read_points(X: Any, n_features: int | None) -> Rows:
    """Read unlabelled rows; a vector is accepted only where one column is expected."""
    table = as_table(X, "X")
    if len(table.shape) == 1 and n_features != 1:
        raise ValueError(
            "Expected a 2-D table, but got a vector. Reshape your data with X.reshape(1, -1) "
            "or [X] if it is one row, or X.reshape(-1, 1) if it is one column."
        )
    return Rows(as_columns(table), Device.of(X))


def is_second_sample(X: Table, second: Table, n_judged: int | None = None) -> bool:
    """Tell a second sample from labels, and refuse what could be either."""
    if len(X.shape) == 2 and len(second.shape) == 1:
        # No labels have the name of the only column, as in fit(old[["churn"]], new["churn"]).
        return column_names(X) == [getattr(second, "name", None)]
    # Under four rows, labels could not give two rows to each sample.
    if X.shape[0] == second.shape[0] >= 2 * MIN_ROWS and resembles_labels(second, n_judged):
        raise ValueError(
            "The second argument could be labels or a second sample. For a second sample, "
            "write fit(X, Y=Y). For labels, pass 2-D rows and a 1-D vector of labels, as in "
            "fit(Z.reshape(len(Z), -1), y.ravel())."
        )
    return True


def resembles_labels(table: Table, n_judged: int | None = None) -> bool:
    """Tell whether a table, or its first rows, is one column of two values or their indicators."""
    width = table.shape[1] if len(table.shape) == 2 else 1
    if width not in (1, 2) or (width == 2 and sparse.issparse(table)):
        return False
    table = table[:n_judged] if is_dask(table) else table
    values = (table.toarray() if sparse.issparse(table) else np.asarray(table))[:n_judged]
    if width == 1:
        values = values.ravel()
        return all(len(set(map(repr, some.tolist()))) <= 2 for some in (values[:64], values))
    if values.dtype.kind not in "biuf":
        return False
    return bool(np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all())


def _read_labels(y: Array, n_rows: int, classes: Any) -> tuple[Array, Array]:
    as_sample = "If it is a second sample, write fit(X, Y=Y)."
    if len(y) != n_rows:
        raise ValueError(
            f"A 1-D second argument beside 2-D rows holds their labels, but there are {n_rows} "
            f"rows and {len(y)} labels. {as_sample}"
        )
    if classes is not None:
        return _match_labels(y, encode(np.asarray(classes), "classes")[0])
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold two labels.")
    classes, labels = encode(y, "y")
    if y.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("y contains infinity. Give every row one of two labels.")
    if len(classes) == 1:
        raise ValueError(
            f"y has only one class, {classes.tolist()[0]!r}. Label the rows of two samples; "
            "in a search, pass cv=StratifiedKFold() so that every fold has both."
        )
    if len(classes) > 2:
        kind = "continuous " if y.dtype.kind == "f" and (classes % 1).any() else ""
        raise ValueError(
            f"Only binary classification is supported. y has {len(classes)} {kind}values, and "
            f"two samples need two labels. {as_sample} For several samples, see compare_many."
        )
    return classes, labels


def _match_labels(y: Array, classes: Array) -> tuple[Array, Array]:
    if len(classes) != 2:
        raise ValueError(f"Only binary classification is supported, but classes is {classes}.")
    labels = y == classes[1]
    if not (labels | (y == classes[0])).all():
        raise ValueError(f"y has labels other than {classes.tolist()}, which name the two samples.")
    return classes, labels


def check_not_empty(table: Table) -> None:
    """Refuse a table without rows or without columns."""
    for size, noun in zip(table.shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"Found 0 {noun}(s) (shape={table.shape}) while a minimum of 1 is required."
            )


def check_sizes(table: Table, sizes: Iterable[int], min_rows: int = MIN_ROWS) -> None:
    """Refuse an empty table, and samples of too few rows."""
    check_not_empty(table)
    for name, size in zip("XY", sizes, strict=True):
        if size < min_rows:
            raise ValueError(
                f"{name} has {size} sample(s), but each sample needs at least {min_rows} rows."
            )
