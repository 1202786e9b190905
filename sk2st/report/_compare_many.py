"""Several samples, ranked by their distance from one reference."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit
from sklearn.base import clone
from sklearn.utils import check_scalar

from .._estimators import last_step
from .._parallel import parallel_map, workers
from .._random import draw_seed, stream
from .._text import quoted
from .._types import Array, RandomStateLike, Table
from ..base._chain import procedure_of
from ..base._several import by_name, pvalue_columns
from ..calibration import Procedure
from ..calibration._base import resamples_for
from ..calibration._permutation import permute
from ..kernel import MMDTest
from ..kernel._base import BaseKernelTest
from ..pipeline import make_pipeline
from ..samples import Sample, TableEncoder
from ..samples._blank_rows import trailing_blanks
from ..samples._read import read_sample
from ..samples._tables import as_columns, as_table, take_rows
from ._compare import compare
from ._copied import N_QUERIES, Originals
from ._ranking import Ranking
from ._shares import percent
from ._subsets import choose_rows

_LEAST_ROWS = 20
# Beyond this many rows of the reference, kernels use landmarks, and intervals fewer halves.
_MANY_ROWS, _LANDMARKS, _HALVES = 5000, 512, (32, 16)
# More rows of a candidate than this, and than four times the reference's, add no precision.
_ENOUGH_ROWS = 10_000
# This share of the reference is set aside to learn from: within these limits, and at most half.
_LEARNED_SHARE, _LEARNED_ROWS = 0.2, (50, 1000)
# Findings come from at most this many rows, and this many permutations.
_MOST_COMPARED, _COMPARE_RESAMPLES = 10_000, 199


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

    Whatever the test estimates, such as a scaling or a bandwidth, is estimated from a fixed fifth
    of the reference, of 50 to 1000 rows, which is then not compared. So a candidate's statistic
    depends neither on the other candidates nor on the seed, and can be tracked from run to run.
    Intervals come from its spread over random halves of both samples. All candidates share the
    reference, as in a test of relative similarity [1]_.

    A candidate that copies rows of the reference gets a warning. If most of its rows are exact
    copies, it is listed last.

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

    See Also
    --------
    compare : For the whole report on one candidate.

    References
    ----------
    .. [1] Bounliphone, Belilovsky, Blaschko, Antonoglou and Gretton (2016). A test of relative
       similarity for model selection in generative models. ICLR.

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
    procedure = procedure_of(make_pipeline(_Encoder(), MMDTest()) if test is None else clone(test))
    seed, n_resamples = draw_seed(random_state), resamples_for(n_resamples, len(named))
    with workers(n_jobs, verbose):
        yardstick = Yardstick.of(procedure, as_columns(as_table(reference, "reference")), seed)
        first, second = _halved(yardstick.tested)
        baseline = yardstick.measure(first, second, n_resamples)
        judge = partial(yardstick.judge, n_resamples)
        measures, copied, findings = zip(
            *parallel_map(judge, [*named.items()], "candidates"), strict=True
        )
    statistic, margin, log_p, halves = map(np.array, zip(*measures, strict=True))
    near, exact = np.transpose(copied)
    columns = {"statistic": statistic, "low": statistic - margin, "high": statistic + margin}
    columns |= pvalue_columns(log_p)
    columns |= {"pvalue": columns["adjusted_pvalue"], "copied": np.maximum(near, exact)}
    notes = [
        f"{quoted(name)} copies the reference in about {percent(share)} of its rows, so its "
        "statistic flatters it. Compare it with rows that it was not trained on."
        for name, share in zip(named, columns["copied"], strict=True)
        if share
    ]
    for note in notes:
        warnings.warn(note, stacklevel=2)
    order = np.lexsort((statistic, exact > 0.5))
    names, firsts = ([[*own][k] for k in order] for own in (named, findings))
    table = {
        "name": names,
        **{key: own[order] for key, own in columns.items()},
        "finding": firsts,
    }
    return Ranking(table, baseline.as_row(), notes, halves[order])


class Measure(NamedTuple):
    """A statistic, the half-width of its interval, its log p-value, and its value on halves."""

    statistic: float
    margin: float
    log_pvalue: float
    halves: Array

    def as_row(self) -> dict[str, float]:
        """Return it as the columns of a ranking would."""
        ends = {"low": self.statistic - self.margin, "high": self.statistic + self.margin}
        return {"statistic": self.statistic, **ends, "local_pvalue": float(np.exp(self.log_pvalue))}


@dataclass(frozen=True)
class Yardstick:
    """A test that has learned from a part of the reference, and the rest of that."""

    fixed: Procedure
    tested: Table
    #: The whole reference in random order, and what finds copies of its rows.
    whole: Table
    encoder: TableEncoder
    originals: Originals
    seed: int

    @classmethod
    def of(cls, procedure: Procedure, reference: Table, seed: int) -> Self:
        """Learn from the same rows of a reference whatever the seed."""
        if last_step(procedure.estimator).calibration != "permutation":
            raise ValueError(
                'compare_many permutes rows; leave the test\'s calibration="permutation".'
            )
        rows = stream(0, "reference").permutation(np.flatnonzero(~trailing_blanks(reference)))
        if len(rows) < _LEAST_ROWS:
            raise ValueError(f"The reference has {len(rows)} rows, and needs {_LEAST_ROWS}.")
        last = last_step(procedure.estimator)
        if (
            len(rows) > _MANY_ROWS
            and isinstance(last, BaseKernelTest)
            and last.n_components == "auto"
        ):
            last.n_components = _LANDMARKS
        count = min(int(np.clip(_LEARNED_SHARE * len(rows), *_LEARNED_ROWS)), len(rows) // 2)
        learned, tested, whole = (
            take_rows(reference, own) for own in (*np.split(rows, [count]), rows)
        )
        first, second = _halved(learned)
        sample = read_sample(first, Y=second, seed=0)
        test = None if procedure.learns_from_labels else procedure.prepare(sample, 0)
        if test is None or test.statistic.width > 1:
            raise ValueError(
                "Candidates can be ranked only by one statistic that is the same for all. Use a "
                "test such as MMDTest, EnergyTest, FrechetTest or SlicedTest."
            )
        encoder = _Encoder().fit(whole)
        originals = Originals(np.asarray(encoder.transform(whole)))
        return cls(procedure.fixed(test.state), tested, whole, encoder, originals, seed)

    def judge(self, n_resamples: int, named: tuple[Any, Any]) -> tuple[Measure, Array, str]:
        """Return a candidate's measure, its shares of copies, and its first finding."""
        name, candidate = named
        try:
            measure = self.measure(self.tested, candidate, n_resamples)
        except ValueError as error:
            raise ValueError(f"With the candidate {quoted(name)} as Y: {error}") from error
        sample = read_sample(self.whole, Y=candidate, seed=self.seed)
        some = sample.rows.take(np.flatnonzero(sample.labels)[:N_QUERIES]).table
        copied = self.originals.copied(np.asarray(self.encoder.transform(some)))
        sample = sample.take(choose_rows(sample, _MOST_COMPARED, self.seed))
        draws: dict[str, Any] = {
            "n_resamples": min(n_resamples, _COMPARE_RESAMPLES),
            "random_state": self.seed,
        }
        report = compare(sample.rows.table, sample.labels, calibration="permutation", **draws)
        unexplained = "the samples differ in no one column or rule" if report.differs else ""
        return measure, copied, next(iter(report.findings["finding"]), unexplained)

    def measure(self, X: Table, Y: Any, n_resamples: int) -> Measure:
        """Evaluate the test on two samples."""
        Y, n_rows = as_columns(as_table(Y, "Y")), self.whole.shape[0]
        if Y.shape[0] > (most := max(_ENOUGH_ROWS, 4 * n_rows)):
            Y = take_rows(Y, np.sort(stream(0, "candidate").choice(Y.shape[0], most, False)))
        sample = read_sample(X, Y=Y, seed=self.seed, min_rows=4)
        result = permute(self.fixed.prepare(sample, self.seed), n_resamples, self.seed)
        assert result.pvalue is not None
        halves = (self._half(sample, index) for index in range(_HALVES[n_rows > _MANY_ROWS]))
        values = np.array([self.fixed.prepare(own, self.seed).observed()[0, 0] for own in halves])
        # Halves scatter about the whole as the whole does about the truth, unless the statistic
        # grows with the rows, as χ² does.
        statistic = float(result.statistics[0])
        values *= np.clip(statistic / values.mean(), 1, 2) if values.mean() > 0 else 1
        margin = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1))
        return Measure(statistic, margin, result.pvalue.log, values)

    def _half(self, sample: Sample, index: int) -> Sample:
        """Choose half of each sample, and of the reference the same half for every candidate."""
        rng = stream(self.seed, "halves", index)
        chosen = [rng.permutation(rows)[: len(rows) // 2] for rows in sample.series()]
        return sample.take(np.sort(np.concatenate(chosen)))


class _Encoder(TableEncoder):
    """Constant columns, which give no scale, together count as one.

    The blank margin of an image would otherwise make faint noise look like a gross change.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        is_constant = np.isin(super().fit(X).columns_["kind"], ["constant", "empty"])[self.sources_]
        self._gains = np.where(is_constant, max(is_constant.sum(), 1) ** -0.5, 1)
        return self

    def transform(self, X: Any) -> Array:
        return np.asarray(super().transform(X)) * self._gains


def _halved(table: Table) -> list[Table]:
    return [take_rows(table, own) for own in np.array_split(np.arange(table.shape[0]), 2)]
