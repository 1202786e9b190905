"""Text that spells numbers or dates: read in the plain and ISO forms, and refused in others."""

import datetime
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from .._text import quoted
from .._types import Array
from ._columns import Column, read_levels

#: What exports write for a missing value, without case or spaces.
MISSING_MARKS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "?", "-", "."}
)

_DIGITS = r"(\d{1,3}([.,'\u2019\s]\d{2,3})+|\d+)([.,]\d+)?([eE][-+]?\d+)?"
_CURRENCY = r"[A-Z]{1,2}\$|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD"
# One capital after a number is more often a code, such as a seat, than a unit.
_UNIT = r"\s*[^\w\s]{1,2}[CF]?|\s+[^\W\d]{1,8}(/\w{1,3})?[.23]?|[^\W\d]{2,4}|[a-zKM]"
_FORMATTED_NUMBER = re.compile(rf"([^\w\s#]\s?){{0,3}}(({_CURRENCY})\s?)?{_DIGITS}({_UNIT})?")
_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])[^\W\d]*\.?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\s?\d\d?[-/.]\s?(19|20)\d\d|\d\d?[-/]\d\d?[-/]\d\d"
    rf"|\d\d\.\d\d\.\d\d|\d\d?(st|nd|rd|th|\.)?[-\s]?{_MONTH}[-,\s]*\d{{2,4}}"
    rf"|{_MONTH}[-\s]\d\d?(st|nd|rd|th)?[-,\s]+\d{{4}}|\d{{4}}\w\d\d?\w\d\d?\u65e5"
)
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)?\s?[-+:\w]{0,8}"
# The first group takes the name of a weekday.
_FORMATTED_DATE = re.compile(rf"([a-z]{{3,9}},?\s)?(?:{_DAY})(?:[T,\s]+{_TIME})?", re.IGNORECASE)
_FORMATTED_TIME = re.compile(rf"(-?\d+ days?,? )?{_TIME}")

_ADVICE = {
    "number": "pandas.read_csv(..., decimal=, thousands=), or pandas.to_numeric after taking "
    "off any symbols",
    "date": "pandas.to_datetime(column, format=...)",
    "duration": "pandas.to_timedelta",
}
# Text is read as numbers or dates if this share of its distinct values spell them.
_NEARLY_ALL = 0.9


def is_varied(column: Column) -> bool:
    """Tell whether text has too many values, or too many that occur once, to be categories."""
    counts = np.bincount(column.codes[column.codes >= 0])
    return len(column.levels) > 32 or int((counts == 1).sum()) >= 10


def parse_text(column: Column) -> Column:
    """Return text as the numbers or dates that it spells, or else as it is."""
    if column.kind != "text":
        return column
    some = column.levels[:: len(column.levels) // 500 + 1]
    some = [level.strip() for level in some if not is_missing_mark(level)]
    if not some:
        return column
    varied = is_varied(column)
    for kind, (parse, pattern) in _READERS.items():
        if varied or kind == "date" or _has_two_formats(some):
            spelled = [parse(level) is not None or _fits(pattern, level) for level in some]
            if np.mean(spelled) >= _NEARLY_ALL:
                return parse_as(column, kind)
        # Among a few categories, "1.1" and "1.10" are two, and one word makes labels of all.
        elif len(set(map(parse, some)) - {None}) == len(some):
            return parse_as(column, kind)
    return column


def parse_as(column: Column, kind: str) -> Column:
    """Read text as numbers, dates or durations. Words among them stay, as categories."""
    parse, pattern = _READERS[kind]
    parsed = [parse(level.strip()) for level in column.levels]
    is_value = np.array([value is not None for value in parsed], bool)
    is_word = ~is_value & ~np.array([*map(is_missing_mark, column.levels)], bool)
    words = list(compress(column.levels, is_word))
    for word in words:
        if _fits(pattern, word):
            raise ValueError(
                f"Column {quoted(column.name)} holds {kind}s as text in a format that would have "
                f"to be guessed, such as {quoted(word)}. Convert it with {_ADVICE[kind]}. If they "
                'are only labels, declare that with astype("category").'
            )
    values = [value for value in parsed if value is not None]
    read = read_levels(column.name, _among(is_value, column.codes), values)
    assert read is not None
    return replace(read, codes=_among(is_word, column.codes), levels=words) if words else read


def is_missing_mark(text: str) -> bool:
    """Tell whether text is one of the usual ways to write a missing value."""
    return text.strip().lower() in MISSING_MARKS


def as_number(text: str) -> int | float | None:
    """Return the number that plain digits spell, or None."""
    try:
        number = float(text)
    except ValueError:
        return None
    if "_" in text or number != number:
        return None
    return int(text) if text.lstrip("+-").isdecimal() and abs(number) < 2**63 else number


def as_date(text: str) -> datetime.datetime | None:
    """Return the moment that ISO 8601 text spells, or None."""
    # A month stands for its first day, if its year is not that of a serial number.
    day = f"{text}-01" if len(text) == 7 and text.startswith(("19", "20")) else text
    try:
        return datetime.datetime.fromisoformat(day) if text[4:5] == "-" else None
    except ValueError:
        return None


def _fits(pattern: re.Pattern[str], text: str) -> bool:
    """Tell whether the whole of a short text has some pattern."""
    return len(text) < 60 and pattern.fullmatch(text.strip()) is not None


def _has_two_formats(levels: list[str]) -> bool:
    """Tell whether most of some levels have the digits of another, as "1,50" has those of "1.5"."""
    digits = [re.sub(r"[.,]0+\b|(?<=[.,]\d)0\b|\D", "", level) for level in levels]
    return len(set(digits)) <= 0.75 * len(digits) and None in map(as_number, levels)


def _as_time(text: str) -> datetime.time | None:
    try:
        return datetime.time.fromisoformat(text) if text[2:6:3] == "::" else None
    except ValueError:
        return None


def _among(chosen: Array, codes: Array) -> Array:
    """Renumber codes among the chosen levels, with -1 for the rest."""
    return np.append(np.where(chosen, np.cumsum(chosen) - 1, -1), -1)[codes]


_READERS: dict[str, tuple[Callable[[str], Any], re.Pattern[str]]] = {
    "date": (as_date, _FORMATTED_DATE),
    "number": (as_number, _FORMATTED_NUMBER),
    "duration": (_as_time, _FORMATTED_TIME),
}
