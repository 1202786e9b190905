"""The interface between a test and a calibration."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import partial

from .._memory import batch_length
from .._types import Array
from ..design._units import Units
from ..samples import Sample
from ._combine import combine, merge_ties
from ._weighted import WeightedNull


class Statistic(ABC):
    """A statistic of many labellings at once, bound to rows whose labels it does not know.

    Instances are pure and picklable. Larger values mean more different. Sample sizes are
    counted from each labelling, since they vary when groups move.

    Attributes
    ----------
    width : int
        The number of values for each labelling: one for each column, bandwidth or member.
    batch_size : int
        The most labellings to hand over in one call.
    tolerance : float or ndarray of shape (width,)
        The absolute rounding error. Values closer than this count as tied.
    prefer : {"threads", "processes"}
        The joblib workers that suit it.
    has_one_scale : bool
        Whether several values are alike, so that ``statistic_`` is the largest of them. If not,
        it is their combination.

    See Also
    --------
    BaseTwoSampleTest : Makes a whole test of one.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import Statistic
    >>> class MeanGap(Statistic):
    ...     def __init__(self, z):
    ...         self.z = z
    ...     def __call__(self, labels):
    ...         n_y = labels.sum(axis=0)
    ...         contrast = labels / n_y - (1 - labels) / (len(labels) - n_y)
    ...         return abs(self.z @ contrast)[:, None]
    >>> MeanGap(np.array([0.0, 1, 5]))(np.uint8([[0, 1], [0, 0], [1, 0]]))
    array([[4.5],
           [3. ]])
    """

    width: int = 1
    batch_size: int = 256
    tolerance: float | Array = 0.0
    prefer: str = "threads"
    has_one_scale: bool = True
    #: Whether `reduce` gives weighted evidence, which a scan adds up.
    is_evidence: bool = False

    @abstractmethod
    def __call__(self, labels: Array) -> Array:
        """Map uint8 labels of shape (rows, B), 1 for Y, to values of shape (B, width)."""

    def of_contrasts(self, contrasts: Array) -> Array:
        """Map signed measures of shape (rows, B) to values; define it to take event weights.

        Each column sums to zero. The observed one is Y's weights less X's, each scaled to sum to 1.
        """
        raise NotImplementedError

    def weighted(self, sample: Sample) -> "Statistic":
        """Return a statistic that is called with contrasts in place of labels.

        Override it if `of_contrasts` is not enough, because a pooled distribution or variances
        must be fixed from ``sample``.
        """
        return OfContrasts(self, self.of_contrasts)

    def under_weights(self, sample: Sample, null: WeightedNull) -> "Statistic":
        """Return the statistic of contrasts for event weights; `weighted` also serves strata.

        Override it to read the effective ``null.sizes``, or each row's ``null.weights`` in X and
        in Y, so that the statistic tends to the unweighted one as the weights tend to 1. An
        override gets negative weights cancelled among similar rows, which a statistic of small
        counts needs.
        """
        return signed(self.weighted(sample), null)

    def of_units(self, units: Units) -> "Statistic":
        """Return the same statistic, called with one label for each unit of rows.

        Define it if that costs less, as it does for sums of features. Many rows are then bundled
        into a few hundred units. ``units`` has each row's ``of_row``, and their ``sizes``.
        """
        return OfRows(self, units.of_row)

    def expecting(self, weight: float) -> "Statistic":
        """Return the statistic for a test of the rate, where a row of X stands for ``weight``."""
        return self

    def limit(self, observed: Array, n_x: int, n_y: int) -> Array:
        """Return the log p-value of each observed value; define it for an asymptotic law."""
        raise NotImplementedError

    @property
    def takes_weights(self) -> bool:
        """Whether it has a form for any signed measure."""
        own = type(self)
        return (own.weighted, own.of_contrasts) != (Statistic.weighted, Statistic.of_contrasts)

    @property
    def takes_event_weights(self) -> bool:
        """Whether it has a form for event weights."""
        return self.takes_weights or type(self).under_weights is not Statistic.under_weights

    @property
    def takes_units(self) -> bool:
        """Whether it costs less on units than on rows."""
        return type(self).of_units is not Statistic.of_units

    @property
    def has_law(self) -> bool:
        """Whether it has an asymptotic law."""
        return type(self).limit is not Statistic.limit

    def reduce(self, values: Array, reference: Array) -> Array:
        """Map values of shape (B, width) to one number each, judged against ``reference``.

        Numbers that differ only by rounding come out equal.
        """
        values, reference = merge_ties(values, reference, self.tolerance)
        return values[:, 0] if self.width == 1 else combine("min_p", values, reference)

    @property
    def sharing_key(self) -> Hashable | None:
        """Statistics with one key, other than None, are cheaper to evaluate `together`."""
        return None

    def together(self, others: Sequence["Statistic"]) -> "Statistic":
        """Return one statistic whose values are this one's, then those of ``others``."""
        raise NotImplementedError


class Derived(Statistic):
    """A statistic whose values are combined and compared as those of another."""

    def __init__(self, inner: Statistic) -> None:
        self.inner, self.width, self.tolerance = inner, inner.width, inner.tolerance
        self.batch_size, self.prefer = inner.batch_size, inner.prefer
        self.has_one_scale, self.is_evidence = inner.has_one_scale, inner.is_evidence

    @property
    def has_law(self) -> bool:
        return super().has_law and self.inner.has_law

    def reduce(self, values: Array, reference: Array) -> Array:
        return self.inner.reduce(values, reference)


class OfRows(Derived):
    """A statistic of rows that is called with the labels of their units."""

    def __init__(self, inner: Statistic, unit: Array) -> None:
        super().__init__(inner)
        self.unit, self.batch_size = unit, batch_length(4 * len(unit), inner.batch_size)

    def __call__(self, labels: Array) -> Array:
        return self.inner(labels.take(self.unit, axis=0))


class OfContrasts(Derived):
    """Another statistic's function of signed measures."""

    def __init__(self, inner: Statistic, function: Callable[[Array], Array]) -> None:
        super().__init__(inner)
        self.function = function

    def __call__(self, labels: Array) -> Array:
        return self.function(labels)


def signed(statistic: Statistic, null: WeightedNull) -> Statistic:
    """Return a statistic of contrasts that sees the observed weights with their signs."""
    if null.observed is null.signed:
        return statistic
    return OfContrasts(statistic, partial(_with_signs, statistic, null))


def _with_signs(statistic: Statistic, null: WeightedNull, contrasts: Array) -> Array:
    return statistic(null.with_signs(contrasts))


class Relabelled(Derived):
    """A statistic of contrasts that is called with the labels of weighted rows."""

    def __init__(self, inner: Statistic, null: WeightedNull) -> None:
        super().__init__(inner)
        self.null, self.batch_size = null, batch_length(16 * len(null.sample), inner.batch_size)

    def __call__(self, labels: Array) -> Array:
        return self.inner(self.null.contrasts(labels))
