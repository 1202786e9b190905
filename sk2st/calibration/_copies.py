"""Rows that stand for several copies of themselves."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import mannwhitneyu

from .._memory import batch_length
from .._types import Array
from ..design._units import MAX_UNITS, Units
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
        self.labels, (unit, _, strata) = sample.labels, sample.units()
        self.contrasts = _Contrasts(strata[unit], np.ones(len(unit)), stand_in.masses)

    def __call__(self, labels: Array) -> Array:
        copies = self.copies[:, None]
        if self.copies_stay:
            x, y = (np.cumsum(side, axis=0, dtype=np.int32) - 1 for side in (1 - labels, labels))
            of_x, of_y = self.by_sample
            copies = np.where(labels, of_y.take(y, mode="wrap"), of_x.take(x, mode="wrap"))
        return self.inner(self.contrasts(labels, copies))

    @property
    def takes_units(self) -> bool:
        return self.inner.takes_units

    def of_units(self, units: Units) -> Statistic:
        if self.copies_stay and len(self.copies) <= MAX_UNITS:
            return super().of_units(units)
        # Among so many rows, each is dealt its copies in the other sample once and for all. That
        # costs power only against a difference that the copies themselves make.
        dealt = np.array([self.copies] * 2)
        for label, copies in enumerate(self.by_sample if self.copies_stay else ()):
            dealt[label, self.labels != label] = np.resize(copies, np.sum(self.labels != label))
        keys = np.array([1, *(dealt.max() + 1) ** np.arange(1, 3)]) @ [*dealt, units.of_row]
        _, first, part, sizes = np.unique(keys, True, True, True)
        if not self.takes_units or len(first) > MAX_UNITS:
            return super().of_units(units)
        contrasts = _Contrasts(self.contrasts.strata[first], sizes, self.contrasts.length)
        inner = self.inner.of_units(Units(part.astype(np.uint16), sizes))
        return _OfParts(inner, units.of_row[first], dealt[:, first, None], contrasts)


class _OfParts(Derived):
    """The same on units, each cut into parts whose rows have equal numbers of copies."""

    def __init__(
        self, inner: Statistic, unit: Array, dealt: Array, contrasts: "_Contrasts"
    ) -> None:
        super().__init__(inner)
        self.unit, self.dealt, self.contrasts = unit, dealt, contrasts

    def __call__(self, labels: Array) -> Array:
        labels = labels.take(self.unit, axis=0)
        return self.inner(self.contrasts(labels, np.where(labels, self.dealt[1], self.dealt[0])))


class _Contrasts:
    """Turns labels and copies into contrasts within strata, as long as a given vector."""

    def __init__(self, strata: Array, sizes: Array, like: Any) -> None:
        self.strata, self.sizes, self.length = strata, sizes, np.linalg.norm(like)
        self.summing = sparse.csr_array((sizes, (strata, np.arange(len(strata)))))

    def __call__(self, labels: Array, copies: Array) -> Array:
        shares = self.summing @ (copies * labels) / np.maximum(self.summing @ copies, 1)
        contrasts = copies * (labels - shares[self.strata])
        squares = np.einsum("i,ib,ib->b", self.sizes, contrasts, contrasts)
        contrasts *= self.length / np.sqrt(squares)
        return contrasts
