"""A scan over tests or hyperparameters that is itself a test."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from .._parameters import check_option
from .._text import aligned
from ..base import BaseTwoSampleTest
from ..calibration import Procedure, Result
from ..portfolio._base import TableTest, describe_identifiers
from ._defaults import default_tests
from ._members import Member, list_members, named_tests
from ._rate import RateTest
from ._scan import Scan, member_results


@dataclass(eq=False, repr=False)
class MultiTestAggregator(BaseTwoSampleTest):
    """A multiple test, which runs several tests on the same labellings and pays the trial factor.

    Every member is evaluated on every draw from the null, so the combination is calibrated as one
    statistic [1]_, and the members' p-values are adjusted step-down [2]_. Members that look at
    the data alike cost almost no power. Members that hold rows out cannot share draws with the
    rest, and are joined to them by Bonferroni's rule.

    Time and memory are those of the members together, less what they share.

    Parameters
    ----------
    tests : test, pipeline, list or None, default=None
        The members, as they are or as (name, test) pairs, which ``set_params(name__param=...)``
        reaches. Their own ``n_resamples`` and ``random_state`` give way to the aggregator's.
        None is `default_tests`, which take any table as it is, in time close to linear in the rows.
    param_grid : dict or list of dict, optional
        Parameter values to try on each test, as in `sklearn.model_selection.GridSearchCV`. A key
        ``name__param`` applies to that member alone.
    combine : {"auto", "min_p", "product", "mean", "smooth_max"}, default="auto"
        What is ranked: the least local p-value, their product, their mean, or the
        log-mean-exp of the standardised statistics. The first suits a difference that one
        member sees, and the next two a difference that most see. "auto" is "min_p", unless a
        default test is among the members: then it adds up their weighted evidence.
    n_expected : float or None, default=None
        The mean number of rows of Y under the null. If given, a further member, "rate", tests
        Y's size against its Poisson law, and is joined to the others by Bonferroni's rule.
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results. ``pvalue_`` is the global one.

    Attributes
    ----------
    results_ : dict of columns
        For each member: ``name``, ``params`` and a ``param_*`` column for each, ``statistic``,
        ``score``, ``local_pvalue``, and the step-down ``adjusted_pvalue``.
    trial_factor_ : float
        The best member's adjusted p-value over its local one. NaN if that is at its floor,
        where the ratio cannot be resolved.
    best_index_ : int
        The row of ``results_`` with the most significant member.
    best_params_ : dict
        Its point of the grid.
    best_estimator_ : test or pipeline
        That member, fitted. Its ``pvalue_`` is the adjusted one.

    See Also
    --------
    compare : Runs the default tests, and reports how and where the samples differ.
    default_tests : The default members, to drop some or add others.

    References
    ----------
    .. [1] Grosso and Letizia (2024). Multiple testing for signal-agnostic searches of new physics
       with machine learning. arXiv:2408.12296.
    .. [2] Westfall and Young (1993). Resampling-Based Multiple Testing. Wiley.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import MMDTest, MultiTestAggregator
    >>> rng = np.random.default_rng(0)
    >>> X, Y = rng.normal(size=(2, 500))
    >>> Y[:60] = rng.normal(0.5, 0.01, 60)
    >>> grid = {"bandwidth": [0.03, 0.3, 3]}
    >>> scan = MultiTestAggregator(MMDTest(), param_grid=grid, random_state=0).fit(X, Y)
    >>> scan.best_params_, scan.pvalue_
    ({'bandwidth': 0.03}, 0.001)
    """

    tests: Any = None
    param_grid: Any = None
    _: KW_ONLY
    combine: str = "auto"
    n_expected: float | None = None

    def procedure(self) -> Procedure:
        """Return the members' procedures as one."""
        check_option(self.combine, "combine", ["auto", "min_p", "product", "mean", "smooth_max"])
        if self.tests is None and self.param_grid is not None:
            raise ValueError("param_grid needs tests to apply to, as in tests=MMDTest().")
        tests = default_tests() if self.tests is None else self.tests
        members = list_members(tests, self.param_grid, self)
        if self.n_expected is not None:
            members += list_members(("rate", RateTest(self.n_expected)), None, self)
        return Scan(self, members, self.combine, self._adopt)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; if ``deep``, also each named member and its ``name__param``."""
        params = super().get_params(deep)
        for name, test in named_tests(self.tests) if deep else ():
            if isinstance(name, str) and name not in params and hasattr(test, "get_params"):
                params[name] = test
                params |= {f"{name}__{key}": value for key, value in test.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A member's name replaces it, and ``name__param`` reaches into it."""
        self.tests, own = params.pop("tests", self.tests), super().get_params(deep=False)
        entries = named_tests(self.tests)
        if replaced := {n: params.pop(n) for n, _ in entries if n in params and n not in own}:
            self.tests = [test if n is None else (n, replaced.get(n, test)) for n, test in entries]
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = all(self._take_tables())
        return tags

    def _take_tables(self) -> list[bool]:
        return [test is None or isinstance(test, TableTest) for _, test in named_tests(self.tests)]

    def _adopt(self, result: Result) -> None:
        if any(self._take_tables()):
            result = replace(result, details=describe_identifiers(result.test.sample.rows))
        super()._adopt(result)

    def _describe(self, result: Result) -> None:
        members: list[Member] = [member for member, _ in result.test.state]
        parts, adjusted = member_results(result)
        self.results_: dict[str, Any] = {
            "name": [member.name for member in members],
            "params": [member.params for member in members],
        }
        for key in sorted({key for member in members for key in member.params}):
            self.results_[f"param_{key}"] = [member.params.get(key) for member in members]
        self.results_["statistic"] = np.array([part.statistics[0] for part in parts])
        pvalues = [part.pvalue for part in parts if part.pvalue]
        if not pvalues:
            return
        local, scores = np.array([p.value for p in pvalues]), np.array([p.score() for p in parts])
        adjusted = np.maximum(adjusted, local)
        self.results_ |= {"score": scores, "local_pvalue": local, "adjusted_pvalue": adjusted}
        self.best_index_ = best = int(np.lexsort((-scores, local, adjusted))[0])
        factor = float(adjusted[best] / local[best])
        self.trial_factor_ = math.nan if pvalues[best].at_floor else factor
        self.best_params_, self.best_estimator_ = members[best].params, members[best].estimator
        paid = replace(parts[best], seed=result.seed, n_trials=factor * result.n_trials)
        members[best].procedure.adopt(paid)

    def _details(self) -> list[str]:
        results, best = self.results_, self.best_index_
        factor = self.trial_factor_
        paid = "unresolved at the floor" if math.isnan(factor) else f"{factor:.2g}"
        name, score, local = results["name"], results["score"], results["local_pvalue"]
        rows = [
            (name[i], f"{score[i]:.1f}", f"{local[i]:.3g}", f"{results['adjusted_pvalue'][i]:.3g}")
            for i in np.lexsort((-score, local))[:12]
        ]
        table = aligned([("", "score", "local p", "adjusted p"), *rows])
        return [f"Most significant: {name[best]}; trial factor {paid}.", *table]
