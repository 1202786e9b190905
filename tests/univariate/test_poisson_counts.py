"""The binned tests with an expected count."""

import numpy as np
import pytest
from scipy.stats import chi2, uniform

from sk2st import ChiSquareTest, GoodnessOfFitTest
from tests.rates import assert_level

EXPECTED, EDGES = np.array([10, 20, 30, 40]), [0, 1, 2, 3, 4]
TWICE = np.repeat([0.5, 1.5, 2.5, 3.5], 2 * EXPECTED)


@pytest.mark.parametrize(
    ("statistic", "value"), [("saturated", 200 * (np.log(4) - 1)), ("pearson", 100), ("neyman", 50)]
)
def test_twice_the_expected_counts(statistic, value):
    test = ChiSquareTest(statistic, bins=EDGES, n_expected=100, n_resamples=99, random_state=0)
    reference, weights = np.repeat([0.5, 1.5, 2.5, 3.5], 500), np.repeat(EXPECTED, 500)
    for fit in (
        lambda: GoodnessOfFitTest(test, EXPECTED).fit(TWICE),
        lambda: test.fit(np.tile(TWICE, 10), TWICE),
        lambda: test.fit(reference, TWICE, sample_weight=(weights, None)),
    ):
        assert (fit().statistic_, fit().pvalue_) == (pytest.approx(value), 0.01)


def test_the_total_is_one_more_degree_of_freedom():
    test = ChiSquareTest("saturated", bins=EDGES, n_expected=180, calibration="asymptotic")
    fitted = GoodnessOfFitTest(test, EXPECTED).fit(TWICE)
    assert fitted.pvalue_ == pytest.approx(chi2.sf(fitted.statistic_, 4))


@pytest.mark.parametrize("against", ["model", "reference", "weighted reference"])
def test_level_on_ties(against):
    def pvalue(rng, seed):
        X, Y = rng.uniform(0, 4, 200).round(), rng.uniform(0, 4, rng.poisson(25))
        test = ChiSquareTest("saturated", bins=4, n_expected=25, n_resamples=19, random_state=seed)
        if against == "model":
            return GoodnessOfFitTest(test, uniform(0, 4)).fit(Y).pvalue_
        weights = rng.normal(1, 0.7, 200) if against == "weighted reference" else None
        return test.fit(X, Y=Y.round(), sample_weight=(weights, None)).pvalue_

    assert_level(pvalue, 200)
