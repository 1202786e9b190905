"""Nulls for one sample against a model: simulated from it, or taken from a law."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._parallel import blocks, parallel_map, workers
from .._random import draw_seed, stream
from .._types import Array
from ..base._life_cycle import Settings
from ..calibration import Asymptotic, Bootstrap, Permutation, PreparedTest, Procedure, Result
from ..calibration._prepared import checked
from ..calibration._sources import Size
from ..samples import Rows
from ..samples._read import read_sample
from ._base import BaseUnivariateTest
from ._chi_square import ChiSquareTest
from ._counts import log_count_tail
from ._models import Family, Model

# Toys are drawn a batch at a time, so the draws depend on it.
_VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class ModelNull:
    """A statistic's value on the data, and the ways to its null distribution."""

    #: The two-sample test on the data, if the statistic is one.
    test: PreparedTest | None
    #: Shape (1, width).
    observed: Array
    #: From a number of toys and a generator to their values.
    simulate: Callable[[int, np.random.Generator], Array]
    batch_size: int
    #: The log p-values of observed values, or None if parameters are fitted.
    limit: Callable[[Array], Array] | None = None

    def calibrate(self, settings: Settings) -> Result:
        """Rank the observed value among toys, or look it up in its asymptotic law."""
        calibration, count = settings.calibration, settings.n_resamples
        if not count:
            return Result.uncalibrated(self.test, self.observed)
        if isinstance(calibration, Asymptotic) and self.limit:
            law = self.limit(self.observed[0])
            return Result.from_law(self.test, self.observed, law, "the asymptotic law")
        if repr(calibration) not in map(repr, (Permutation(), Bootstrap())):
            raise ValueError(
                "With this model, GoodnessOfFitTest is calibrated by toys, which is the default, "
                f'or by "asymptotic", but not once parameters are fitted; got {calibration!r}.'
            )
        batches = blocks(count, max(self.batch_size, 1))
        with workers(settings.n_jobs, settings.verbose):
            toys = parallel_map(partial(self._simulate, settings.seed), batches, "toys")
            values = checked(np.concatenate([self.observed, *toys]))
        refitted = "" if self.limit else ", each with the parameters fitted again"
        return Result.ranked(self.test, values, f"{count} toys from the model{refitted}")

    def _simulate(self, seed: int, batch: slice) -> Array:
        count = batch.stop - batch.start
        return self.simulate(count, stream(seed, "toys", batch.start)).reshape(count, -1)


def against_counts(
    test: ChiSquareTest, rows: Rows, counts: Array, probabilities: Array
) -> ModelNull:
    """Compare counts with fixed probabilities."""
    # A bin that no sample will ever reach is no degree of freedom.
    n, possible = test.n_expected or len(rows), probabilities[probabilities > 1e-15]

    def simulate(count: int, rng: np.random.Generator) -> Array:
        if test.n_expected:
            return test.count_misfit(rng.poisson(n * possible, (count, len(possible))), possible)
        return test.count_misfit(rng.multinomial(len(rows), possible, size=count), possible)

    def limit(observed: Array) -> Array:
        # A model is a reference far larger than the data.
        least = n * possible.min(keepdims=True)
        # A total that is free is one more degree of freedom.
        n_bins = np.array([len(possible) + bool(test.n_expected)])
        return log_count_tail(test.statistic, observed, n_bins, least, share=1e-6)

    observed = test.count_misfit(counts, probabilities)[:, None]
    return ModelNull(None, observed, simulate, _VALUES_AT_ONCE // len(counts), limit)


def against_distribution(test: BaseUnivariateTest, rows: Rows, model: Model) -> ModelNull:
    """Compare one column with a fixed distribution function."""
    n = len(rows)

    def simulate(count: int, rng: np.random.Generator) -> Array:
        return test.misfit(np.sort(model.sampler(count * n, rng).reshape(count, n)), model)

    observed, limit = _misfit(test, rows, model), partial(test.misfit_limit, n=n)
    return ModelNull(None, observed, simulate, _VALUES_AT_ONCE // n, limit)


def against_family(test: BaseUnivariateTest, rows: Rows, model: Model, family: Family) -> ModelNull:
    """Compare one column with the distribution function that was fitted to it."""
    size = Size(len(rows), test.procedure().n_expected)

    def simulate(count: int, rng: np.random.Generator) -> Array:
        toys = (model.draw(size.draw(rng), rng) for _ in range(count))
        return np.concatenate([_misfit(test, toy, family.fit(toy)[0]) for toy in toys])

    return ModelNull(None, _misfit(test, rows, model), simulate, 8)


def against_references(
    procedure: Procedure, rows: Rows, model: Model, family: Family, size: int, seed: int
) -> ModelNull:
    """Compare rows with ``size`` others that are drawn from the model that was fitted to them."""

    def prepare(data: Rows, fitted: Model, rng: np.random.Generator) -> PreparedTest:
        reference, seed = fitted.draw(size, rng), draw_seed(rng)
        return procedure.prepare(read_sample(reference.table, Y=data.table, seed=seed), seed)

    def simulate(count: int, rng: np.random.Generator) -> Array:
        toys = (
            model.draw(Size(len(rows), procedure.n_expected).draw(rng), rng) for _ in range(count)
        )
        return np.concatenate([prepare(toy, family.fit(toy)[0], rng).observed() for toy in toys])

    test = prepare(rows, model, stream(seed, "reference"))
    return ModelNull(test, test.observed(), simulate, 8)


def _misfit(test: BaseUnivariateTest, rows: Rows, model: Model) -> Array:
    return checked(test.misfit(np.sort(rows.values.T), model)[:, None])
