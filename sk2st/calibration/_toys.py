"""Calibration by data sets simulated under the null."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import poisson

from .._memory import batch_length
from .._parallel import blocks, parallel_map
from .._random import stream
from .._types import Array
from ..samples import Rows, Sample, pool
from ..samples._encoding import encode_rows
from ..samples._read import MIN_ROWS, read_sample
from ..samples._recurrence import hash_rows, is_resampled
from ..samples._tables import take_rows
from ._base import Against, Calibration, Procedure
from ._prepared import PreparedTest, checked
from ._result import Result
from ._tail import check_tail, conclude


class Toys(Calibration):
    """Rank the observed statistic among its values on simulated data sets.

    Each toy takes Y's place against the same reference X. The p-value is exact if Y is a draw
    from the sampler, whatever X is. Toys have Y's size, or a Poisson size if the test has
    ``n_expected``. What a test learns without labels, such as a bandwidth or a scaling, it
    learns once from X and one further toy, and never from Y.

    Parameters
    ----------
    sampler : callable or scipy distribution
        ``sampler(n, rng)`` returns ``n`` rows with X's columns, and takes all its randomness
        from the numpy Generator ``rng``.
    tail : "chi2" or None, default=None
        "chi2" fits a χ² law to the toys, and uses it where the observed value is among the
        nine largest. If the fit fails its check, the p-value stays a rank. See `Chi2Fit`.

    See Also
    --------
    StoredNull : Toys that are computed once and reused.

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

    supports = frozenset({"n_expected"})
    draws_rows = True

    def __init__(self, sampler: Any, *, tail: str | None = None) -> None:
        self.sampler = sampler
        self.tail = tail

    def run(self, procedure: Procedure, sample: Sample, n_resamples: int, seed: int) -> Result:
        """Evaluate the test on Y and on the toys alike, and rank Y among them."""
        check_tail(self.tail, n_resamples)
        reference, data = separate(sample)
        source = Source(self.sampler, reference, Size(len(data), procedure.n_expected), seed)
        evaluator = ToyEvaluator(procedure, reference, source.draw(0), seed)
        test, observed = evaluator.observe(sample)
        values = np.vstack([observed, evaluator.null(source, n_resamples)])
        return conclude(test, values, f"{n_resamples} toys", self.tail)


class Size(NamedTuple):
    """The number of rows of a toy: fixed, unless it has a Poisson mean."""

    n_rows: int
    n_expected: float | None

    @property
    def mean(self) -> float:
        """The usual size."""
        return self.n_expected or self.n_rows

    def draw(self, rng: np.random.Generator) -> int:
        """Return a size; a Poisson one is drawn given that it can be tested, as Y's can."""
        if self.n_expected is None:
            return self.n_rows
        size = rng.poisson(mean := self.n_expected)
        if size < MIN_ROWS:
            size = np.fmax(
                poisson.isf(rng.random() * poisson.sf(MIN_ROWS - 1, mean), mean), MIN_ROWS
            )
        return int(size)


class Source:
    """Toys in the form of a reference, each of which depends on its index alone."""

    def __init__(self, sampler: Any, reference: Rows, size: Size, seed: int) -> None:
        self.sampler, self.size, self.seed = sampler, size, seed
        self.like = reference.take(np.arange(1))
        self._first = [self._simulate(index) for index in (0, 1)]
        self._check_fresh(reference)

    def _check_fresh(self, reference: Rows) -> None:
        """Refuse toys that are closer to the reference, or to each other, than Y could be."""
        toys = [toy.table for toy in self._first]
        table = pool(reference.table, pool(*toys)[0])[0]
        hashes = hash_rows(table if _is_floats(table) else encode_rows(Rows(table)))
        known, first, second = np.split(hashes, np.cumsum([len(reference), toys[0].shape[0]]))
        if is_resampled(first, known):
            raise ValueError(
                "The sampler returns rows of the reference, which resemble it more than new data "
                'could, so the p-value would be too small. Use calibration="permutation", or draw '
                "toys from rows that are not in X."
            )
        if np.array_equal(first, second) and len(np.unique(first)) >= 10:
            raise ValueError(
                "The sampler returned the same toy twice. sampler(n, rng) must take its "
                "randomness from rng, and not from a fixed seed."
            )

    def draw(self, index: int) -> Rows:
        """Return one toy, with its columns matched to the reference's."""
        return self._first[index] if index < 2 else self._simulate(index)

    def _simulate(self, index: int) -> Rows:
        rng = stream(self.seed, "toys", index)
        size = self.size.draw(rng)
        rows = draw_rows(self.sampler, size, rng)
        try:
            table, _ = pool(self.like.table, rows)
        except ValueError as error:
            raise ValueError(f"The sampler's rows cannot take the place of Y. {error}") from error
        if table.shape[0] != size + 1:
            raise ValueError(
                f"sampler(n, rng) must return n rows; asked for {size}, it gave "
                f"{table.shape[0] - 1}."
            )
        return Rows(take_rows(table, np.arange(1, size + 1)), self.like.device)


