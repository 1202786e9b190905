"""Several samples, ranked by their distance from one reference."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import stdtrit
from sklearn.base import clone
from sklearn.utils import check_scalar

from .._estimators import last_step
from .._parallel import parallel_map, workers
from .._random import draw_seed, stream
from .._types import RandomStateLike
from ..base._chain import procedure_of
from ..base._several import by_name, pvalue_columns, read_several
from ..calibration import Procedure
from ..calibration._base import resamples_for
from ..calibration._permutation import permute
from ..kernel import MMDTest
from ..pipeline import make_pipeline
from ..samples import Sample, TableEncoder
from ..samples._read import read_sample
from ._document import Table, as_html, as_json, as_text, records

_N_HALVES = 32


class Ranking(dict[str, Any]):
    """The result of `compare_many`: a dict of columns, closest candidate first.

    The columns are ``name``, ``statistic``, the ends ``low`` and ``high`` of its approximate 95%
    interval, ``local_pvalue``, and ``adjusted_pvalue``, which pays for the number of candidates.
    ``pvalue`` is another name for the last.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import compare_many
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 100))
    >>> compare_many(X, {"far": Y + 3}, random_state=0).to_dict()[0]["adjusted_pvalue"]
    0.001
    """

    def to_dict(self) -> list[dict[str, Any]]:
        """Return the ranking as strict JSON types.

        Returns
        -------
        list of dict
            One for each candidate.
        """
        return as_json(records(self))

    def __repr__(self) -> str:
        return as_text([self._table()])

    def _repr_html_(self) -> str:
        return as_html([self._table()])

    def _table(self) -> Table:
        cells = "{name!s}", "{statistic:.3g}", "{low:.3g} to {high:.3g}", "{adjusted_pvalue:.3g}"
        rows = [[cell.format(**row) for cell in cells] for row in records(self)]
        header = "candidate", "statistic", "95% interval", "adjusted p"
        return Table("Closest to the reference first", header, rows, len(rows))


def compare_many(
    reference: Any,
    candidates: Any,
    test: Any = None,
    *,
    n_resamples: int = 999,
    random_state: RandomStateLike = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Ranking:
    """Rank several samples, such as those of generative models, against one reference.

    Whatever the test estimates, such as a scaling or a bandwidth, is estimated once from all
    the samples together, so the statistics are on one scale. Intervals come from the spread of
    the statistic over random halves of both samples. P-values are adjusted by Holm's rule.

    Parameters
    ----------
    reference : array-like, sparse matrix or data frame
        What the candidates should resemble.
    candidates : dict or list of them
        The samples to rank, by name or by position.
    test : test or pipeline, optional
        It must give one statistic and learn nothing from labels. The default is unbiased MMD
        behind a `TableEncoder`. With a biased statistic, give the candidates equal sizes.
    n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`. They replace the test's own.

    Returns
    -------
    Ranking
        A dict of columns that prints as a table.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import compare_many
    >>> X, A, B = np.random.default_rng(0).normal(size=(3, 200, 2))
    >>> compare_many(X, {"wide": 2 * A, "faithful": B}, random_state=0)["name"]
    ['faithful', 'wide']
    """
    if not (isinstance(candidates, Mapping | list | tuple) and len(candidates)):
        raise ValueError("candidates must be a non-empty dict or list of samples.")
    named = by_name(candidates)
    check_scalar(n_resamples, "n_resamples", Integral, min_val=1)
    test = make_pipeline(TableEncoder(), MMDTest()) if test is None else test
    procedure = procedure_of(clone(test))
    seed, n_resamples = draw_seed(random_state), resamples_for(n_resamples, len(named))
    with workers(n_jobs, verbose):
        fixed = _learned_once(procedure, read_several(reference, *named.values(), seed=seed), seed)
        measure = partial(_measure, fixed, reference, n_resamples, seed)
        measured = list(parallel_map(measure, [*named.values()], "candidates"))
    statistic, margin, log_p = np.transpose(measured)
    order = np.argsort(statistic, kind="stable")
    columns = {"statistic": statistic, "low": statistic - margin, "high": statistic + margin}
    columns |= pvalue_columns(log_p)
    columns["pvalue"] = columns["adjusted_pvalue"]
    names = [[*named][index] for index in order]
    return Ranking({"name": names} | {key: column[order] for key, column in columns.items()})


def _learned_once(procedure: Procedure, sample: Sample, seed: int) -> Procedure:
    if last_step(procedure.estimator).calibration != "permutation":
        raise ValueError('compare_many permutes rows; leave the test\'s calibration="permutation".')
    test = None if procedure.learns_from_labels else procedure.prepare(sample, seed)
    if test is None or test.statistic.width > 1:
        raise ValueError(
            "Candidates can be ranked only by one statistic that is the same for all. Use a test "
            "such as MMDTest, EnergyTest, FrechetTest or SlicedTest."
        )
    return procedure.fixed(test.state)


def _measure(
    fixed: Procedure, reference: Any, n_resamples: int, seed: int, data: Any
) -> tuple[float, float, float]:
    """Return one candidate's statistic, the half-width of its interval, and its log p-value."""
    sample = read_sample(reference, Y=data, seed=seed, min_rows=4)
    result = permute(fixed.prepare(sample, seed), n_resamples, seed)
    assert result.pvalue is not None
    halves = (sample.split(0.5, stream(seed, "halves", index))[0] for index in range(_N_HALVES))
    values = np.array([fixed.prepare(half, seed).observed()[0, 0] for half in halves])
    # Halves scatter about the whole as the whole does about the truth, unless the statistic
    # grows with the rows, as χ² does.
    statistic = result.statistics[0]
    growth = np.clip(statistic / values.mean(), 1, 2) if values.mean() > 0 else 1
    margin = stdtrit(_N_HALVES - 1, 0.975) * growth * values.std(ddof=1)
    return statistic, margin, result.pvalue.log
