"""What a report shows, and in which order."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from .._text import printable
from ..base._summary import describe_sizes
from ._document import Charts, Part, Table, records
from ._verdict import Facts


def lay_out(
    report: Any, sentences: list[str], charts: Charts, floor: float, is_html: bool
) -> list[Part]:
    """Return a report's paragraphs, tables and pictures; a page has room for more rows."""
    facts = report.facts

    def pvalue(row: dict[str, Any]) -> str:
        value = row["adjusted_pvalue"]
        bound = "<= " if abs(value - floor) < 1e-9 * floor else ""
        return f"{bound}{value:.3g}".replace("nan", "-")

    def findings(title: str, table: dict[str, Any]) -> Table:
        rows = [(_bits(row["effect_size"]), pvalue(row), row["finding"]) for row in records(table)]
        return Table(title, ("bits", "p", "what changed"), rows, 30 if is_html else 10)

    def counted(title: str, table: dict[str, Any], key: str) -> Table:
        significant = [row for row in records(table) if row["adjusted_pvalue"] <= report.level]
        counts = dict(zip(("n_x", "n_y"), facts.names, strict=True))
        if "expected" in table and (facts.is_weighted or facts.rate):
            counts = {"expected": "expected", "observed": "observed"}
        rows = [
            (*(f"{round(r[k], 1):,.10g}" for k in counts), pvalue(r), r[key]) for r in significant
        ]
        return Table(title, (*counts.values(), "p", "rows where"), rows, 10 if is_html else 3)

    first, *rest = sentences
    among = f"Regions, among {len(report.searched):,} rows"
    found = sum(finding.bits for finding in facts.findings)
    is_unclear = report.pvalue <= report.level and found <= report.effect_size / 2
    if facts.is_weighted or facts.rate:
        # Expected counts stand only in the regions, and a change of rate alone is everywhere.
        is_unclear = bool(facts.findings) or not facts.rate
    parts = [
        *(filter(None, [first, " ".join(rest)]) if is_html else [report.verdict]),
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
    what = "shapes and sizes" if facts.rate else "shapes"
    yield f"Compared the {what} of {title}, by {facts.result.method}."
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


def _bits(size: float) -> str:
    digits = 2 if size >= 0.1 else 3 if size >= 0.01 else 4
    return f"{size:.{digits}f}".replace("nan", "-")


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
