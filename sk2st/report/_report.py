"""What `compare` found."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._text import printable
from ..aggregate import MultiTestAggregator
from ..base._summary import describe_pvalue
from ..localize import DiscrepancyLocalizer
from ..samples import Sample
from ._document import Table, as_html, as_json, as_text, records
from ._tables import describe_left_out

# For a normal shift these are about 0.1, 0.33 and 0.8 standard deviations.
_SIZES = {0.002: "negligible", 0.02: "small", 0.1: "moderate", np.inf: "large"}


@dataclass(repr=False, eq=False)
class Report:
    """The result of `compare`.

    Attributes
    ----------
    test : MultiTestAggregator
        The fitted test. Its ``results_`` tell which member saw the difference.
    localizer : DiscrepancyLocalizer or None
        Fitted on at most 40,000 rows, and takes rows as they are. None for weighted samples.
    columns : dict of columns
        For each column, strongest first: ``name``, ``position``, the ``kind`` that it was read as,
        ``n_missing``, ``adjusted_pvalue`` (also under ``pvalue``), ``effect_size``, and ``change``.
    pairs : dict of columns
        For up to 1024 pairs: their ``columns``, an ``adjusted_pvalue`` likewise, two
        ``features`` of them (the columns themselves, a category, or being missing), and the
        correlations of those, ``correlation_x`` and ``correlation_y``; NaN for a constant.
    ignored : list
        The columns that were left out.
    level : float
        The significance level.
    notes : list of str
        How the tables were read, and what they showed of copied rows or of time order.
    rules : dict of columns
        As `RuleTest`'s ``rules_``, if the samples differ.
    searched : Sample
        The rows among which regions were searched for.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import compare
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 300, 2))
    >>> report = compare(X, Y + 3, random_state=0)
    >>> report.verdict
    'The samples differ (p = 0.001, Z = 3.1), and the difference is large.'
    >>> sorted(report.to_dict())[:3]
    ['columns', 'differs', 'effect_size']
    """

    test: MultiTestAggregator
    localizer: DiscrepancyLocalizer | None
    columns: dict[str, Any]
    pairs: dict[str, Any]
    ignored: list[Any]
    level: float
    notes: list[str]
    rules: dict[str, Any] = field(kw_only=True)
    searched: Sample = field(kw_only=True)
    _left_out: dict[Any, str] = field(kw_only=True)
    _identifiers: tuple[str, ...] = field(kw_only=True)
    #: With rows taken as independent, and then with any dependence that they showed.
    _pvalues: list[float] = field(kw_only=True)
    _is_serial: bool = field(kw_only=True)

    @property
    def pvalue(self) -> float:
        """The p-value of the hypothesis that nothing differs."""
        return self.test.pvalue_

    @property
    def zscore(self) -> float:
        """The same as a number of standard deviations."""
        return self.test.zscore_

    @property
    def differs(self) -> bool:
        """Whether the p-value is at most the level."""
        return self.pvalue <= self.level

    @property
    def effect_size(self) -> float:
        """The Jensen-Shannon divergence in bits: 0 for one distribution, 1 for disjoint ones.

        It is the larger of two bias-corrected estimates, each of which can only miss part of
        it: that of the most changed column, and the localizer's.
        """
        joint = self.localizer.js_divergence_corrected_ if self.localizer else 0.0
        return float(max(joint, self.columns["effect_size"].max()))

    @property
    def differing_columns(self) -> list[Any]:
        """The names of the columns that differ, strongest first."""
        return [row["name"] for row in self._significant(self.columns)]

    @property
    def differing_pairs(self) -> list[tuple[Any, Any]]:
        """The pairs of columns whose correlation differs, strongest first."""
        return [row["columns"] for row in self._significant(self.pairs)]

    @property
    def regions(self) -> dict[str, Any]:
        """The localizer's ``regions_`` if the samples differ, with ``rows`` of the pooled input."""
        if not (self.localizer and self.differs):
            return {"label": [], "adjusted_pvalue": [], "pvalue": []}
        regions = self.localizer.regions_
        positions, kept = np.sort(self.searched.order), self.searched.reading.kept
        positions = positions if kept is None else kept[positions]
        return regions | {"rows": [positions[rows] for rows in regions["rows"]]}

    @property
    def verdict(self) -> str:
        """The answer in a sentence, with any column that it does not cover."""
        sentences = [self._answer()]
        if self._left_out:
            sentences.append(f"Not compared: {describe_left_out(self._left_out)}.")
        return " ".join([*sentences, *self._identifiers])

    def to_dict(self) -> dict[str, Any]:
        """Return the report as strict JSON types.

        Returns
        -------
        dict
            The figures, and a list of rows for each of lenses, columns, pairs, rules and regions.
        """
        lenses = {key: value for key, value in self.test.results_.items() if key != "params"}
        names = "verdict", "differs", "pvalue", "zscore", "level", "effect_size", "ignored", "notes"
        tables = {
            "lenses": lenses,
            "columns": self.columns,
            "pairs": self.pairs,
            "rules": self.rules,
            "regions": self.regions,
        }
        return as_json(
            {name: getattr(self, name) for name in names}
            | {"pvalue_interval": self.test.pvalue_interval_, "method": self.test.result_.method}
            | {name: records(table) for name, table in tables.items()}
        )

    def plot(self, figure: Any = None) -> Any:
        """Draw the lenses, the columns, the most changed one, and a map of the discrepancy.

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

        return draw_report(self, figure)

    def __repr__(self) -> str:
        return as_text(self._document())

    def _repr_html_(self) -> str:
        return as_html(self._document())

    def _answer(self) -> str:
        figures = f"p = {self.pvalue:.3g}, Z = {self.zscore:.1f}"
        if self.differs:
            size = next(word for limit, word in _SIZES.items() if self.effect_size < limit)
            return f"The samples differ ({figures}), and the difference is {size}."
        if min(self._pvalues) <= self.level:
            independent, dependent = (f"p = {pvalue:.3g}" for pvalue in self._pvalues)
            if self._is_serial:
                return (
                    "No verdict: it depends on whether the order of the rows is time. If it is, "
                    f"{dependent} from blocks of rows; if it is not, {independent}."
                )
            return (
                f"No difference was found with repeated rows taken as copies ({dependent}). If "
                f"they are separate observations, {independent}."
            )
        if self.test.min_pvalue_ > self.level and len(self._pvalues) == 1:
            return f"No verdict ({figures}): this design cannot reach p = {self.level:g}."
        return f"No difference was found ({figures})."

    def _significant(self, table: dict[str, Any]) -> list[dict[str, Any]]:
        return [row for row in records(table) if row["adjusted_pvalue"] <= self.level]

    def _document(self) -> list[str | Table]:
        test = self.test
        first, *limits = describe_pvalue(test.result_)
        title = test.result_.title
        facts = [f"{title[0].upper()}{title[1:]}: {first}.", *limits]
        size = (
            f"Effect size: {self.effect_size:.3f} bits of Jensen-Shannon divergence, from 0 to 1."
        )
        lenses = sorted(records(test.results_), key=lambda lens: -lens["score"])
        seen = [lens["name"] for lens in lenses if lens["adjusted_pvalue"] <= self.level]
        if seen and self.differs:
            size += f" Seen in: {', '.join(seen)}."
        tables = [table for table in self._tables() if table.rows]
        return [self.verdict, " ".join(facts), size, *tables, self._reading(), *self.notes]

    def _tables(self) -> list[Table]:
        columns = [
            (str(row["name"]), f"{row['pvalue']:.3g}", f"{row['effect_size']:.3f}", row["change"])
            for row in self._significant(self.columns)
        ]
        pairs = [
            (
                " and ".join(row["features"]),
                f"{row['pvalue']:.3g}",
                f"{row['correlation_x']:.2f} -> {row['correlation_y']:.2f}".replace("nan", "none"),
            )
            for row in self._significant(self.pairs)
        ]
        names = self.searched.names
        regions = [
            (
                names[int(row["direction"] > 0)],
                f"{row['n_x']:,} : {row['n_y']:,}",
                f"{row['pvalue']:.3g}",
                row["description"],
            )
            for row in records(self.regions)
        ]
        rules = [
            (f"{row['n_x']:,} : {row['n_y']:,}", f"{row['adjusted_pvalue']:.3g}", row["rule"])
            for row in self._significant(self.rules)
        ]
        among = f", among {len(self.searched):,} rows"
        return [
            Table("Columns that differ", ("column", "adjusted p", "effect", "change"), columns),
            Table("Pairs that differ", ("columns", "adjusted p", "correlation"), pairs, 5),
            Table("Rules that differ", (" : ".join(names), "adjusted p", "rule"), rules, 5),
            Table(
                f"Regions{among}", ("excess", " : ".join(names), "p", "set apart by"), regions, 5
            ),
        ]

    def _reading(self) -> str:
        """Say how the columns were read."""
        rows, kinds = records(self.columns), Counter(self.columns["kind"])
        readings = []
        for kind, count in kinds.most_common():
            names = [printable(row["name"], 60) for row in rows if row["kind"] == kind]
            readings.append(f"{kind} ({', '.join(names) if count <= 12 else f'{count} columns'})")
        sentences = [f"Read as: {'; '.join(readings)}."]
        if n_gaps := np.count_nonzero(self.columns["n_missing"]):
            sentences.append(f"Missing values, in {n_gaps} of the columns, count as a value.")
        if self.ignored:
            sentences.append(f"Ignored: {', '.join(map(str, self.ignored))}.")
        return " ".join(sentences)
