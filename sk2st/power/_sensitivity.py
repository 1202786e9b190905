"""What each of several tests sees and misses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._parameters import check_share
from .._text import aligned
from .._types import Array, RandomStateLike
from ._deformations import DEFORMATIONS
from ._rates import RejectionRate, out_of_reach
from ._trials import Experiment, Sizes, Trials

_NULL = "none"


@dataclass(frozen=True, eq=False)
class SensitivityTable:
    """The result of `sensitivity_table`; print it for the table.

    Attributes
    ----------
    tests, alternatives : list
        The names of the tests and of the alternatives. The first alternative is "none".
    rates : dict
        The `RejectionRate` of each pair (test, alternative).

    See Also
    --------
    RejectionRate : One of its cells.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st.power import RejectionRate, SensitivityTable
    >>> rates = {("KS", "shift"): RejectionRate(np.array([0.01, 0.5]))}
    >>> SensitivityTable(["KS"], ["shift"], rates).power
    array([[0.5]])
    """

    tests: list[Any]
    alternatives: list[Any]
    rates: dict[tuple[Any, Any], RejectionRate]

    @property
    def power(self) -> Array:
        """The rates, with a row for each test and a column for each alternative."""
        return np.array([[self.rates[t, a].rate for a in self.alternatives] for t in self.tests])

    @property
    def results(self) -> dict[str, list[Any]]:
        """A dict of columns: ``test``, ``alternative``, ``power``, ``low`` and ``high``."""
        rows = [(*key, rate.rate, *rate.interval) for key, rate in self.rates.items()]
        columns = map(list, zip(*rows, strict=True))
        return dict(zip(["test", "alternative", "power", "low", "high"], columns, strict=True))

    def __str__(self) -> str:
        cells = [[f"{power:.2f}" for power in powers] for powers in self.power]
        rows = [[test, *own] for test, own in zip(self.tests, cells, strict=True)]
        lines = aligned([["", *self.alternatives], *rows])
        some = next(iter(self.rates.values()))
        lines.append(f"Share of {len(some.pvalues)} trials that reject at level {some.level:.3g}.")
        limited = {test: rate for (test, _), rate in self.rates.items() if not rate.in_reach}
        return "\n".join(
            lines + [f"{test}: {out_of_reach(rate)}" for test, rate in limited.items()]
        )


def sensitivity_table(
    tests: Mapping[Any, Any] | Sequence[Any],
    reference: Any,
    alternatives: Mapping[Any, Any] | float,
    n_rows: Sizes,
    *,
    level: float = 0.05,
    n_trials: int = 200,
    random_state: RandomStateLike = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> SensitivityTable:
    """Estimate the power of each test against each alternative, and its type I error.

    All the tests see the same samples, so their differences are more precise than their rates.

    Parameters
    ----------
    tests : dict or list of tests
        Tests or pipelines, by name or named after their ``repr``.
    reference : callable, scipy distribution or table
        As in `estimate_power`.
    alternatives : dict or float
        Named values of that function's ``data``; or one size for all of `DEFORMATIONS`.
    n_rows, level, n_trials, random_state, n_jobs, verbose
        As in `estimate_power`; ``n_trials`` is for each alternative.

    Returns
    -------
    SensitivityTable
        The rates. The alternative "none" comes first, and holds the type I errors.

    See Also
    --------
    estimate_power : For one test and one alternative.
    least_deformation : To rank tests without choosing a size.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from sk2st import EnergyTest
    >>> from sk2st.power import sensitivity_table
    >>> tests, alternatives = {"energy": EnergyTest(n_resamples=39)}, {"far": norm(3)}
    >>> table = sensitivity_table(tests, norm(), alternatives, 30, n_trials=10, random_state=0)
    >>> table.alternatives, table.rates["energy", "far"].rate
    (['none', 'far'], 1.0)
    """
    check_share(level, "level")
    if not isinstance(tests, Mapping):
        listed = tests if isinstance(tests, Sequence) else [tests]
        tests = {" ".join(repr(test).split()): test for test in listed}
        if len(tests) < len(listed):
            raise ValueError("Some tests print alike. Pass them as a dict of names and tests.")
    if isinstance(alternatives, float | int):
        alternatives = {name: (name, alternatives) for name in DEFORMATIONS}
    if not tests or not isinstance(alternatives, Mapping) or _NULL in alternatives:
        raise ValueError(
            "Pass at least one test, and as alternatives a size or a dict of names and sources. "
            f"The name {_NULL!r} is kept for the type I error."
        )
    experiments = {
        name: Experiment.read(reference, data, n_rows)
        for name, data in {_NULL: None, **alternatives}.items()
    }
    trials, rates = Trials(n_trials, random_state, n_jobs, verbose), {}
    for name, experiment in experiments.items():
        for test, results in zip(tests, trials.run([*tests.values()], experiment), strict=True):
            rates[test, name] = RejectionRate.of(results, level)
    return SensitivityTable(list(tests), list(experiments), rates)
