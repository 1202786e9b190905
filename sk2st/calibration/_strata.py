"""Comparing within strata when the two samples mix them differently."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._types import Array
from ..samples import Sample
from ._schemes import Exchange
from ._statistic import Statistic


def within_strata(statistic: Statistic, sample: Sample) -> Statistic:
    """Return the statistic on samples reweighted to one mix of strata, where it can be.

    Permuting within strata is exact either way. But a distance between the pooled samples
    includes the difference of their mixes, which a real change may cancel instead of adding to.
    """
    if sample.strata is None:
        return statistic
    # Any labelling but the observed one, so that nothing below depends on that.
    stand_in = replace(sample, labels=Exchange(sample).draw(0, range(1))[:, 0]).balanced()
    if stand_in.weights is None:
        return statistic
    try:
        return _Balanced(statistic, stand_in, sample.strata)
    except ValueError:
        return statistic


class _Balanced(Statistic):
    """A weighted statistic of labels less their stratum's mean, as in `Sample.balanced`."""

    def __init__(self, plain: Statistic, stand_in: Sample, strata: Array) -> None:
        self.plain, self.inner = plain, plain.weighted(stand_in)
        self.width, self.prefer, self.tolerance = plain.width, plain.prefer, plain.tolerance
        self.batch_size = max(1, min(self.inner.batch_size, 2**24 // len(strata)))
        _, self.strata, sizes = np.unique(strata, return_inverse=True, return_counts=True)
        cells = self.strata, np.arange(len(strata))
        self.averaging = sparse.csr_array((1 / sizes[self.strata], cells))

    def __call__(self, labels: Array) -> Array:
        contrasts = np.ascontiguousarray(labels, dtype=np.float64)
        contrasts -= (self.averaging @ contrasts)[self.strata]
        contrasts /= np.einsum("ib,ib->b", contrasts, contrasts)
        return self.inner(contrasts)

    def reduce(self, values: Array, reference: Array) -> Array:
        return self.plain.reduce(values, reference)
