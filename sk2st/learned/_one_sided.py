"""A held-out statistic counts only in the direction that was learned."""

from functools import partial

import numpy as np

from .._types import Array
from ..calibration import Statistic
from ..calibration._combine import standardize
from ..calibration._statistic import Derived, OfContrasts
from ..calibration._strata import Centring, within_strata
from ..calibration._weighted import WeightedNull
from ..geometry._label_sums import weighted_sums
from ..samples import Sample

# A rare signal barely moves the witness's mean, so chance alone must not set off the veto.
_VETO_DEVIATIONS = 1.0


class OneSided(Derived):
    """A two-sided statistic, made negative where the labels contradict what was learned.

    If the samples share rows, the tested rows differ in just the opposite way to the training
    rows. A two-sided statistic would take that for a discovery.

    Parameters
    ----------
    statistic : Statistic
        The two-sided statistic.
    witness : ndarray of shape (rows,)
        A function that was learned to be higher on Y than on X, on the tested rows.
    """

    def __init__(self, statistic: Statistic, witness: Array) -> None:
        super().__init__(statistic)
        self.terms = np.ones((len(witness), 2))
        self.terms[:, 1] = standardize(witness, witness)

    def __call__(self, labels: Array) -> Array:
        values, n = self.inner(labels), len(labels)
        n_y, total = weighted_sums(labels, self.terms).T
        return _vetoed(values, total, np.sqrt(n_y * (n - n_y) / (n - 1)))

    @property
    def takes_event_weights(self) -> bool:
        return self.inner.takes_event_weights

    def under_weights(self, sample: Sample, null: WeightedNull) -> Statistic:
        inner, witness = self.inner.under_weights(sample, null), self.terms[:, 1]
        centred = witness - np.average(witness, weights=null.pooled)
        deviation = np.sqrt(null.variances @ centred**2)
        return OfContrasts(inner, partial(_of_contrasts, inner, witness, deviation))

    def stratified(self, sample: Sample) -> Statistic:
        witness = Centring(sample)(self.terms[:, 1:])[:, 0]
        return OneSided(within_strata(self.inner, sample), witness)

    def limit(self, observed: Array, n_x: int, n_y: int) -> Array:
        return np.where(observed > 0, self.inner.limit(abs(observed), n_x, n_y), 0.0)


def _of_contrasts(inner: Statistic, witness: Array, deviation: Array, contrasts: Array) -> Array:
    return _vetoed(inner(contrasts), witness @ contrasts, deviation)


def _vetoed(values: Array, total: Array, deviation: Array) -> Array:
    # The margin keeps rounding from deciding a sum that lies exactly on the boundary.
    vetoed = total < -(_VETO_DEVIATIONS + 1e-9) * deviation
    return np.where(vetoed[:, None], -abs(values), values)
