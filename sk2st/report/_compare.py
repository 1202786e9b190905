"""Whether two tables differ, by how much, in which columns, and where."""

from numbers import Integral
from typing import Any

from sklearn.utils import check_scalar

from .._parallel import workers
from .._parameters import check_option, check_share
from .._random import draw_seed
from .._types import RandomStateLike
from ..calibration import Calibration, Permutation
from ..calibration._names import as_calibration
from ..design._support import UnsupportedError
from ..samples._encoder import as_list
from ..samples._tables import as_table
from ._analysis import Analysis
from ._columns import describe_suspects
from ._report import Report
from ._schema import schema_changes
from ._tables import describe_reading, read_tables


def compare(
    X: Any,
    Y: Any,
    *,
    names: tuple[str, str] | None = None,
    ignore: Any = None,
    given: Any = None,
    tolerance: float | None = None,
    n_expected: float | None = None,
    schema: str = "raise",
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
    names : pair of str, optional
        What the report calls X and Y.
    ignore : column or list of columns, optional
        Names, or positions in an array, to leave out. Row counters, and dates whose ranges do
        not overlap, are left out in any case.
    given : column or list of columns, optional
        Ask whether the other columns differ once these are accounted for [1]_. The p-value is
        then approximate, and covers the rows where the samples overlap in these.
    tolerance : float, optional
        Also ask whether the samples are the same to within this share of their rows, under every
        rule of ranges, categories and missing values in one or two columns.
    n_expected : float, optional
        The mean number of rows of Y under the null. Without it, only shapes are compared.
    schema : {"raise", "report"}, default="raise"
        What to do about columns that only one table has, or whose types differ. "report" makes
        them findings, and compares the rest.
    level : float, default=0.05
        The significance level.
    sample_weight, groups, strata : column name, array-like or pair of them, optional
        As in `BaseTwoSampleTest.fit`.
    calibration : str or calibration object, default="auto"
        "auto" permutes, but first looks for copied rows and for time order, unless there are
        ``groups``. Any other value, as in `BaseTwoSampleTest`, is taken as it is.
    n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`.

    Returns
    -------
    Report
        Print it, show it in a notebook, or call its ``to_html``, ``plot`` or ``to_dict``.

    See Also
    --------
    compare_many : To rank several samples against one reference.
    MultiTestAggregator : For the p-value alone, or for other tests.
    DriftMonitor : For data that keeps arriving.

    References
    ----------
    .. [1] Shah and Peters (2020). The hardness of conditional independence testing and the
       generalised covariance measure. Annals of Statistics 48, 1514.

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
    check_option(schema, "schema", ["raise", "report"])
    tolerance = None if tolerance is None else check_share(tolerance, "tolerance")
    seed, given = draw_seed(random_state), as_list(given)
    if given and calibration != "auto" and type(as_calibration(calibration)) is not Permutation:
        raise UnsupportedError(
            'given has a calibration of its own. Pass "auto", "permutation" for independent rows, '
            "or Permutation(block_size=...)."
        )
    if given and n_expected is not None:
        raise UnsupportedError("compare does not support given together with n_expected.")
    design = {"sample_weight": sample_weight, "groups": groups, "strata": strata}
    of_design = [name for name in design.values() if isinstance(name, str)]
    ignore = [name for name in as_list(ignore) if name not in of_design]
    X, Y = as_table(X, "X"), as_table(Y, "Y")
    changed = [*schema_changes(X, Y, [*ignore, *of_design])] if schema == "report" else []
    ignore += [finding.columns[0] for finding, is_kept in changed if not is_kept]
    plain, whole, left_out = read_tables(X, Y, ignore, names, seed, design)
    analysis = Analysis(
        level, tolerance, n_expected, calibration, n_resamples, seed, n_jobs, verbose
    )
    with workers(n_jobs, verbose):
        report = (
            analysis.of_others(plain, whole, given) if given else analysis.of_table(plain, whole)
        )
    report.ignored, report.facts.left_out = [*ignore, *left_out], left_out
    report.facts.is_weighted = sample_weight is not None
    report.facts.schema = [finding for finding, _ in changed]
    suspects = describe_suspects(report.columns, plain, ignore)
    report.notes = [*describe_reading(plain), *report.notes, *suspects]
    return report
