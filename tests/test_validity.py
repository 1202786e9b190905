"""Refusals, and the level of what is approximate. What is exact is in ``test_exactness.py``."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import binom, expon
from sklearn.naive_bayes import GaussianNB

import sk2st
from sk2st import EnergyTest, KolmogorovSmirnovTest, MoranTest
from tests.estimators import TESTS, build, each_test
from tests.rates import FALSE_ALARM, assert_level, default_trials, null_samples
from tests.refusals import CALIBRATIONS, NULLS, REFUSALS, null_pvalue
from tests.streams import small


@pytest.mark.parametrize("level", [0.2, 0.1, 0.05, 0.01, 0.001])
def test_the_level_check_has_its_stated_power(level):
    trials = default_trials(level)
    assert binom.sf(binom.isf(FALSE_ALARM, trials, level), trials, 2 * level) >= 0.93


def test_the_level_check_catches_a_doubled_rate():
    assert_level(lambda rng, seed: rng.random())
    with pytest.raises(AssertionError, match="null trials"):
        assert_level(lambda rng, seed: rng.random() / 2)


@pytest.mark.parametrize("null", NULLS)
@pytest.mark.parametrize("calibration", CALIBRATIONS)
@each_test
def test_only_what_is_listed_is_refused(cls, calibration, null):
    pvalue = null_pvalue(cls, calibration, null, np.random.default_rng(0), 0, n_resamples=2)
    assert (pvalue is None) == ((cls.__name__, calibration, null) in REFUSALS)


@pytest.mark.parametrize(
    ("cls", "null"),
    [
        pytest.param(cls, null, id=f"{cls.__name__}-{null}")
        for cls, null in product(TESTS, NULLS)
        if (cls.__name__, "asymptotic", null) not in REFUSALS
    ],
)
def test_level_of_asymptotic_laws(cls, null):
    # The law of held-out scores is the same for any classifier, and this one is quick.
    assert_level(partial(null_pvalue, cls, "asymptotic", null, classifier=GaussianNB()))


def test_level_of_the_chi_square_law_on_categories():
    def pvalue(rng, seed):
        X, Y = (rng.choice(3, n, p=[0.5, 0.3, 0.2]) for n in (200, 60))
        return build(sk2st.ChiSquareTest, calibration="asymptotic").fit(X, Y=Y).pvalue_

    assert_level(pvalue)


def test_level_of_the_bootstrap_where_repeated_rows_matter():
    assert_level(partial(null_pvalue, MoranTest, "bootstrap", "continuous", n_resamples=19))


@pytest.mark.parametrize(("cls", "null"), [(EnergyTest, "tied"), (MoranTest, "unbalanced")])
def test_level_of_splitting(cls, null):
    assert_level(partial(null_pvalue, cls, "splitting", null, n_resamples=19))


def autoregressive(rng):
    return lfilter([1], [1, -0.8], rng.normal(size=(2, 650)))[:, 50:]


def tied_runs(rng):
    return [rows.repeat(4, axis=0) for rows in null_samples("tied and unbalanced", rng)]


@pytest.mark.parametrize("draw", [autoregressive, tied_runs])
def test_level_with_blocks(draw):
    def pvalue(rng, seed):
        X, Y = draw(rng)
        blocks = sk2st.Permutation(block_size="auto")
        return build(KolmogorovSmirnovTest, calibration=blocks, random_state=seed).fit(X, Y).pvalue_

    assert_level(pvalue)


@pytest.mark.filterwarnings("ignore:.*chi2")
def test_level_of_the_chi2_tail():
    toys, from_the_law = sk2st.Toys(expon(), tail="chi2"), []

    def pvalue(rng, seed):
        test = sk2st.NPLMTest(2.0, alpha=1e-3, calibration=toys, n_resamples=99, random_state=seed)
        test.fit(rng.exponential(size=1000), rng.exponential(size=50))
        from_the_law.append(test.min_pvalue_ < 0.01)
        return test.pvalue_

    assert_level(pvalue)
    assert any(from_the_law)


@pytest.mark.parametrize("kind", ["continuous", "tied and unbalanced"])
@pytest.mark.parametrize(
    "make", [small, lambda seed: sk2st.SequentialTest(random_state=seed)], ids=["mmd", "sequential"]
)
def test_level_of_streams(make, kind):
    def pvalue(rng, seed):
        test = make(seed)
        for X, Y in zip(*(np.split(side, 2) for side in null_samples(kind, rng)), strict=True):
            test.partial_fit(X, Y=Y)
        return test.pvalue_

    assert_level(pvalue)
