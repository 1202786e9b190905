"""What a calibration is given, and how it evaluates a statistic."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from sklearn.base import BaseEstimator

from .._parallel import blocks, spread
from .._types import Array
from ..samples import Rows, Sample
from ._copies import WithCopies
from ._schemes import Scheme
from ._statistic import Statistic
from ._strata import within_strata

if TYPE_CHECKING:
    from ._outcome import Outcome

_BATCH_BYTES = 2**28
_MAX_VALUES = 2 * 10**8


@dataclass(frozen=True, eq=False)
class Bound:
    """A test made ready for one sample."""

    #: What the test learned.
    state: Any
    statistic: Statistic
    #: The rows that are tested, which are all unless some were held out to learn from.
    sample: Sample
    #: The law of the labels under the null, if it is not their exchange.
    scheme: Scheme | None = None
    #: The same for each member, in the order of the statistic's values.
    parts: tuple["Bound", ...] = ()

    @cached_property
    def of_labels(self) -> Statistic:
        """What is evaluated on each labelling: the statistic, adjusted for any strata."""
        if self.sample.copies is not None:
            return WithCopies(self.statistic, self.sample)
        return within_strata(self.statistic, self.sample)

    def observed(self) -> Array:
        """Return the values on the observed labels, of shape (1, width)."""
        if self.sample.weights is None:
            return checked(self.of_labels(self.sample.labels[:, None].copy()))
        return checked(self.statistic.weighted(self.sample)(self.sample.contrast[:, None]))


class Procedure(Protocol):
    """All that a calibration may ask of a test; `BaseTwoSampleTest` documents each method."""

    def _prepare(self, sample: Sample, seed: int) -> Bound: ...
    def _reuse(self, state: Any, sample: Sample) -> Bound: ...
    def _against(self, state: Any, reference: Rows) -> Callable[[Sequence[Rows], int], Array]: ...
    def _labelling_key(self) -> Hashable: ...
    def _learns_from_labels(self) -> bool: ...


class Calibration(BaseEstimator, ABC):
    """A way from a test and a sample to a p-value."""

    #: Whether it draws rows of its own, which a stock pipeline would leave untransformed.
    draws_rows = False

    def arrange(self, sample: Sample) -> Sample:
        """Add to the sample whatever dependence between rows this calibration was told of."""
        return sample

    @abstractmethod
    def run(self, test: Procedure, sample: Sample, n_resamples: int, seed: int) -> "Outcome":
        """Prepare the test on an arranged sample and calibrate it."""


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
    if count * statistic.width > _MAX_VALUES:
        raise ValueError(
            f"{count:,} draws of {statistic.width:,} values would not fit in memory; the limit is "
            f'{_MAX_VALUES:,} in all. Lower n_resamples; calibration="splitting" goes further.'
        )
    largest = max(1, min(statistic.batch_size, _BATCH_BYTES // bytes_each))
    # Even batches, in whole vector registers where there is room.
    size = -(-count // -(-count // largest))
    size = min(-(-size // 32) * 32, largest)
    batch = partial(_evaluate_batch, statistic, draw)
    return np.concatenate(list(spread(batch, blocks(count, size), title, prefer=statistic.prefer)))


def checked(values: Array) -> Array:
    """Return a statistic's values as float64, refusing any that are not finite."""
    if not np.isfinite(values).all():
        raise ValueError(
            "The statistic is NaN or infinite, so it has no p-value. Check that any kernel or "
            "model that you passed returns finite values, and rescale very large columns."
        )
    return np.asarray(values, dtype=np.float64)


def _evaluate_batch(statistic: Statistic, draw: Callable[[range], Array], batch: slice) -> Array:
    return checked(statistic(draw(range(batch.start, batch.stop))))
