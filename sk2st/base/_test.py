"""The base class of tests on two whole samples."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._parameters import check_positive, check_share
from .._text import quoted
from .._types import RandomStateLike
from ..calibration import Calibration, Procedure, Result, Statistic
from ..samples import Rows, Sample
from ..samples._read import read_points, read_sample
from ..samples._tables import SAVED_INDEX
from . import _life_cycle
from ._estimator import BaseTwoSampleEstimator, read_guarded
from ._life_cycle import Settings
from ._procedure import Single, bind_blind, learn_blind, learn_labelled
from ._results import forget
from ._summary import describe_sizes


@dataclass(init=False, eq=False, repr=False, kw_only=True)
class BaseTwoSampleTest(BaseTwoSampleEstimator):
    """Base class of all tests, and the way to add your own.

    Write ``_bind``, which ties a `Statistic` to the pooled rows, and ``_learn`` if something
    is first estimated from them. Neither sees the labels, so the p-value is exact. Input
    checks, calibrations, groups, pipelines and scans then work without further code.

    To learn from labels, write ``_train(sample, rng)`` in place of ``_learn``, and give the test
    a ``test_size`` (else 0.5). To test the rate too, give it an ``n_expected``.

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
        The observed statistic; of several columns, the largest. Larger means more different.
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
    result_ : Result
        All of this, with the kind of draws that it rests on.
    classes_ : ndarray
        The labels of the reference and of the data.
    n_features_in_, feature_names_in_
        The number of columns seen in fit, and their names if they have any.

    See Also
    --------
    Statistic : What ``_bind`` returns.
    Calibration : The base class for a new way to get a p-value.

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

    # A subclass that is a dataclass inherits these as keywords.
    calibration: str | Calibration = "permutation"
    n_resamples: int = 999
    random_state: RandomStateLike = None
    n_jobs: int | None = None
    verbose: int = 0

    def __init__(
        self,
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
        sample_weight : column name, array-like or pair of them, optional
            Event weights, for the pooled rows or as (X's, Y's). A named column is not compared.
        groups : column name, array-like or pair of them, optional
            Rows with one id, such as a patient's, move together, and are thinned to like depths.
            An id that occurs in both samples marks a pair, whose halves swap.
        strata : column name, array-like or pair of them, optional
            Labels move only among rows with one id.

        Returns
        -------
        self : object
            The fitted test.
        """
        forget(self)
        design = {"sample_weight": sample_weight, "groups": groups, "strata": strata}
        settings = Settings.of(self)
        sample, callers = read_guarded(self, read_sample, X, y, Y, seed=settings.seed, **design)
        _life_cycle.fit(self.procedure(), sample, settings, callers)
        return self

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
        if X is None:
            self._require("pvalue_")
            return self._score
        check_is_fitted(self)
        design = {"sample_weight": sample_weight, "groups": groups, "strata": strata}
        sample, _ = read_guarded(self, read_sample, X, y, Y, seed=self._seed, **design)
        sample = replace(sample, rows=self._conform(sample.rows))
        fixed = self.procedure().fixed(self._state)
        return _life_cycle.score(fixed, sample, Settings.of(self, self._seed))

    def procedure(self) -> Procedure:
        """Return what the test does to a sample, in the form that calibrations and scans take.

        Returns
        -------
        Procedure
            With the present parameters.
        """
        n_expected = getattr(self, "n_expected", None)
        if n_expected is not None:
            n_expected = check_positive(n_expected, "n_expected", "None")
        learn, bind = partial(learn_blind, self._learn), partial(bind_blind, self._bind)
        single = Single(self, learn, bind, self._adopt, n_expected=n_expected)
        if not hasattr(self, "_train"):
            return single
        learn = partial(learn_labelled, self._train)
        test_size = check_share(getattr(self, "test_size", 0.5), "test_size")
        return replace(single, learn=learn, test_size=test_size, learns_from_labels=True)

    def _learn(self, rows: Rows, rng: np.random.Generator) -> Any:
        """Check the parameters, and return whatever is estimated from the unlabelled rows."""
        return None

    def _bind(self, state: Any, rows: Rows) -> Statistic:
        """Return the statistic on these rows, which may be new ones."""
        raise NotImplementedError(f"{type(self).__name__} must define _bind(state, rows).")

    def _adopt(self, result: Result) -> None:
        """Become the fitted test that a result describes."""
        forget(self)
        sample, self._state, self._seed = result.test.sample, result.test.state, result.seed
        self._note_input(sample.rows, sample.classes)
        indices = [
            f"{quoted(name)} looks like a saved row index, which tells any two batches apart."
            for name in sample.rows.names or ()
            if SAVED_INDEX.fullmatch(str(name))
        ]
        title = describe_sizes(sample.names, sample.n_x, sample.n_y)
        details = *result.details, *self._describe_rate(sample), *sample.reading.notes, *indices
        self._publish(replace(result, title=title, details=details))

    def _describe_rate(self, sample: Sample) -> list[str]:
        """Say whether Y's size was tested, where a reader may assume that it was."""
        if n_expected := sample.n_expected or getattr(self, "n_expected", None):
            return [f"Y has {sample.n_y:,} rows, where {n_expected:,.6g} were expected."]
        if sample.weights is None or self.procedure().tests_rate:
            return []
        total = sample.weights[sample.labels == 0].sum()
        return [
            f"Only shapes were compared: X's weights, which sum to {total:,.6g}, were scaled to "
            "Y's size. To test the rate too, give NPLMTest or MultiTestAggregator an n_expected."
        ]

    def _read_points(self, X: Any) -> Rows:
        """Read new unlabelled rows, with their columns arranged as in fit."""
        return self._conform(read_points(X, self._require("n_features_in_")))
