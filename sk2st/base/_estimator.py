"""What tests and the localizer have in common: reading two samples inside scikit-learn."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted

from .._random import draw_seed
from .._types import RandomStateLike
from ..calibration._outcome import PValue
from ..samples import Rows, Sample
from ..samples._callers import Callers, find_callers
from ..samples._read import read_points, read_sample

_REQUESTS = {"sample_weight": True, "groups": True, "strata": True}


class WithheldError(ValueError, AttributeError):
    """Raised on reading a result that would be wrong, or that was not asked for."""


class BaseTwoSampleEstimator(BaseEstimator):
    """An estimator that is fitted on two samples and reports a p-value."""

    # Requested by default, since a p-value that ignores any of them is wrong.
    __metadata_request__fit: ClassVar[dict[str, Any]] = _REQUESTS
    __metadata_request__score: ClassVar[dict[str, Any]] = _REQUESTS

    random_state: RandomStateLike

    def _read_fit(self, X: Any, y: Any, Y: Any, **design: Any) -> tuple[Sample, Callers]:
        """Begin a fit: forget the last one, draw ``_seed``, and read the arguments."""
        self._forget()
        self._seed = draw_seed(self.random_state)
        return read_guarded(self, X, y, Y, seed=self._seed, **design)

    def _read_new(self, X: Any, y: Any, Y: Any, **design: Any) -> Sample:
        """Read two new samples, with their columns arranged as in fit."""
        check_is_fitted(self)
        sample, _ = read_guarded(self, X, y, Y, seed=self._seed, **design)
        return sample.with_table(self._conform(sample.rows).table)

    def _read_points(self, X: Any) -> Rows:
        """Read new unlabelled rows, with their columns arranged as in fit."""
        check_is_fitted(self)
        return self._conform(read_points(X, self.n_features_in_))

    def _conform(self, rows: Rows) -> Rows:
        return rows.conform(self._columns, self.n_features_in_, type(self).__name__)

    def _forget(self) -> None:
        for name in [name for name in vars(self) if _is_result(name)]:
            delattr(self, name)
        self._withheld: str | None = None

    def _note_input(self, sample: Sample) -> None:
        """Record the columns and the classes."""
        self._columns = sample.rows.names
        self.n_features_in_ = sample.rows.n_features
        if self._columns and all(isinstance(name, str) for name in self._columns):
            self.feature_names_in_ = np.array(self._columns, dtype=object)
        self.classes_ = np.array([0, 1]) if sample.classes is None else sample.classes

    def _note_pvalue(self, local: PValue, n_trials: float = 1) -> None:
        """Record a p-value, paying for the candidates that this estimator was chosen from."""
        self._pvalue = pvalue = local.times(n_trials)
        self.pvalue_, self.log_pvalue_, self.zscore_ = pvalue.value, pvalue.log, pvalue.zscore
        self.pvalue_interval_, self.min_pvalue_ = pvalue.interval, pvalue.floor
        self.local_pvalue_, self.n_trials_ = local.value, n_trials

    def _missing_result(self, name: str) -> Any:
        """Answer for a fitted attribute that is not there."""
        if reason := vars(self).get("_withheld"):
            raise WithheldError(f"{name} is not available. {reason}")
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if _is_result(name) and name != "feature_names_in_":
                return self._missing_result(name)
            return object.__getattribute__(self, name)

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Typed as a classifier so that default folds are stratified.
        tags.estimator_type = "classifier"
        tags.classifier_tags = ClassifierTags(multi_class=False, poor_score=True)
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        return tags


def read_guarded(estimator: object, X: Any, y: Any, Y: Any, **how: Any) -> tuple[Sample, Callers]:
    """Read two samples for an estimator, refusing them if its callers mistreat them."""
    callers = find_callers(estimator)
    # Checked first: steps that changed X's columns would otherwise cause a misleading error.
    if Y is not None or len(getattr(y, "shape", ())) == 2:
        callers.check_two_samples()
    sample = read_sample(X, y, Y, **how)
    if sample.classes is None:
        callers.check_two_samples()
    return sample, callers


def resamples_for(n_resamples: int, n_trials: int) -> int:
    """Raise a number of resamples until p = 0.01 is in reach after paying for the trials."""
    return n_resamples if n_trials == 1 else max(n_resamples, 100 * n_trials - 1)


def _is_result(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
