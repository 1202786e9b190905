"""One sample against a model."""

from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_scalar

from .._estimators import last_step
from .._random import stream
from .._types import RandomStateLike
from ..base import BaseTwoSampleTest, _life_cycle
from ..base._chain import procedure_of
from ..base._life_cycle import Settings, check_callers
from ..base._results import BaseTest, forget
from ..calibration import Calibration, Procedure, Result
from ..samples import Rows
from ..samples._callers import Callers, find_callers
from ..samples._read import read_sample
from ._base import BaseUnivariateTest
from ._chi_square import ChiSquareTest
from ._models import Family, Model, as_family, as_model, as_rows, is_counts, tally
from ._one_sample import (
    ModelNull,
    against_counts,
    against_distribution,
    against_family,
    against_references,
)


@dataclass(eq=False, repr=False)
class GoodnessOfFitTest(BaseTest):
    """A goodness-of-fit test of one sample against a model, calibrated by simulation.

    A one-dimensional test with a continuous distribution function, or `ChiSquareTest` with any
    distribution function or expected counts, gives the one-sample statistic, calibrated on toys
    from the model. In every other case a reference is drawn from the model, and ``test``
    compares the two samples. Free parameters are fitted to X, and again to each toy.

    It sees and misses what ``test`` does. The p-value is exact for a fixed model and for a family
    of locations and scales, and a parametric bootstrap [1]_ for other families. Rows must be
    independent and unweighted. Each toy costs a draw, a fit if there is one, and a statistic.

    Parameters
    ----------
    test : test or pipeline
        Any two-sample test.
    model : distribution, family, sampler or expected counts
        A scipy distribution such as ``norm(0, 1)``; a family such as ``norm``, whose parameters
        are fitted; a function ``sampler(n, rng)`` that returns n rows; or, for `ChiSquareTest`,
        the expected count in each of its bins, or a dict of them by category. Counts are scaled
        to the size of X, or to the test's ``n_expected``. Pass the family, not a distribution
        that you fitted to X yourself: that would give p-values that are too large.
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
    local_pvalue_, n_trials_, result_, n_features_in_
        Likewise.
    parameters_ : object
        The fitted parameters, or None if the model is fixed.
    test_ : test, pipeline or None
        The fitted two-sample test, if a fixed model gave a reference. It calls that X, and the
        data Y.

    See Also
    --------
    Toys : For a two-sample test, with both a reference and a sampler.

    References
    ----------
    .. [1] Stute, González Manteiga and Presedo Quindimil (1993). Bootstrap based
       goodness-of-fit-tests. Metrika 40, 243.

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

    test: Any
    model: Any
    _: KW_ONLY
    estimate: Any = None
    n_reference: int | None = None
    calibration: str | Calibration | None = None
    n_resamples: int | None = None
    random_state: RandomStateLike = None
    n_jobs: int | None = None
    verbose: int | None = None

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
        forget(self)
        callers = find_callers(self)
        if callers.pipelines:
            raise ValueError(
                "A pipeline would transform X but not the model. Write "
                "GoodnessOfFitTest(sk2st.make_pipeline(step, test), model), which transforms both."
            )
        rows, procedure = as_rows(X, "X"), self._configured()
        if len(rows) < 2:
            raise ValueError(f"X has {len(rows)} sample(s), but needs at least 2 rows.")
        check_callers(procedure, given := Settings.of(procedure.estimator), callers)
        settings, withheld = given.planned(callers)
        family = as_family(self.model, self.estimate)
        model, parameters, compared = None, None, None
        if not is_counts(self.model):
            model, parameters = family.fit(rows) if family else (as_model(self.model), None)
        if null := self._null(procedure, rows, model, family, settings.seed):
            details = (_describe_parameters(parameters),) if family else ()
            result = replace(null.calibrate(settings), details=details)
        else:
            compared = procedure.estimator
            result = self._compare(procedure, rows, cast(Model, model), settings)
        title = f"{type(self.test).__name__} of X ({len(rows):,} rows) against the model"
        self._publish(replace(result, title=title, n_trials=callers.n_trials, withheld=withheld))
        if compared is not None and result.pvalue:
            self._score = last_step(compared).score()
        self.parameters_, self.test_, self.n_features_in_ = parameters, compared, rows.n_features
        return self

    def score(self) -> float:
        """Return the statistic in null standard deviations, which does not saturate as p does.

        Returns
        -------
        float
            The score of the fitted sample.
        """
        self._require("pvalue_")
        return self._score

    def _configured(self) -> Procedure:
        """Return the procedure of a copy of ``test`` that has this estimator's settings."""
        procedure_of(self.test)
        estimator = clone(self.test)
        own = {name: getattr(self, name) for name in BaseTwoSampleTest().get_params()}
        last_step(estimator).set_params(**{k: v for k, v in own.items() if v is not None})
        return procedure_of(estimator)

    def _null(
        self,
        procedure: Procedure,
        rows: Rows,
        model: Model | None,
        family: Family | None,
        seed: int,
    ) -> ModelNull | None:
        """Choose the statistic and its toys; None if an ordinary two-sample test will do."""
        if (model is None or model.cdf is not None) and rows.n_features != 1:
            raise ValueError(
                f"The model describes one column, but X has {rows.n_features}. Test them one at "
                "a time, or give a multivariate distribution or a sampler."
            )
        test = procedure.estimator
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
                return against_counts(test, rows, *test.tally(rows.values[:, 0], model))
            return against_distribution(test, rows, model)
        if family:
            return against_references(procedure, rows, model, family, self._n_reference(rows), seed)
        return None

    def _n_reference(self, rows: Rows) -> int:
        if self.n_reference is None:
            return max(len(rows), min(5 * len(rows), 5000))
        return check_scalar(self.n_reference, "n_reference", Integral, min_val=2)

    def _compare(
        self, procedure: Procedure, rows: Rows, model: Model, settings: Settings
    ) -> Result:
        """Fit a two-sample test to the data and a reference from the model."""
        reference = model.draw(self._n_reference(rows), stream(settings.seed, "reference"))
        sample = read_sample(reference.table, Y=rows.table, seed=settings.seed)
        _life_cycle.fit(procedure, sample, settings, Callers())
        result = last_step(procedure.estimator).result_
        return replace(
            result, draws=f"{result.draws}, against {len(reference):,} rows from the model"
        )


def _describe_parameters(parameters: Any) -> str:
    # The legacy style prints 1.5, not np.float64(1.5).
    with np.printoptions(precision=4, threshold=20, legacy="1.25"):
        return f"Fitted parameters: {parameters!r}"
