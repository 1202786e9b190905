"""One value that the two samples spell differently."""

import unicodedata
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np

from .._text import quoted
from .._types import Array
from ._columns import spell
from ._parsing import MISSING_MARKS, as_date, as_number


def meaning(level: Any) -> Hashable:
    """Return what is left of a value without its case, its spacing and its type."""
    if level is None:
        return None
    text = " ".join(unicodedata.normalize("NFKC", spell(level)).casefold().split())
    if text in MISSING_MARKS:
        return None
    if text[0] in "0123456789+-.":
        if (number := as_number(text)) is not None:
            return number if isinstance(number, int) else float(f"{number:.14g}")
        return as_date(text.upper()) or text
    return text


def merge_spellings(
    name: Any, codes: Array, levels: list[Any], labels: Array
) -> tuple[Array | None, list[str]]:
    """Return cells in which Y spells each value as X does, or None if it does; and notes.

    Two spellings are one value only if no sample holds both: "NA" can be Namibia.
    """
    # Code -1 takes the last place.
    levels = [*levels, None]
    held = np.zeros((len(levels), 2), bool)
    held[codes, labels] = True
    if (held[:, 0] == held[:, 1]).all():
        return None, []
    alike = defaultdict(list)
    for code in np.flatnonzero(held.any(axis=1)).tolist():
        alike[meaning(levels[code])].append(code)
    target, merged, apart = np.append(np.arange(len(levels) - 1), -1), [], []
    for group in alike.values():
        if len(group) > 1 and not held[group].all():
            x, y = ([code for code in group if held[code, side]] for side in (0, 1))
            if len(x) == len(y) == 1:
                # What is missing in either sample is missing in both.
                target[group] = -1 if target[y[0]] < 0 else target[x[0]]
                merged.append(f"{_shown(levels[y[0]])} for {_shown(levels[x[0]])}")
            else:
                apart.append(" and ".join(_shown(levels[code]) for code in group[:3]))
    notes = []
    if merged:
        _respell_the_rest(levels, held, target)
        notes.append(f"In {quoted(name)}, Y writes {_some(merged)}. They count as one value.")
    if apart:
        notes.append(
            f"{quoted(name)} holds the spellings {_some(apart)}. They count as different "
            "values, since one sample has both."
        )
    return np.array(levels, dtype=object)[target[codes]] if merged else None, notes


def _respell_the_rest(levels: list[Any], held: Array, target: Array) -> None:
    """Write Y's new values in X's case and spacing, if one rule does that for the shared ones."""
    pairs = [
        (levels[c], levels[t])
        for c, t in enumerate(target[:-1].tolist())
        if t >= 0 and held[c, 1] and held[t, 0]
    ]
    new = [c for c in np.flatnonzero(~held[:-1, 0]).tolist() if target[c] == c]
    if all(isinstance(level, str) for level in levels[:-1]):
        for case in str, str.upper, str.lower, str.title:
            respelled = {case(levels[code].strip()): code for code in new}
            if len(respelled) == len(new) and all(case(y.strip()) == x for y, x in pairs):
                for level, code in respelled.items():
                    levels[code] = level
                return


def _shown(level: Any) -> str:
    return "a missing value" if level is None else quoted(level)


def _some(examples: list[str]) -> str:
    rest = f", and {len(examples) - 3:,} more like these" if len(examples) > 3 else ""
    return ", ".join(examples[:3]) + rest
