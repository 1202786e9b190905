"""What a report shows, and in which order."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from .._text import printable
from ..base._summary import describe_sizes
from ._document import Charts, Part, Table, records
from ._verdict import Facts


def lay_out(report: Any, facts: Facts, charts: Charts, floor: float, is_html: bool) -> list[Part]:
    """Return a report's paragraphs, tables and pictures; a page has room for more rows."""

    def pvalue(row: dict[str, Any]) -> str:
        value = row["adjusted_pvalue"]
        return f"{'<= ' if value <= floor * (1 + 1e-9) else ''}{value:.3g}".replace("nan", "-")

    def findings(title: str, table: dict[str, Any]) -> Table:
        rows = [
            (f"{row['effect_size']:#.2g}".replace("nan", "-"), pvalue(row), row["finding"])
            for row in records(table)
        ]
        return Table(title, ("bits", "p", "what changed"), rows, 30 if is_html else 10)

    def counted(title: str, table: dict[str, Any], key: str) -> Table:
        significant = [row for row in records(table) if row["adjusted_pvalue"] <= report.level]
        rows = [(f"{r['n_x']:,}", f"{r['n_y']:,}", pvalue(r), r[key]) for r in significant]
        return Table(title, (*facts.names, "p", "rows where"), rows, 10 if is_html else 3)

    among = f"Regions, among {len(report.searched):,} rows"
    found = sum(finding.bits for finding in facts.findings)
    is_unclear = report.pvalue <= report.level and found <= report.effect_size / 2
    parts = [
        report.verdict,
        " ".join(_summary(report, facts)),
        findings("Findings, largest first", report.findings),
        *([findings("In the given columns", report.mix.findings)] if report.mix else []),
        charts,
        *([counted("Rules", report.rules, "rule")] if is_html else []),
        *([counted(among, report.regions, "description")] if is_html or is_unclear else []),
        _reading(report),
        *report.notes,
    ]
    return [part for part in parts if not isinstance(part, Table) or part.rows]


def _summary(report: Any, facts: Facts) -> Iterator[str]:
    title = describe_sizes(facts.names, *facts.sizes)
    yield f"Compared: {title}, by {facts.result.method}."
    if report.pvalue <= report.level:
        low, high = report.effect_interval
        yield (
            f"Effect size: {report.effect_size:.3f} bits of Jensen-Shannon divergence, from 0 to 1 "
            f"(95% interval {low:.3f} to {high:.3f}); held-out AUC {report.auc:.2f}."
        )
        members = sorted(records(report.test.results_) if report.test else [], key=_by_score)
        if seen := [own["name"] for own in members if own["adjusted_pvalue"] <= report.level]:
            yield f"Seen in: {', '.join(seen)}."
    if report.gap:
        yield f"The widest gap is in {report.gap.rule}."


def _by_score(member: dict[str, Any]) -> float:
    return -member["score"]


def _reading(report: Any) -> str:
    """Say how the columns were read."""
    rows, readings = records(report.columns), []
    for kind, count in Counter(report.columns["kind"]).most_common():
        names = [printable(row["name"], 60) for row in rows if row["kind"] == kind]
        readings.append(f"{kind} ({', '.join(names) if count <= 12 else f'{count} columns'})")
    sentences = [f"Read as: {'; '.join(readings)}."]
    if n_gaps := sum(map(bool, report.columns["n_missing"])):
        sentences.append(f"Missing values, in {n_gaps} of the columns, count as a value.")
    if report.ignored:
        sentences.append(f"Ignored: {', '.join(map(str, report.ignored))}.")
    return " ".join(sentences)
