"""A scan over rules as a test."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._text import aligned, printable
from ..calibration import Result, Statistic
from ..portfolio._base import TableTest
from ..samples import Rows
from ._findings import list_rules
from ._scan import RuleScan


@dataclass(eq=False, repr=False)
class RuleTest(TableTest):
    """An exact scan over rules of up to three conditions on a raw table.

    A condition is a range, a category, a missing value, a repeated value, a round number, or a
    value that does not fit the row's other columns. The rules are chosen from the pooled rows
    without their labels, and each compares the samples' shares of the rows that it picks out, as
    a contrast set does [1]_. It finds a change in one part of a table, and says which. It is weak
    on faint changes that are spread over many columns. Time and memory are linear in the rows.

    Parameters
    ----------
    max_rules : int, default=10
        The most rules to list. It does not change the p-value.
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    Attributes
    ----------
    rules_ : dict of columns
        Strongest first: the ``rule`` as text, its ``columns``, its ``n_x`` and ``n_y`` rows, its
        ``adjusted_pvalue``, which pays for the whole scan, and its ``rows`` of the pooled input.
        The strongest is always listed, and others up to p = 0.5. A rule is left out if
        the rows of those above it account for most of its difference.

    See Also
    --------
    DiscrepancyLocalizer : Regions of any shape, in a few numeric columns.
    default_tests : The portfolio that it belongs to.

    References
    ----------
    .. [1] Bay and Pazzani (2001). Detecting group differences: mining contrast sets. Data Mining
       and Knowledge Discovery 5, 213.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from sk2st import RuleTest
    >>> rng = np.random.default_rng(0)
    >>> X, Y = (
    ...     pd.DataFrame({"gate": rng.choice([*"ABCD"], 2000), "delay": rng.normal(size=2000)})
    ...     for _ in range(2)
    ... )
    >>> Y.loc[(Y.gate == "B") & (rng.random(2000) < 0.2), "delay"] = np.nan
    >>> for table in X, Y:
    ...     table.loc[rng.random(2000) < 0.05, "delay"] = np.nan
    >>> rules = RuleTest(random_state=0).fit(X, Y).rules_
    >>> rules["rule"][0], rules["adjusted_pvalue"][0] < 0.05
    ('gate is B and delay is missing', np.True_)
    """

    _: KW_ONLY
    max_rules: int = 10

    def _learn(self, rows: Rows, rng: np.random.Generator) -> Any:
        check_scalar(self.max_rules, "max_rules", Integral, min_val=1)
        return super()._learn(rows, rng)

    def _bind(self, state: Any, rows: Rows) -> Statistic:
        # Rules are chosen on the rows that are tested, where a new value or a bump shows.
        return rows.shared(RuleScan)

    def _describe(self, result: Result) -> None:
        if result.pvalue:
            self.rules_ = list_rules(result, self.max_rules)

    def _details(self) -> list[str]:
        shown = (self.rules_[key] for key in ("n_x", "n_y", "adjusted_pvalue", "rule"))
        rows = [
            (f"{n_x:,}", f"{n_y:,}", f"{pvalue:.3g}", printable(rule, 120))
            for n_x, n_y, pvalue, rule in zip(*shown, strict=True)
        ]
        return aligned([("in X", "in Y", "adjusted p", "rule"), *rows], left=[3]) if rows else []
