"""What the tests of one column share: several columns, and a form for one sample."""

from typing import Any

import numpy as np

from .._types import Array
from ..base import BaseTwoSampleTest
from ..calibration import Result

_LISTED = 10


class BaseUnivariateTest(BaseTwoSampleTest):
    """A test whose statistic has one value for each column."""

    def misfit(self, ordered: Array, model: Any) -> Array:
        """Return the statistic of each row of sorted values against a continuous distribution."""
        raise NotImplementedError

    def misfit_limit(self, observed: Array, n: int) -> Array:
        """Return the log p-values of `misfit` if nothing was fitted."""
        raise ValueError(
            f"{type(self).__name__} has no asymptotic law. Use the default calibration."
        )

    def _describe(self, result: Result) -> None:
        self.feature_statistics_ = statistics = result.values[0].copy()
        names = result.test.sample.rows.matrix_names or range(len(statistics))
        self.results_: dict[str, Any] = {"column": list(names), "statistic": statistics}
        if result.pvalue is None:
            return
        if len(statistics) == 1:
            local = adjusted = np.array([result.pvalue.value])
        else:
            local, adjusted = result.column_pvalues()
        adjusted = np.minimum(result.n_trials * np.maximum(adjusted, local), 1)
        self.feature_local_pvalues_, self.feature_pvalues_ = local, adjusted
        self.results_ |= {"local_pvalue": local, "adjusted_pvalue": adjusted}

    def _details(self) -> list[str]:
        names, statistics, local, adjusted = self.results_.values()
        if len(adjusted) == 1:
            return []
        n_found = int((adjusted <= 0.05).sum())
        lines = [
            f"{n_found} of {len(adjusted)} columns differ at an adjusted p of 0.05 or less"
            + (":" if 0 < n_found <= _LISTED else "; the most significant:")
        ]
        for j in np.lexsort((-statistics, local, adjusted))[: min(max(n_found, 1), _LISTED)]:
            name = names[j] if isinstance(names[j], str) else f"column {names[j]}"
            lines.append(f"  {name}: statistic {statistics[j]:.4g}, adjusted p = {adjusted[j]:.3g}")
        return lines
