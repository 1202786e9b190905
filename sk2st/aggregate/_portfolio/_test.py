"""A lens as a test."""

from dataclasses import dataclass
from typing import Any

from ..._parameters import check_option
from ...base import BaseTwoSampleTest
from ...calibration import Statistic
from ...samples import Rows
from ._lenses import LENSES
from ._views import Views


@dataclass(eq=False, repr=False)
class LensTest(BaseTwoSampleTest):
    """One member of the default portfolio, which takes any table as it is."""

    lens: str = "shift"

    def _bind(self, state: Any, rows: Rows) -> Statistic:
        check_option(self.lens, "lens", LENSES)
        return LENSES[self.lens](rows.shared(Views))


def portfolio() -> list[tuple[str, LensTest]]:
    """Return the default members, with their names."""
    return [(name, LensTest(name)) for name in LENSES]
