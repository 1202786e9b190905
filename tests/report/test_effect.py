import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from sk2st import compare
from tests.rates import assert_level, null_samples
from tests.reports import bits_of_shift, classifier, effect, read, shifted


@pytest.mark.parametrize(("bits", "d"), [(0.07, 1), (0.07, 60), (0.16, 100), (0.8, 10)])
@pytest.mark.parametrize("kind", ["dense", "correlated"])
def test_it_is_the_divergence_of_a_normal_shift(bits, d, kind):
    sizes = [effect(*shifted(np.random.default_rng(k), bits, d, kind)).size for k in range(3)]
    assert np.median(sizes) == pytest.approx(bits, rel=0.25)


def test_the_report_has_the_size_its_interval_and_the_auc():
    X, Y = np.random.default_rng(0).normal(size=(2, 3000, 3))
    report = compare(X, Y + np.array([1, 0, 0]), n_resamples=39, random_state=0)
    low, high = report.effect_interval
    assert low < bits_of_shift(1) < high < low + 0.05
    assert report.auc == pytest.approx(norm.cdf(0.5**0.5), abs=0.02)
    assert report.columns["effect_size"][0] == pytest.approx(bits_of_shift(1), abs=0.025)


def test_the_auc_is_that_of_the_held_out_odds():
    rng = np.random.default_rng(0)
    X, Y = rng.integers(4, size=(2, 300, 2))
    sample = read(X, Y + 1, 0, sample_weight=rng.random(600))
    own = classifier(sample, 0)
    expected = roc_auc_score(sample.labels, own.odds.values, sample_weight=sample.weights)
    assert own.effect.auc == pytest.approx(expected)


def test_a_disjoint_column_is_one_bit_at_unequal_sizes():
    X, Y = np.split(np.random.default_rng(0).random((2100, 4)), [2000])
    report = compare(X, Y + np.array([1, 0, 0, 0]), n_resamples=39, random_state=0)
    assert min(report.effect_size, report.columns["effect_size"][0]) > 0.95


def test_it_sees_what_no_column_shows():
    rng = np.random.default_rng(0)
    X, Y = (pd.DataFrame({"a": rng.choice([*"pq"], 500), "v": rng.random(500)}) for _ in "XY")
    for table, level in (X, "p"), (Y, "q"):
        table["v"] = (table.v + (table.a == level)) / 2
    assert effect(X, Y).size > 0.85


@pytest.mark.parametrize("kind", ["continuous", "tied and unbalanced"])
def test_under_the_null_it_is_near_zero_and_the_interval_holds_that(kind):
    sizes = []

    def missed(rng, seed):
        sizes.append((found := effect(*null_samples(kind, rng), seed)).size)
        return float(found.interval[0] == 0)

    # Far fewer than 5% are missed, so these trials are enough to catch 10%.
    assert_level(missed, 150, level=0.02)
    assert np.median(sizes) < 0.002


def test_groups_are_not_told_apart_by_heart():
    rng, groups = np.random.default_rng(0), np.arange(2000) // 50
    Z = rng.normal(size=(40, 5))[groups] + 0.1 * rng.normal(size=(2000, 5))
    assert effect(Z[:1000], Z[1000:]).size > 0.8
    assert effect(Z[:1000], Z[1000:], groups=groups).interval[0] == 0


def test_weights_count():
    X, Y = np.random.default_rng(0).normal(size=(2, 4000, 1))
    assert effect(X, Y + 0.7, sample_weight=(np.exp(0.7 * X[:, 0]), None)).size < 0.003
    size = effect(X, Y, sample_weight=(np.exp(0.7 * X[:, 0]), None)).size
    assert size == pytest.approx(bits_of_shift(0.7), rel=0.25)
