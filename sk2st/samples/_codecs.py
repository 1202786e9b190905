"""How one typed column becomes numbers on a common scale."""

import re
import string
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from .._text import quoted
from .._types import Array
from ._columns import Column, spell_numbers
from ._parsing import parse_as
from ._spelling import meaning

_N_WORD_GROUPS = 32
_CHARACTERS = {
    "small letters": string.ascii_lowercase.encode(),
    "capitals": string.ascii_uppercase.encode(),
    "digits": string.digits.encode(),
    "spaces": string.whitespace.encode(),
    "punctuation": string.punctuation.encode(),
    "other characters": bytes(range(128, 256)),
}
_WORD = re.compile(r"\w+")
_SERIAL = re.compile(r"(?<![0-9a-f])[a-f]*[0-9][0-9a-f]*", re.IGNORECASE)


class Codec(Protocol):
    """What was learned from a column, and its encoding."""

    #: What each output is of the column: "" for itself, "=mu" for a category, "missing", ...
    parts: list[str]

    def encode(self, column: Column, out: Array) -> None:
        """Fill ``out``, of shape (parts, rows)."""


class Scale:
    """A centre, a bound past which values are squeezed, and a unit."""

    def __init__(self, values: Array) -> None:
        ordered = np.sort(values)[: len(values) - np.isnan(values).sum()]
        finite = ordered[np.isfinite(ordered)]
        self.centre = finite[len(finite) // 2] if len(finite) else 0.0
        deviations = np.abs(finite[finite != self.centre] - self.centre)
        self.bound, self.unit = 1.0, 1.0
        if len(deviations):
            # About seven standard deviations, if the column is normal.
            rank = int(0.9 * (len(deviations) - 1))
            self.bound = 4.3 * np.partition(deviations, rank)[rank]
            self.unit = _mean_gap(self._squeezed(ordered))

    def __call__(self, values: Array) -> Array:
        """Return scaled values, with the missing ones at the centre."""
        return np.where(np.isnan(values), 0, self._squeezed(values) / self.unit)

    def _squeezed(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            values = (values - self.centre) / self.bound
        far = np.flatnonzero(np.abs(values) > 1)
        values[far] = 2 * np.sign(values[far]) - 1 / values[far]
        return values


class Numbers:
    """A scale for a column of numbers, or for each component of its vectors."""

    def __init__(self, column: Column) -> None:
        self.kind, self.origin = column.kind, column.origin
        self.scales = [*map(Scale, _components(column))]
        self.parts = [f"[{k}]" for k in range(len(self.scales))] if self.kind == "vector" else [""]
        if np.isnan(column.values).any():
            self.parts.append("missing")

    def parsed(self, column: Column) -> Column:
        """Read new text as the column was read in fit."""
        kind = self.kind if self.kind in ("date", "duration") else "number"
        return parse_as(column, kind) if column.values is None else column

    def encode(self, column: Column, out: Array) -> None:
        """Write the scaled values, and which are missing."""
        components = _components(column)
        if len(components) != len(self.scales):
            raise ValueError(
                f"Column {quoted(column.name)} held vectors of length {len(self.scales)} in fit, "
                f"and now of length {len(components)}. Pass vectors of one length."
            )
        for scale, values, row in zip(self.scales, components, out, strict=False):
            row[:] = scale(values + (column.origin - self.origin))
        if len(out) > len(self.scales):
            out[-1] = np.isnan(components).any(axis=0)


class Categories:
    """The values that get an indicator, and a rank for all if there are too many."""

    def __init__(self, column: Column, max_categories: int) -> None:
        counts = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)
        if column.values is not None:
            # Among numbers, the rows without a word are no category.
            counts[0] = 0
        levels = [None, *column.levels]
        repeated = sorted(np.flatnonzero(counts > 1).tolist(), key=lambda code: str(levels[code]))
        frequent = sorted(repeated, key=lambda code: -counts[code])[:max_categories]
        self.slots = {levels[code]: slot for slot, code in enumerate(frequent)}
        self.parts = ["missing" if level is None else f"={level}" for level in self.slots]
        self.parts.append("=other")
        self.ranks = {}
        if len(repeated) > len(frequent):
            self.ranks = {levels[code]: 3 * k / len(repeated) for k, code in enumerate(repeated)}
            self.parts.append("alphabetical")
        self.seen = frozenset(levels[code] for code in np.flatnonzero(counts))
        self.spellings = {meaning(level): level for level in self.slots if meaning(level)}

    def encode(self, column: Column, out: Array) -> None:
        """Write the indicators, and the rank."""
        column = spell_numbers(column)
        levels = [
            level if level in self.seen else self.spellings.get(meaning(level), level)
            for level in (*column.levels, None)
        ]
        slots = np.array([self.slots.get(level, len(self.slots)) for level in levels])
        out[:] = 0
        # Two different categories are then 1 apart, as two unequal numbers are.
        out[slots[column.codes], np.arange(out.shape[1])] = 0.5**0.5
        if self.ranks:
            out[-1] = np.array([self.ranks.get(level, 1.5) for level in levels])[column.codes]


class Words(Categories):
    """The same for the few words in a column of numbers, such as "pending" or "<5"."""

    def encode(self, column: Column, out: Array) -> None:
        """Write the indicators of the words alone."""
        if column.codes is None:
            column = replace(column, codes=np.full(out.shape[1], -1))
        super().encode(column, out)
        out[:, column.codes < 0] = 0


class Text:
    """The length, the kinds of character and the hashed words of values that hardly repeat.

    Of an identifier only the pattern counts, since its serial number differs in any two batches.
    """

    def __init__(self, column: Column) -> None:
        some = [level.strip() for level in column.levels[:: len(column.levels) // 1000 + 1]]
        patterns = {_SERIAL.sub("0", level) for level in some}
        self.is_identifier = len(patterns) == 1 or np.mean([" " in s for s in some]) < 0.5
        texts = self._texts(column)
        counts = Counter(word for text in texts for word in set(_WORD.findall(text.lower())))
        # A word that occurs once, or everywhere, would add noise alone.
        self.hashes = {
            word: zlib.crc32(word.encode(errors="replace"))
            for word, count in counts.items()
            if 1 < count < len(texts)
        }
        features = self._features(texts)
        self.varying = np.flatnonzero(np.ptp(features, axis=1))
        self.scales = [Scale(row[column.codes]) for row in _with_missing(features[self.varying])]
        names = ["length", *_CHARACTERS, *(f"words {k}" for k in range(_N_WORD_GROUPS))]
        self.parts = [names[index] for index in self.varying]

    def encode(self, column: Column, out: Array) -> None:
        """Write the features, which together count as one column in a distance."""
        column = spell_numbers(column)
        features = _with_missing(self._features(self._texts(column))[self.varying])
        for scale, values, row in zip(self.scales, features, out, strict=True):
            row[:] = scale(values)[column.codes] / len(self.scales) ** 0.5

    def _texts(self, column: Column) -> Sequence[str]:
        texts = [level.strip() for level in column.levels]
        return [_SERIAL.sub("0", text) for text in texts] if self.is_identifier else texts

    def _features(self, texts: Sequence[str]) -> Array:
        features = np.zeros((len(texts), 1 + len(_CHARACTERS) + _N_WORD_GROUPS))
        known: dict[str, int] = {}
        for index, (text, row) in enumerate(zip(texts, features, strict=True)):
            if known.setdefault(text, index) < index:
                row[:] = features[known[text]]
                continue
            data = text.encode(errors="replace")
            row[0] = np.log1p(len(text))
            for k, characters in enumerate(_CHARACTERS.values(), 1):
                row[k] = 1 - len(data.translate(None, characters)) / max(len(data), 1)
            for word in self.hashes.keys() & _WORD.findall(text.lower()):
                sign, group = divmod(self.hashes[word] % (2 * _N_WORD_GROUPS), _N_WORD_GROUPS)
                row[-1 - group] += 2 * sign - 1
        return features.T


def _components(column: Column) -> Array:
    return column.values.reshape(len(column.values), -1).T


def _with_missing(by_level: Array) -> Array:
    """Add a last place, which the code of a missing value picks."""
    return np.pad(by_level, [(0, 0), (0, 1)], constant_values=np.nan)


def _mean_gap(ordered: Array) -> float:
    """Return the mean distance between two unequal values, from their sorted list."""
    n, gaps = len(ordered), np.diff(ordered)
    below = np.arange(1.0, n)
    runs = np.diff(np.flatnonzero(gaps), prepend=-1, append=n - 1).astype(float)
    return 2 * gaps @ (below * (n - below)) / (n * n - runs @ runs)
