"""A scan over tests or hyperparameters that is itself a test."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import numpy as np
from sklearn.utils import Tags

from .._parameters import check_option
from .._types import Array, RandomStateLike
from ..base import BaseTwoSampleTest
from ..base._chain import Chain
from ..base._estimator import resamples_for
from ..calibration._base import Bound, Calibration
from ..calibration._combine import holm, step_down
from ..calibration._outcome import TINY, Outcome
from ..samples import Rows, Sample
from ._joint import Joint
from ._members import Member, list_members
from ._portfolio._test import portfolio


class MultiTestAggregator(BaseTwoSampleTest):
    """Run several tests on the same labellings, and pay for having looked more than once.

    Every member is evaluated on every draw from the null, so the combination is calibrated as
    one statistic. Members that look at the data alike cost almost no power. Members that hold
    rows out cannot share draws with the rest, and are joined to them by Bonferroni's rule.

    Time and memory are those of the members together, less what they share.

    Parameters
    ----------
    tests : test, pipeline, list or None, default=None
        The members, as they are or as (name, test) pairs. Their own ``n_resamples`` and
        ``random_state`` give way to the aggregator's. None is a portfolio of seven lenses
        (shift, spread, shape, tails, dependence, structure, clusters) that takes any table as it
        is, at a cost close to linear in the rows.
    param_grid : dict or list of dict, optional
        Parameter values to try on each test, as in `sklearn.model_selection.GridSearchCV`.
    combine : {"auto", "min_p", "product", "mean", "smooth_max"}, default="auto"
        What is ranked: the least local p-value, their product, their mean, or the
        log-mean-exp of the standardised statistics. The first suits a difference that one
        member sees, and the next two a difference that most see. "auto" is "min_p" for your
        own tests; the portfolio adds up its members' evidence.
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results. ``pvalue_`` is the global one.

    Attributes
    ----------
    results_ : dict of columns
        For each member: ``name``, ``params`` and a ``param_*`` column for each, ``statistic``,
        ``score``, ``local_pvalue``, and the step-down ``adjusted_pvalue``.
    trial_factor_ : float
        The best member's adjusted p-value over its local one. NaN if that is at its floor,
        where the ratio cannot be resolved.
    best_index_ : int
        The row of ``results_`` with the most significant member.
    best_params_ : dict
        Its point of the grid.
    best_estimator_ : test or pipeline
        That member, fitted. Its ``pvalue_`` is the adjusted one.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import MMDTest, MultiTestAggregator
    >>> rng = np.random.default_rng(0)
    >>> X, Y = rng.normal(size=(2, 500))
    >>> Y[:60] = rng.normal(0.5, 0.01, 60)
    >>> grid = {"bandwidth": [0.03, 0.3, 3]}
    >>> scan = MultiTestAggregator(MMDTest(), param_grid=grid, random_state=0).fit(X, Y)
    >>> scan.best_params_, scan.pvalue_
    ({'bandwidth': 0.03}, 0.001)
    """

    def __init__(
        self,
        tests: Any = None,
        param_grid: Any = None,
        *,
        combine: str = "auto",
        calibration: str | Calibration = "permutation",
        n_resamples: int = 999,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            calibration=calibration,
            n_resamples=n_resamples,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.tests = tests
        self.param_grid = param_grid
        self.combine = combine

    def _members(self) -> list[Member]:
        check_option(self.combine, "combine", ["auto", "min_p", "product", "mean", "smooth_max"])
        if self.tests is None and self.param_grid is not None:
            raise ValueError("param_grid needs tests to apply to, as in tests=MMDTest().")
        tests = portfolio() if self.tests is None else self.tests
        members = list_members(tests, self.param_grid)
        for member in members:
            self._check_inner(member.test)
            if isinstance(member.test, Chain):
                # Which steps are safe depends on the calibration.
                member.test.calibration = self.calibration
        return members

    def _joint(self, parts: list[Bound]) -> Joint:
        usual = "sum" if self.tests is None else "min_p"
        return Joint(parts, usual if self.combine == "auto" else self.combine)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = self.tests is None
        return tags

    def _prepare(self, sample: Sample, seed: int) -> Bound:
        members = self._members()
        parts = [member.test._prepare(sample, seed) for member in members]
        if len(_sharing(members)) > 1:
            # Only for the statistic alone and for new rows: `_run` calibrates these apart.
            return _Apart(_state(members, parts), self._joint(parts), sample, None, (*parts,))
        return self._join(members, parts, sample)

    def _reuse(self, state: Any, sample: Sample) -> Bound:
        parts = [member.test._reuse(learned, sample) for member, learned in state]
        common = reduce(np.intersect1d, [part.sample.order for part in parts])
        if any(len(part.sample) > len(common) for part in parts):
            # Rows that one member learned from are left out for all, to share the labellings.
            return self._reuse(state, sample.take(np.flatnonzero(np.isin(sample.order, common))))
        return self._join([member for member, _ in state], parts, sample)

    def _join(self, members: list[Member], parts: list[Bound], sample: Sample) -> Bound:
        tested = sample.narrowed_to(parts[0].sample)
        scheme = parts[0].scheme if len(_sharing(members)) == 1 else None
        return Bound(_state(members, parts), self._joint(parts), tested, scheme, (*parts,))

    def _against(self, state: Any, reference: Rows) -> Callable[[Sequence[Rows], int], Array]:
        return partial(_side_by_side, [m.test._against(learned, reference) for m, learned in state])

    def _labelling_key(self) -> Hashable:
        members = self._members()
        return members[0].test._labelling_key() if len(_sharing(members)) == 1 else None

    def _expects_count(self) -> bool:
        return any(member.test._expects_count() for member in self._members())

    def _learns_from_labels(self) -> bool:
        return any(member.test._learns_from_labels() for member in self._members())

    def _run(self, calibration: Calibration, sample: Sample, count: int, seed: int) -> Outcome:
        members = self._members()
        groups = _sharing(members)
        if len(groups) == 1 and members[0].test._labelling_key() is not None:
            return super()._run(calibration, sample, count, seed)
        count = resamples_for(count, len(groups))
        results: dict[int, tuple[Outcome, float]] = {}
        outcomes = []
        for group in groups:
            if len(group) == 1:
                outcome = members[group[0]].test._run(calibration, sample, count, seed)
                own = [(outcome, outcome.pvalue.value if outcome.pvalue else 1.0)]
            else:
                estimators = [members[index].estimator for index in group]
                scan = MultiTestAggregator(
                    estimators, combine=self.combine, calibration=self.calibration
                )
                outcome = scan._run(calibration, sample, count, seed)
                own = list(zip(*_member_results(outcome), strict=True))
            outcomes.append(outcome)
            results |= dict(zip(group, own, strict=True))
        parts = [results[index][0] for index in range(len(members))]
        adjusted = np.minimum(1, [len(groups) * results[i][1] for i in range(len(members))])
        best = min(outcomes, key=lambda outcome: outcome.pvalue.log if outcome.pvalue else 0)
        bound = Bound(_state(members, [part.bound for part in parts]), best.bound.statistic, sample)
        pvalue = best.pvalue and best.pvalue.times(len(groups))
        method = f"{best.method}, times {len(groups)} for tests that cannot share draws"
        return _Union(
            bound, best.values, best.statistics, pvalue, method, members=parts, adjusted=adjusted
        )

    def _describe(self, outcome: Outcome) -> None:
        members: list[Member] = [member for member, _ in outcome.bound.state]
        parts, adjusted = _member_results(outcome)
        self.results_: dict[str, Any] = {
            "name": [member.name for member in members],
            "params": [member.params for member in members],
        }
        for key in sorted({key for member in members for key in member.params}):
            self.results_[f"param_{key}"] = [member.params.get(key) for member in members]
        self.results_["statistic"] = np.array([part.statistics[0] for part in parts])
        pvalues = [part.pvalue for part in parts if part.pvalue]
        if not pvalues:
            return
        local, scores = np.array([p.value for p in pvalues]), np.array([p.score() for p in parts])
        adjusted = np.maximum(adjusted, local)
        self.results_ |= {"score": scores, "local_pvalue": local, "adjusted_pvalue": adjusted}
        self.best_index_ = best = int(np.lexsort((-scores, local, adjusted))[0])
        factor = float(adjusted[best] / local[best])
        self.trial_factor_ = math.nan if pvalues[best].at_floor else factor
        self.best_params_, self.best_estimator_ = members[best].params, members[best].estimator
        members[best].test._adopt(parts[best], self._seed, factor * self.n_trials_)

    def _details(self) -> list[str]:
        results, best = self.results_, self.best_index_
        factor = self.trial_factor_
        paid = "unresolved at the floor" if math.isnan(factor) else f"{factor:.2g}"
        lines = [f"Most significant: {results['name'][best]}; trial factor {paid}."]
        width = max(map(len, results["name"]))
        lines.append(f"{'':{width}}    score   local p  adjusted p")
        for index in np.lexsort((-results["score"], results["local_pvalue"]))[:12]:
            name, score, local, adjusted = (
                results[key][index] for key in ("name", "score", "local_pvalue", "adjusted_pvalue")
            )
            lines.append(f"{name:{width}} {score:8.1f} {local:9.3g} {adjusted:11.3g}")
        return lines


class _Apart(Bound):
    """Members that test different rows."""

    def observed(self) -> Array:
        return np.hstack([part.observed() for part in self.parts])


@dataclass(frozen=True, eq=False)
class _Union(Outcome):
    """The outcome of members that were calibrated apart and joined by Bonferroni's rule."""

    members: list[Outcome] = field(default_factory=list)
    adjusted: Array = field(default_factory=lambda: np.empty(0))


