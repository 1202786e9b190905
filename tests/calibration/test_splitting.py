import math
from functools import partial

import numpy as np
import pytest
from scipy.stats import binom, hypergeom

from sk2st import (
    EnergyTest,
    KolmogorovSmirnovTest,
    MMDTest,
    MultiTestAggregator,
    Permutation,
    Splitting,
    Statistic,
)
from sk2st.samples._read import read_sample
from tests.compatibility import CountTest
from tests.exact_tails import PROBLEMS, Sum, SumTest, evaluations
from tests.rates import assert_level, null_samples


def split(cls=SumTest, seed=0, **options):
    return cls(calibration=Splitting(**options), random_state=seed)


def assert_close(test, exact):
    assert exact / 2 < test.pvalue_ < exact * 2


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("target", [1e-4, 1e-12])
def test_exact_tails(problem, target):
    fit, exact = PROBLEMS[problem](target)
    assert_close(fit(0), exact)


def test_five_sigma_within_50_000_evaluations():
    fit, exact = PROBLEMS["Kolmogorov-Smirnov"](2.87e-7)
    test = fit(0)
    assert exact < 2.87e-7
    assert_close(test, exact)
    assert evaluations(test) <= 50_000
    assert len(test.null_distribution_) == 999
    assert test.pvalue_ > test.min_pvalue_


@pytest.mark.parametrize("n_sweeps", [4, 12])
def test_intervals_cover(n_sweeps):
    X, Y, exact = np.arange(60) < 9, np.arange(40) < 23, hypergeom.sf(22, 100, 32, 40)
    tests = (split(seed=seed, n_labellings=128, n_sweeps=n_sweeps) for seed in range(40))
    intervals = np.array([test.fit(X, Y=Y).pvalue_interval_ for test in tests])
    assert ((intervals[:, 0] <= exact) & (exact <= intervals[:, 1])).sum() >= binom.ppf(
        1e-3, 40, 0.95
    )
    assert np.median(intervals[:, 1] / intervals[:, 0]) < 10


