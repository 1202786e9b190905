"""One sample against a model."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from .._parallel import workers
from .._random import draw_seed, stream
from .._types import RandomStateLike
from ..base import BaseTwoSampleTest
from ..base._chain import as_test
from ..base._estimator import WithheldError, resamples_for
from ..base._summary import describe_pvalue
from ..calibration._asymptotic import Asymptotic
from ..calibration._base import Calibration
from ..calibration._outcome import Outcome, PValue
from ..samples import Rows
from ..samples._callers import find_callers
from ._base import BaseUnivariateTest
from ._chi_square import ChiSquareTest
from ._models import Family, Model, as_family, as_model, as_rows, is_counts, tally
from ._one_sample import (
    Experiment,
    against_counts,
    against_distribution,
    against_family,
    against_references,
)


class GoodnessOfFitTest(BaseEstimator):
    """Test whether one sample comes from a model.

    A one-dimensional test with a continuous distribution function, or `ChiSquareTest` with any
    distribution function or expected counts, gives the one-sample statistic, calibrated on toys
    from the model. In every other case a reference is drawn from the model, and ``test``
    compares the two samples. Free parameters are fitted to X, and again to each toy.

    It sees and misses what ``test`` does. The p-value is exact for a fixed model and for a
    family of locations and scales, and a parametric bootstrap for other families. Rows must be
    independent and unweighted. Each toy costs a draw, a fit if there is one, and a statistic.

    Parameters
    ----------
    test : test or pipeline
        Any two-sample test.
    model : distribution, family, sampler or expected counts
        A scipy distribution such as ``norm(0, 1)``; a family such as ``norm``, whose parameters
        are fitted; a function ``sampler(n, rng)`` that returns n rows; or, for `ChiSquareTest`,
        the expected count in each of its bins, or a dict of them by category. Counts are scaled
        to the size of X. Pass the family, not a distribution that you fitted to X yourself:
        that would give p-values that are too large.
    estimate : callable, optional
        From data to parameters: a tuple, a dict or one object. ``model`` is called with them,
        and returns a distribution or a sampler. A scipy family's default is its own ``fit``.
    n_reference : int, optional
        The rows of a drawn reference. By default 5 for each row of X, up to 5000, and never
        fewer than X has.
    calibration, n_resamples, random_state, n_jobs, verbose : optional
        As in `BaseTwoSampleTest`. Each one that is None, the default, is taken from ``test``.
        With one-sample statistics or fitted parameters, "permutation" and "bootstrap" mean toys.

    Attributes
    ----------
    statistic_, pvalue_, log_pvalue_, zscore_, pvalue_interval_, min_pvalue_, null_distribution_
        As in `BaseTwoSampleTest`.
    parameters_ : object
        The fitted parameters, or None if the model is fixed.
    test_ : test, pipeline or None
        The fitted two-sample test, if a fixed model gave a reference. It calls that X, and the
        data Y.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> from sk2st import AndersonDarlingTest, GoodnessOfFitTest
    >>> X = np.random.default_rng(0).exponential(3, size=100)
    >>> test = GoodnessOfFitTest(AndersonDarlingTest(), stats.norm, n_resamples=99, random_state=0)
    >>> test.fit(X).pvalue_
    0.01
    >>> test.set_params(model=stats.expon).fit(X).pvalue_ > 0.05
    True
    """

    def __init__(
        self,
        test: Any,
        model: Any,
        *,
        estimate: Any = None,
        n_reference: int | None = None,
        calibration: str | Calibration | None = None,
        n_resamples: int | None = None,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        verbose: int | None = None,
    ) -> None:
        self.test = test
        self.model = model
        self.estimate = estimate
        self.n_reference = n_reference
        self.calibration = calibration
        self.n_resamples = n_resamples
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None) -> Self:
        """Test a sample against the model.

        Parameters
        ----------
        X : array-like or data frame
            The data. A vector is one column.
        y : None
            There is no second sample.

        Returns
        -------
        self : object
            The fitted test.
        """
        if y is not None:
            raise ValueError("GoodnessOfFitTest takes one sample. For two, use test.fit(X, Y).")
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        callers = find_callers(self)
        if callers.pipelines:
            raise ValueError(
                "A pipeline would transform X but not the model. Write "
                "GoodnessOfFitTest(sk2st.make_pipeline(step, test), model), which transforms both."
            )
        self._n_trials, self._withheld = callers.n_trials, callers.objection()
        rows, (estimator, test) = as_rows(X, "X"), self._configured_test()
        if len(rows) < 2:
            raise ValueError(f"X has {len(rows)} sample(s), but needs at least 2 rows.")
        test._check_fold(callers)
        test.random_state = seed = draw_seed(test.random_state)
        test.n_resamples = test.n_resamples and resamples_for(test.n_resamples, self._n_trials)
        family = as_family(self.model, self.estimate)
        model, parameters, compared = None, None, None
        if not is_counts(self.model):
            model, parameters = family.fit(rows) if family else (as_model(self.model), None)
        if experiment := self._experiment(test, rows, model, family, seed):
            outcome = _calibrate(experiment, test, seed)
            self._note(outcome.statistics[0], outcome.statistics[1:], outcome.pvalue)
            self._method, self._score = outcome.method, outcome.score() if outcome.pvalue else None
            self._details = [_describe_parameters(parameters)] if family else []
        elif model:
            reference = model.draw(self._n_reference(rows), stream(seed, "reference"))
            compared = estimator
            self._adopt(test.fit(reference.table, Y=rows.table), len(reference))
        self.parameters_, self.test_, self.n_features_in_ = parameters, compared, rows.n_features
        self._title = f"{type(self.test).__name__} of X ({len(rows):,} rows) against the model"
        return self

    def score(self) -> float:
        """Return the statistic in null standard deviations, which does not saturate as p does.

        Returns
        -------
        float
            The score of the fitted sample.
        """
        check_is_fitted(self)
        if self._score is None:
            raise WithheldError("n_resamples=0 gives the statistic alone; raise it for a score.")
        return self._score

    def summary(self) -> str:
        """Return the result in words, with how the p-value was obtained.

        Returns
        -------
        str
            A few lines of text.
        """
        check_is_fitted(self)
        lines = [f"GoodnessOfFitTest: {self._title}", f"statistic = {self.statistic_:.6g}"]
        if self._withheld:
            return "\n".join([*lines, f"No p-value. {self._withheld}"])
        if self._pvalue is not None:
            lines += describe_pvalue(self._pvalue, self._method, self._local, self._n_trials)
        return "\n".join(lines + self._details)

    def _configured_test(self) -> tuple[Any, BaseTwoSampleTest]:
        """Return a copy of ``test`` with this estimator's settings, also as the engine sees it."""
        as_test(self.test)
        estimator = clone(self.test)
        test = as_test(estimator)
        for name in BaseTwoSampleTest().get_params():
            if getattr(self, name) is not None:
                setattr(test, name, getattr(self, name))
        check_scalar(test.n_resamples, "n_resamples", Integral, min_val=0)
        return estimator, test

    def _experiment(
        self, test: Any, rows: Rows, model: Model | None, family: Family | None, seed: int
    ) -> Experiment | None:
        """Choose the statistic and its toys; None if an ordinary two-sample test will do."""
        if (model is None or model.cdf is not None) and rows.n_features != 1:
            raise ValueError(
                f"The model describes one column, but X has {rows.n_features}. Test them one at "
                "a time, or give a multivariate distribution or a sampler."
            )
        binned = isinstance(test, ChiSquareTest)
        if model is None:
            if not binned:
                raise ValueError(
                    "An array or a dict as the model holds expected counts, which only "
                    "ChiSquareTest takes. To compare two samples, use test.fit(X, Y)."
                )
            return against_counts(test, rows, *tally(rows, self.model, test.bins))
        if isinstance(test, BaseUnivariateTest) and (model.cdf if binned else model.is_continuous):
            model.check_cdf(rows.values[:, 0], stream(seed, "check"))
            if family:
                return against_family(test, rows, model, family)
            if isinstance(test, ChiSquareTest):
                return against_counts(test, rows, *test._tally(rows.values[:, 0], model))
            return against_distribution(test, rows, model)
        if family:
            return against_references(test, rows, model, family, self._n_reference(rows), seed)
        return None

    def _n_reference(self, rows: Rows) -> int:
        if self.n_reference is None:
            return max(len(rows), min(5 * len(rows), 5000))
        return check_scalar(self.n_reference, "n_reference", Integral, min_val=2)

    def _adopt(self, test: BaseTwoSampleTest, n_reference: int) -> None:
        """Report a two-sample test's results."""
        if not test.n_resamples:
            self._note(test.statistic_, None, None)
            self._score, self._details = None, []
            return
        self._note(test.statistic_, test.null_distribution_, test._pvalue)
        self._method = f"{test._method}, against {n_reference:,} rows from the model"
        self._score, self._details = test.score(), test._details()

    def _note(self, statistic: float, null: Any, local: PValue | None) -> None:
        self.statistic_, self._pvalue = float(statistic), None
        if local is not None and not self._withheld:
            self._local, self._pvalue = local.value, (pvalue := local.times(self._n_trials))
            self.pvalue_, self.log_pvalue_, self.zscore_ = pvalue.value, pvalue.log, pvalue.zscore
            self.pvalue_interval_, self.min_pvalue_ = pvalue.interval, pvalue.floor
            self.null_distribution_ = null


def _calibrate(experiment: Experiment, test: BaseTwoSampleTest, seed: int) -> Outcome:
    if not test.n_resamples:
        return Outcome.uncalibrated(experiment.bound, experiment.observed)
    if test.calibration == "asymptotic" or isinstance(test.calibration, Asymptotic):
        return experiment.by_law()
    if test.calibration not in ("permutation", "bootstrap"):
        raise ValueError(
            "One-sample statistics and fitted models are calibrated by toys from the model, "
            f'which is the default, or by "asymptotic"; got calibration={test.calibration!r}.'
        )
    with workers(test.n_jobs, test.verbose):
        return experiment.by_toys(test.n_resamples, seed)


def _describe_parameters(parameters: Any) -> str:
    # The legacy style prints 1.5, not np.float64(1.5).
    with np.printoptions(precision=4, threshold=20, legacy="1.25"):
        return f"Fitted parameters: {parameters!r}"
