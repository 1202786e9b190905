"""Comparing within strata when the two samples mix them differently."""

from copy import copy
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from .._memory import batch_length
from .._types import Array
from ..design._units import Units
from ..samples import Sample
from ._statistic import Derived, Statistic


def within_strata(statistic: Statistic, sample: Sample) -> Statistic:
    """Return the statistic on samples reweighted to one mix of strata.

    Permuting within strata is exact either way. But a distance between the pooled samples
    includes the difference of their mixes, which a real change may cancel instead of adding to.
    """
    if sample.strata is None:
        return statistic
    # Any labelling but the observed one, so that nothing below depends on that.
    stand_in = replace(sample, labels=sample.exchange().draw(0, range(1))[:, 0]).balanced()
    if stand_in.weights is None:
        return statistic
    if hasattr(statistic, "stratified"):
        return statistic.stratified(stand_in)
    if statistic.takes_weights:
        return Reweighted(statistic.weighted(stand_in), stand_in)
    _require_like_mixes(sample)
    return statistic


def chances(sample: Sample) -> Array:
    """Return each row's chance of being Y's under the null, which no relabelling changes."""
    scheme = sample.exchange()
    units = np.diff(scheme.bounds)
    return scheme.to_rows(np.repeat(scheme.quotas / units, units))


def evenly_mixed(sample: Sample) -> Sample:
    """Drop each stratum's surplus rows, so that a model cannot learn the labels from strata."""
    if sample.strata is None:
        return sample
    cell = 2 * np.unique(sample.strata, return_inverse=True)[1] + sample.labels
    counts = np.bincount(cell, minlength=cell.max() // 2 * 2 + 2).reshape(-1, 2)
    totals = counts[counts.all(axis=1)].sum(axis=0)
    if not totals.any():
        return sample
    quotas = ((counts / totals).min(axis=1, keepdims=True) * totals).ravel()
    rank = np.argsort(np.argsort(cell, kind="stable")) - (counts.cumsum() - counts.ravel())[cell]
    return sample.take(np.flatnonzero(rank < quotas[cell] - 1e-9))


class Reweighted(Derived):
    """A statistic of contrasts, taken on the labels less their stratum's mean.

    The contrasts are those of `Design.balanced`: they sum to 1 over Y, and to -1 over X.
    """

    def __init__(self, weighted: Statistic, sample: Sample) -> None:
        super().__init__(weighted)
        self.batch_size = batch_length(8 * len(sample), weighted.batch_size)
        self.centre = Centring(sample)

    def __call__(self, labels: Array) -> Array:
        contrasts = self.centre(labels)
        contrasts /= np.einsum("i,ib,ib->b", self.centre.counts, contrasts, contrasts)
        return self.inner(contrasts)

    @property
    def takes_units(self) -> bool:
        return self.inner.takes_units

    def of_units(self, units: Units) -> Statistic:
        if not self.takes_units:
            return super().of_units(units)
        other = copy(self)
        other.inner, other.centre = self.inner.of_units(units), self.centre.of_units(units)
        other.batch_size = other.inner.batch_size
        return other


class Recentred(Reweighted):
    """A polynomial in the labels, taken on labels moved to the same mean in every stratum."""

    def __call__(self, labels: Array) -> Array:
        return self.inner(self.centre(labels) + labels.mean(axis=0))


class Centring:
    """Subtracts from each row's values the mean of its stratum."""

    def __init__(self, sample: Sample) -> None:
        assert sample.strata is not None
        _, self.strata, sizes = np.unique(sample.strata, return_inverse=True, return_counts=True)
        self.sizes = sizes[:, None]
        self.counts = np.ones(len(sample))
        self.members = self._members(self.strata, self.counts)

    def of_units(self, units: Units) -> "Centring":
        """Return the same for one value in each unit of rows."""
        other = copy(self)
        other.strata = np.empty(len(units.sizes), np.intp)
        other.strata[units.of_row] = self.strata
        other.counts = units.sizes.astype(float)
        other.members = self._members(other.strata, other.counts)
        return other

    @staticmethod
    def _members(strata: Array, counts: Array) -> sparse.csr_array:
        return sparse.csr_array((counts, (strata, range(len(counts)))))

    def __call__(self, values: Array) -> Array:
        centred = np.array(values, dtype=np.float64, order="C")
        # Dividing last leaves exactly 0 in a stratum that holds one sample alone.
        centred -= (self.members @ centred / self.sizes)[self.strata]
        return centred


def _require_like_mixes(sample: Sample) -> None:
    """Refuse strata that explain over 1% of the labels' variance, and more than chance would."""
    scheme = sample.exchange()
    units, share = np.diff(scheme.bounds), scheme.unit_labels.mean()
    pearson = ((scheme.quotas - units * share) ** 2 / (units * share * (1 - share))).sum()
    dof = len(units) - 1
    if pearson - dof > 0.01 * units.sum() and chdtrc(dof, pearson) < 1e-3:
        raise ValueError(
            "X and Y mix the strata differently, and this test cannot reweight them to one mix, "
            "so it could miss a change within the strata. Test each stratum by itself, or use a "
            "test that accepts sample_weight, such as MMDTest."
        )
