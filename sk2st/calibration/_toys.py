"""Calibration by data sets simulated under the null."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._memory import batch_length
from .._parallel import blocks, parallel_map
from .._types import Array
from ..samples import Rows, Sample
from ._base import Against, Calibration, Procedure, one_by_one
from ._prepared import PreparedTest, checked
from ._reference import DataSet, Reference
from ._result import Result
from ._sources import Size, Source, source_of
from ._tail import check_tail, conclude


class Toys(Calibration):
    """The Monte Carlo test, which ranks the observed statistic among its values on simulated data.

    Each toy takes Y's place against the same reference X. The p-value is exact [1]_ if Y is a
    draw from the sampler, whatever X and its weights are. Toys have Y's size, or a Poisson size
    if the test has ``n_expected``. What a test learns without labels, such as a bandwidth or a
    scaling, it learns once from X and one further toy, and never from Y.

    Parameters
    ----------
    sampler : callable, scipy distribution or None, default=None
        ``sampler(n, rng)`` returns ``n`` rows with X's columns, and takes all its randomness
        from the numpy Generator ``rng``. With None, each toy is drawn from X by its weights,
        and tested against the rest of X. That is approximate, and needs an effective size of X
        of at least three times a toy's.
    tail : "chi2" or None, default=None
        "chi2" fits a χ² law to the toys [2]_, and uses it where the observed value is among
        the nine largest. If the fit fails its check, the p-value stays a rank. See `Chi2Fit`.

    See Also
    --------
    StoredNull : Toys that are computed once and reused.
    Permutation : Exact with no simulator.

    References
    ----------
    .. [1] Dwass (1957). Modified randomization tests for nonparametric hypotheses. Annals of
       Mathematical Statistics 28, 181.
    .. [2] Letizia et al. (2022). Learning new physics efficiently with nonparametric methods.
       European Physical Journal C 82, 879.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.stats import expon
    >>> from sk2st import EnergyTest, Toys
    >>> rng = np.random.default_rng(0)
    >>> X, Y = rng.exponential(1, 300), rng.exponential(2, 100)
    >>> EnergyTest(calibration=Toys(expon()), n_resamples=99, random_state=0).fit(X, Y).pvalue_
    0.01
    """

    supports = frozenset({"sample_weight", "n_expected", "nuisances"})
    draws_rows = True

    def __init__(self, sampler: Any = None, *, tail: str | None = None) -> None:
        self.sampler = sampler
        self.tail = tail

    def run(self, procedure: Procedure, sample: Sample, n_resamples: int, seed: int) -> Result:
        """Evaluate the test on Y and on the toys alike, and rank Y among them."""
        check_tail(self.tail, n_resamples)
        reference, size = Reference.of(sample), Size(sample.n_y, procedure.n_expected)
        source = source_of(self.sampler, reference, size, seed)
        evaluator = ToyEvaluator(procedure, reference, source.draw(0).rows, seed)
        test, observed = evaluator.observe(sample)
        values = np.vstack([observed, evaluator.null(source, n_resamples)])
        draws = describe_toys(n_resamples, self.sampler is None)
        is_wider = has_wider_tail(procedure, reference, self.sampler)
        return conclude(test, values, draws, self.tail, is_wider)


class ToyEvaluator:
    """A test as a function of one data set, which treats Y and the toys alike."""

    def __init__(self, procedure: Procedure, reference: Reference, pilot: Rows, seed: int) -> None:
        self.procedure, self.reference, self.seed = procedure, reference, seed
        self.refits = procedure.learns_from_labels
        self.against: Against
        if self.refits:
            # One seed for Y and for all toys, so that each holds out the same rows of X.
            self.against, self.prefer = partial(one_by_one, procedure, reference.rows), "processes"
        else:
            test = procedure.prepare(self.beside(pilot), seed)
            self.procedure, self.prefer = procedure.fixed(test.state), test.statistic.prefer
            self.against = procedure.against(test.state, reference.rows)

    def __call__(self, data: Sequence[DataSet]) -> Array:
        """Return the values on some data sets, as (len(data), width)."""
        return checked(self.against(data, self.seed))

    def beside(self, rows: Rows) -> Sample:
        """Return the sample of the whole reference and some rows."""
        return self.reference.data_set(rows).beside(self.reference.rows, self.seed)

    def observe(self, sample: Sample) -> tuple[PreparedTest, Array]:
        """Prepare the test on a sample that holds this reference; return it and its values."""
        data = sample.rows.take(sample.series()[1])
        if not self.refits:
            return self.procedure.prepare(sample, self.seed), self([self.reference.data_set(data)])
        # Shuffled and weighted as a toy is, so that the same rows of the reference are held out.
        like = self.beside(data)
        shuffled = sample.take(np.concatenate(sample.series())[like.order])
        test = self.procedure.prepare(replace(shuffled, weights=like.weights), self.seed)
        return test, test.observed()

    def null(self, source: Source, count: int) -> Array:
        """Return the values on toys 1 to ``count``; toy 0 is kept for a pilot."""
        rows = self.reference.rows
        cells = source.size.mean * rows.n_features + len(rows) * source.holds_out
        size = 4 if self.refits else batch_length(16 * cells, 64)
        batch = partial(_evaluate_toys, self.against, source)
        return np.concatenate(
            list(parallel_map(batch, blocks(count, size), "toys", prefer=self.prefer))
        )


def describe_toys(count: int, is_held_out: bool, adjective: str = "") -> str:
    """Say where a null came from."""
    return f"{count} {adjective}toys{' held out of the reference' if is_held_out else ''}"


def has_wider_tail(procedure: Procedure, reference: Reference, sampler: Any) -> bool:
    """Tell whether an uncertain reference calls for a χ² law with a scale."""
    return sampler is None or reference.weights is not None or procedure.n_nuisances > 0


def _evaluate_toys(against: Against, source: Source, batch: slice) -> Array:
    toys = [source.draw(index + 1) for index in range(batch.start, batch.stop)]
    return checked(against(toys, source.seed))
