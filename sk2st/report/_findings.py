"""One list of what differs: columns, pairs and rules, by their part in the divergence."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._text import listed, printable
from .._types import Array
from ..rules._narrowing import narrow_down
from ..rules._relations import relations
from ..rules._variables import Variable, column_variables
from ..samples import Sample
from ._changes import Change
from ._document import records
from ._shares import Weighing, arrow, bits_of, bits_told

# Rows are sought for this many findings, in this many variables.
_MOST_LOCATED, _MOST_VARIABLES = 5, 256
# A rule sharpens a wider finding if it has this many times its bits, and echoes it if it has
# fewer than its bits over this.
_SHARPER, _ECHO = 1.25, 2
# An excess is concentrated if it is at most this share of its sample, and this many times too many.
_FEW, _MANY_TIMES = 0.1, 2


@dataclass(frozen=True)
class Finding:
    """One thing that differs."""

    text: str
    columns: tuple[Any, ...]
    bits: float
    pvalue: float
    #: If it speaks of some rows: the two samples' shares of those, and which they are.
    shares: Array | None = None
    subject: str = ""
    #: Whether it says in which part of the table it lies.
    is_located: bool = False

    @property
    def is_concentrated(self) -> bool:
        """Whether it is a few rows, of which one sample has several times the other's share."""
        return (
            self.shares is not None and _MANY_TIMES * self.shares.min() < self.shares.max() < _FEW
        )


def column_findings(
    sample: Sample, weighing: Weighing, columns: dict[str, Any], changes: list[list[Change]]
) -> Iterator[Finding]:
    """Yield one for each column that has changes, with the part of the table that they lie in."""
    # A column that changed too, or that predicts this one, would only restate the change.
    variables = sample.rows.shared(column_variables)[:_MOST_VARIABLES]
    variables = [own for own in variables if not changes[own.part.source]]
    for rank, row in enumerate(row for row in records(columns) if changes[row["position"]]):
        (first, *others), name, where = changes[row["position"]], printable(row["name"]), ""
        shares = None if first.rows is None else weighing.sums(first.rows)
        if shares is not None and shares.argmax() and rank < _MOST_LOCATED:
            fits = (
                own for own in sample.rows.shared(relations) if own.part.source == row["position"]
            )
            related = {part.source for own in fits for part in own.others if not part.levels}
            around = [own for own in variables if own.part.source not in related]
            where = _where(around, weighing, np.flatnonzero(first.rows))
        text = "; ".join([f"{name}: {first.text}{where}", *(own.text for own in others)])
        subject = f"{name}: {first.text.rpartition(': ')[0]}"
        figures = row["effect_size"], row["pvalue"]
        yield Finding(text, (row["name"],), *figures, shares, subject, bool(where))


def pair_findings(pairs: Sequence[dict[str, Any]]) -> Iterator[Finding]:
    """Yield one for each pair."""
    for row in pairs:
        both = np.round([row["correlation_x"], row["correlation_y"]], 2) + 0
        bits = float(bits_told(np.nan_to_num(both[1] - both[0]) ** 2 / 4))
        change = " -> ".join(f"{own:.2f}".replace("nan", "none") for own in both)
        text = f"{printable(' and '.join(row['features']))}: correlation {change}"
        yield Finding(text, row["columns"], bits, row["pvalue"])


def hub_findings(pairs: Sequence[dict[str, Any]], differing: list[Any]) -> Iterator[Finding]:
    """Yield the column that most of the changed pairs have in common, as a shuffled one would."""
    pairs = [row for row in pairs if not set(row["columns"]) & set(differing)]
    for name, count in Counter(name for row in pairs for name in row["columns"]).most_common(1):
        if count >= max(3, 0.75 * len(pairs)):
            own = [row for row in pairs if name in row["columns"]]
            others = [other for row in own for other in row["columns"] if other != name]
            text = f"{printable(name)}: its relation to {listed(others)} changed"
            yield Finding(text, (name,), 0, own[0]["pvalue"])


def rule_findings(
    sample: Sample, weighing: Weighing, rules: Iterable[dict[str, Any]]
) -> Iterator[Finding]:
    """Yield one for each rule, with its shares."""
    kept = sample.reading.kept
    positions = sample.order if kept is None else kept[sample.order]
    for row in rules:
        shares = weighing.sums(np.isin(positions, row["rows"], kind="table"))
        text, bits = f"{row['rule']}: {arrow(shares)}", float(bits_of(shares))
        yield Finding(text, row["columns"], bits, row["adjusted_pvalue"], shares, row["rule"])


def rate_finding(observed: int, expected: float, pvalue: float) -> Finding:
    """Return that of the number of rows, which has no part in the divergence of the shapes."""
    return Finding(f"{observed:,} rows where {expected:,.6g} are expected", (), np.nan, pvalue)


def merge_findings(wide: Iterable[Finding], *narrower: Iterable[Finding]) -> list[Finding]:
    """Order findings by their bits, and tell each cause once.

    A change in one column also breaks its relations with others. So a finding that covers the
    columns of a wider one is told as part of that, or dropped if it adds little.
    """
    found, sharpened = list(wide), set()
    for findings in narrower:
        n_hosts = len(found)
        for new in sorted(findings, key=lambda own: -own.bits):
            hosts = [k for k in range(n_hosts) if set(found[k].columns) <= set(new.columns)]
            k = max(hosts, key=lambda k: found[k].bits, default=None)
            if k is None:
                found.append(new)
            # Rows say more than a correlation does.
            elif len(new.columns) == 1 or (new.shares is None and found[k].shares is not None):
                continue
            elif new.bits > _SHARPER * found[k].bits and k not in sharpened:
                text = found[k].text + (
                    "" if found[k].is_located else f". Most clearly, {new.text}"
                )
                found[k] = replace(new, text=text, columns=found[k].columns, pvalue=found[k].pvalue)
                sharpened.add(k)
            elif new.bits > _ECHO * min(found[j].bits for j in hosts) and k not in sharpened:
                found.append(new)
    return sorted(found, key=lambda own: -own.bits)


def finding_table(findings: Sequence[Finding]) -> dict[str, Any]:
    """Return findings as a dict of columns."""
    return {
        "finding": [own.text for own in findings],
        "columns": [own.columns for own in findings],
        "effect_size": np.array([own.bits for own in findings]),
        "adjusted_pvalue": np.array([own.pvalue for own in findings]),
    }


def _where(variables: list[Variable], weighing: Weighing, rows: Array) -> str:
    amounts = np.where(weighing.labels[rows], 1, -1) * weighing.masses[rows]
    conditions = narrow_down(variables, rows, amounts, 2) if amounts.sum() else []
    return f", mostly where {' and '.join(map(str, conditions))}" if conditions else ""
