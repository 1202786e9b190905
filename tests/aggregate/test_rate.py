"""An expected count beside the members of a scan."""

import numpy as np
import pytest
from scipy.stats import poisson

from sk2st import EnergyTest, MultiTestAggregator
from tests.rates import assert_level


@pytest.mark.parametrize("weights", [None, np.linspace(1, 2, 300)])
@pytest.mark.parametrize(("n_y", "tail"), [(100, poisson.sf(99, 50)), (20, poisson.cdf(20, 50))])
def test_the_count_has_its_poisson_pvalue(n_y, tail, weights):
    X, Y = np.random.default_rng(0).normal(size=(2, 300))
    scan = MultiTestAggregator(EnergyTest(), n_expected=50, random_state=0)
    scan.fit(X, Y[:n_y], sample_weight=(weights, None))
    assert scan.results_["name"][scan.best_index_] == "rate"
    assert scan.pvalue_ == pytest.approx(2 * 2 * tail)
    assert f"Y has {n_y} rows, where 50 were expected" in scan.summary()


def test_a_weighted_test_without_a_count_says_that_it_compared_shapes():
    X, Y = np.random.default_rng(0).normal(size=(2, 200))
    test = EnergyTest(n_resamples=9).fit(X, Y, sample_weight=(np.tile([0.25, 0.75], 100), None))
    assert "Only shapes were compared: X's weights, which sum to 100," in test.summary()


def test_level_on_ties():
    def pvalue(rng, seed):
        X, Y = rng.poisson(1, 100), rng.poisson(1, rng.poisson(20))
        scan = MultiTestAggregator(EnergyTest(), n_expected=20, n_resamples=19, random_state=seed)
        return scan.fit(X, Y=Y).pvalue_

    assert_level(pvalue, 300)
