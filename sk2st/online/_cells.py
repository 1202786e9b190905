"""Any table's cells as floats, and those as points among which to find neighbours.

The first step learns only the columns' types. The second learns from rows that were already bet
on, which leaves later bets fair.
"""

import zlib
from dataclasses import replace

import numpy as np

from .._types import Array, Table
from ..samples import Rows
from ..samples._codecs import Numbers, Scale
from ..samples._columns import Column, as_floats, read_columns, spell_numbers
from ..samples._spelling import meaning

_NUMERIC, _SCALED_ROWS = ("number", "boolean", "vector"), 256
# Where a missing value lies, in typical distances between two values.
_GAP = -4.0


class Cells:
    """Reads numbers and times as they are, a category as a hash, and what is missing as NaN."""

    def __init__(self, first: Rows) -> None:
        # One row is enough, since the codecs' scales are not used.
        self.codecs = [
            None if c.values is None else Numbers(replace(c, values=c.values[:1]))
            for c in first.columns
        ]
        widths = [len(codec.scales) if codec else 1 for codec in self.codecs]
        #: The name and the kind of column behind each float.
        self.names = first.matrix_names or range(sum(widths))
        self.kinds = np.repeat([codec.kind if codec else "text" for codec in self.codecs], widths)
        self.are_numbers = all(c and c.kind in _NUMERIC and not c.origin for c in self.codecs)

    def __call__(self, table: Table) -> Array:
        """Return floats of shape (rows, cells)."""
        if self.are_numbers and isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
            return np.ascontiguousarray(as_floats(table))
        pairs = zip(self.codecs, read_columns(table), strict=True)
        parts = [codec.aligned(column) if codec else _hashes(column) for codec, column in pairs]
        return np.ascontiguousarray(np.concatenate(parts).T)

    def columns(self, values: Array) -> list[Column]:
        """Return the floats that are numbers or dates, as typed columns again."""
        origins = [c.origin if c else 0 for c in self.codecs for _ in (c.scales if c else [0])]
        cells = zip(self.names, self.kinds, values.T, origins, strict=True)
        return [Column(*own) for own in cells if own[1] != "text"]


class Placing:
    """Scales cells as some rows suggest. A table of numbers alone keeps its units."""

    def __init__(self, cells: Cells, rows: Array) -> None:
        self.cells, self.rows = cells, rows[:: 1 + len(rows) // _SCALED_ROWS].copy()

    def __call__(self, values: Array) -> Array:
        """Return finite points, each of which depends on its own row alone."""
        if self.cells.are_numbers:
            return self._filled(values)
        kinds, parts = self.cells.kinds, []
        for own, known, kind in zip(values.T, self.rows.T, kinds, strict=True):
            if kind == "text":
                # A hash's four bytes are a point, about 1 from any other.
                parts += [np.nan_to_num(own) // 256**k % 256 / 200 for k in range(4)]
            else:
                parts.append(np.where(np.isnan(own), _GAP, Scale(known)(own)))
        return np.column_stack(parts)

    def _filled(self, values: Array) -> Array:
        gaps = ~np.isfinite(values)
        if gaps.any():
            values = values.copy()
            for j in np.flatnonzero(gaps.any(axis=0)):
                scale, own = Scale(self.rows[:, j]), values[gaps[:, j], j]
                steps = np.where(own > 0, -_GAP, _GAP)
                values[gaps[:, j], j] = scale.centre + steps * scale.bound * scale.unit
        return values


def _hashes(column: Column) -> Array:
    column = spell_numbers(column)
    values = [meaning(level) for level in (*column.levels, None)]
    # Multiplied, since a checksum of short text changes by a pattern.
    codes = [zlib.crc32(str(v).encode(errors="replace")) * 2654435761 % 2**32 for v in values]
    return np.where([v is None for v in values], np.nan, codes)[None, column.codes]
