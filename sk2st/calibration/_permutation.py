"""Calibration by relabelling the rows."""

from functools import partial

import numpy as np

from .._types import Array
from ..design._schemes import Scheme
from ..design._support import FEATURES
from ..samples import Sample
from ._base import Calibration
from ._blocks import in_blocks
from ._prepared import PreparedTest, evaluate
from ._result import Result


class Permutation(Calibration):
    """The permutation test, which ranks the statistic among its values on random relabellings.

    The p-value is exact at any sample size [1]_ if, under the null, the rows (or ``groups``, or
    blocks) are exchangeable within ``strata``. If there are no more than ``n_resamples + 1``
    labellings, all are evaluated. Rows with unequal event weights are not exchangeable. Each is
    relabelled at the odds that its weight implies, which is approximate, and tends to plain
    permutation as the weights tend to 1.

    Parameters
    ----------
    block_size : int, "auto" or None, default=None
        For rows in time order: move this many consecutive rows together. "auto" takes five
        times the longest autocorrelation time among the columns and their magnitudes, or more
        if a weak correlation lasts long.

    See Also
    --------
    Splitting : For p-values far below 1 / n_resamples.
    Toys : For a null that can be simulated.

    References
    ----------
    .. [1] Phipson and Smyth (2010). Permutation p-values should never be zero. Statistical
       Applications in Genetics and Molecular Biology 9, 39.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import EnergyTest, Permutation
    >>> X, Y = np.arange(40.0), np.arange(40.0) + 100
    >>> test = EnergyTest(calibration=Permutation(block_size=10)).fit(X, Y)
    >>> len(test.null_distribution_) + 1  # ways to choose 4 blocks of 8
    70
    """

    supports = FEATURES

    def __init__(self, block_size: int | str | None = None) -> None:
        self.block_size = block_size

    def arrange(self, sample: Sample) -> Sample:
        """Group the rows into blocks, if a block size is set."""
        return sample if self.block_size is None else in_blocks(sample, self.block_size)

    def calibrate(self, test: PreparedTest, n_resamples: int, seed: int) -> Result:
        """Rank the statistic among ``n_resamples`` labellings, or all if there are fewer."""
        statistic, labels, scheme = test.relabelling(seed)
        if scheme.count <= n_resamples + 1:
            values = evaluate(statistic, scheme.listed, int(scheme.count), len(labels))
            return Result.ranked(test, values, f"all {len(values)} {scheme.noun}", "enumeration")
        draw = partial(_observed_first, scheme, labels, seed)
        values = evaluate(statistic, draw, n_resamples + 1, len(labels))
        return Result.ranked(test, values, f"{n_resamples} {scheme.noun}", "permutation")


permute = Permutation().calibrate


def _observed_first(scheme: Scheme, observed: Array, seed: int, indices: range) -> Array:
    labels = np.ascontiguousarray(scheme.draw(seed, indices))
    if indices.start == 0:
        labels[:, 0] = observed
    return labels
