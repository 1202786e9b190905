"""How one typed column becomes numbers on a common scale."""

import re
import string
import zlib
from collections import Counter

import numpy as np
import pandas as pd

from .._text import quoted
from .._types import Array
from ._columns import Column, spell_numbers
from ._parsing import parse_as
from ._spelling import meaning

_N_WORD_GROUPS, _N_NUMBERS = 32, 4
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
# Sizes, addresses, versions and coordinates. Serial numbers are joined by dashes or slashes.
_QUANTITIES = re.compile(r"(?!0x)[\Wv]{0,2}\d+(\s?[xX\u00d7*.,;:]\s?-?\d+)+\D*")
_NUMBER = re.compile(r"-?\d+")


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
        self.kind, self.origin, self.has_words = column.kind, column.origin, bool(column.levels)
        self.scales = [*map(Scale, column.components)]
        self.parts = [f"[{k}]" for k in range(len(self.scales))] if self.kind == "vector" else [""]
        if np.isnan(column.values).any():
            self.parts.append("missing")

    def parsed(self, column: Column) -> Column:
        """Read new text as the column was read in fit."""
        kind = self.kind if self.kind in ("date", "duration") else "number"
        return parse_as(column, kind) if column.values is None else column

    def aligned(self, column: Column) -> Array:
        """Return new cells unscaled, as (components, rows), or refuse those of another type.

        A word among numbers is NaN.
        """
        if column.kind != self.kind or column.codes is not None:
            column = self.parsed(column)
            is_empty = np.isnan(column.values).all()
            if is_empty and (self.has_words or not column.levels):
                return np.full((len(self.scales), len(column.values)), np.nan)
            if is_empty or {column.kind, self.kind} not in ({self.kind}, {"number", "boolean"}):
                raise retyped(column, f"{self.kind}s")
        components, shift = self._components(column), column.origin - self.origin
        return components + shift if shift else components

    def _components(self, column: Column) -> Array:
        components = column.components
        if len(components) != len(self.scales):
            raise ValueError(
                f"Column {quoted(column.name)} held vectors of length {len(self.scales)} in fit, "
                f"and now of length {len(components)}. Pass vectors of one length."
            )
        return components

    def encode(self, column: Column, out: Array) -> None:
        """Write the scaled values, and which are missing."""
        components = self._components(column)
        for scale, values, row in zip(self.scales, components, out, strict=False):
            row[:] = scale(values + (column.origin - self.origin))
        if len(out) > len(self.scales):
            out[-1] = np.isnan(components).any(axis=0)


class Categories:
    """The values that get an indicator, and a rank for all if there are too many.

    In a column of numbers they are its few words, such as "pending", and the numbers get none.
    """

    def __init__(self, column: Column, max_categories: int) -> None:
        self.among_numbers = column.values is not None
        counts = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)
        counts[0] = 0 if self.among_numbers else counts[0]
        levels = [None, *column.levels]
        repeated = sorted(np.flatnonzero(counts > 1).tolist(), key=lambda code: str(levels[code]))
        frequent = sorted(repeated, key=lambda code: -counts[code])[:max_categories]
        self.slots = {levels[code]: slot for slot, code in enumerate(frequent)}
        self.parts = ["missing" if v is None else f"={v}" for v in (*self.slots, "other")]
        self.ranks = {}
        if len(repeated) > len(frequent):
            self.ranks = {levels[code]: 3 * k / len(repeated) for k, code in enumerate(repeated)}
            self.parts.append("alphabetical")
        self.seen = frozenset(levels[code] for code in np.flatnonzero(counts))
        self.spellings = {meaning(level): level for level in self.slots if meaning(level)}

    def encode(self, column: Column, out: Array) -> None:
        """Write the indicators, and the rank."""
        out[:] = 0
        if self.among_numbers and column.codes is None:
            return
        column = spell_numbers(column)
        levels, slots = self.slots_of(column)
        # Two different categories are then 1 apart, as two unequal numbers are.
        out[slots[column.codes], np.arange(out.shape[1])] = 0.5**0.5
        if self.ranks:
            out[-1] = np.array([self.ranks.get(level, 1.5) for level in levels])[column.codes]
        if self.among_numbers:
            out[:, column.codes < 0] = 0

    def slots_of(self, column: Column) -> tuple[list[str | None], Array]:
        """Return a column's levels as they were spelled in fit, and their slots."""
        levels = [
            level if level in self.seen else self.spellings.get(meaning(level), level)
            for level in (*column.levels, None)
        ]
        return levels, np.array([self.slots.get(level, len(self.slots)) for level in levels])


