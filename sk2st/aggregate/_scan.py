"""The procedure of a scan: several procedures on shared draws, or joined by Bonferroni's rule."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.base import clone

from .._types import Array, Table
from ..calibration import Calibration, PreparedTest, Procedure, Result
from ..calibration._base import Against, resamples_for
from ..calibration._combine import step_down
from ..calibration._reference import DataSet
from ..samples import Rows, Sample
from ._joint import Joint
from ._members import Member


@dataclass(frozen=True, eq=False)
class Scan(Procedure):
    """Its state is each member with what that learned."""

    estimator: Any
    members: list[Member]
    rule: str
    on_result: Callable[[Result], None]

    @cached_property
    def sharing(self) -> list[list[int]]:
        """The sets of members that can be evaluated on the same labellings."""
        sets: dict[Hashable, list[int]] = {}
        for index, member in enumerate(self.members):
            sets.setdefault(member.procedure.labellings or index, []).append(index)
        return list(sets.values())

    @property
    def learns_from_labels(self) -> bool:
        return any(member.procedure.learns_from_labels for member in self.members)

    @property
    def n_expected(self) -> float | None:
        return self.members[0].procedure.n_expected if self.labellings else None

    @property
    def keeps_rows(self) -> bool:
        return all(member.procedure.keeps_rows for member in self.members)

    @property
    def tests_rate(self) -> bool:
        return any(member.procedure.tests_rate for member in self.members)

    @property
    def n_nuisances(self) -> int:
        return max(member.procedure.n_nuisances for member in self.members)

    @property
    def labellings(self) -> Hashable:
        return self.members[0].procedure.labellings if len(self.sharing) == 1 else None

    def prepare(self, sample: Sample, seed: int) -> PreparedTest:
        parts = tuple(member.procedure.prepare(sample, seed) for member in self.members)
        tested = sample.narrowed_to(parts[0].sample) if len(self.sharing) == 1 else sample
        return PreparedTest(Joint(parts, self.rule), tested, self._state(parts), parts)

    def fixed(self, state: Any) -> "Scan":
        members = [m._replace(procedure=m.procedure.fixed(learned)) for m, learned in state]
        return replace(self, members=members)

    def behind(self, steps: Callable[[Any], Table]) -> "Scan":
        members = [m._replace(procedure=m.procedure.behind(steps)) for m in self.members]
        return replace(self, members=members)

    def against(self, state: Any, reference: Rows) -> Against:
        return partial(_side_by_side, [m.procedure.against(own, reference) for m, own in state])

    def adopt(self, result: Result) -> None:
        self.on_result(result)

    def apart(self, count: int) -> Iterator[tuple[Procedure, int]]:
        if self.labellings:
            yield self, count
        else:
            for procedure in map(self._of_set, self.sharing):
                yield from procedure.apart(resamples_for(count, len(self.sharing)))

    def calibrate(self, calibration: Calibration, sample: Sample, count: int, seed: int) -> Result:
        if self.labellings:
            return super().calibrate(calibration, sample, count, seed)
        n_sets = len(self.sharing)
        members: dict[int, Result] = {}
        results, adjusted = [], np.ones(len(self.members))
        for indices in self.sharing:
            procedure = self._of_set(indices)
            result = procedure.calibrate(calibration, sample, resamples_for(count, n_sets), seed)
            results.append(result)
            lone = [result], result.pvalue.value if result.pvalue else 1
            own, adjusted[indices] = member_results(result) if indices[1:] else lone
            members |= dict(zip(indices, own, strict=True))
        parts = tuple(members[index] for index in range(len(members)))
        best = min(results, key=lambda result: result.pvalue.log if result.pvalue else 0)
        state = self._state([part.test for part in parts])
        return replace(
            best,
            prepared=PreparedTest(best.test.statistic, sample, state),
            pvalue=best.pvalue and best.pvalue.times(n_sets),
            notes=(*best.notes, f"times {n_sets} for tests that cannot share draws"),
            members=parts,
            adjusted=np.minimum(n_sets * adjusted, 1),
        )

    def _state(self, parts: Sequence[PreparedTest]) -> list[tuple[Member, Any]]:
        return [(member, part.state) for member, part in zip(self.members, parts, strict=True)]

    def _of_set(self, indices: list[int]) -> Procedure:
        members = [self.members[index] for index in indices]
        if len(members) == 1:
            return members[0].procedure
        # A stored null knows the set by this estimator's parameters.
        tests = [member.estimator for member in members]
        estimator = clone(self.estimator).set_params(tests=tests, param_grid=None, n_expected=None)
        return replace(self, estimator=estimator, members=members)


def member_results(result: Result) -> tuple[Sequence[Result], Array]:
    """Return each member's own result, and its p-value adjusted for the others."""
    if result.members:
        return result.members, result.adjusted
    joint = result.test.statistic
    assert isinstance(joint, Joint)
    if result.pvalue is None:
        return result.parts(), np.ones(len(joint.columns))
    if result.law is None:
        return result.parts(), step_down(joint.by_member(result.values, result.values))
    by_column = result.column_pvalues()[1]
    return result.parts(), np.array([by_column[columns].min() for columns in joint.columns])


def _side_by_side(functions: list[Against], data: Sequence[DataSet], seed: int) -> Array:
    return np.hstack([function(data, seed) for function in functions])
