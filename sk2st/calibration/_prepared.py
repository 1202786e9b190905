"""A test that is ready for one sample, and its evaluation on batches of labellings."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from .._memory import batch_length, check_memory
from .._parallel import blocks, parallel_map
from .._random import stream
from .._types import Array
from ..design._schemes import Exchange, Scheme
from ..design._support import FEATURES, LAW, check_support
from ..design._units import bundle
from ..samples import Sample
from ._copies import WithCopies
from ._statistic import Relabelled, Statistic
from ._strata import within_strata
from ._weighted import WeightedNull


@dataclass(frozen=True, eq=False)
class PreparedTest:
    """A test that has learned what it needs, with its statistic bound to the rows to be tested.

    Attributes
    ----------
    statistic : Statistic
        The statistic of many labellings.
    sample : Sample
        The rows that are tested, which are all unless some were held out to learn from.
    state : object
        What the test learned.
    parts : tuple of PreparedTest
        The members of a scan, or the test at the end of a pipeline.
    name : str
        What errors call it.

    See Also
    --------
    Procedure : Makes one.
    Calibration : Turns one into a `Result`.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import EnergyTest, Rows, Sample
    >>> rows = Rows(np.array([[0.0], [1], [2], [4]]))
    >>> sample = Sample(rows, np.uint8([0, 0, 1, 1]), np.arange(4))
    >>> EnergyTest().procedure().prepare(sample, seed=0).observed().round(4)
    array([[3.5]])
    """

    statistic: Statistic
    sample: Sample
    state: Any = None
    parts: tuple["PreparedTest", ...] = ()
    name: str = "This test"

    @cached_property
    def of_labels(self) -> Statistic:
        """What is evaluated on each labelling: the statistic, adjusted for copies or strata."""
        if self.sample.copies is not None:
            return WithCopies(self.statistic, self.sample)
        return within_strata(self.statistic, self.sample)

    def relabelling(self, seed: int) -> tuple[Statistic, Array, Scheme]:
        """Return a statistic, its observed labels and their scheme: of units, where that pays."""
        if self.sample.weights is not None:
            null = WeightedNull(self.sample)
            scheme, statistic = null.scheme(), self.statistic.under_weights(self.sample, null)
            return Relabelled(statistic, null), self.sample.labels, scheme
        statistic, scheme = self.of_labels, self.sample.scheme()
        can_bundle = statistic.takes_units and isinstance(scheme, Exchange)
        if can_bundle and (bundled := bundle(cast(Exchange, scheme), stream(seed, "units"))):
            return statistic.of_units(bundled[0]), *bundled[1:]
        return statistic, self.sample.labels, scheme

    @property
    def shares_rows(self) -> bool:
        """Whether all its parts test the same rows, so that `statistic` can be evaluated."""
        return all(len(part.sample) == len(self.sample) and part.shares_rows for part in self.parts)

    def observed(self) -> Array:
        """Return the values on the observed labels, of shape (1, width)."""
        if not self.shares_rows:
            return np.hstack([part.observed() for part in self.parts])
        if self.sample.weights is None:
            return self.evaluate(self.sample.labels[:, None])
        null = WeightedNull(self.sample)
        return values_of(self.statistic.under_weights(self.sample, null), null.observed[:, None])

    def evaluate(self, labels: Array) -> Array:
        """Return the values on labellings of shape (rows, B), as (B, width)."""
        if self.sample.weights is not None:
            raise ValueError(
                'Plain relabelling is no null for weighted rows. Take "sample_weight" out of the '
                "calibration's supports, or hand such samples to Permutation().calibrate."
            )
        labels = np.asarray(labels, np.uint8)
        if labels.ndim != 2 or len(labels) != len(self.sample) or labels.max() > 1:
            raise ValueError(
                f"labels must be 0 or 1, with {len(self.sample)} rows and a column for each "
                f"labelling; got shape {labels.shape}."
            )
        return evaluate(self.of_labels, partial(columns_of, labels), labels.shape[1], len(labels))

    def require(self, wanted: Collection[str]) -> None:
        """Raise, naming the test or member, unless the statistic supports these features."""
        for part in self.parts:
            part.require(wanted)
        able = {"sample_weight": self.statistic.takes_event_weights, LAW: self.statistic.has_law}
        hook = "Your own Statistic needs of_contrasts for weights, and limit for a law."
        check_support(self.name, wanted, [f for f in (*FEATURES, LAW) if able.get(f, True)], hook)


def columns_of(labels: Array, indices: range) -> Array:
    """Return consecutive labellings as a contiguous batch."""
    return labels[:, indices.start : indices.stop].copy()


def evaluate(
    statistic: Statistic,
    draw: Callable[[range], Array],
    count: int,
    bytes_each: int,
    title: str = "labellings",
) -> Array:
    """Return the statistic of ``draw(indices)`` for ``count`` indices, as (count, width).

    Batches have a shape that depends on the problem alone, so neither draws nor rounding
    depend on the workers.
    """
    draws = f"{count:,} draws of {statistic.width:,} values"
    advice = 'Lower n_resamples; calibration="splitting" goes further.'
    # Ranking them makes two more arrays of that size.
    check_memory(3 * 8 * count * statistic.width, draws, advice)
    largest = batch_length(bytes_each / 2, statistic.batch_size)
    # Even batches, in whole vector registers where there is room.
    size = -(-count // -(-count // largest))
    size = min(-(-size // 32) * 32, largest)
    batch = partial(_evaluate_batch, statistic, draw)
    return np.concatenate(
        list(parallel_map(batch, blocks(count, size), title, prefer=statistic.prefer))
    )


def values_of(statistic: Statistic, labels: Array) -> Array:
    """Call a statistic, and check what it returns."""
    values, shape = statistic(labels), (labels.shape[1], statistic.width)
    if np.shape(values) != shape:
        raise ValueError(
            f"{type(statistic).__name__} must return shape (labellings, width) = {shape}, but "
            f"returned {np.shape(values)}. Add [:, None] to one value, or set width for several."
        )
    return checked(values)


def checked(values: Array) -> Array:
    """Return a statistic's values as float64, refusing any that are not finite."""
    if not np.isfinite(values).all():
        raise ValueError(
            "The statistic is NaN or infinite, so it has no p-value. Check that any kernel or "
            "model that you passed returns finite values, and rescale very large columns."
        )
    return np.asarray(values, dtype=np.float64)


def _evaluate_batch(statistic: Statistic, draw: Callable[[range], Array], batch: slice) -> Array:
    return values_of(statistic, draw(range(batch.start, batch.stop)))
