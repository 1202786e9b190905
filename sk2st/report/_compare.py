"""Whether two tables differ, by how much, in which columns, and where."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._parallel import workers
from .._random import draw_seed, stream
from .._types import Array, RandomStateLike
from ..aggregate import MultiTestAggregator
from ..aggregate._portfolio._views import Views
from ..calibration._base import Calibration
from ..calibration._names import as_calibration
from ..samples import Sample
from ..samples._callers import Callers
from ..samples._read import read_sample
from ..samples._tables import as_table, drop_columns
from ._columns import column_table, pair_table
from ._localizer import TableLocalizer
from ._report import Report

#: Regions are searched for among at most this many rows.
MAX_LOCALIZED = 40_000


def compare(
    X: Any,
    Y: Any,
    *,
    ignore: Any = None,
    level: float = 0.05,
    sample_weight: Any = None,
    groups: Any = None,
    strata: Any = None,
    calibration: str | Calibration = "permutation",
    n_resamples: int = 999,
    random_state: RandomStateLike = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Report:
    """Compare two tables as they are, and report whether, how much and where they differ.

    The verdict is that of ``MultiTestAggregator()``. Columns, pairs and regions are named only
    if it finds a difference, so when nothing differs the chance that the report claims anything
    is at most ``level``. Time and memory are close to linear in the rows.

    Parameters
    ----------
    X, Y : array-like, sparse matrix or data frame
        The reference and the data, with columns of any units and types. A vector beside a
        table is read as one of two labels for each of its rows.
    ignore : column or list of columns, optional
        Names, or positions in an array, to leave out, such as identifiers and timestamps.
    level : float, default=0.05
        The significance level.
    sample_weight, groups, strata : array-like or pair of them, optional
        As in `BaseTwoSampleTest.fit`. Weighted samples get no regions.
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`.

    Returns
    -------
    Report
        Print it, show it in a notebook, or call its ``plot`` or ``to_dict``.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import compare
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 500, 4))
    >>> Y[:, 2] += 0.6
    >>> report = compare(X, Y, random_state=0)
    >>> report.pvalue, report.differing_columns
    (0.001, ['x2'])
    """
    check_scalar(level, "level", Real, min_val=0, max_val=1, include_boundaries="neither")
    check_scalar(n_resamples, "n_resamples", Integral, min_val=1)
    seed = draw_seed(random_state)
    X, Y = as_table(X, "X"), as_table(Y, "Y")
    second = "y" if (len(X.shape), len(Y.shape)) == (2, 1) else "Y"
    X, Y, names, ignored = _without(X, Y, ignore, second == "Y")
    design = {"sample_weight": sample_weight, "groups": groups, "strata": strata}
    sample = read_sample(X, seed=seed, **{second: Y}, **design)
    common: dict[str, Any] = {"random_state": seed, "n_jobs": n_jobs, "verbose": verbose}
    test = MultiTestAggregator(calibration=calibration, n_resamples=n_resamples, **common)
    test._seed = seed
    test._fit(sample, Callers())
    # Fitting on the record that is used below lets all the parts share one encoding.
    views, sample = Views.of(sample.rows), as_calibration(calibration).arrange(sample)
    names = sample.rows.names or names
    with workers(n_jobs, verbose):
        columns = column_table(sample, views, names, n_resamples, seed)
        pairs = pair_table(sample, views, names, n_resamples, seed)
    for table in columns, pairs:
        table["pvalue"] = np.maximum(table["pvalue"], test.pvalue_)
    searched, localizer = sample.take(_subset(sample, stream(seed, "subset"))), None
    if sample.weights is None:
        localizer = TableLocalizer(level=level, n_resamples=n_resamples, **common)
        localizer._input_names = names
        localizer.fit(**searched.as_arguments(), groups=searched.groups, strata=searched.strata)
    return Report(
        test, localizer, columns, pairs, ignored, level, _searched=searched, _encoder=views.encoder
    )


def _without(X: Any, Y: Any, ignore: Any, from_both: bool) -> tuple[Any, Any, list[Any], list[Any]]:
    """Drop the ignored columns, which need only be in one table; name the rest and them."""
    ignore = [] if ignore is None else [ignore] if isinstance(ignore, str | Integral) else [*ignore]
    X, names, dropped = drop_columns(X, ignore)
    if from_both:
        Y, _, also = drop_columns(Y, ignore)
        dropped += also
    if unknown := [name for name in ignore if name not in dropped]:
        raise ValueError(f"ignore names {unknown}, but the other columns are {names[:20]}.")
    return X, Y, [f"x{name}" for name in names], ignore


def _subset(sample: Sample, rng: np.random.Generator) -> Array:
    """Choose rows to localize on, in input order."""
    smaller = min(sample.n_x, sample.n_y)
    codes = [codes for codes in (sample.strata, sample.groups) if codes is not None]
    if codes:
        # One rate for both samples keeps groups comparable; many small ones go in whole.
        units = next((own for own in codes if own.max() > 1000), np.arange(len(sample)))
        kept = rng.random(units.max() + 1)[units] < max(MAX_LOCALIZED / len(sample), 100 / smaller)
    else:
        # The smaller sample gets up to half of the places.
        rank = np.where(sample.labels, np.cumsum(sample.labels), np.cumsum(1 - sample.labels))
        kept = rank <= max(MAX_LOCALIZED // 2, MAX_LOCALIZED - smaller)
    chosen = np.flatnonzero(kept)
    return chosen[np.argsort(sample.order[chosen])]
