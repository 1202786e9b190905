"""Calibration by a normal model of the groups, for studies with too few to permute."""

from .._random import stream
from ..design._support import UnsupportedError
from ._base import Calibration
from ._prepared import PreparedTest
from ._result import Result


class Moderated(Calibration):
    """A parametric rotation test for `DiscrepancyLocalizer`, with three to five groups a sample.

    It takes each group's log share of a population to be normal, with one spread in both samples.
    The labels are then replaced by normal numbers, which rotates the groups [1]_ where a
    permutation would only swap them. So there is no floor: four pairs can give any p-value. It
    cannot check that assumption, and one outlying group can break it.

    See Also
    --------
    Permutation : Assumes nothing of the groups' law.

    References
    ----------
    .. [1] Langsrud (2005). Rotation tests. Statistics and Computing 15, 53.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import DiscrepancyLocalizer
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 1200, 2))
    >>> Y[::5] += 8
    >>> donor = np.arange(1200) // 300
    >>> where = DiscrepancyLocalizer(calibration="moderated", random_state=0)
    >>> where.fit(X, Y, groups=(donor, donor)).pvalue_ < 0.05
    True
    """

    supports = frozenset({"groups", "strata"})

    def calibrate(self, test: PreparedTest, n_resamples: int, seed: int) -> Result:
        """Rank the statistic among its values on normal labels."""
        if not hasattr(test.statistic, "of_groups"):
            raise UnsupportedError(
                f'{test.name} does not support calibration="moderated" here. It needs a '
                "DiscrepancyLocalizer with automatic thresholds and no regressor, and groups of "
                "ten rows or more."
            )
        observed = test.sample.units()[1]
        labels = stream(seed, "rotations").normal(size=(n_resamples + 1, len(observed)))
        labels[0] = observed
        values = test.statistic.of_groups(labels.T)
        return Result.ranked(test, values, f"{n_resamples} rotations of normal groups")
