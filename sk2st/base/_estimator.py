"""What whole-sample and online tests have in common: two samples, read inside scikit-learn."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.utils import ClassifierTags, Tags

from .._types import Array
from ..samples import Rows
from ..samples._callers import Callers, find_callers
from ._results import BaseTest

Read = TypeVar("Read")

_REQUESTS = {"sample_weight": True, "groups": True, "strata": True}


class BaseTwoSampleEstimator(BaseTest):
    """An estimator that is fitted on two samples."""

    # Requested by default, since a p-value that ignores any of them is wrong.
    __metadata_request__fit: ClassVar[dict[str, Any]] = _REQUESTS
    __metadata_request__score: ClassVar[dict[str, Any]] = _REQUESTS

    def _note_input(self, rows: Rows, classes: Array | None) -> None:
        """Record the columns and the classes."""
        self._columns = rows.names
        rows.record_columns(self)
        self.classes_ = np.array([0, 1]) if classes is None else classes

    def _conform(self, rows: Rows) -> Rows:
        """Arrange the columns of new rows as in fit."""
        return rows.conform(self._columns, self.n_features_in_, type(self).__name__)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Typed as a classifier so that default folds are stratified.
        tags.estimator_type = "classifier"
        tags.classifier_tags = ClassifierTags(multi_class=False, poor_score=True)
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        return tags


def read_guarded(
    estimator: object, read: Callable[..., Read], X: Any, y: Any, Y: Any, **how: Any
) -> tuple[Read, Callers]:
    """Read two samples for an estimator, refusing them if its callers mistreat them."""
    callers = find_callers(estimator)
    # Checked first: steps that changed X's columns would otherwise cause a misleading error.
    if Y is not None or len(getattr(y, "shape", ())) == 2:
        callers.check_two_samples()
    samples: Any = read(X, y, Y, **how)
    if samples.classes is None:
        callers.check_two_samples()
    return samples, callers
