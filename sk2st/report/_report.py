"""What `compare` found."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from ..aggregate import MultiTestAggregator
from ..calibration._pvalue import PValue
from ..localize import DiscrepancyLocalizer
from ..samples import Sample
from . import _verdict
from ._document import Charts, Part, as_html, as_json, as_page, as_text, records
from ._effect import Classifier
from ._equivalence import Gap
from ._findings import finding_table
from ._layout import lay_out
from ._verdict import Facts


@dataclass(repr=False, eq=False, kw_only=True)
class Report:
    """The result of `compare`.

    Its tables are dicts of columns, which ``pandas.DataFrame`` takes as they are.

    Attributes
    ----------
    test : MultiTestAggregator or None
        The fitted test, whose ``results_`` tell which member saw the difference. None with
        ``given``.
    columns : dict of columns
        For each column, strongest first: ``name``, ``position``, the ``kind`` that it was read as,
        ``n_missing``, ``adjusted_pvalue`` (also under ``pvalue``), ``effect_size``, and its
        ``change`` if it differs.
    rules : dict of columns
        As `RuleTest`'s ``rules_``, if the samples differ.
    gap : named tuple or None
        With a ``tolerance``: the greatest difference in a share of rows that was seen, as its
        ``size`` and ``rule``, and the one-sided bounds ``low`` and ``high`` on the true one.
    mix : Report or None
        With ``given``: the comparison of the given columns themselves.
    ignored : list
        The columns that were left out.
    level : float
        The significance level.
    notes : list of str
        How the tables were read, and what they showed of copied rows, time order or overlap.
    searched : Sample
        The rows among which regions are searched for.
    facts : object
        What the verdict is worded from.

    See Also
    --------
    compare : Makes a report.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import compare
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 300, 2))
    >>> report = compare(X, Y + [3, 0], random_state=0)
    >>> report.verdict
    'The samples differ (p <= 0.001), and the difference is large.'
    >>> report.findings["finding"]
    ['x0: higher by about 3, median ... -> ...']
    """

    test: MultiTestAggregator | None
    columns: dict[str, Any]
    rules: dict[str, Any]
    level: float
    notes: list[str]
    searched: Sample
    facts: Facts
    ignored: list[Any] = field(default_factory=list)
    gap: Gap | None = None
    mix: "Report | None" = None
    _charts: Charts
    #: The least p-value that a column, a pair or a rule can have.
    _floor: float
    # What a report of no difference does not print is worked out only if it is read.
    _classifier: Classifier
    _pairs: Callable[[], dict[str, Any]]
    _localize: Callable[[], DiscrepancyLocalizer] | None

    @property
    def pvalue(self) -> float:
        """The p-value of the hypothesis that nothing differs."""
        return self._pvalue.value

    @property
    def zscore(self) -> float:
        """The same as a number of standard deviations."""
        return self._pvalue.zscore

    @property
    def differs(self) -> bool:
        """Whether the p-value is at most the level, or ``schema="report"`` found a change."""
        return self.pvalue <= self.level or bool(self.facts.schema)

    @property
    def effect_size(self) -> float:
        """The Jensen-Shannon divergence in bits: 0 for one distribution, 1 for disjoint ones.

        It is what a classifier achieves on rows that it has not seen, so it is a lower bound.
        """
        return self._classifier.effect.size

    @property
    def effect_interval(self) -> tuple[float, float]:
        """A 95% interval for that lower bound."""
        return self._classifier.effect.interval

    @property
    def auc(self) -> float:
        """The chance that the same classifier ranks a held-out row of Y above one of X."""
        return self._classifier.effect.auc

    @property
    def equivalence(self) -> str | None:
        """One of "equivalent", "different" and "undecided"; None without a ``tolerance``.

        A column that was added, dropped or retyped makes it "different".
        """
        return self.gap and ("different" if self.facts.schema else self.gap.outcome)

    @property
    def findings(self) -> dict[str, Any]:
        """What differs, largest first: ``finding``, ``columns``, ``effect_size``, and its p-value.

        Each is a column, a pair or a rule in words, and ``adjusted_pvalue`` is from that table.
        """
        facts = self.facts
        rate = [facts.rate] if facts.rate and facts.rate.pvalue <= self.level else []
        return finding_table([*facts.schema, *rate, *facts.findings])

    @cached_property
    def pairs(self) -> dict[str, Any]:
        """Up to 1024 pairs of ``columns``, with an ``adjusted_pvalue`` (also under ``pvalue``).

        ``correlation_x`` and ``correlation_y`` are of two ``features`` of them: the columns
        themselves, a category, or being missing. They are NaN for a constant.
        """
        return self._pairs()

    @property
    def differing_columns(self) -> list[Any]:
        """The names of the columns that differ, strongest first."""
        return [row["name"] for row in self._significant(self.columns)]

    @property
    def differing_pairs(self) -> list[tuple[Any, Any]]:
        """The pairs of columns whose correlation differs, strongest first."""
        return [row["columns"] for row in self._significant(self.pairs)]

    @cached_property
    def localizer(self) -> DiscrepancyLocalizer | None:
        """It is fitted on at most 40,000 rows, and takes rows as they are. None with ``given``."""
        return self._localize() if self._localize else None

    @property
    def regions(self) -> dict[str, Any]:
        """The localizer's ``regions_`` if the samples differ, with ``rows`` of the pooled input."""
        if not (self.pvalue <= self.level and self.localizer):
            return {"label": [], "adjusted_pvalue": [], "pvalue": []}
        regions = self.localizer.regions_
        positions = self.searched.input_positions(np.arange(len(self.searched)))
        return regions | {"rows": [positions[rows] for rows in regions["rows"]]}

    @property
    def verdict(self) -> str:
        """The answer in a few sentences, with any column that it does not cover."""
        return " ".join(self._sentences())

    def to_dict(self) -> dict[str, Any]:
        """Return the report as strict JSON types.

        Returns
        -------
        dict
            The figures, and a list of rows for each table. ``lenses`` are the test's members.
        """
        names = "verdict differs pvalue zscore level effect_size effect_interval auc equivalence"
        members = self.test.results_ if self.test else {}
        tables = {name: getattr(self, name) for name in _TABLES}
        tables["lenses"] = {key: value for key, value in members.items() if key != "params"}
        return as_json(
            {name: getattr(self, name) for name in [*names.split(), "ignored", "notes"]}
            | {"pvalue_interval": self._pvalue.interval, "method": self.facts.result.method}
            | {"gap": self.gap and self.gap._asdict(), "mix": self.mix and self.mix.to_dict()}
            | {name: records(table) for name, table in tables.items()}
        )

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """Write the report as one page that needs no other file, and runs no script.

        Parameters
        ----------
        path : str or path, optional
            Where to save it.

        Returns
        -------
        str
            The page.
        """
        return as_page(self._parts(is_html=True), path)

    def plot(self, figure: Any = None) -> Any:
        """Draw the verdict, the first findings, and up to six columns, as the page does.

        Parameters
        ----------
        figure : matplotlib Figure, optional
            Where to draw.

        Returns
        -------
        matplotlib Figure
            The figure. This needs the ``plot`` extra.
        """
        from ._figure import draw_report

        return draw_report(self.verdict, self.findings["finding"], self._charts, figure)

    def __repr__(self) -> str:
        return as_text(self._parts(is_html=False))

    def _repr_html_(self) -> str:
        return as_html(self._parts(is_html=True))

    @property
    def _pvalue(self) -> PValue:
        assert self.facts.result.pvalue is not None
        return self.facts.result.pvalue

    def _sentences(self) -> list[str]:
        facts = self.facts
        if self.pvalue <= self.level:
            answer = _verdict.word_difference(facts, self._classifier.effect, self.level)
        else:
            answer = _verdict.word_no_difference(facts, self.level)
        sentences = [*_verdict.word_schema(facts), answer]
        if self.gap:
            sentences.append(_verdict.word_gap(self.gap, facts))
        if self.mix:
            sentences.append(_verdict.word_mix(self.mix.facts, self.mix.differs))
        return [*sentences, *_verdict.word_uncovered(facts)]

    def _parts(self, is_html: bool) -> list[Part]:
        return lay_out(self, self._sentences(), self._charts, self._floor, is_html)

    def _significant(self, table: dict[str, Any]) -> list[dict[str, Any]]:
        return [row for row in records(table) if row["adjusted_pvalue"] <= self.level]


_TABLES = "findings", "columns", "pairs", "rules", "regions"
