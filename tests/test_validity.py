"""A quick, seeded slice of the validity study. Permutation is in the common sweep."""

import pytest
from scipy.stats import binom

from tests.estimators import each_test
from tests.rates import FALSE_ALARM
from tests.studies.validity import SLOW, count


@each_test
@pytest.mark.parametrize("calibration", ["asymptotic", "bootstrap", "splitting", "toys"])
def test_level_or_refusal(cls, calibration):
    trials = 6 if cls.__name__ in SLOW else 30
    rejected = sum(count(cls, calibration, null, trials) or 0 for null in ("tied", "unbalanced"))
    assert rejected <= binom.isf(FALSE_ALARM, 2 * trials, 0.05)