def _member_results(outcome: Outcome) -> tuple[list[Outcome], Array]:
    """Return each member's own outcome, and its p-value adjusted for the others."""
    if isinstance(outcome, _Union):
        return outcome.members, outcome.adjusted
    parts, joint = outcome.parts(), outcome.bound.statistic
    if outcome.pvalue is not None and outcome.law is None and isinstance(joint, Joint):
        return parts, step_down(joint.by_member(outcome.values, outcome.values))
    logs = np.array([part.pvalue.log if part.pvalue else 0.0 for part in parts])
    return parts, np.maximum(np.exp(holm(logs)), TINY)


def _sharing(members: list[Member]) -> list[list[int]]:
    """Group the members that can be evaluated on the same labellings."""
    groups: dict[Hashable, list[int]] = {}
    for index, member in enumerate(members):
        groups.setdefault(member.test._labelling_key() or index, []).append(index)
    return list(groups.values())


def _state(members: list[Member], parts: list[Bound]) -> list[tuple[Member, Any]]:
    return [(member, part.state) for member, part in zip(members, parts, strict=True)]


def _side_by_side(
    functions: list[Callable[[Sequence[Rows], int], Array]], data: Sequence[Rows], seed: int
) -> Array:
    return np.hstack([function(data, seed) for function in functions])
