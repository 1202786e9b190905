"""Any classifier, trained on two samples and read as an estimate of their log ratio."""

from typing import Any

import numpy as np

from .._estimators import seeded_clone
from .._types import Array, Table
from ..samples import Rows
from ._blend import Blend


class Scorer:
    """A fitted copy of a user's classifier, or of `Blend`, which gets checked numbers."""

    #: The score at which the classifier's own prediction changes.
    threshold: float

    def __init__(self, classifier: Any, rows: Rows, labels: Array, seed: int) -> None:
        self.model = seeded_clone(
            Blend() if classifier is None else classifier, np.random.default_rng(seed)
        )
        self.model.fit(self._table(rows), labels.astype(np.intp))
        # Probabilities of 0 and 1 are moved in by what so many rows can resolve.
        self.margin, self.threshold = 0.5 / len(labels), 0.0
        if hasattr(self.model, "predict_proba"):
            share = labels.mean()
            self.threshold = -float(self._log_odds(np.array([[1 - share, share]]))[0])

    def __call__(self, rows: Rows) -> Array:
        """Return the log ratio of Y's density to X's, or failing that a score that orders so."""
        table = self._table(rows)
        if hasattr(self.model, "predict_proba"):
            scores = self._log_odds(self.model.predict_proba(table)) + self.threshold
        elif hasattr(self.model, "decision_function"):
            scores = self.model.decision_function(table)
        else:
            scores = 2.0 * self.model.predict(table) - 1
        if not np.isfinite(scores).all():
            raise ValueError(
                f"{type(self.model).__name__} gave NaN or infinite scores. Check that it can be "
                "fitted on these columns, or pass another classifier."
            )
        return np.asarray(scores, dtype=np.float64).reshape(len(rows))

    def _log_odds(self, probabilities: Array) -> Array:
        logs = np.log(np.asarray(probabilities, dtype=np.float64) + self.margin)
        # A matrix product can round equal rows differently, and ranks would magnify that.
        return np.round(logs[:, 1] - logs[:, 0], 12)

    def _table(self, rows: Rows) -> Table:
        return rows.values if isinstance(self.model, Blend) else rows.table
