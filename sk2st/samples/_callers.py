"""What the scikit-learn tools around an estimator mean for its p-value and its score.

scikit-learn has no public way to tell an estimator that it is inside a pipeline, a search or a
fold, so the outermost public call looks up the stack for frames that hold this very estimator.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from traceback import walk_stack
from types import FrameType
from typing import Any

from sklearn import get_config, model_selection
from sklearn.pipeline import Pipeline

from ._supervision import objection_to

_METHODS = {"fit", "fit_transform", "fit_predict", "score"}
_TOOLS = model_selection.__name__
_POOL = "pass Z, y = sk2st.pool(X, Y)."
_ROUTE = "Call sklearn.set_config(enable_metadata_routing=True) first."
_STOCK = "scikit-learn's Pipeline transforms X but not Y. Use sk2st.make_pipeline, or " + _POOL
_UNREAD = "The enclosing search or fold could not be read. Scan with MultiTestAggregator instead."
_UNSEEN = "A fold that runs in a worker cannot see whether groups were kept from it. " + _ROUTE


@dataclass
class Callers:
    """What was found around an estimator; by default, nothing."""

    #: For each stock pipeline, the steps before the estimator and the X and y that they got.
    pipelines: list[tuple[list[Any], Any, Any]] = field(default_factory=list)
    #: How many candidates the enclosing searches chose this one from.
    n_trials: float = 1
    in_fold: bool = False
    #: Why a second sample would be mistreated, and why the p-value may be wrong.
    refusal: str | None = None
    doubt: str | None = None

    def check_two_samples(self) -> None:
        """Raise if an enclosing tool mistreats a second sample."""
        if self.refusal:
            raise ValueError(self.refusal)

    def objection(self) -> str | None:
        """Say why the p-value on the rows being fitted must be withheld, if it must."""
        return next(filter(None, (objection_to(*seen) for seen in self.pipelines)), self.doubt)


def find_callers(estimator: object) -> Callers:
    """Walk up the stack from a public method, and raise if a tool drops part of the design."""
    found, inner = Callers(), estimator
    frames = (frame for frame, _ in walk_stack(sys._getframe(1)))
    for frame in frames:
        owner = frame.f_locals.get("self") if frame.f_code.co_name in _METHODS else None
        steps = [step for _, step in owner.steps] if isinstance(owner, Pipeline) else []
        is_search = any(cls.__module__.startswith(_TOOLS) for cls in type(owner).__mro__)
        try:
            if places := [place for place, step in enumerate(steps) if step is inner]:
                inner = owner
                before = [step for step in steps[: places[0]] if step not in (None, "passthrough")]
                if before and frame.f_globals["__name__"] != "sk2st.pipeline":
                    found.refusal = _STOCK
                    found.pipelines.append((before, frame.f_locals["X"], frame.f_locals["y"]))
            elif is_search and getattr(owner, "best_estimator_", None) is inner:
                inner = owner
                _check_given(frame.f_locals)
                # A halving search lists a candidate again for each round that it survives.
                listed = len(frame.f_locals["results"]["params"])
                found.n_trials *= getattr(owner, "n_candidates_", [listed])[0]
            elif _is_tool(frame) and owner is not inner and _holds(frame, inner):
                found.in_fold = True
                inner = _read_fold(frame, frames, found)
        except (KeyError, TypeError, AttributeError):
            found.doubt = _UNREAD
    return found


def _read_fold(fold: FrameType, outer: Iterator[FrameType], found: Callers) -> object:
    """Note what a fold is denied, and return the search that runs it, if one does."""
    public = ["fit", *model_selection.__all__]
    if tool := next((f for f in outer if _is_tool(f) and f.f_code.co_name in public), None):
        _check_given(tool.f_locals)
    elif not get_config()["enable_metadata_routing"]:
        found.doubt = _UNSEEN
    if fold.f_locals["y"] is None:
        found.refusal = "Cross-validation scores on X and y, so it would lose Y=; " + _POOL
    elif fold.f_code.co_name == "_permutation_test_score":
        found.refusal = "permutation_test_score only reorders Y's rows; " + _POOL
    for key, value in fold.f_locals["fit_params"].items():
        if (name := key.rpartition("__")[2]) not in fold.f_locals.get("score_params", ()):
            _check_routed(name, value)
    return tool.f_locals.get("self", tool) if tool else object()


def _check_given(tool: dict[str, Any]) -> None:
    _check_routed("groups", tool["params"].get("groups") if "self" in tool else tool["groups"])


def _check_routed(name: str, value: Any) -> None:
    is_design = name in ("sample_weight", "groups", "strata") and value is not None
    if is_design and not get_config()["enable_metadata_routing"]:
        raise ValueError(f"scikit-learn would score the folds without their {name}. {_ROUTE}")


def _is_tool(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(_TOOLS)


def _holds(frame: FrameType, estimator: object) -> bool:
    return any(value is estimator for value in frame.f_locals.values())
