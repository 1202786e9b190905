"""The statistics of several tests, evaluated on the same labellings."""

from collections.abc import Hashable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from .._parallel import blocks, parallel_map
from .._types import Array
from ..calibration import Statistic
from ..calibration._combine import combine, smooth_minus_log_p
from ..calibration._prepared import PreparedTest, values_of
from ..calibration._strata import Reweighted, within_strata
from ..calibration._weighted import WeightedNull
from ..design._units import Units
from ..portfolio._weights import WEIGHTS
from ..samples import Sample

# A test of the user's counts as much as a default one does on average.
_USUAL_WEIGHT = np.mean([sum(weights.values()) for weights in WEIGHTS.values()])


class Joint(Statistic):
    """The members' values side by side, reduced member by member and then by one rule."""

    has_one_scale = False

    def __init__(
        self, parts: Sequence[PreparedTest], rule: str, forms: Sequence[Statistic] = ()
    ) -> None:
        """``forms`` are evaluated in place of the members' own statistics, if given."""
        self.members = members = [part.statistic for part in parts]
        usual = "sum" if any(member.is_evidence for member in members) else "min_p"
        self.parts, self.rule = parts, usual if rule == "auto" else rule
        ends = np.cumsum([member.width for member in members])
        self.columns = [np.arange(end - m.width, end) for m, end in zip(members, ends, strict=True)]
        self.width = int(ends[-1])
        self.tolerance = np.concatenate([np.broadcast_to(m.tolerance, m.width) for m in members])
        self.prefer = "processes" if any(m.prefer == "processes" for m in members) else "threads"
        self.forms = forms or members
        self._plan(self.forms)

    @property
    def takes_weights(self) -> bool:
        return all(member.takes_weights for member in self.members)

    @property
    def takes_event_weights(self) -> bool:
        return all(member.takes_event_weights for member in self.members)

    @property
    def takes_units(self) -> bool:
        return any(form.takes_units for form in self.forms)

    def __call__(self, labels: Array) -> Array:
        values = np.empty((labels.shape[1], self.width))
        # The last default test takes longest, and would otherwise keep one worker busy alone.
        tasks = [
            (statistic, batch, columns)
            for statistic, columns in reversed(self.work)
            for batch in blocks(labels.shape[1], statistic.batch_size)
        ]
        results = parallel_map(partial(_evaluate, labels), tasks, "tests", prefer=self.prefer)
        for (_, batch, columns), result in zip(tasks, results, strict=True):
            values[batch, columns] = result
        return values

    def weighted(self, sample: Sample) -> Statistic:
        forms = [p.statistic.weighted(replace(sample, rows=p.sample.rows)) for p in self.parts]
        return Joint(self.parts, self.rule, forms)

    def under_weights(self, sample: Sample, null: WeightedNull) -> Statistic:
        samples = (replace(sample, rows=part.sample.rows) for part in self.parts)
        forms = [m.under_weights(own, null) for m, own in zip(self.members, samples, strict=True)]
        return Joint(self.parts, self.rule, forms)

    def of_units(self, units: Units) -> Statistic:
        other = copy(self)
        other.work = [(statistic.of_units(units), columns) for statistic, columns in self.work]
        return other

    def stratified(self, sample: Sample) -> Statistic:
        # Members that all take weights share the making of contrasts.
        if self.takes_weights:
            return Reweighted(self.weighted(sample), sample)
        forms = [
            within_strata(p.statistic, replace(sample, rows=p.sample.rows)) for p in self.parts
        ]
        return Joint(self.parts, self.rule, forms)

    def limit(self, observed: Array, n_x: int, n_y: int) -> Array:
        pairs = zip(self.members, self.columns, strict=True)
        return np.concatenate([member.limit(observed[at], n_x, n_y) for member, at in pairs])

    def reduce(self, values: Array, reference: Array) -> Array:
        reduced = self.by_member(values, reference)
        if len(self.members) == 1:
            return reduced[:, 0]
        own = reduced if reference is values else self.by_member(reference, reference)
        if self.rule != "sum":
            return combine(self.rule, reduced, own)
        plain = np.array([not member.is_evidence for member in self.members])
        odds = smooth_minus_log_p(reduced[:, plain], own[:, plain]) + np.log(_USUAL_WEIGHT)
        return np.round(reduced[:, ~plain].sum(axis=1) + np.logaddexp(0, odds).sum(axis=1), 10)

    def by_member(self, values: Array, reference: Array) -> Array:
        """Return one value for each labelling and member."""
        reduced = []
        for member, columns in zip(self.members, self.columns, strict=True):
            own = values[:, columns]
            reduced.append(
                member.reduce(own, own if reference is values else reference[:, columns])
            )
        return np.column_stack(reduced)

    def _plan(self, members: Sequence[Statistic]) -> None:
        """Decide what to evaluate, joining the members that can share work."""
        sharing: dict[Hashable, list[int]] = {}
        for index, member in enumerate(members):
            sharing.setdefault(member.sharing_key or index, []).append(index)
        self.work = []
        for indices in sharing.values():
            first, *others = (members[index] for index in indices)
            columns = np.concatenate([self.columns[index] for index in indices])
            self.work.append((first.together(others) if others else first, columns))
        self.batch_size = max(statistic.batch_size for statistic, _ in self.work)


def _evaluate(labels: Array, task: tuple[Statistic, slice, Array]) -> Array:
    statistic, batch, _ = task
    return values_of(statistic, np.ascontiguousarray(labels[:, batch]))
