"""Nulls for one sample against a model: simulated from it, or taken from a law."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._parallel import blocks, spread
from .._random import draw_seed, stream
from .._types import Array
from ..base import BaseTwoSampleTest
from ..calibration import Statistic
from ..calibration._base import Bound, checked
from ..calibration._outcome import Outcome
from ..calibration._toys import draw_size, toy_size
from ..samples import Rows, Sample
from ..samples._read import read_sample
from ._base import BaseUnivariateTest
from ._chi_square import ChiSquareTest
from ._counts import log_count_tail
from ._models import Family, Model

_VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Experiment:
    """A statistic's value on the data, and the ways to its null distribution."""

    bound: Bound
    #: Shape (1, width).
    observed: Array
    #: From a number of toys and a generator to their values.
    simulate: Callable[[int, np.random.Generator], Array]
    batch_size: int
    #: The log p-values of observed values, or None if parameters are fitted.
    limit: Callable[[Array], Array] | None = None

    def by_toys(self, count: int, seed: int) -> Outcome:
        """Rank the observed value among ``count`` toys."""
        batches = blocks(count, max(self.batch_size, 1))
        null = spread(partial(self._simulate, seed), batches, "toys")
        values = checked(np.concatenate([self.observed, *null]))
        refitted = "" if self.limit else ", each with the parameters fitted again"
        return Outcome.ranked(self.bound, values, f"{count} toys from the model{refitted}")

    def by_law(self) -> Outcome:
        """Look the observed value up in its asymptotic law."""
        if self.limit is None:
            raise ValueError(
                "Asymptotic laws do not hold once parameters are fitted to the data. Use the "
                "default calibration, which fits them again on each toy."
            )
        law = self.limit(self.observed[0])
        return Outcome.from_law(self.bound, self.observed, law, "the asymptotic law")

    def _simulate(self, seed: int, batch: slice) -> Array:
        count = batch.stop - batch.start
        return self.simulate(count, stream(seed, "toys", batch.start)).reshape(count, -1)


def against_counts(
    test: ChiSquareTest, rows: Rows, counts: Array, probabilities: Array
) -> Experiment:
    """Compare counts with fixed probabilities."""
    # A bin that no sample will ever reach is no degree of freedom.
    n, possible = len(rows), probabilities[probabilities > 1e-15]

    def simulate(count: int, rng: np.random.Generator) -> Array:
        return test._misfit(rng.multinomial(n, possible, size=count), possible)

    def limit(observed: Array) -> Array:
        # A model is a reference far larger than the data.
        n_bins, least = np.array([len(possible)]), n * possible.min(keepdims=True)
        return log_count_tail(test.statistic, observed, n_bins, least, share=1e-6)

    observed = test._misfit(counts, probabilities)[:, None]
    return Experiment(_alone(rows), observed, simulate, _VALUES_AT_ONCE // len(counts), limit)


def against_distribution(test: BaseUnivariateTest, rows: Rows, model: Model) -> Experiment:
    """Compare one column with a fixed distribution function."""
    n = len(rows)

    def simulate(count: int, rng: np.random.Generator) -> Array:
        return test._one_sample(np.sort(model.sampler(count * n, rng).reshape(count, n)), model)

    observed, limit = _misfit(test, rows, model), partial(test._one_sample_limit, n=n)
    return Experiment(_alone(rows), observed, simulate, _VALUES_AT_ONCE // n, limit)


def against_family(
    test: BaseUnivariateTest, rows: Rows, model: Model, family: Family
) -> Experiment:
    """Compare one column with the distribution function that was fitted to it."""

    def simulate(count: int, rng: np.random.Generator) -> Array:
        toys = (model.draw(len(rows), rng) for _ in range(count))
        return np.concatenate([_misfit(test, toy, family.fit(toy)[0]) for toy in toys])

    return Experiment(_alone(rows), _misfit(test, rows, model), simulate, 8)


def against_references(
    test: BaseTwoSampleTest, rows: Rows, model: Model, family: Family, size: int, seed: int
) -> Experiment:
    """Compare rows with ``size`` others that are drawn from the model that was fitted to them."""

    def prepare(data: Rows, fitted: Model, rng: np.random.Generator) -> Bound:
        reference, seed = fitted.draw(size, rng), draw_seed(rng)
        return test._prepare(read_sample(reference.table, Y=data.table, seed=seed), seed)

    def simulate(count: int, rng: np.random.Generator) -> Array:
        toys = (model.draw(draw_size(toy_size(test, len(rows)), rng), rng) for _ in range(count))
        return np.concatenate([prepare(toy, family.fit(toy)[0], rng).observed() for toy in toys])

    bound = prepare(rows, model, stream(seed, "reference"))
    return Experiment(bound, bound.observed(), simulate, 8)


class _Computed(Statistic):
    """Values that are only to be ranked."""

    def __call__(self, labels: Array) -> Array:
        raise TypeError("One sample has no labellings.")


def _alone(rows: Rows) -> Bound:
    return Bound(
        None, _Computed(), Sample(rows, np.ones(len(rows), np.uint8), np.arange(len(rows)))
    )


def _misfit(test: BaseUnivariateTest, rows: Rows, model: Model) -> Array:
    return checked(test._one_sample(np.sort(rows.values.T), model)[:, None])
