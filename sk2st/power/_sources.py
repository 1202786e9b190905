"""Where simulated rows come from: samplers, distributions and tables, with or without weights."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from .._types import Array, Table
from ..calibration._reference import Reference, read_reference
from ..calibration._sources import draw_distinct, draw_rows
from ..samples._tables import as_table, take_rows

# Events are picked from this many times as many weighted rows of a sampler.
_CANDIDATES = 20


class WeightedTable(NamedTuple):
    """Rows with event weights."""

    rows: Table
    weights: Array
    #: Each row's share of the distribution, with negative weights cancelled.
    masses: Array

    @classmethod
    def read(cls, rows: Any, weights: Any) -> Self:
        """Check rows and their weights."""
        reference = Reference.of(read_reference(rows, weights, seed=0))
        return cls(reference.rows.table, np.asarray(weights, float), reference.masses)

    def events(self, count: int, rng: np.random.Generator, used: Array | None = None) -> Table:
        """Draw distinct rows by their weights, leaving out those that are ``used``."""
        masses = self.masses.copy()
        masses[[] if used is None else used] = 0
        chances = count * masses / masses.sum()
        if np.maximum(chances - 1, 0).sum() > 0.01 * count:
            raise ValueError(
                f"{count:,} unweighted rows cannot be drawn from these weighted ones, since the "
                "heaviest would have to be repeated. Give more rows, or draw fewer."
            )
        taken = draw_distinct(np.minimum(chances, 1 - 1e-9), rng, count)
        return take_rows(self.rows, taken)


def read_source(source: Any, name: str) -> Any:
    """Check a source of rows."""
    if is_sampler(source):
        return source
    if source is None or np.isscalar(source):
        raise TypeError(
            f"{name} must be a function sampler(n, rng), a scipy distribution or a table of rows; "
            f'got {source!r}. A deformation of the reference is a pair, such as ("shift", 0.1).'
        )
    return WeightedTable.read(*source) if _is_weighted(source) else as_table(source, name)


def is_sampler(source: Any) -> bool:
    """Tell a function or a distribution from a table."""
    return callable(source) or hasattr(source, "rvs") or hasattr(source, "icdf")


def length(source: Any) -> float:
    """Return how many rows a source can give."""
    if is_sampler(source):
        return math.inf
    return len(source.weights) if isinstance(source, WeightedTable) else source.shape[0]


def draw_simulation(source: Any, count: int, rng: np.random.Generator) -> tuple[Table, Any]:
    """Draw rows as the source has them, with their weights or None."""
    if is_sampler(source):
        drawn = draw_rows(source, count, rng)
        return drawn if _is_weighted(drawn) else (drawn, None)
    # Drawing with replacement would repeat rows within a sample, which some tests detect.
    return take(source, rng.choice(int(length(source)), count, replace=False))


def draw_events(source: Any, count: int, rng: np.random.Generator) -> Table:
    """Draw unweighted rows, as an experiment would record them."""
    if isinstance(source, WeightedTable):
        return source.events(count, rng)
    rows, weights = draw_simulation(source, count, rng)
    if weights is None:
        return rows
    candidates = draw_simulation(source, _CANDIDATES * max(count, 100), rng)
    return WeightedTable.read(*candidates).events(count, rng)


def take(source: Any, index: Array) -> tuple[Table, Array | None]:
    """Return some rows of a table, with their weights or None."""
    if isinstance(source, WeightedTable):
        return take_rows(source.rows, index), source.weights[index]
    return take_rows(source, index), None


def _is_weighted(drawn: Any) -> bool:
    return isinstance(drawn, tuple) and len(drawn) == 2 and np.ndim(drawn[1]) == 1
