"""Whether two tables differ, by how much, in which columns, and where."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._parallel import workers
from .._parameters import check_share
from .._random import draw_seed, stream
from .._types import Array, RandomStateLike
from ..aggregate import MultiTestAggregator
from ..aggregate._portfolio._views import Views
from ..base import _life_cycle
from ..base._life_cycle import Settings
from ..calibration import Calibration
from ..calibration._names import as_calibration
from ..samples import Sample
from ..samples._callers import Callers
from ..samples._encoder import as_list
from ._columns import column_table, describe_suspects
from ._dependence import find_dependence
from ._localizer import TableLocalizer
from ._pairs import pair_table
from ._report import Report
from ._tables import describe_reading, read_tables

#: Regions are searched for among at most this many rows, and fewer if they are long.
MAX_LOCALIZED = 40_000
_LOCALIZED_CELLS = 2**23


def compare(
    X: Any,
    Y: Any,
    *,
    ignore: Any = None,
    level: float = 0.05,
    sample_weight: Any = None,
    groups: Any = None,
    strata: Any = None,
    calibration: str | Calibration = "auto",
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
    X, Y : array-like, sparse matrix, data frame or dict of columns
        The reference and the data, with columns of any units and types. A vector beside a
        table is read as one of two labels for each of its rows.
    ignore : column or list of columns, optional
        Names, or positions in an array, to leave out. Row counters, and dates whose ranges do
        not overlap, are left out in any case.
    level : float, default=0.05
        The significance level.
    sample_weight, groups, strata : array-like or pair of them, optional
        As in `BaseTwoSampleTest.fit`. Weighted samples get no regions.
    calibration : str or calibration object, default="auto"
        "auto" permutes, but first looks for copied rows and for time order, unless there are
        ``groups``. Any other value, as in `BaseTwoSampleTest`, is taken as it is.
    n_resamples, random_state, n_jobs, verbose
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
    check_share(level, "level")
    check_scalar(n_resamples, "n_resamples", Integral, min_val=1)
    seed, ignore = draw_seed(random_state), as_list(ignore)
    design = {"sample_weight": sample_weight, "groups": groups, "strata": strata}
    plain, whole, left_out = read_tables(X, Y, ignore, seed, design)
    dependent, is_serial, notes = plain, False, describe_reading(plain)
    if isinstance(calibration, str) and calibration == "auto":
        calibration = "permutation"
        if plain.groups is None:
            dependent, reasons, is_serial = find_dependence(plain, whole)
            notes += reasons
    common: dict[str, Any] = {"random_state": seed, "n_jobs": n_jobs, "verbose": verbose}
    tests = {}
    for sample in dict.fromkeys([plain, dependent]):
        test = MultiTestAggregator(calibration=calibration, n_resamples=n_resamples, **common)
        # Fitting on the record that is used below lets all the parts share one encoding.
        tests[sample] = _fitted(test, sample)
    sample = max(reversed(tests), key=lambda sample: tests[sample].pvalue_)
    test, views = tests[sample], sample.rows.shared(Views)
    sample = as_calibration(calibration).arrange(sample)
    with workers(n_jobs, verbose):
        columns = column_table(sample, views, n_resamples, seed)
        pairs = pair_table(sample, views, n_resamples, seed, level)
    for table in columns, pairs:
        table["adjusted_pvalue"] = table["pvalue"] = np.maximum(table["pvalue"], test.pvalue_)
    most = min(MAX_LOCALIZED, max(_LOCALIZED_CELLS // len(views.encoding.parts), 2000))
    searched, localizer = sample.take(_subset(sample, most, stream(seed, "subset"))), None
    if sample.weights is None:
        localizer = TableLocalizer(level=level, n_resamples=n_resamples, **common)
        localizer.encoding, localizer.given = views.encoding, whole.rows.names
        _fitted(localizer, replace(searched, order=searched.positions, copies=None))
    return Report(
        test,
        localizer,
        columns,
        pairs,
        [*ignore, *left_out],
        level,
        [*notes, *describe_suspects(columns, sample, ignore)],
        searched=searched,
        _left_out=left_out,
        _pvalues=[each.pvalue_ for each in tests.values()],
        _is_serial=is_serial,
    )


def _fitted(test: Any, sample: Sample) -> Any:
    _life_cycle.fit(test.procedure(), sample, Settings.of(test), Callers())
    return test


def _subset(sample: Sample, most: int, rng: np.random.Generator) -> Array:
    """Choose about ``most`` rows to localize on."""
    smaller = min(sample.n_x, sample.n_y)
    codes = [codes for codes in (sample.strata, sample.groups) if codes is not None]
    if codes:
        # One rate for both samples keeps groups comparable; many small ones go in whole.
        units = next((own for own in codes if own.max() > 1000), np.arange(len(sample)))
        kept = rng.random(units.max() + 1)[units] < max(most / len(sample), 100 / smaller)
    else:
        # The smaller sample gets up to half of the places.
        rank = np.where(sample.labels, np.cumsum(sample.labels), np.cumsum(1 - sample.labels))
        kept = rank <= max(most // 2, most - smaller)
    return np.flatnonzero(kept)
