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
from ..aggregate._scan import member_results
from ..base import _life_cycle
from ..base._life_cycle import Settings
from ..calibration import Calibration, Result
from ..portfolio._base import describe_identifiers
from ..portfolio._views import Views
from ..rules._findings import list_rules, no_rules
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
_MAX_RULES = 10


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

    The verdict is that of ``MultiTestAggregator()``. Columns, pairs, rules and regions are
    named only if it finds a difference, so when nothing differs the chance that the report claims
    anything is at most ``level``. Time and memory are close to linear in the rows.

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
    common: dict[str, Any] = {"n_resamples": n_resamples, "n_jobs": n_jobs, "verbose": verbose}
    test = MultiTestAggregator(calibration=calibration, random_state=seed, **common)
    # Only the rows that are searched outlive this call, which leaves room for the localizer.
    report, given = _without_regions(test, level, ignore, *read_tables(X, Y, ignore, seed, design))
    if (searched := report.searched).weights is None:
        report.localizer = localizer = TableLocalizer(level=level, random_state=seed, **common)
        localizer.given = given
        _fit(localizer, replace(searched, order=searched.positions, copies=None))
    return report


def _without_regions(
    test: MultiTestAggregator,
    level: float,
    ignore: list[Any],
    plain: Sample,
    whole: Sample,
    left_out: dict[Any, str],
) -> tuple[Report, list[Any] | None]:
    """Return all of the report but its localizer, and the columns that new rows will have."""
    dependent, is_serial, notes = plain, False, describe_reading(plain)
    if isinstance(test.calibration, str) and test.calibration == "auto":
        test.calibration = "permutation"
        if plain.groups is None:
            dependent, reasons, is_serial = find_dependence(plain, whole)
            notes += reasons
    tests, settings = {}, Settings.of(test)
    for sample in dict.fromkeys([dependent, plain]):
        # Fitting on the record that is used below lets all the parts share one encoding.
        tests[sample] = own = MultiTestAggregator(**test.get_params(deep=False))
        of_rules = member_results(_fit(own, sample))[0][own.results_["name"].index("rules")]
        # A difference that survives the dependence needs no second opinion.
        if own.pvalue_ <= level:
            break
    sample = max(tests, key=lambda sample: tests[sample].pvalue_)
    test, views = tests[sample], Views.of(sample.rows)
    differs, draws = test.pvalue_ <= level, (settings.n_resamples, settings.seed)
    rules = list_rules(of_rules, _MAX_RULES) if differs else no_rules()
    sample = settings.calibration.arrange(sample)
    searched = sample.take(_subset(sample, _most_localized(views), stream(settings.seed, "subset")))
    with workers(settings.n_jobs, settings.verbose):
        columns = column_table(sample, views, *draws)
        # Where nothing differs no pair can be named, so a part of many rows will do.
        is_whole = differs or len(searched) == len(sample)
        pairs = pair_table(sample if is_whole else searched, *draws, level)
    for table in columns, pairs:
        table["adjusted_pvalue"] = table["pvalue"] = np.maximum(table["pvalue"], test.pvalue_)
    rules["adjusted_pvalue"] = np.maximum(rules["adjusted_pvalue"], test.pvalue_)
    report = Report(
        test,
        None,
        columns,
        pairs,
        [*ignore, *left_out],
        level,
        [*notes, *describe_suspects(columns, sample, ignore)],
        rules=rules,
        searched=searched,
        _left_out=left_out,
        _identifiers=describe_identifiers(sample.rows),
        _pvalues=[each.pvalue_ for each in reversed(tests.values())],
        _is_serial=is_serial,
    )
    return report, whole.rows.names


def _fit(test: Any, sample: Sample) -> Result:
    return _life_cycle.fit(test.procedure(), sample, Settings.of(test), Callers())


def _most_localized(views: Views) -> int:
    """Return how many rows to search for regions.

    Indicators of categories blur neighbourhoods and cost time, and rules serve them better.
    """
    n_numbers = sum(len(views.numbers(j)) for j in range(len(views.columns)))
    n_outputs = n_numbers + sum(min(len(c.levels), 33) for c in views.columns if c.values is None)
    most = max(MAX_LOCALIZED * n_numbers // max(n_outputs, 1), MAX_LOCALIZED // 10)
    return min(most, max(_LOCALIZED_CELLS // max(n_outputs, 1), 2000))


def _subset(sample: Sample, most: int, rng: np.random.Generator) -> Array:
    """Choose about ``most`` rows to localize on."""
    smaller = min(sample.n_x, sample.n_y)
    codes = [codes for codes in (sample.strata, sample.groups) if codes is not None]
    if not codes:
        # The smaller sample gets up to half of the places.
        count = max(most // 2, most - smaller)
        return np.sort(np.concatenate([np.flatnonzero(sample.labels == k)[:count] for k in (0, 1)]))
    # One rate for both samples keeps groups comparable; many small ones go in whole.
    units = next((own for own in codes if own.max() > 1000), np.arange(len(sample)))
    rate = max(most / len(sample), 100 / smaller)
    return np.flatnonzero(rng.random(units.max() + 1)[units] < rate)
