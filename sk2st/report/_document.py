"""Paragraphs and tables, written for a terminal or a notebook, and results as JSON."""

import json
import textwrap
from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

from .._text import aligned, printable

_CELL = 'style="text-align:left;padding:0.15em 1.2em 0.15em 0"'


class Table(NamedTuple):
    """A titled table of text. Only its first rows are shown."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    most: int = 10

    def shown(self) -> tuple[list[list[str]], str]:
        """Return the header with the first rows, and a remark on the rest."""
        lines = [
            [printable(cell, 70) for cell in row] for row in (self.header, *self.rows[: self.most])
        ]
        left = len(self.rows) - self.most
        return lines, f"and {left} more" if left > 0 else ""


def as_text(parts: Sequence[str | Table]) -> str:
    """Lay out paragraphs and tables in plain text."""
    blocks = []
    for part in parts:
        if isinstance(part, str):
            blocks.append(textwrap.fill(printable(part), 96, break_on_hyphens=False))
            continue
        lines, remark = part.shown()
        body = textwrap.indent("\n".join([*aligned(lines, range(len(part.header))), remark]), "  ")
        blocks.append(f"{part.title}\n{body.rstrip()}")
    return "\n\n".join(blocks)


def as_html(parts: Sequence[str | Table]) -> str:
    """Lay out paragraphs and tables in HTML, with all their text escaped; the first is bold."""
    blocks: list[str] = []
    for part in parts:
        if isinstance(part, str):
            blocks.append(f"<p>{escape(part)}</p>" if blocks else f"<p><b>{escape(part)}</b></p>")
            continue
        lines, remark = part.shown()
        rows = "".join(
            "<tr>" + "".join(f"<{tag} {_CELL}>{escape(cell)}</{tag}>" for cell in line) + "</tr>"
            for line, tag in zip(lines, ["th"] + ["td"] * len(lines), strict=False)
        )
        title = f'<p style="margin-bottom:0.2em"><b>{escape(part.title)}</b></p>'
        blocks.append(f"{title}<table>{rows}</table>{remark}")
    # The two classes keep notebooks from reading dollar signs in names as formulas.
    classes = "tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}" style="max-width:60em">{"".join(blocks)}</div>'


def as_json(value: Any) -> Any:
    """Return plain lists, dicts, strings and finite numbers; other floats become None."""
    text = json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    return json.loads(text, parse_constant=lambda _: None)


def records(table: dict[str, Any]) -> list[dict[str, Any]]:
    """Turn a dict of columns into a list of rows."""
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
