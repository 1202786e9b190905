"""A lens as a test."""

from typing import Any

from ..._parameters import check_option
from ..._types import RandomStateLike
from ...base import BaseTwoSampleTest
from ...calibration import Statistic
from ...calibration._base import Calibration
from ...samples import Rows
from ._lenses import LENSES
from ._views import Views


class LensTest(BaseTwoSampleTest):
    """One member of the default portfolio, which takes any table as it is.

    Parameters
    ----------
    lens : str, default="shift"
        "shift", "spread", "shape", "tails", "dependence", "structure" or "clusters".
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`.
    """

    def __init__(
        self,
        lens: str = "shift",
        *,
        calibration: str | Calibration = "permutation",
        n_resamples: int = 999,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(calibration, n_resamples, random_state, n_jobs, verbose)
        self.lens = lens

    def _bind(self, state: Any, rows: Rows) -> Statistic:
        check_option(self.lens, "lens", LENSES)
        return LENSES[self.lens](rows.shared(Views))


def portfolio() -> list[tuple[str, LensTest]]:
    """Return the default members, with their names."""
    return [(name, LensTest(name)) for name in LENSES]
