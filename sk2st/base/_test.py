"""The life cycle of a two-sample test."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from .._parallel import workers
from .._random import stream
from .._text import as_lines
from .._types import Array, RandomStateLike
from ..calibration import Statistic
from ..calibration._base import Bound, Calibration
from ..calibration._coins import Rate
from ..calibration._names import as_calibration
from ..calibration._outcome import Outcome
from ..calibration._permutation import permute
from ..samples import Rows, Sample
from ..samples._callers import Callers
from ..samples._read import read_sample
from ._estimator import BaseTwoSampleEstimator, WithheldError, resamples_for
from ._summary import describe_pvalue, describe_sample

_NOT_CALIBRATED = "n_resamples=0 gives the statistic alone; raise it to get a p-value."


class BaseTwoSampleTest(BaseTwoSampleEstimator):
    """Base class of all tests, and the way to add your own.

    Write ``_bind``, which ties a `Statistic` to the pooled rows, and ``_learn`` if something
    is first estimated from them. Neither sees the labels, so the p-value is exact. Input
    checks, calibrations, groups, pipelines and scans then work without further code.

    Parameters
    ----------
    calibration : str or calibration object, default="permutation"
        "permutation", "bootstrap", "asymptotic", "splitting", or an object with options such
        as `Permutation` or `Toys`.
    n_resamples : int, default=999
        The number of draws from the null. 0 gives the statistic alone.
    random_state : int, RandomState, Generator or None, default=None
        One seed gives one result, for any ``n_jobs``.
    n_jobs : int or None, default=None
        The number of joblib workers.
    verbose : int, default=0
        If not 0, show progress bars.

    Attributes
    ----------
    statistic_ : float
        The observed statistic. Larger means more different.
    pvalue_ : float
        The p-value, in (0, 1]. After a search it pays for ``n_trials_`` candidates.
    log_pvalue_, zscore_ : float
        Its logarithm, and Φ⁻¹(1 - p). Both are finite.
    pvalue_interval_ : tuple of float
        A 95% interval for its Monte Carlo error.
    min_pvalue_ : float
        The least p-value that this calibration could have given.
    local_pvalue_ : float
        The p-value before paying for a search.
    n_trials_ : float
        The trial factor paid for an enclosing search or scan; otherwise 1.
    null_distribution_ : ndarray
        The statistic on each draw from the null.
    classes_ : ndarray
        The labels of the reference and of the data.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import BaseTwoSampleTest, Statistic
    >>> class MeanGap(Statistic):
    ...     def __init__(self, Z):
    ...         self.Z = Z
    ...     def __call__(self, labels):
    ...         n_y = labels.sum(axis=0)
    ...         contrast = labels / n_y - (1 - labels) / (len(labels) - n_y)
    ...         return np.linalg.norm(contrast.T @ self.Z, axis=1, keepdims=True)
    >>> class MeanTest(BaseTwoSampleTest):
    ...     def _bind(self, state, rows):
    ...         return MeanGap(rows.values)
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 50, 3))
    >>> MeanTest(random_state=0).fit(X, Y + 1).pvalue_
    0.001
    """

    _pending: Callable[[], object] | None

    def __init__(
        self,
        *,
        calibration: str | Calibration = "permutation",
        n_resamples: int = 999,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.calibration = calibration
        self.n_resamples = n_resamples
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        Y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        strata: Any = None,
    ) -> Self:
        """Test whether two samples come from one distribution.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            The reference, or the pooled rows if ``y`` holds labels.
        y : array-like, optional
            The second sample; or, as a vector beside 2-D rows, one of two labels for each.
        Y : array-like, optional
            The second sample, where ``y`` would be ambiguous.
        sample_weight : array-like or pair of them, optional
            Event weights, for the pooled rows or as (X's, Y's).
        groups : array-like or pair of them, optional
            Rows with one id, such as a patient's, move together. An id that occurs in both
            samples marks a pair, whose halves swap.
        strata : array-like or pair of them, optional
            Labels move only among rows with one id.

        Returns
        -------
        self : object
            The fitted test.
        """
        design = {"sample_weight": sample_weight, "groups": groups, "strata": strata}
        return self._fit(*self._read_fit(X, y, Y, **design))

    def score(
        self,
        X: Any = None,
        y: Any = None,
        *,
        Y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        strata: Any = None,
    ) -> float:
        """Return the statistic in null standard deviations, which does not saturate as p does.

        Parameters
        ----------
        X, y, Y, sample_weight, groups, strata : optional
            New samples, as in `fit`, to test with what was learned kept fixed. Without them,
            the score is that of the fitted samples.

        Returns
        -------
        float
            The score; 0 if all labellings tie.
        """
        if X is not None:
            design = {"sample_weight": sample_weight, "groups": groups, "strata": strata}
            return self._score_new(self._read_new(X, y, Y, **design))
        check_is_fitted(self)
        self._require_pvalue("score()")
        return self._score

    def summary(self) -> str:
        """Return the result in words, with how the p-value was obtained.

        Returns
        -------
        str
            A few lines of text.
        """
        check_is_fitted(self)
        self._finish()
        lines = [f"{type(self).__name__}: {self._compared}", f"statistic = {self.statistic_:.6g}"]
        if self._withheld:
            return as_lines([*lines, f"No p-value. {self._withheld}", *self._notes])
        lines += describe_pvalue(self._pvalue, self._method, self.local_pvalue_, self.n_trials_)
        return as_lines([*lines, *self._details(), *self._notes])

    # What a test writes.

    def _learn(self, rows: Rows, rng: np.random.Generator) -> Any:
        """Check the parameters, and return whatever is estimated from the unlabelled rows."""
        return None

    def _bind(self, state: Any, rows: Rows) -> Statistic:
        """Return the statistic on these rows, which may be new ones."""
        raise NotImplementedError

    def _describe(self, outcome: Outcome) -> None:
        """Set the test's own fitted attributes; ``outcome.pvalue`` may be None."""

    def _details(self) -> list[str]:
        """Return further lines for `summary`."""
        return []

    # What calibrations and scans call. Tests that learn from labels override these.

    def _prepare(self, sample: Sample, seed: int) -> Bound:
        """Learn from a sample and bind to the rows that are tested, changing nothing on self."""
        return self._reuse(self._learn(sample.rows, stream(seed, "learn")), sample)

    def _reuse(self, state: Any, sample: Sample) -> Bound:
        """Bind what was learned to all the rows of a sample."""
        return Bound(state, self._bind(state, sample.rows), sample)

    def _against(self, state: Any, reference: Rows) -> Callable[[Sequence[Rows], int], Array]:
        """Return a function from data sets and a seed to their values against one reference."""
        return partial(_one_by_one, self, state, reference)

    def _labelling_key(self) -> Hashable:
        """Return a key that is equal for tests of the same rows under the same law of labels.

        Such tests can share labellings. None means that this one can share them with no other.
        """
        return "all rows"

    def _expects_count(self) -> bool:
        """Whether the null says how many rows Y has."""
        return isinstance(self._labelling_key(), Rate)

    def _learns_from_labels(self) -> bool:
        """Whether the state depends on the labels, so that each toy must learn it again."""
        return False

    # The life cycle.

    def _check_inner(self, test: "BaseTwoSampleTest") -> None:
        """Refuse a part whose calibration, which may say that rows depend, would be ignored."""
        if test.calibration != "permutation" and repr(test.calibration) != repr(self.calibration):
            raise ValueError(
                f"An inner test has calibration={test.calibration!r}, but only the whole is "
                f"calibrated. Set that calibration on {type(self).__name__} instead."
            )

    def _check_fold(self, callers: Callers) -> None:
        if callers.in_fold and self._expects_count():
            raise ValueError(
                "n_expected describes all of Y, so a fold would always fall short of it. Choose "
                "parameters with MultiTestAggregator, or leave n_expected out."
            )

    def _fit(self, sample: Sample, callers: Callers) -> Self:
        check_scalar(self.n_resamples, "n_resamples", Integral, min_val=0)
        calibration = as_calibration(self.calibration)
        if calibration.draws_rows and callers.pipelines:
            raise ValueError(
                "scikit-learn's Pipeline would not transform the simulated rows, so they would "
                "always differ. Build it with sk2st.make_pipeline."
            )
        self._check_fold(callers)
        arranged = calibration.arrange(sample)
        with workers(self.n_jobs, self.verbose):
            if callers.in_fold:
                self._postpone(self._prepare(arranged, self._seed), self._seed)
                self._pending = partial(self._fit, sample, replace(callers, in_fold=False))
            elif (objection := callers.objection()) or not self.n_resamples:
                bound = self._prepare(arranged, self._seed)
                outcome = Outcome.uncalibrated(bound, bound.observed())
                self._adopt(outcome, self._seed, withheld=objection)
            else:
                n_resamples = resamples_for(self.n_resamples, callers.n_trials)
                outcome = self._run(calibration, arranged, n_resamples, self._seed)
                self._adopt(outcome, self._seed, callers.n_trials)
        return self

    def _run(self, calibration: Calibration, sample: Sample, count: int, seed: int) -> Outcome:
        return calibration.run(self, sample, count, seed)

    def _postpone(self, bound: Bound, seed: int) -> None:
        """Keep what ``score`` needs. In a fold of a search, nobody usually reads the rest."""
        self._forget()
        self._note_input(bound.sample)
        self._state, self._seed = bound.state, seed

    def _adopt(
        self, outcome: Outcome, seed: int, n_trials: float = 1, withheld: str | None = None
    ) -> None:
        """Become the fitted test that an outcome describes."""
        self._postpone(outcome.bound, seed)
        self._compared = describe_sample(outcome.bound.sample)
        self._notes = outcome.bound.sample.reading.notes
        self.statistic_ = float(outcome.statistics[0])
        if outcome.pvalue is None:
            self._withheld = withheld or _NOT_CALIBRATED
        else:
            self._note_pvalue(outcome.pvalue, n_trials)
            self.null_distribution_ = outcome.statistics[1:]
            self._method, self._score = outcome.method, outcome.score()
        self._describe(outcome)

    def _score_new(self, sample: Sample) -> float:
        sample = as_calibration(self.calibration).arrange(sample)
        with workers(self.n_jobs, self.verbose):
            bound = self._reuse(self._state, sample)
            return permute(bound, self.n_resamples or 999, self._seed).score()

    def _forget(self) -> None:
        super()._forget()
        self._pending = None

    def _finish(self) -> bool:
        """Run a postponed calibration, and tell whether there was one."""
        pending = vars(self).get("_pending")
        if pending:
            pending()
        return bool(pending)

    def _require_pvalue(self, wanted: str) -> None:
        self._finish()
        if self._withheld:
            raise WithheldError(f"{wanted} is not available. {self._withheld}")

    def _missing_result(self, name: str) -> Any:
        return getattr(self, name) if self._finish() else super()._missing_result(name)


def _one_by_one(
    test: BaseTwoSampleTest, state: Any, reference: Rows, data: Sequence[Rows], seed: int
) -> Array:
    samples = (read_sample(reference.table, Y=rows.table, seed=seed, min_rows=1) for rows in data)
    return np.concatenate([test._reuse(state, sample).observed() for sample in samples])
