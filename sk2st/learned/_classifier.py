"""The classifier two-sample test."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, cast

import numpy as np
from sklearn.base import clone

from .._parameters import check_option
from .._random import stream
from .._types import Array, RandomStateLike
from ..base import BaseTwoSampleTest
from ..base._chain import inner_procedure
from ..base._procedure import Single, bind_blind, naming_bad_cells
from ..calibration import Procedure, Statistic
from ..calibration._base import Calibration
from ..calibration._prepared import PreparedTest
from ..calibration._result import Result
from ..samples import Rows, Sample
from ._metrics import METRICS
from ._modes import Recipe, Scored, Trained, held_out, in_sequence, refitted

_MODES = (
    "a share of rows to test, such as 0.5; a number of folds from 2, such as 5; a splitter, such "
    "as StratifiedKFold(); or None, to train and test on all rows"
)


class ClassifierTest(BaseTwoSampleTest):
    """Train a classifier to tell the samples apart, and test whether it can.

    It sees whatever the classifier can learn, and is the test to choose for many columns or when
    you know a model that suits the data. It misses what the training rows are too few to teach,
    so on small samples `MMDTest` is usually stronger. The p-value is exact for any classifier,
    however much it overfits.

    Time and memory are the classifier's, which for the default are linear in the rows. ``cv``
    decides how often it is trained.

    Parameters
    ----------
    classifier : classifier, pipeline or None, default=None
        It is cloned, and gets the rows as you gave them, so a pipeline can select a frame's
        columns by name. Each ``random_state`` in it that is None is seeded from the test's.
        None is a stack of regressions and boosted trees that needs no scaling or tuning.
    statistic : str or test, default="auc"
        What is computed from the scores of the tested rows.

        - "auc": the area under the ROC curve.
        - "accuracy": the share of correct predictions. It is weak for unequal sizes.
        - "misclassification": one minus the mean of the two samples' error rates, with a row
          assigned to the sample that has the higher density.
        - "likelihood_ratio": the mean of the estimated log ratio over Y, which suits a rare
          signal. It needs ``predict_proba``.
        - A test, such as ``AndersonDarlingTest()``, on the scores. Its value is made negative
          where Y scores clearly lower than X.
    cv : float, int, splitter or None, default=0.5
        Which rows are tested.

        - A share: that many are tested, and the others train the classifier once.
        - A number of random folds: each but the first is scored by a classifier trained on the
          folds before it. Only the ranks of the scores within each fold are tested. Each sample
          needs a row, or a group, for every fold.
        - A splitter, such as ``StratifiedKFold(5)``: all rows are scored out of fold, and the
          whole cross-validation is repeated for each resample.
        - None: the classifier is trained and tested on all rows, again for each resample. One
          that can memorise its training rows has no power here.
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    Attributes
    ----------
    classifier_ : classifier
        The fitted classifier; of several, the last. Its class 1 is Y.
    scores_ : ndarray of shape (n_rows,)
        The score of each pooled row, in input order. With ``predict_proba`` it estimates
        log[p_Y(x) / p_X(x)]; otherwise it is the decision function.
    tested_ : ndarray of bool, of shape (n_rows,)
        Which rows were tested. The others are scored by a classifier that was trained on them.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from sk2st import ClassifierTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 300, 10))
    >>> Y[:, 0] *= 3
    >>> ClassifierTest(random_state=0).fit(X, Y).pvalue_
    0.001
    >>> test = ClassifierTest(RandomForestClassifier(20), cv=3, random_state=0).fit(X, Y)
    >>> test.pvalue_, test.scores_.shape, int(test.tested_.sum())
    (0.001, (600,), 400)
    """

    def __init__(
        self,
        classifier: Any = None,
        *,
        statistic: str | BaseTwoSampleTest = "auc",
        cv: Any = 0.5,
        calibration: str | Calibration = "permutation",
        n_resamples: int = 999,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(calibration, n_resamples, random_state, n_jobs, verbose)
        self.classifier = classifier
        self.statistic = statistic
        self.cv = cv

    def log_ratio(self, X: Any) -> Array:
        """Score new rows with ``classifier_``, on the scale of ``scores_``.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            The rows.

        Returns
        -------
        ndarray of shape (n_points,)
            Higher where Y has more mass than X.
        """
        rows = self._read_points(X)
        return self._state.scorer(rows)

    def _mode(self) -> str:
        if self.cv is None or hasattr(self.cv, "get_n_splits"):
            return "refit"
        if isinstance(self.cv, Integral) and int(self.cv) >= 2:
            return "folds"
        if isinstance(self.cv, Real) and 0 < float(self.cv) < 1:
            return "split"
        raise ValueError(f"cv must be {_MODES}; got {self.cv!r}.")

    def procedure(self) -> Procedure:
        """Return the procedure for this ``cv``."""
        test_size = float(self.cv) if self._mode() == "split" else None
        bind, facts = partial(bind_blind, self._bind), (test_size, True)
        return _Classify(self, self._recipe, bind, self._adopt, *facts, mode=self._mode())

    def _bind(self, state: Trained, rows: Rows) -> Statistic:
        return state.recipe.bind(state.scorer(rows), state.scorer.threshold)

    def _describe(self, result: Result) -> None:
        test = cast(Scored, result.test)
        _, scorer, untested = test.state
        order, scores = test.sample.order, test.scores
        if untested is not None:
            order, scores = np.r_[order, untested.order], np.r_[scores, scorer(untested.rows)]
        position = np.argsort(order)
        self.classifier_ = scorer.model
        self.scores_, self.tested_ = scores[position], position < len(test.sample)

    def _details(self) -> list[str]:
        lines = ["Each tested fold counts as a stratum."] * (self._mode() == "folds")
        if untested := int((~self.tested_).sum()):
            lines.append(f"Another {untested:,} rows only trained the classifier.")
        return lines

    def _recipe(self, sample: Sample, seed: int) -> Recipe:
        """Check the classifier and the statistic, and fix the seed of every training."""
        classifier, statistic = self.classifier, cast(Any, self.statistic)
        usable = hasattr(classifier, "get_params") and hasattr(classifier, "predict")
        if classifier is not None and (isinstance(classifier, type) or not usable):
            raise TypeError(
                "classifier must be a scikit-learn classifier, a pipeline that ends in one, or "
                f"None; got {classifier!r}."
            )
        if isinstance(statistic, BaseTwoSampleTest):
            statistic = inner_procedure(clone(statistic), self)
            if statistic.learns_from_labels or statistic.labellings != (None, None):
                raise ValueError(
                    f"statistic={self.statistic!r} would learn from the tested labels or draw its "
                    "own. Use a test such as KolmogorovSmirnovTest()."
                )
        else:
            check_option(statistic, "statistic", METRICS, "a test, such as KolmogorovSmirnovTest()")
        if statistic == "likelihood_ratio":
            self._check_ratio_is_available()
        return Recipe(classifier, statistic, int(stream(seed, "learn").integers(2**31)))

    def _check_ratio_is_available(self) -> None:
        if self.classifier is not None and not hasattr(self.classifier, "predict_proba"):
            raise ValueError(
                'statistic="likelihood_ratio" needs a classifier with predict_proba. Wrap yours '
                'in CalibratedClassifierCV, or use statistic="auc".'
            )
        if self._mode() == "folds":
            raise ValueError(
                f'cv={self.cv} tests ranks, and statistic="likelihood_ratio" needs the scores '
                f"themselves. Use cv=StratifiedKFold({self.cv}), which trains again for each "
                'resample; or cv=0.5; or statistic="auc".'
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class _Classify(Single):
    """Its ``learn`` gives a recipe, which each mode applies to rows of its own choice."""

    mode: str

    @property
    def labellings(self) -> Hashable:
        return None if self.mode == "folds" else super().labellings

    def prepare(self, sample: Sample, seed: int) -> PreparedTest:
        recipe, cv = self.learn(sample, seed), self.estimator.cv
        if recipe.classifier is None:
            # The default needs numbers, and only the whole sample can say where one is missing.
            with naming_bad_cells(sample):
                _ = sample.rows.values
        if self.mode == "refit":
            return self.checked(refitted(recipe, sample, cv))
        select = held_out if self.mode == "split" else in_sequence
        return self.checked(select(recipe, sample, cv, stream(seed, "split")))
