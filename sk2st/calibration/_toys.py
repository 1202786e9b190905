"""Calibration by data sets simulated under the null."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import poisson

from .._parallel import blocks, spread
from .._random import stream
from .._types import Array
from ..samples import Rows, Sample, pool
from ..samples._encoding import encode_rows
from ..samples._read import MIN_ROWS, read_sample
from ..samples._recurrence import hash_rows, is_resampled
from ..samples._tables import take_rows
from ._base import Bound, Calibration, Procedure, checked
from ._coins import Rate
from ._outcome import Outcome
from ._tail import check_tail, conclude

_BATCH_CELLS = 2**23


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

    draws_rows = True

    def __init__(self, sampler: Any, *, tail: str | None = None) -> None:
        self.sampler = sampler
        self.tail = tail

    def run(self, test: Procedure, sample: Sample, n_resamples: int, seed: int) -> Outcome:
        """Evaluate the test on Y and on the toys alike, and rank Y among them."""
        check_tail(self.tail, n_resamples)
        reference, data = separate(sample)
        source = Source(self.sampler, reference, toy_size(test, len(data)), seed)
        judge = Judge(test, reference, source.draw(0), seed)
        bound, observed = judge.observe(sample)
        values = np.vstack([observed, judge.null(source, n_resamples)])
        return conclude(bound, values, f"{n_resamples} toys", self.tail)


class Source:
    """Toys in the form of a reference, each of which depends on its index alone."""

    def __init__(self, sampler: Any, reference: Rows, size: int | Rate, seed: int) -> None:
        self.sampler, self.size, self.seed = sampler, size, seed
        self.like = reference.take(np.arange(1))
        self.mean_size = size.n_expected if isinstance(size, Rate) else size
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
        size = draw_size(self.size, rng)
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


class Judge:
    """A test as a function of one data set, which treats Y and the toys alike."""

    def __init__(self, test: Procedure, reference: Rows, pilot: Rows, seed: int) -> None:
        self.test, self.seed = test, seed
        self.refits = test._learns_from_labels()
        self.against: Callable[[Sequence[Rows], int], Array]
        if self.refits:
            self.against, self.prefer = partial(_refit_each, test, reference), "processes"
        else:
            bound = test._prepare(pooled(reference, pilot, seed), seed)
            self.state, self.prefer = bound.state, bound.statistic.prefer
            self.against = test._against(bound.state, reference)

    def __call__(self, data: Sequence[Rows]) -> Array:
        """Return the values on some data sets, as (len(data), width)."""
        return checked(self.against(data, self.seed))

    def observe(self, sample: Sample) -> tuple[Bound, Array]:
        """Return the test bound to a sample that holds this reference, and its values on Y."""
        reference, data = separate(sample)
        if not self.refits:
            return self.test._reuse(self.state, sample), self([data])
        # Shuffled as a toy is, so that the same rows of the reference are held out.
        shuffle = pooled(reference, data, self.seed).order
        bound = self.test._prepare(sample.take(_stacked(sample)[shuffle]), self.seed)
        return bound, bound.observed()

    def null(self, source: Source, count: int) -> Array:
        """Return the values on toys 1 to ``count``; toy 0 is kept for a pilot."""
        cells = source.mean_size * source.like.n_features
        size = 4 if self.refits else int(np.clip(_BATCH_CELLS // cells, 1, 64))
        batch = partial(_judge_batch, self.against, source)
        return np.concatenate(list(spread(batch, blocks(count, size), "toys", prefer=self.prefer)))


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
    if any(design is not None for design in (sample.weights, sample.groups, sample.strata)):
        raise ValueError(
            "Toys are independent, unweighted rows, so they cannot honour sample_weight, groups "
            'or strata. Use calibration="permutation".'
        )
    index = _stacked(sample)
    return sample.rows.take(index[: sample.n_x]), sample.rows.take(index[sample.n_x :])


def toy_size(test: Procedure, n_rows: int) -> int | Rate:
    """Return the Poisson mean that a test expects, or else the fixed size ``n_rows``."""
    key = test._labelling_key()
    return key if isinstance(key, Rate) else n_rows


def draw_size(law: int | Rate, rng: np.random.Generator) -> int:
    """Return a fixed size; or a Poisson one, given that it can be tested, as Y's can."""
    if not isinstance(law, Rate):
        return law
    size = rng.poisson(mean := law.n_expected)
    if size < MIN_ROWS:
        size = np.fmax(poisson.isf(rng.random() * poisson.sf(MIN_ROWS - 1, mean), mean), MIN_ROWS)
    return int(size)


def _is_floats(table: Any) -> bool:
    return isinstance(table, np.ndarray) and table.dtype == np.float64


def _stacked(sample: Sample) -> Array:
    """Return the positions of X's rows and then of Y's, each in input order."""
    return np.lexsort((sample.order, sample.labels))


def pooled(reference: Rows, data: Rows, seed: int) -> Sample:
    """Return a reference and one data set as a shuffled sample on the reference's device."""
    sample = read_sample(reference.table, Y=data.table, seed=seed)
    return replace(sample, rows=replace(sample.rows, device=reference.device))


def _refit_each(test: Procedure, reference: Rows, data: Sequence[Rows], seed: int) -> Array:
    # One seed for Y and for all toys, so that each holds out the same rows of the reference.
    return np.vstack([test._prepare(pooled(reference, Y, seed), seed).observed() for Y in data])


def _judge_batch(
    against: Callable[[Sequence[Rows], int], Array], source: Source, batch: slice
) -> Array:
    toys = [source.draw(index + 1) for index in range(batch.start, batch.stop)]
    return checked(against(toys, source.seed))
