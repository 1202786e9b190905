"""Tests that learn from the labels of some rows and test the others."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np

from .._random import stream
from .._types import Array
from ..base import BaseTwoSampleTest
from ..calibration import Statistic
from ..calibration._base import Bound
from ..calibration._combine import standardize
from ..calibration._strata import Centring, evenly_mixed, within_strata
from ..geometry._label_sums import weighted_sums
from ..samples import Sample

# A rare signal barely moves the witness's mean, so chance alone must not set off the veto.
_VETO_DEVIATIONS = 1.0


class HeldOutTest(BaseTwoSampleTest):
    """A test whose state comes from `_train`, on rows that are then left out."""

    def _test_size(self) -> float:
        """Check and return the share of rows that is tested."""
        raise NotImplementedError

    def _train(self, sample: Sample, rng: np.random.Generator) -> Any:
        """Check the parameters, and return what is learned from labelled rows."""
        raise NotImplementedError

    def _prepare(self, sample: Sample, seed: int) -> Bound:
        train, test = self._split(sample, seed)
        return self._reuse(self._train(evenly_mixed(train), stream(seed, "learn")), test)

    def _split(self, sample: Sample, seed: int) -> tuple[Sample, Sample]:
        refuse_weights(self, sample)
        return sample.split(self._test_size(), stream(seed, "split"))

    def _labelling_key(self) -> Hashable:
        return "held out", self._test_size()

    def _learns_from_labels(self) -> bool:
        return True


class OneSided(Statistic):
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
        self.statistic, self.terms = statistic, np.ones((len(witness), 2))
        self.terms[:, 1] = standardize(witness, witness)
        self.width, self.tolerance = statistic.width, statistic.tolerance
        self.batch_size, self.prefer = statistic.batch_size, statistic.prefer

    def __call__(self, labels: Array) -> Array:
        values, n = self.statistic(labels), len(labels)
        n_y, total = weighted_sums(labels, self.terms).T
        deviation = np.sqrt(n_y * (n - n_y) / (n - 1))
        # The margin keeps rounding from deciding a sum that lies exactly on the boundary.
        vetoed = total < -(_VETO_DEVIATIONS + 1e-9) * deviation
        return np.where(vetoed[:, None], -abs(values), values)

    def stratified(self, sample: Sample) -> Statistic:
        witness = Centring(sample)(self.terms[:, 1:])[:, 0]
        return OneSided(within_strata(self.statistic, sample), witness)

    def limit(self, observed: Array, n_x: int, n_y: int) -> Array:
        return np.where(observed > 0, self.statistic.limit(abs(observed), n_x, n_y), 0.0)

    def reduce(self, values: Array, reference: Array) -> Array:
        return self.statistic.reduce(values, reference)


def check_share(value: Any, name: str) -> float:
    """Return the share of rows to test."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(
            f"{name} is the share of rows that is tested, and must lie strictly between 0 and "
            f"1; got {value!r}."
        )
    return float(value)


def refuse_weights(test: BaseTwoSampleTest, sample: Sample) -> None:
    """Raise before any training if the rows have event weights."""
    if sample.weights is not None:
        raise ValueError(
            f"{type(test).__name__} cannot honour sample_weight. Use NPLMTest or MMDTest, which do."
        )
