"""The interface between a test and a calibration."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence

from .._types import Array
from ..samples import Sample
from ._combine import combine, merge_ties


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

    @abstractmethod
    def __call__(self, labels: Array) -> Array:
        """Map uint8 labels of shape (rows, B), 1 for Y, to values of shape (B, width)."""

    def weighted(self, sample: Sample) -> "Statistic":
        """Return the statistic for event weights, as a function of signed measures.

        It is called with float64 contrasts of shape (rows, B) in place of labels. Each column
        sums to zero, and the observed one is ``sample.contrast``. Anything else that it needs,
        such as a pooled distribution or variances, it fixes from ``sample``.
        """
        raise ValueError(
            "This test cannot honour sample_weight. Use an ECDF, chi2, sliced, kernel or NPLM "
            "test, or MultiTestAggregator()."
        )

    def limit(self, observed: Array, n_x: int, n_y: int) -> Array:
        """Return the log p-value of each observed value under its asymptotic law."""
        raise ValueError(
            'No asymptotic law is known for this test. Use calibration="permutation", or '
            '"splitting" for small p-values.'
        )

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