def test_groups():
    X, Y = np.repeat(np.arange(40) < 5, 3), np.repeat(np.arange(30) < 22, 3)
    test = split().fit(X, Y=Y, groups=np.arange(210) // 3)
    assert_close(test, hypergeom.sf(21, 70, 27, 30))


def test_blocks():
    X, Y = np.repeat(np.arange(40) < 5, 3), np.repeat(np.arange(30) < 22, 3)
    assert_close(split(block_size=3).fit(X, Y=Y), hypergeom.sf(21, 70, 27, 30))


def test_pairs_give_the_sign_test():
    Y, pairs = np.arange(60) < 50, np.arange(60)
    assert_close(split().fit(~Y, Y=Y, groups=(pairs, pairs)), binom.sf(49, 60, 0.5))


def test_strata_of_which_one_cannot_move():
    X = np.concatenate([np.arange(30) < 3, np.arange(10) < 1, np.ones(5)])
    Y = np.concatenate([np.arange(15) < 10, np.arange(40) < 30])
    strata = np.repeat([0, 1, 2], [30, 10, 5]), np.repeat([0, 1], [15, 40])
    law = np.convolve(hypergeom.pmf(range(41), 45, 13, 15), hypergeom.pmf(range(41), 50, 31, 40))
    assert_close(split().fit(X, Y=Y, strata=strata), law[40:].sum())


def test_the_global_pvalue_of_a_scan():
    # Disjoint columns of one law: the chance that two are extreme at once is negligible.
    Z = np.arange(300)[:, None] // 30 == np.arange(3)
    in_y = np.isin(np.arange(300), np.r_[:26, 30:40, 60:70, 90:144])
    scan = MultiTestAggregator([SumTest()] * 2, calibration="splitting", random_state=0)
    # The pilot fixes, for each column, the least count that ranks with the observed one.
    pilot = Permutation().run(scan.procedure(), read_sample(Z, in_y, seed=0), 999, 0)
    rank = partial(pilot.test.statistic.reduce, reference=pilot.values[1:])
    alone = [np.outer(np.arange(31.0), np.tile(column, 2)) for column in np.eye(3)]
    least = np.array([np.argmax(rank(counts) >= rank(pilot.values[:1])) for counts in alone])
    assert least[0] == 26
    assert_close(scan.fit(Z, in_y), hypergeom.sf(least - 1, 300, 30, 100).sum())
    assert scan.results_["local_pvalue"].tolist() == [0.001, 0.001]
    assert "splitting" not in scan.best_estimator_.summary().splitlines()[2]


def test_different_members_agree_with_many_permutations():
    X, Y = np.random.default_rng(0).normal(size=(2, 40))
    scan = MultiTestAggregator([EnergyTest(), MMDTest(bandwidth=0.5)], random_state=0)
    plain = scan.set_params(n_resamples=199_999).fit(X, Y + 0.55).pvalue_
    assert 1e-4 < plain < 3e-3
    assert_close(scan.set_params(n_resamples=999, calibration="splitting").fit(X, Y + 0.55), plain)


def test_resolved_and_enumerated_pvalues_stand():
    for X, Y in [np.random.default_rng(0).normal(size=(2, 50)), ([1.0, 2, 3], [7.0, 8, 9])]:
        test = split(EnergyTest).fit(X, Y)
        assert test.pvalue_ == EnergyTest(random_state=0).fit(X, Y).pvalue_
        assert "by splitting" not in test.summary()


def test_complete_separation_reaches_the_floor_of_the_design():
    test = split(KolmogorovSmirnovTest).fit(np.arange(15.0), np.arange(15.0) + 20)
    assert_close(test, 2 / math.comb(30, 15))
    assert test.pvalue_interval_[0] >= 0.999 / math.comb(30, 15)


def test_the_cap_gives_an_upper_bound():
    X = np.arange(100.0)
    test = split(KolmogorovSmirnovTest, min_pvalue=1e-6).fit(X, X + 200)
    assert 4e-7 < test.pvalue_ == test.min_pvalue_ <= 1e-6
    assert test.pvalue_interval_[0] < 2 / math.comb(200, 100)
    assert "stopped at p <= 1e-06" in test.summary()


class Needle(Statistic):
    def __init__(self, values):
        self.sum, self.total = Sum(values), values.sum()

    def __call__(self, labels):
        return 1.0 * (self.sum(labels) == self.total)


class NeedleTest(SumTest):
    def _bind(self, state, rows):
        return Needle(rows.values)


@pytest.mark.parametrize("marked", [10, 16, 25])
def test_a_flat_statistic_is_not_overstated(marked):
    exact = hypergeom.pmf(marked, 200, marked, 100)
    test = split(NeedleTest).fit(np.zeros(100), Y=np.arange(100) < marked)
    assert exact / 2 < test.pvalue_ < 0.002
    assert test.pvalue_interval_[0] <= exact * 1.5


def test_rounding_breaks_no_tie():
    X, Y = np.arange(60) < 9, np.arange(40) < 23
    assert_close(split().fit(0.1 * X + 0.7, Y=0.1 * Y + 0.7), hypergeom.sf(22, 100, 32, 40))


@pytest.mark.parametrize("level", [0.05, 0.01])
def test_level_on_tied_unbalanced_rows(level):
    def pvalue(rng, seed):
        X, Y = null_samples("tied and unbalanced", rng)
        test = split(KolmogorovSmirnovTest, seed, n_labellings=64, n_sweeps=4)
        return test.set_params(n_resamples=19).fit(X, Y=Y).pvalue_

    assert_level(pvalue, level=level)


def test_workers_change_nothing():
    X, Y = np.random.default_rng(0).normal(size=(2, 60))
    test = split(KolmogorovSmirnovTest, n_labellings=300, n_sweeps=4)
    one, two = (test.set_params(n_jobs=n).fit(X, Y + 0.8).pvalue_interval_ for n in (1, 2))
    assert one == two
    assert "by splitting" in test.summary()


def test_refusals():
    X, Y = np.random.default_rng(0).normal(size=(2, 100))
    with pytest.raises(ValueError, match="n_labellings"):
        split(n_labellings=3).fit(X, Y)
    with pytest.raises(ValueError, match="min_pvalue"):
        split(min_pvalue=0).fit(X, Y)


def test_a_rate_has_the_binomial_tail():
    X, Y = np.zeros(300), np.zeros(65)
    test = CountTest(calibration="splitting", n_resamples=99, random_state=0)
    test.n_expected = 30
    assert test.fit(X, Y=Y).pvalue_ == pytest.approx(binom.sf(64, 365, 30 / 330), rel=0.5)
