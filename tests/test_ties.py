"""Labellings that tie in exact arithmetic tie in the p-value."""

from itertools import combinations

import numpy as np
import pytest
from scipy.stats import bernoulli

from sk2st import (
    ClassifierTest,
    FrechetTest,
    NPLMTest,
    PrincipalDifferenceTest,
    SlicedTest,
    Toys,
    WassersteinTest,
)

AS_TENTHS = {
    "near 0": lambda whole: whole / 10,
    "near 1e5": lambda whole: whole / 10 + 1e5,
    "near 1e9": lambda whole: whole / 10 + 1e9,
    "float32": lambda whole: np.float32(whole / 10),
}
each_form = pytest.mark.parametrize("form", AS_TENTHS.values(), ids=AS_TENTHS)


def count_values(test):
    return 1 + (np.diff(np.sort([test.statistic_, *test.null_distribution_])) > 1e-6).sum()


def test_nplm_on_equal_rows_but_one_gives_one_half():
    for seed in range(10):
        assert NPLMTest(random_state=seed).fit([0] * 5, Y=[0, 0, 0, 0, 1]).pvalue_ == 0.5


@pytest.mark.parametrize(("n_x", "n_y", "n_others"), [(200, 200, 1), (200, 200, 4), (900, 30, 3)])
def test_nplm_has_one_value_for_each_way_to_label_the_distinct_rows(n_x, n_y, n_others):
    for seed in range(3):
        Z = np.zeros((n_x + n_y, 2))
        Z[-n_others:] = np.random.default_rng(seed).normal(size=(n_others, 2))
        test = NPLMTest(n_resamples=299, random_state=seed).fit(Z[:n_x], Z[n_x:])
        assert 1 < count_values(test) <= 2**n_others


def test_nplm_toys_with_one_count_have_one_value():
    X, Y = np.arange(300) < 6, np.arange(50) < 1
    counts = set()

    def sampler(n, rng):
        toy = bernoulli(0.02).rvs(n, random_state=rng)
        counts.add(toy.sum())
        return toy

    test = NPLMTest(calibration=Toys(sampler), n_resamples=199, random_state=0).fit(X * 1, Y=Y * 1)
    assert 1 < count_values(test) <= len(counts)


def test_a_classifier_scores_equal_rows_alike():
    test = ClassifierTest(cv=None, n_resamples=99, random_state=1)
    assert len(set(test.fit([0.3] * 5, Y=[0.3] * 4 + [1.7]).scores_[:9])) == 1


@each_form
@pytest.mark.parametrize("cls", [WassersteinTest, SlicedTest])
def test_wasserstein_equals_enumeration_in_integers(cls, form):
    for seed in range(10):
        Z = np.random.default_rng(seed).integers(8, size=10)
        distances = [
            abs(np.sort(Z[list(chosen)]) - np.sort(np.delete(Z, chosen))).sum()
            for chosen in combinations(range(10), 5)
        ]
        expected = np.mean(np.array(distances) >= distances[0])
        assert cls(random_state=seed).fit(form(Z[:5]), Y=form(Z[5:])).pvalue_ == expected


@each_form
@pytest.mark.parametrize(
    ("cls", "n"), [(FrechetTest, 5), (NPLMTest, 5), (PrincipalDifferenceTest, 10)]
)
def test_tenths_give_the_result_of_whole_numbers(cls, n, form):
    for seed in range(10):
        X, Y = np.random.default_rng(seed).integers(8, size=(2, n))
        test = cls(random_state=seed)
        assert test.fit(form(X), Y=form(Y)).pvalue_ == test.fit(X, Y=Y).pvalue_


@pytest.mark.parametrize("cls", [WassersteinTest, FrechetTest])
def test_a_shift_in_the_last_digits_is_still_found(cls):
    X, Y = np.random.default_rng(0).normal(size=(2, 500))
    assert cls(random_state=0).fit(X + 1e15, Y=Y + 0.3 + 1e15).pvalue_ == 0.001
