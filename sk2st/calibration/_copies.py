"""Rows that stand for several copies of themselves."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.stats import mannwhitneyu

from .._memory import batch_length
from .._types import Array
from ..samples import Sample
from ._statistic import Derived, Statistic


class WithCopies(Derived):
    """A weighted statistic of labellings, in which a row counts once for each of its copies.

    If both samples repeat rows alike, each row takes its copies with it. If not, that would give
    the observed labelling away, so each sample keeps its numbers of copies and hands them in turn
    to the rows that it gets. Either is exact in its own case.
    """

    def __init__(self, plain: Statistic, sample: Sample) -> None:
        assert sample.copies is not None
        self.copies = sample.copies.astype(np.float64)
        self.by_sample = [self.copies[sample.labels == label] for label in (0, 1)]
        self.copies_stay = mannwhitneyu(*self.by_sample, method="asymptotic").pvalue < 0.01
        # Half of the rows in each sample, so that the weights say nothing of the labels.
        stand_in = replace(sample, labels=(np.arange(len(sample)) % 2).astype(np.uint8))
        stand_in = replace(stand_in, copies=None) if self.copies_stay else stand_in
        super().__init__(plain.weighted(stand_in))
        self.batch_size = batch_length(8 * len(sample), self.batch_size)
        self.length = np.linalg.norm(stand_in.masses)
        unit, _, strata = sample.units()
        self.strata = strata[unit]
        self.summing = sparse.csr_array((np.ones(len(unit)), (self.strata, np.arange(len(unit)))))

    def __call__(self, labels: Array) -> Array:
        copies = self.copies[:, None]
        if self.copies_stay:
            x, y = (np.cumsum(side, axis=0, dtype=np.int32) - 1 for side in (1 - labels, labels))
            of_x, of_y = self.by_sample
            copies = np.where(labels, of_y.take(y, mode="wrap"), of_x.take(x, mode="wrap"))
        shares = self.summing @ (copies * labels) / np.maximum(self.summing @ copies, 1)
        contrasts = copies * (labels - shares[self.strata])
        contrasts *= self.length / np.sqrt(np.einsum("ib,ib->b", contrasts, contrasts))
        return self.inner(contrasts)
