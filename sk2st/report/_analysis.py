"""From a sample that has been read to a report: test it, and describe what differs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._parallel import workers
from .._types import Array
from ..aggregate import MultiTestAggregator
from ..aggregate._scan import member_results
from ..base import _life_cycle
from ..base._life_cycle import Settings
from ..calibration import Result
from ..calibration._names import as_calibration
from ..portfolio._base import describe_identifiers
from ..portfolio._views import Views
from ..rules._findings import list_rules, no_rules
from ..samples import Sample
from ..samples._callers import Callers
from ..samples._depths import level_groups
from ._balance import Balance
from ._changes import Change
from ._charts import chart_column
from ._columns import column_pvalues, column_table, describe_columns
from ._dependence import find_dependence
from ._document import Charts, records
from ._effect import Classifier
from ._equivalence import measure_gap
from ._findings import (
    column_findings,
    hub_findings,
    merge_findings,
    pair_findings,
    rate_finding,
    rule_findings,
)
from ._given import GivenTest
from ._localizer import TableLocalizer
from ._odds import Inputs, held_out_odds
from ._pairs import pair_table
from ._repeats import without_shared
from ._report import Report
from ._shares import Weighing, percent
from ._subsets import choose_rows, rows_to_classify, rows_to_search
from ._tables import split_columns
from ._verdict import Facts

_MAX_RULES, _MAX_CHARTS, _MAX_DESCRIBED = 10, 12, 256
#: With given columns, at most this many rows are tested.
MAX_GIVEN_ROWS = 200_000


class Parts(NamedTuple):
    """What a test found in each column, pair and rule."""

    #: The rows, weighted as they were compared.
    sample: Sample
    pvalues: Array
    evidence: Array
    sizes: Array
    changes: list[list[Change]]
    pairs: Callable[[], dict[str, Any]]
    rules: dict[str, Any]
    #: Numbers for the classifier, if not the columns' own.
    scores: Array | None = None


@dataclass(frozen=True)
class Analysis:
    """The checked options of `compare`."""

    level: float
    tolerance: float | None
    n_expected: float | None
    calibration: Any
    n_resamples: int
    seed: int
    n_jobs: int | None
    verbose: int

    def of_table(self, plain: Sample, whole: Sample) -> Report:
        """Compare all the columns; ``whole`` also has those that are left out."""
        (test, of_rules, sample), facts, notes = self._decide(plain, whole, self._test_table)
        differs, views = test.pvalue_ <= self.level, Views.of(sample.rows)
        rules = list_rules(of_rules, _MAX_RULES) if differs else no_rules()
        sample = as_calibration(test.calibration).arrange(sample)
        # The localizer allows for the groups' depths itself.
        around = sample if plain.groups is None else plain
        searched = around.take(rows_to_search(around, self.seed))
        pvalues, evidence = column_pvalues(sample, views, self.n_resamples, self.seed)
        strongest = np.lexsort((-evidence, pvalues))[: _MAX_DESCRIBED * differs]
        sizes, changes = describe_columns(sample, strongest[pvalues[strongest] <= self.level])
        # Where nothing differs no pair can be named, so a part of many rows will do.
        pairs = partial(self._pairs, searched, test.pvalue_)
        if differs:
            pairs = partial(dict, self._pairs(sample, test.pvalue_))
        parts = Parts(sample, pvalues, evidence, sizes, changes, pairs, rules)
        # A part of Y is expected to have that part of the rows.
        in_part = self.n_expected and self.n_expected * searched.n_y / sample.n_y
        localize = partial(self._localizer, searched, whole.rows.names, in_part)
        if self.n_expected is not None:
            facts.rate = rate_finding(
                sample.n_y, self.n_expected, test.results_["adjusted_pvalue"][-1]
            )
        return self._report(parts, facts, notes, test=test, searched=searched, _localize=localize)

    def of_others(self, plain: Sample, whole: Sample, given: list[Any]) -> Report:
        """Compare the other columns, once the given ones are accounted for."""
        test, facts, notes = self._decide(plain, whole, partial(self._test_others, given))
        of_mix, pvalue = split_columns(plain, given)[0], test.result.pvalue.value
        facts.given, n_columns = of_mix.rows.names or [], test.sample.rows.n_features
        if (outside := test.balance.outside).max() > 0:
            notes.append(
                f"{percent(outside[0])} of {facts.names[0]} and {percent(outside[1])} of "
                f"{facts.names[1]} have no counterparts in the other, and were not compared."
            )
        pvalues, evidence = test.result.column_pvalues()[1], test.result.values[0]
        pvalues, own = np.maximum(pvalues, pvalue), test.changes[:n_columns]
        changes = [[own[j]] if pvalues[j] <= self.level else [] for j in range(n_columns)]
        by_column = pvalues[:n_columns], evidence[:n_columns], np.array([c.bits for c in own])
        pairs: Callable[[], Any] = partial(dict, test.pair_table(pvalues[n_columns:]))
        parts = Parts(test.sample, *by_column, changes, pairs, no_rules(), test.scores)
        mix = replace(self, tolerance=None).of_table(of_mix, whole)
        searched = test.sample.take(np.arange(0))
        return self._report(
            parts, facts, notes, test=None, searched=searched, _localize=None, mix=mix
        )

    def _decide(
        self, plain: Sample, whole: Sample, run: Callable[[Sample], tuple[Any, Result]]
    ) -> tuple[Any, Facts, list[str]]:
        """Test with whatever dependence the rows show; return the more cautious outcome."""
        n_notes, plain = len(plain.reading.notes), level_groups(plain)
        dependent, notes, is_serial = plain, [*plain.reading.notes[n_notes:]], False
        if looks := self._is_auto and plain.groups is None and self.n_expected is None:
            dependent, notes, is_serial = find_dependence(plain, whole)
        outcomes = [run(dependent)]
        # A difference that survives the dependence needs no second opinion.
        if dependent is not plain and _pvalue(outcomes[0]) > self.level:
            outcomes.append(run(plain))
        outcome, result = max(outcomes, key=_pvalue)
        independent = outcomes[1][1] if outcomes[1:] else None
        facts = Facts(result, plain.names, (plain.n_x, plain.n_y), independent, is_serial)
        # A row that stands in both samples has a twin, which the others lack.
        if looks and _pvalue((outcome, result)) <= self.level and (apart := without_shared(plain)):
            shared = (
                f"{len(plain) - len(apart):,} rows stand in both samples, so the smaller was also "
                "tested against the rest of the larger."
            )
            second = self._decide(apart, whole.narrowed_to(apart), run)
            if _pvalue((None, second[1].result)) > self.level:
                return *second[:2], [shared, *second[2]]
            notes.append(shared)
        return outcome, facts, notes

    def _test_table(self, sample: Sample) -> tuple[Any, Result]:
        test = MultiTestAggregator(
            calibration=self._calibration, n_expected=self.n_expected, **self._common
        )
        # Fitting on the record that is described lets all the parts share one encoding.
        of_rules = member_results(_fit(test, sample))[0][test.results_["name"].index("rules")]
        return (test, of_rules, sample), test.result_

    def _test_others(self, names: list[Any], sample: Sample) -> tuple[GivenTest, Result]:
        sample = as_calibration(self._calibration).arrange(sample)
        sample = sample.take(choose_rows(sample, MAX_GIVEN_ROWS, self.seed))
        given, others = split_columns(sample, names)
        odds = held_out_odds(Inputs.of(given, np.arange(len(given))), self.seed).values
        test = GivenTest(others, given, Balance(given, odds), self.n_resamples, self.seed)
        return test, test.result.without_rows()

    def _report(self, parts: Parts, facts: Facts, notes: list[str], **fields: Any) -> Report:
        sample, weighing = parts.sample, Weighing(parts.sample)
        assert facts.result.pvalue is not None
        pvalues = np.maximum(parts.pvalues, pvalue := facts.result.pvalue.value)
        columns = column_table(sample.rows, pvalues, parts.evidence, parts.sizes, parts.changes)
        rules = parts.rules | {
            "adjusted_pvalue": np.maximum(parts.rules["adjusted_pvalue"], pvalue)
        }
        if pvalue <= self.level:
            pairs = self._significant(parts.pairs())
            wide = [*column_findings(sample, weighing, columns, parts.changes)]
            facts.findings = merge_findings(
                [*wide, *hub_findings(pairs, [own.columns[0] for own in wide])],
                pair_findings(pairs),
                rule_findings(sample, weighing, self._significant(rules)),
            )
        facts.identifiers = describe_identifiers(sample.rows)
        inputs = Inputs.of(sample, rows_to_classify(sample, self.seed), parts.scores)
        classifier = Classifier(inputs, self.seed, facts.findings[0].bits if facts.findings else 0)
        if self.tolerance is not None:
            fields["gap"] = measure_gap(sample, self.tolerance, self.level, classifier)
        floor = max(1 / (self.n_resamples + 1), facts.result.pvalue.floor)
        return Report(
            columns=columns,
            rules=rules,
            level=self.level,
            notes=notes,
            facts=facts,
            _charts=_charts(sample, weighing, columns, facts),
            _floor=0 if facts.result.kind == "enumeration" else floor,
            _classifier=classifier,
            _pairs=parts.pairs,
            **fields,
        )

    def _pairs(self, sample: Sample, least: float) -> dict[str, Any]:
        with workers(self.n_jobs, self.verbose):
            table = pair_table(sample, self.n_resamples, self.seed, self.level)
        return table | dict.fromkeys(
            ["pvalue", "adjusted_pvalue"], np.maximum(table["pvalue"], least)
        )

    def _localizer(
        self, searched: Sample, given: list[Any] | None, n_expected: float | None
    ) -> TableLocalizer:
        localizer = TableLocalizer(level=self.level, n_expected=n_expected, **self._common)
        localizer.given = given
        _fit(localizer, replace(searched, order=searched.positions, copies=None))
        return localizer

    def _significant(self, table: dict[str, Any]) -> list[dict[str, Any]]:
        return [row for row in records(table) if row["adjusted_pvalue"] <= self.level]

    @property
    def _is_auto(self) -> bool:
        return isinstance(self.calibration, str) and self.calibration == "auto"

    @property
    def _calibration(self) -> Any:
        return "permutation" if self._is_auto else self.calibration

    @property
    def _common(self) -> dict[str, Any]:
        names = "n_resamples", "n_jobs", "verbose"
        return {"random_state": self.seed} | {name: getattr(self, name) for name in names}


def _charts(sample: Sample, weighing: Weighing, columns: dict[str, Any], facts: Facts) -> Charts:
    """Picture the columns of the findings in their order, or else the nearest misses."""
    rows = {row["name"]: row for row in records(columns)}
    named = [*dict.fromkeys(name for finding in facts.findings for name in finding.columns)]
    charts = [
        chart_column(weighing, sample.rows.columns[rows[name]["position"]], rows[name]["change"])
        for name in named[:_MAX_CHARTS] or [*rows][:3]
    ]
    title = "Columns" if named else "The columns that come closest to differing"
    return Charts(title + (", weighted to one mix" if facts.given else ""), facts.names, charts)


def _fit(test: Any, sample: Sample) -> Result:
    return _life_cycle.fit(test.procedure(), sample, Settings.of(test), Callers())


def _pvalue(outcome: tuple[Any, Result]) -> float:
    assert outcome[1].pvalue is not None
    return outcome[1].pvalue.value