class Circle(Categories):
    """The frequent values as points round a circle and the rest at its centre: two outputs."""

    PARTS = "cosine", "sine"

    def __init__(self, column: Column, max_categories: int) -> None:
        super().__init__(column, max_categories)
        self.parts = [*self.PARTS]
        # Values of like frequency face each other.
        slots = np.arange(len(self.slots))
        places = np.argsort(np.argsort(slots % 2, kind="stable"))
        points = np.append(0.6 * np.exp(2j * np.pi * places / max(len(slots), 1)), 0)
        self.points = np.array([points.real, points.imag]).round(6)

    def encode(self, column: Column, out: Array) -> None:
        """Write the two coordinates."""
        column = spell_numbers(column)
        for row, by_level in zip(out, self.points[:, self.slots_of(column)[1]], strict=True):
            row[:] = by_level[column.codes]


class Text:
    """The length, the kinds of character and the hashed words of values that hardly repeat.

    Of an identifier only the pattern counts, since its serial number differs in any two batches.
    Text that joins several quantities, such as "100x200", also gives each of them.
    """

    def __init__(self, column: Column) -> None:
        some = [level.strip() for level in column.levels[:: len(column.levels) // 1000 + 1]]
        patterns = {_SERIAL.sub("0", level) for level in some}
        is_code = len(patterns) == 1 or np.mean([" " in level for level in some]) < 0.5
        self.has_quantities = np.mean([bool(_QUANTITIES.fullmatch(level)) for level in some]) > 0.5
        self.is_identifier = is_code and not self.has_quantities
        texts = self._texts(column)
        counts = Counter(word for text in texts for word in set(_WORD.findall(text.lower())))
        # A word that occurs once, or everywhere, would add noise alone.
        self.hashes = {
            word: zlib.crc32(word.encode(errors="replace"))
            for word, count in counts.items()
            if 1 < count < len(texts)
        }
        features = self._features(texts)
        self.varying = np.flatnonzero(np.ptp(features[:, :-1], axis=1))
        self.scales = [Scale(row[column.codes]) for row in features[self.varying]]
        names = [f"number {k + 1}" for k in range(_N_NUMBERS)]
        names += ["length", *_CHARACTERS, *(f"words {k}" for k in range(_N_WORD_GROUPS))]
        self.parts = [names[index] for index in self.varying]

    def encode(self, column: Column, out: Array) -> None:
        """Write the features, which together count as one column in a distance."""
        column = spell_numbers(column)
        features = self._features(self._texts(column))[self.varying]
        for scale, values, row in zip(self.scales, features, out, strict=True):
            row[:] = scale(values)[column.codes] / len(self.scales) ** 0.5

    def _texts(self, column: Column) -> list[str]:
        texts = [level.strip() for level in column.levels]
        return [_SERIAL.sub("0", text) for text in texts] if self.is_identifier else texts

    def _features(self, texts: list[str]) -> Array:
        """Return a column for each text, and a last one that the code of a missing value picks."""
        codes, distinct = pd.factorize(np.array(texts, dtype=object))
        features = np.zeros((len(distinct) + 1, _N_NUMBERS + 1 + len(_CHARACTERS) + _N_WORD_GROUPS))
        for text, row in zip(distinct, features, strict=False):
            numbers = _NUMBER.findall(text)[:_N_NUMBERS] if self.has_quantities else []
            row[: len(numbers)] = [*map(float, numbers)]
            row[_N_NUMBERS], data = np.log1p(len(text)), text.encode(errors="replace")
            for k, characters in enumerate(_CHARACTERS.values(), _N_NUMBERS + 1):
                row[k] = 1 - len(data.translate(None, characters)) / max(len(data), 1)
            for word in self.hashes.keys() & _WORD.findall(text.lower()):
                sign, group = divmod(self.hashes[word] % (2 * _N_WORD_GROUPS), _N_WORD_GROUPS)
                row[-1 - group] += 2 * sign - 1
        features[-1] = np.nan
        return features[np.append(codes, -1)].T


#: Each names its outputs in ``parts``, and its ``encode`` fills an array of (parts, rows).
Codec = Numbers | Categories | Text


def retyped(column: Column, expected: str) -> ValueError:
    """Return the error for a column of a stream whose type has changed."""
    held = f"text, such as {quoted(column.levels[0])}" if column.levels else f"{column.kind}s"
    return ValueError(
        f"Column {quoted(column.name)} was read as {expected} at first, but now holds {held}. "
        "Convert it, or start again if the new type is meant."
    )


def _mean_gap(ordered: Array) -> float:
    """Return the mean distance between two unequal values, from their sorted list."""
    n, gaps = len(ordered), np.diff(ordered)
    below = np.arange(1.0, n)
    runs = np.diff(np.flatnonzero(gaps), prepend=-1, append=n - 1).astype(float)
    return 2 * gaps @ (below * (n - below)) / (n * n - runs @ runs)
