"""Simulated experiments, and the p-values that some tests give on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._estimators import last_step, seeded_clone
from .._parallel import blocks, parallel_map, workers
from .._random import draw_seed, stream
from .._types import Array, RandomStateLike, Table
from ..base._chain import ends_in_test, procedure_of
from ..base._estimator import BaseTwoSampleEstimator
from ..calibration._sources import Size
from ..pipeline import pooling
from ..samples._read import MIN_ROWS
from ._deformations import Deformation, deform, largest_size
from ._sources import draw_events, draw_simulation, is_sampler, length, read_source, take

Sizes = int | tuple[int, int]

_TRIALS_IN_A_TASK = 10


@dataclass(frozen=True, eq=False)
class Experiment:
    """Where the two samples of a trial come from: samplers, distributions or tables of rows."""

    reference: Any
    #: None draws Y from the reference too; from a table, without sharing a row with X.
    data: Any
    n_x: int
    n_y: int
    #: A deformation of Y, and its size.
    change: tuple[str | Deformation, float] | None = None

    @classmethod
    def read(cls, reference: Any, data: Any, n_rows: Sizes) -> "Experiment":
        """Check a user's arguments. ``data`` may also be a pair (deformation, size)."""
        sizes = tuple(n_rows) if isinstance(n_rows, tuple | list) else (n_rows, n_rows)
        if len(sizes) != 2:
            raise ValueError(f"n_rows must be a number, or a pair (X's, Y's); got {n_rows!r}.")
        n_x, n_y = (check_scalar(size, "n_rows", Integral, min_val=MIN_ROWS) for size in sizes)
        change = None
        if isinstance(data, tuple) and len(data) == 2 and isinstance(data[1], Real):
            largest_size(data[0])
            data, change = None, data
        if data is not None and data is not reference:
            return cls(read_source(reference, "reference"), read_source(data, "data"), n_x, n_y)
        return cls(read_source(reference, "reference"), None, n_x, n_y, change)

    def headroom(self, n_x: float, n_y: float) -> float:
        """Return by what factor two sizes could grow before a table runs out of rows."""
        if self.data is None:
            return length(self.reference) / (n_x + n_y)
        return min(length(self.reference) / n_x, length(self.data) / n_y)

    def draw(self, rng: np.random.Generator, is_poisson: bool) -> tuple[Table, Table, Any]:
        """Return X, Y, and X's weights or None."""
        n_x, n_y, source = self.n_x, self.n_y, self.reference if self.data is None else self.data
        if is_poisson:
            spare = length(source) - (n_x if self.data is None else 0)
            n_y = int(min(Size(n_y, n_y).draw(rng), spare))
        if self.data is None and not is_sampler(source):
            of_x, of_y = np.split(rng.choice(int(length(source)), n_x + n_y, replace=False), [n_x])
            X, weights = take(source, of_x)
            Y = take(source, of_y)[0] if weights is None else source.events(n_y, rng, used=of_x)
        else:
            X, weights = draw_simulation(self.reference, n_x, rng)
            Y = draw_events(source, n_y, rng)
        return X, deform(Y, *self.change, random_state=rng) if self.change else Y, weights


class Trials:
    """Repetitions of any experiment, each of which depends on the seed and its number alone."""

    def __init__(
        self, count: int, random_state: RandomStateLike, n_jobs: int | None, verbose: int
    ) -> None:
        self.count = check_scalar(count, "n_trials", Integral, min_val=1)
        self.seed, self.n_jobs, self.verbose = draw_seed(random_state), n_jobs, verbose

    def run(self, tests: Sequence[Any], experiment: Experiment) -> Array:
        """Return each test's p-values and their floors, as (tests, 2, trials)."""
        if experiment.headroom(experiment.n_x, experiment.n_y) < 1:
            raise ValueError(
                f"Trials draw {experiment.n_x:,} and {experiment.n_y:,} rows without replacement, "
                "and the table has too few. Lower n_rows, or pass a sampler(n, rng)."
            )
        task = partial(_run_some, tests, experiment, self.seed)
        # The first trial runs here, so that a mistake is reported at once and loops compile once.
        results = [task(slice(0, 1))]
        rest = [slice(b.start + 1, b.stop + 1) for b in blocks(self.count - 1, _TRIALS_IN_A_TASK)]
        with workers(self.n_jobs, self.verbose):
            results.extend(parallel_map(task, rest, "trials", prefer="processes"))
        return np.concatenate(results).transpose(1, 2, 0)


def _run_some(tests: Sequence[Any], experiment: Experiment, seed: int, trials: slice) -> Array:
    results, counted = [], [*map(tests_rate, tests)]
    for trial in range(trials.start, trials.stop):
        drawn = {c: experiment.draw(stream(seed, "trial rows", trial), c) for c in set(counted)}
        fits = (
            _fit(test, *drawn[is_poisson], stream(seed, "trial tests", trial))
            for test, is_poisson in zip(tests, counted, strict=True)
        )
        results.append([(fit.pvalue_, fit.min_pvalue_) for fit in fits])
    return np.array(results)


def _fit(test: Any, X: Table, Y: Table, weights: Any, rng: np.random.Generator) -> Any:
    if not isinstance(last_step(test), BaseTwoSampleEstimator):
        raise TypeError(
            f"Expected a two-sample test, or a pipeline that ends in one; got {test!r}."
        )
    return pooling(seeded_clone(test, rng)).fit(
        X, Y=Y, sample_weight=None if weights is None else (weights, None)
    )


def tests_rate(test: Any) -> bool:
    """Tell whether a test has an expected count, so that an experiment's size is Poisson."""
    return ends_in_test(test) and procedure_of(test).tests_rate
