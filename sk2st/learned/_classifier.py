"""The classifier two-sample test."""

from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import clone

from .._parameters import check_flag, check_option
from .._random import stream
from .._types import Array
from ..base import BaseTwoSampleTest
from ..base._chain import inner_procedure
from ..base._procedure import Single, bind_blind, naming_bad_cells
from ..calibration import PreparedTest, Procedure, Result, Statistic
from ..samples import Rows, Sample
from ._metrics import METRICS
from ._modes import Recipe, Trained, held_out, in_sequence, retrained

Mode = Callable[[Recipe, Sample, int], PreparedTest]


@dataclass(eq=False, repr=False)
class ClassifierTest(BaseTwoSampleTest):
    """The classifier two-sample test.

    A classifier is trained to tell the samples apart, and the test asks whether it can [1]_. It
    sees whatever the classifier can learn, and is the test to choose for many columns or when you
    know a model that suits the data. It misses what the training rows are too few to teach, so on
    small samples `MMDTest` is usually stronger. The p-value is exact for any classifier, however
    much it overfits.

    Time and memory are the classifier's, which for the default are linear in the rows. ``cv``
    and ``repeat_cv`` decide how often it is trained, and the summary says how that was done.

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
        - A number of random folds, or a splitter whose test sets are the folds: each fold but
          the first is scored by a classifier trained on the folds before it. Only the ranks of
          the scores within each fold are tested. Every fold needs rows of both samples.
        - None: the classifier is trained and tested on all rows, again for each resample. One
          that can memorise its training rows has no power here.
    repeat_cv : bool, default=False
        With folds: score all rows out of fold, and repeat the whole cross-validation for each
        resample, at over ``n_resamples`` times the cost. With "likelihood_ratio", which ranks
        cannot give, that is always done.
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

    See Also
    --------
    MMDTest : Needs no training, and holds no rows out.
    NPLMTest : For a small excess over a large reference, in a few columns.

    References
    ----------
    .. [1] Chakravarti, Kuusela, Lei and Wasserman (2023). Model-independent detection of new
       physics signals using interpretable semisupervised classifier tests. Annals of Applied
       Statistics 17, 2759.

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

    classifier: Any = None
    _: KW_ONLY
    statistic: str | BaseTwoSampleTest = "auc"
    cv: Any = 0.5
    repeat_cv: bool = False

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

    def procedure(self) -> Procedure:
        """Return the procedure for this ``cv``."""
        mode, bind = self._mode(), partial(bind_blind, self._bind)
        test_size = float(self.cv) if mode is held_out else None
        return _Classify(
            self, self._recipe, bind, self._adopt, test_size, learns_from_labels=True, mode=mode
        )

    def _mode(self) -> Mode:
        cv: Any = self.cv
        check_flag(self.repeat_cv, "repeat_cv")
        if cv is None:
            return retrained
        if hasattr(cv, "get_n_splits") or (isinstance(cv, Integral) and int(cv) >= 2):
            needs_scores = self.statistic == "likelihood_ratio"
            return retrained if self.repeat_cv or needs_scores else in_sequence
        if isinstance(cv, Real) and 0 < float(cv) < 1 and not self.repeat_cv:
            return held_out
        raise ValueError(
            "cv must be a share of rows to test, such as 0.5, with repeat_cv=False; a number of "
            "folds from 2; a splitter, such as StratifiedKFold(); or None, to train and test on "
            f"all rows. ClassifierTest got cv={cv!r} and repeat_cv={self.repeat_cv}."
        )

    def _recipe(self, sample: Sample, seed: int) -> Recipe:
        """Check the classifier and the statistic, and fix the seed of every training."""
        classifier, statistic = self.classifier, self._checked_statistic()
        if classifier is None:
            # The default needs numbers, and only the whole sample can say where one is missing.
            with naming_bad_cells(sample):
                _ = sample.rows.values
        elif isinstance(classifier, type) or not (
            hasattr(classifier, "get_params") and hasattr(classifier, "predict")
        ):
            raise TypeError(
                "classifier must be a scikit-learn classifier, a pipeline that ends in one, or "
                f"None; got {classifier!r}."
            )
        elif statistic == "likelihood_ratio" and not hasattr(classifier, "predict_proba"):
            raise ValueError(
                'statistic="likelihood_ratio" needs a classifier with predict_proba. Wrap yours '
                'in CalibratedClassifierCV, or use statistic="auc".'
            )
        return Recipe(classifier, statistic, self.cv, int(stream(seed, "learn").integers(2**31)))

    def _checked_statistic(self) -> str | Procedure:
        if not isinstance(self.statistic, BaseTwoSampleTest):
            check_option(self.statistic, "statistic", METRICS, "a test, such as EnergyTest()")
            return self.statistic
        inner = inner_procedure(clone(self.statistic), self)
        if inner.learns_from_labels or inner.labellings != (None, None):
            raise ValueError(
                f"statistic={self.statistic!r} would learn from the tested labels or draw its "
                "own. Use a test such as KolmogorovSmirnovTest()."
            )
        return inner

    def _bind(self, state: Trained, rows: Rows) -> Statistic:
        return state.recipe.bind(state.scorer(rows), state.scorer.threshold)

    def _describe(self, result: Result) -> None:
        order, (_, scorer, scores, untested, _) = result.test.sample.order, result.test.state
        if untested is not None:
            order, scores = np.r_[order, untested.order], np.r_[scores, scorer(untested.rows)]
        position = np.argsort(order)
        self.classifier_ = scorer.model
        self.scores_, self.tested_ = scores[position], position < len(result.test.sample)

    def _details(self) -> list[str]:
        lines = [self._state.method]
        if untested := int((~self.tested_).sum()):
            lines.append(f"Another {untested:,} rows only trained the classifier.")
        return lines


@dataclass(frozen=True, eq=False, kw_only=True)
class _Classify(Single):
    """Its ``learn`` gives a recipe, which its mode applies to rows of its own choice."""

    mode: Mode

    @property
    def labellings(self) -> Hashable:
        return None if self.mode is in_sequence else super().labellings

    def prepare(self, sample: Sample, seed: int) -> PreparedTest:
        return self.checked(self.mode(self.learn(sample, seed), sample, seed))

    learn_only = prepare
