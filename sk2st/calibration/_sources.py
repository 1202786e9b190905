"""Where toys come from: a sampler, or rows that are held out of the reference."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import poisson

from .._random import stream
from .._types import Array
from ..samples import Rows, pool
from ..samples._encoding import encode_rows
from ..samples._read import MIN_ROWS
from ..samples._recurrence import hash_rows, is_resampled
from ..samples._tables import take_rows
from ._reference import DataSet, Reference

#: A reference must be this many times a toy's size, or what a toy leaves of it is too unlike it.
MIN_RATIO = 3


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


class Source(ABC):
    """Toys in the form of a reference, each of which depends on its number alone."""

    #: Whether each toy has its own weights for the reference.
    holds_out = False

    def __init__(self, reference: Reference, size: Size, seed: int) -> None:
        self.reference, self.size, self.seed = reference, size, seed

    @abstractmethod
    def draw(self, number: int) -> DataSet:
        """Return one toy."""


class Sampled(Source):
    """Toys from a sampler."""

    def __init__(self, sampler: Any, reference: Reference, size: Size, seed: int) -> None:
        super().__init__(reference, size, seed)
        self.sampler, self.like = sampler, reference.rows.take(np.arange(1))
        self._first = [self._simulate(number) for number in (0, 1)]
        self._check_fresh(reference.rows)

    def _check_fresh(self, reference: Rows) -> None:
        """Refuse toys that are closer to the reference, or to each other, than Y could be."""
        toys = [toy.table for toy in self._first]
        table = pool(reference.table, pool(*toys)[0])[0]
        hashes = hash_rows(table if _is_floats(table) else encode_rows(Rows(table)))
        known, first, second = np.split(hashes, np.cumsum([len(reference), toys[0].shape[0]]))
        if is_resampled(first, known):
            raise ValueError(
                "The sampler returns rows of the reference, which resemble it more than new data "
                'could, so the p-value would be too small. Use calibration="permutation", or '
                "Toys() without a sampler, which holds each toy's rows out of X."
            )
        if np.array_equal(first, second) and len(np.unique(first)) >= 10:
            raise ValueError(
                "The sampler returned the same toy twice. sampler(n, rng) must take its "
                "randomness from rng, and not from a fixed seed."
            )

    def draw(self, number: int) -> DataSet:
        rows = self._first[number] if number < 2 else self._simulate(number)
        return self.reference.data_set(rows, number)

    def _simulate(self, number: int) -> Rows:
        rng = stream(self.seed, "toys", number)
        size = self.size.draw(rng)
        rows = like(self.like, draw_rows(self.sampler, size, rng), "The sampler's rows")
        if len(rows) != size:
            raise ValueError(
                f"sampler(n, rng) must return n rows; asked for {size}, it gave {len(rows)}."
            )
        return rows


class HeldOut(Source):
    """Each toy is a new random part of the reference, and is tested against the rest.

    The two parts are independent, as Y and X are, so the toys allow for the reference's own
    noise. Y is tested against all of it, which errs towards caution.
    """

    holds_out = True

    def __init__(self, reference: Reference, size: Size, seed: int) -> None:
        super().__init__(reference, size, seed)
        self.masses, self.kept = reference.masses, reference.shares**2
        if reference.effective_size < MIN_RATIO * size.mean:
            raise ValueError(
                f"Toys of {size.mean:,.0f} rows cannot be held out of a reference with an "
                f"effective size of {reference.effective_size:,.0f}; it must be at least "
                f"{MIN_RATIO} times as large. Simulate more rows, or pass Toys(sampler)."
            )

    def draw(self, number: int) -> DataSet:
        rng = stream(self.seed, "toys", number)
        wanted = self.size.draw(rng) * self.masses
        # A heavy row is held out half of the time, and then repeated.
        chances = np.minimum(wanted, 0.5)
        taken = draw_distinct(chances, rng, max(round(chances.sum()), 1))
        copies = (wanted[taken] / chances[taken] + rng.random(len(taken))).astype(int)
        # Thinning gives back the noise that negative weights had before they were cancelled.
        weights = np.zeros(len(chances))
        is_kept = rng.random(len(weights)) < self.kept
        np.divide(self.masses, (1 - chances) * self.kept, out=weights, where=is_kept)
        weights[taken], positions = 0, taken.repeat(copies)
        return DataSet(self.reference.rows.take(positions), weights, number, positions)


def source_of(sampler: Any, reference: Reference, size: Size, seed: int) -> Source:
    """Return the toys of a sampler, or without one those held out of the reference."""
    if sampler is None:
        return HeldOut(reference, size, seed)
    return Sampled(sampler, reference, size, seed)


def draw_distinct(chances: Array, rng: np.random.Generator, count: int) -> Array:
    """Draw ``count`` positions, whose chances sum to about that, by Rosén's Pareto sampling."""
    uniform = rng.random(len(chances))
    keys = chances * (1 - uniform) / ((1 - chances) * uniform + 1e-300)
    return np.sort(np.argpartition(keys, -count)[-count:])


def like(reference: Rows, table: Any, what: str) -> Rows:
    """Return other rows with their columns matched to a reference's."""
    try:
        both, _ = pool(reference.take(np.arange(1)).table, table)
    except ValueError as error:
        raise ValueError(f"{what} cannot take the place of Y. {error}") from error
    return Rows(take_rows(both, np.arange(1, both.shape[0])), reference.device)


def shifted_rows(reference: Rows, table: Any) -> Rows:
    """Return the rows of a nuisance with their columns matched to a reference's."""
    try:
        return like(reference, table, "A nuisance's rows")
    except ValueError as error:
        hint = 'If one holds weights, name it, as in up_weight="w", down_weight="w".'
        raise ValueError(f"{error} {hint}") from error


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


def _is_floats(table: Any) -> bool:
    return isinstance(table, np.ndarray) and table.dtype == np.float64
