"""Paragraphs and tables, written for a terminal or a browser, and results as JSON."""

import json
import re
import textwrap
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from .._text import aligned, printable
from ._charts import REACH, Chart
from ._shares import percent

_WIDTH = 96


class Table(NamedTuple):
    """A titled table of text, whose last column may be long. Only its first rows are shown."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    most: int = 10

    @property
    def lines(self) -> list[list[str]]:
        """The header and the first rows."""
        rows = self.header, *self.rows[: self.most]
        return [
            [*(printable(cell, 40) for cell in row[:-1]), printable(row[-1], 600)] for row in rows
        ]

    @property
    def remark(self) -> str:
        """How many rows are not shown."""
        return f"and {len(self.rows) - self.most:,} more" if self.rows[self.most :] else ""


class Charts(NamedTuple):
    """Pictures of some columns, which plain text leaves out."""

    title: str
    names: tuple[str, str]
    charts: Sequence[Chart]


#: A paragraph is a string. The first is the headline.
Part = str | Table | Charts


def as_text(parts: Sequence[Part]) -> str:
    """Lay out paragraphs and tables in plain text."""
    blocks = []
    for part in parts:
        if isinstance(part, str):
            blocks.append(_wrapped(printable(part)))
        elif isinstance(part, Table):
            starts = aligned([[*line[:-1], "|"] for line in part.lines], range(len(part.header)))
            lines = map(
                _wrapped, [line[-1] for line in part.lines], (f"  {s[:-1]}" for s in starts)
            )
            blocks.append("\n".join([part.title, *lines, f"  {part.remark}"]).rstrip())
    return "\n\n".join(blocks)


def as_html(parts: Sequence[Part], is_page: bool = False) -> str:
    """Lay out the same as HTML that needs no other file: a whole page, or a notebook's cell."""
    return _TEMPLATES.get_template("page.html").render(parts=parts, is_page=is_page)


def typeset(text: str) -> str:
    """Replace the ASCII forms of our signs, and any control characters."""
    signs = {"<=": 0x2264, ">=": 0x2265, "->": 0x2192}
    return re.sub(r"(?<!\S)(<=|>=|->)(?= )", lambda sign: chr(signs[sign[0]]), printable(text))


def _wrapped(text: str, start: str = "") -> str:
    width, indent = max(_WIDTH, len(start) + 40), " " * len(start)
    lines = textwrap.wrap(text, width - len(start), break_on_hyphens=False)
    return start + f"\n{indent}".join(lines)


_TEMPLATES = Environment(
    loader=PackageLoader(__package__, ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"typeset": typeset, "percent": percent}
_TEMPLATES.globals |= {"reach": REACH}


def as_json(value: Any) -> Any:
    """Return plain lists, dicts, strings and finite numbers; other floats become None."""
    text = json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    return json.loads(text, parse_constant=lambda _: None)


def records(table: dict[str, Any]) -> list[dict[str, Any]]:
    """Turn a dict of columns into a list of rows."""
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def as_page(parts: Sequence[Part], path: str | PathLike[str] | None) -> str:
    """Return a whole page, and save it if there is a path."""
    page = as_html(parts, is_page=True)
    if path is not None:
        Path(path).write_text(page, encoding="utf-8")
    return page
