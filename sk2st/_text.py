"""Users' text, made fit to stand inside our own."""

from collections.abc import Sequence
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


def listed(values: Sequence[Any], most: int = 4) -> str:
    """Quote the first few values, and count the rest."""
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + rest


def as_lines(lines: Sequence[str]) -> str:
    """Join the lines of a summary, in which names may hold anything."""
    return "\n".join(map(printable, lines))
