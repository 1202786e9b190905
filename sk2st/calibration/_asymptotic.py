"""Calibration by a statistic's limiting law."""

from ..samples import Sample
from ._base import Calibration, Procedure
from ._outcome import Outcome


class Asymptotic(Calibration):
    """Read the p-value from the statistic's limiting law, without resampling.

    It is computed as a logarithm, so ``zscore_`` keeps growing far past 5σ. Several columns or
    members are paid for by Holm's rule. The laws hold for independent, unweighted rows, and a
    test raises if it has no law or too few rows for it. ``null_distribution_`` is empty.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import KolmogorovSmirnovTest
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 10_000))
    >>> test = KolmogorovSmirnovTest(calibration="asymptotic").fit(X, Y + 5)
    >>> test.zscore_ > 100
    True
    """

    def run(self, test: Procedure, sample: Sample, n_resamples: int, seed: int) -> Outcome:
        """Prepare the test and look its statistic up in the law."""
        design = {
            "sample_weight": sample.weights,
            "groups": sample.groups,
            "strata": sample.strata,
        }
        if given := [name for name, values in design.items() if values is not None]:
            raise ValueError(
                "Asymptotic laws hold for independent, unweighted rows, so they cannot honour "
                f'{" or ".join(given)}. Use calibration="permutation".'
            )
        bound = test._prepare(sample, seed)
        values = bound.observed()
        law = bound.statistic.limit(values[0], bound.sample.n_x, bound.sample.n_y)
        return Outcome.from_law(bound, values, law, "the asymptotic law")


def require_rows(size: float, least: float, what: str = "rows in each sample") -> None:
    """Refuse a limiting law where a count is too small for it."""
    if size < least:
        raise ValueError(
            f"The asymptotic law needs at least {least:.3g} {what}, but got {size:.3g}. Use the "
            "default calibration, which is exact at any size."
        )
