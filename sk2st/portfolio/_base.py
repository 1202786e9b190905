"""What the tests of the default portfolio have in common."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags

from .._text import listed
from ..base import BaseTwoSampleTest
from ..calibration import Result
from ..samples import Rows
from ._views import Layout


class TableTest(BaseTwoSampleTest):
    """A test that takes any table as it is."""

    def _learn(self, rows: Rows, rng: np.random.Generator) -> Any:
        return rows.shared(Layout)

    def _adopt(self, result: Result) -> None:
        super()._adopt(replace(result, details=describe_identifiers(result.test.sample.rows)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def describe_identifiers(rows: Rows) -> tuple[str, ...]:
    """Name the columns of text whose serial numbers are not compared."""
    kinds = zip(rows.columns, rows.shared(Layout).encoding.kinds, strict=True)
    names = [c.name for c, kind in kinds if kind == "identifier" and c.values is None]
    said = f"Of the identifiers in {listed(names)}, only the pattern was compared."
    return (said,) if names else ()
