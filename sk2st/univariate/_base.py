"""What the tests of one column share: several columns, and a form for one sample."""

from typing import Any

import numpy as np

from .._types import Array
from ..base import BaseTwoSampleTest
from ..calibration._result import Result

_LISTED = 10


class BaseUnivariateTest(BaseTwoSampleTest):
    """A test whose statistic has one value for each column."""

    def misfit(self, ordered: Array, model: Any) -> Array:
        """Return the statistic of each row of sorted values against a continuous distribution."""
        raise NotImplementedError

    def misfit_limit(self, observed: Array, n: int) -> Array:
        """Return the log p-values of `misfit` if nothing was fitted."""
        raise ValueError("No asymptotic law is known for this test. Use the default calibration.")

    def _describe(self, result: Result) -> None:
        self._names = result.test.sample.rows.matrix_names
        self.feature_statistics_ = result.values[0].copy()
        if result.pvalue is None:
            return
        if len(self.feature_statistics_) == 1:
            local = adjusted = np.array([result.pvalue.value])
        else:
            local, adjusted = result.column_pvalues()
        self.feature_local_pvalues_ = local
        self.feature_pvalues_ = np.minimum(result.n_trials * np.maximum(adjusted, local), 1)

    def _details(self) -> list[str]:
        statistics, adjusted = self.feature_statistics_, self.feature_pvalues_
        if len(adjusted) == 1:
            return []
        n_found = int((adjusted <= 0.05).sum())
        ranking = np.lexsort((-statistics, self.feature_local_pvalues_, adjusted))
        lines = [
            f"{n_found} of {len(adjusted)} columns differ at an adjusted p of 0.05 or less"
            + (":" if 0 < n_found <= _LISTED else "; the most significant:")
        ]
        for j in ranking[: min(max(n_found, 1), _LISTED)]:
            name = self._names[j] if self._names else f"column {j}"
            lines.append(f"  {name}: statistic {statistics[j]:.4g}, adjusted p = {adjusted[j]:.3g}")
        return lines
