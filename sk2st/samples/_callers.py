"""What the scikit-learn tools around an estimator mean for its p-value.

A stock pipeline transforms only its first argument and shows the labels to every step; a
search picks the most significant candidate and drops ``groups``. Each gives false discoveries,
and scikit-learn has no public way for an estimator to learn that it is inside either. So the
outermost public call looks up the stack once, and follows only frames that hold this very
estimator, or a pipeline or search that does.
"""

import sys
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from sklearn.pipeline import Pipeline

from ._supervision import may_use_labels

_METHODS = {"fit", "fit_transform", "fit_predict", "score"}
_FOLDS = {"_fit_and_score", "_permutation_test_score"}


@dataclass
class Callers:
    """What was found around an estimator."""

    #: Steps of stock pipelines that the first argument went through.
    steps: list[Any] = field(default_factory=list)
    #: How many candidates the enclosing searches chose this one from.
    n_trials: int = 1
    was_given_groups: bool = False
    in_fold: bool = False
    rows_are_permuted: bool = False
    fold_lacks_y: bool = False

    def check_two_samples(self) -> None:
        """Raise if an enclosing tool mistreats a second sample."""
        if self.steps:
            raise ValueError(
                "scikit-learn's Pipeline transforms X but not Y, so the samples would always "
                "differ. Build it with sk2st.make_pipeline, or pass Z, y = sk2st.pool(X, Y)."
            )
        if self.fold_lacks_y:
            raise ValueError(
                "Cross-validation scores on X and y alone, so it would lose Y=. Pass "
                "Z, y = sk2st.pool(X, Y)."
            )
        if self.rows_are_permuted:
            raise ValueError(
                "permutation_test_score only reorders Y's rows, which tests nothing. Read "
                "pvalue_ after fit(X, Y), or pass Z, y = sk2st.pool(X, Y)."
            )

    def objection(self, has_groups: bool) -> str | None:
        """Say why a p-value on the rows being fitted would be wrong, if it would."""
        for step in self.steps:
            if may_use_labels(step):
                return (
                    f"{type(step).__name__} was shown the labels of these same rows, so a "
                    "p-value on them would be too small. Use score(Z, y) on held-out rows; or "
                    "fit the step on other rows and put it in sk2st.make_pipeline inside a "
                    "FrozenEstimator; or give the pipeline to ClassifierTest. A step that "
                    "needs no labels can go straight into sk2st.make_pipeline."
                )
        if self.was_given_groups and not has_groups:
            return (
                "scikit-learn was given groups but did not pass them on, so a p-value would "
                "treat related rows as independent. Call "
                "sklearn.set_config(enable_metadata_routing=True) first."
            )
        return None


def find_callers(estimator: object) -> Callers:
    """Walk up the stack from a public method of ``estimator``."""
    found, inner = Callers(), estimator
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        name = frame.f_code.co_name
        if name in _FOLDS and frame.f_locals.get("estimator") is inner:
            found.in_fold = True
            found.rows_are_permuted = name == "_permutation_test_score"
            found.fold_lacks_y = frame.f_locals.get("y") is None
            found.was_given_groups |= _splitter_has_groups(frame)
            # A search beyond this frame chooses among folds' scores, not among their p-values.
            break
        if name in _METHODS:
            inner = _follow(frame.f_locals, inner, found)
        frame = frame.f_back
    return found


def _splitter_has_groups(fold: FrameType) -> bool:
    """Tell whether the `cross_validate` that runs a fold, if it is in this process, has groups."""
    frame = fold.f_back
    while frame is not None and frame.f_code.co_name != "cross_validate":
        frame = frame.f_back
    return frame is not None and frame.f_locals.get("groups") is not None


def _follow(variables: dict[str, Any], inner: object, found: Callers) -> object:
    """Return the frame's owner if it holds ``inner``, noting what it does; else ``inner``."""
    owner = variables.get("self")
    if isinstance(owner, Pipeline):
        steps = [step for _, step in owner.steps]
        position = next((i for i, step in enumerate(steps) if step is inner), None)
        if position is None:
            return inner
        if not getattr(owner, "_pools_samples", False):
            found.steps += [step for step in steps[:position] if step not in (None, "passthrough")]
        return owner
    if getattr(owner, "__dict__", {}).get("best_estimator_") is inner:
        if "results" in variables:
            # A halving search lists a candidate again for each round that it survives.
            listed = len(variables["results"]["params"])
            found.n_trials *= getattr(owner, "n_candidates_", [listed])[0]
        found.was_given_groups |= variables.get("params", {}).get("groups") is not None
        return owner
    return inner
