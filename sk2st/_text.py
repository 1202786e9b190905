"""Users' text made fit to stand inside our own, and tables of text."""

from collections.abc import Container, Iterable, Sequence
from typing import Any


def printable(text: Any, most: int | None = None) -> str:
    """Return text on one line, without control characters, cut to ``most`` characters."""
    text = str(text)
    if most is not None and len(text) > most:
        text = f"{text[: most - 3]}..."
    return "".join(character if character.isprintable() else " " for character in text)


def quoted(value: Any) -> str:
    """Show a name or a cell so that its spaces, and whether it is text, can be seen."""
    return printable(repr(str(value)) if isinstance(value, str) else value, 60)


def level_name(level: str) -> str:
    """Show a category, in quotes if it would otherwise look like another or like nothing."""
    if not level:
        return "empty text"
    is_plain = level == printable(level, 60).strip() and level != "missing"
    return level if is_plain else quoted(level)


def listed(values: Sequence[Any], most: int = 4) -> str:
    """Quote the first few values, and count the rest."""
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + rest


def aligned(rows: Iterable[Sequence[Any]], left: Container[int] = (0,)) -> list[str]:
    """Lay out a table as lines, with the columns in ``left`` flush left and the rest right."""
    columns = []
    for j, cells in enumerate(zip(*rows, strict=True)):
        pad, texts = str.ljust if j in left else str.rjust, [*map(str, cells)]
        width = max(map(len, texts))
        columns.append([pad(text, width) for text in texts])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def as_lines(lines: Sequence[str]) -> str:
    """Join the lines of a summary, in which names may hold anything."""
    return "\n".join(map(printable, lines))
