"""A held-out statistic counts only in the direction that was learned."""

import numpy as np

from .._types import Array
from ..calibration import Statistic
from ..calibration._combine import standardize
from ..calibration._statistic import Derived
from ..calibration._strata import Centring, within_strata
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
        deviation = np.sqrt(n_y * (n - n_y) / (n - 1))
        # The margin keeps rounding from deciding a sum that lies exactly on the boundary.
        vetoed = total < -(_VETO_DEVIATIONS + 1e-9) * deviation
        return np.where(vetoed[:, None], -abs(values), values)

    def stratified(self, sample: Sample) -> Statistic:
        witness = Centring(sample)(self.terms[:, 1:])[:, 0]
        return OneSided(within_strata(self.inner, sample), witness)

    def limit(self, observed: Array, n_x: int, n_y: int) -> Array:
        return np.where(observed > 0, self.inner.limit(abs(observed), n_x, n_y), 0.0)