class ToyEvaluator:
    """A test as a function of one data set, which treats Y and the toys alike."""

    def __init__(self, procedure: Procedure, reference: Rows, pilot: Rows, seed: int) -> None:
        self.procedure, self.seed, self.refits = procedure, seed, procedure.learns_from_labels
        self.against: Against
        if self.refits:
            self.against, self.prefer = partial(_refit_each, procedure, reference), "processes"
        else:
            test = procedure.prepare(pooled(reference, pilot, seed), seed)
            self.procedure, self.prefer = procedure.fixed(test.state), test.statistic.prefer
            self.against = procedure.against(test.state, reference)

    def __call__(self, data: Sequence[Rows]) -> Array:
        """Return the values on some data sets, as (len(data), width)."""
        return checked(self.against(data, self.seed))

    def observe(self, sample: Sample) -> tuple[PreparedTest, Array]:
        """Prepare the test on a sample that holds this reference; return it and its values."""
        reference, data = separate(sample)
        if not self.refits:
            return self.procedure.prepare(sample, self.seed), self([data])
        # Shuffled as a toy is, so that the same rows of the reference are held out.
        shuffle = np.concatenate(sample.series())[pooled(reference, data, self.seed).order]
        test = self.procedure.prepare(sample.take(shuffle), self.seed)
        return test, test.observed()

    def null(self, source: Source, count: int) -> Array:
        """Return the values on toys 1 to ``count``; toy 0 is kept for a pilot."""
        cells = source.size.mean * source.like.n_features
        size = 4 if self.refits else batch_length(16 * cells, 64)
        batch = partial(_evaluate_toys, self.against, source)
        return np.concatenate(
            list(parallel_map(batch, blocks(count, size), "toys", prefer=self.prefer))
        )


def draw_rows(sampler: Any, n_rows: int, rng: np.random.Generator) -> Any:
    """Draw from a function ``sampler(n, rng)`` or from a scipy distribution of either kind."""
    if hasattr(sampler, "rvs"):
        return sampler.rvs(size=n_rows, random_state=rng)
    if callable(sampler):
        try:
            return sampler(n_rows, rng)
        except TypeError as error:
            raise TypeError(
                f"Calling sampler(n, rng) failed: {error}. It must take a number of rows and a "
                "numpy Generator, as in lambda n, rng: rng.normal(size=n)."
            ) from error
    if hasattr(sampler, "icdf"):
        return sampler.sample(n_rows, rng=rng)
    raise TypeError(
        "sampler must be a function sampler(n, rng) that returns n rows, or a scipy "
        f"distribution such as scipy.stats.norm(0, 1); got {type(sampler).__name__}."
    )


def separate(sample: Sample) -> tuple[Rows, Rows]:
    """Return the reference and the data, each in input order."""
    reference, data = map(sample.rows.take, sample.series())
    return reference, data


def _is_floats(table: Any) -> bool:
    return isinstance(table, np.ndarray) and table.dtype == np.float64


def pooled(reference: Rows, data: Rows, seed: int) -> Sample:
    """Return a reference and one data set as a shuffled sample on the reference's device."""
    sample = read_sample(reference.table, Y=data.table, seed=seed)
    return replace(sample, rows=replace(sample.rows, device=reference.device))


def _refit_each(procedure: Procedure, reference: Rows, data: Sequence[Rows], seed: int) -> Array:
    # One seed for Y and for all toys, so that each holds out the same rows of the reference.
    return np.vstack([procedure.prepare(pooled(reference, Y, seed), seed).observed() for Y in data])


def _evaluate_toys(against: Against, source: Source, batch: slice) -> Array:
    toys = [source.draw(index + 1) for index in range(batch.start, batch.stop)]
    return checked(against(toys, source.seed))
