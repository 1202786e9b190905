"""A vector passed to a stream is one column, but users also pass single rows that way."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from .._types import Array
from ._chunks import ONE_ROW, Chunk

_LEAST_ROWS = 32
_AMBIGUOUS = "A vector is read as one column, but {}. Pass one column as x[:, None]. " + ONE_ROW


@dataclass(frozen=True, eq=False)
class Vectors:
    """The last vector of each sample, and how well its places agreed with those of earlier ones."""

    ranks: dict[int, Array] = field(default_factory=dict)
    #: The sum of a standard normal variable for each comparison, if places mean nothing.
    agreement: float = 0.0
    count: int = 0

    def checked(self, given: list[Any], chunk: Chunk, n_features: int | None) -> "Vectors":
        """Refuse vectors that may be rows, and return the record with these added.

        ``n_features`` is that of the earlier chunks, if there were any.
        """
        if chunk.rows.n_features > 1:
            return self
        given = [data for data in given if data is not None and np.size(data)]
        if any(np.ndim(data) != 1 for data in given):
            return self
        sides = [side for side in chunk.sides if 1 < len(side) <= 100_000]
        if any(
            isinstance(data, pd.Series) and data.index.inferred_type == "string" for data in given
        ):
            raise ValueError(_AMBIGUOUS.format("this one is indexed by names, as a row is"))
        if n_features and n_features > 1:
            raise ValueError(_AMBIGUOUS.format(f"this stream has {n_features}"))
        if not n_features and len({*map(len, sides)}) == 1 and len(sides[0]) < _LEAST_ROWS:
            raise ValueError(_AMBIGUOUS.format(f"one of {len(sides[0])} values could be a row"))
        ranks, agreement, count = dict(self.ranks), self.agreement, self.count
        for side in sides:
            new = rankdata(np.nan_to_num(side.values()[:, 0])) - (len(side) + 1) / 2
            old, ranks[side.label] = ranks.get(side.label, new), new
            is_sorted = abs(np.sign(np.diff(new)).sum()) == np.count_nonzero(np.diff(new))
            if len(old) == len(new) and (old != new).any() and not is_sorted and old.any():
                agreement += old @ new / np.linalg.norm(old * new).clip(1e-9)
                count += 1
        if agreement > 6 * count**0.5:
            raise ValueError(_AMBIGUOUS.format("these agree place by place, as rows do"))
        return Vectors(ranks, agreement, count)
