"""Toys against a weighted reference, and toys that are held out of the reference."""

import numpy as np
import pytest
from scipy.stats import chi2, expon
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

import sk2st
from sk2st import Toys
from sk2st.calibration._base import one_by_one
from sk2st.calibration._reference import Reference, read_reference
from sk2st.calibration._sources import HeldOut, Size
from sk2st.calibration._tail import conclude
from sk2st.calibration._toys import ToyEvaluator
from tests.rates import assert_level, assert_power
from tests.search import observe, simulate

X, WEIGHTS = simulate(np.random.default_rng(0), 2000)
REFERENCE = Reference.of(read_reference(X, WEIGHTS, 0))


def test_a_toy_less_the_rest_varies_as_data_less_the_reference_does():
    source, gaps = HeldOut(REFERENCE, Size(0, 100), 0), []
    for toy in map(source.draw, range(2000)):
        assert not toy.weights[toy.positions].any()
        gaps.append(np.sum(toy.rows.values > 1) - 100 * np.average(X > 1, weights=toy.weights))
    share, masses = np.average(X > 1, weights=WEIGHTS), WEIGHTS / WEIGHTS.sum()
    variance = 100 * share + np.square(100 * masses * ((X > 1) - share)).sum()
    assert np.mean(gaps) == pytest.approx(0, abs=0.5)
    assert np.var(gaps) == pytest.approx(variance, rel=0.1)


def test_nplms_shared_features_give_what_each_toy_gives_alone():
    source = HeldOut(REFERENCE, Size(0, 200), 0)
    procedure = sk2st.NPLMTest(n_expected=200, alpha=1e-4).procedure()
    evaluator = ToyEvaluator(procedure, REFERENCE, source.draw(0).rows, 0)
    toys = [source.draw(number) for number in (1, 2, 3)]
    whole = [toy._replace(positions=None) for toy in toys]
    alone = one_by_one(evaluator.procedure, REFERENCE.rows, whole, 0)
    np.testing.assert_allclose(evaluator(toys), alone, rtol=0.01)


@pytest.mark.parametrize(
    ("test", "sampler", "trials"),
    [
        (sk2st.NPLMTest(n_expected=30), None, 200),
        (sk2st.NPLMTest(n_expected=30), lambda n, rng: rng.exponential(size=n).round(1), 100),
        (sk2st.KolmogorovSmirnovTest(), None, 100),
        (sk2st.ClassifierTest(GaussianNB()), None, 20),
    ],
    ids=["NPLM", "NPLM with a sampler", "KS", "classifier"],
)
def test_level_on_ties_and_power(test, sampler, trials):
    def pvalue(rng, seed, n_signal=0):
        (X, weights), Y = simulate(rng, 400), observe(rng, 30, n_signal)
        test.set_params(calibration=Toys(sampler), n_resamples=19, random_state=seed)
        return test.fit(X.round(1), Y=Y.round(1), sample_weight=(weights, None)).pvalue_

    assert_level(pvalue, trials)
    assert_power(lambda rng, seed: pvalue(rng, seed, 25), 0.9, trials=6)


def test_a_wider_law_is_fitted_with_its_scale():
    values = np.r_[70, 1.4 * chi2(6).rvs(9999, random_state=0)][:, None]
    result = conclude(None, values, "toys", "chi2", is_wider=True)
    np.testing.assert_allclose(result.tail, [[6, 1.4]], rtol=0.05)
    low, high = result.pvalue.interval
    assert low < chi2.sf(50, 6) < high < 100 * low


def test_refusals():
    Y, test = X[:200] + 0.01, sk2st.EnergyTest(calibration=Toys(), n_resamples=9)
    with pytest.raises(ValueError, match="at least 3 times as large"):
        test.fit(X[:500], Y)
    with pytest.raises(ValueError, match="FitOnReference does not support toys that are held out"):
        sk2st.make_pipeline(sk2st.FitOnReference(StandardScaler()), test).fit(X, Y)
    with pytest.raises(ValueError, match="only X may be weighted"):
        test.set_params(calibration=Toys(expon())).fit(X, Y, sample_weight=(None, 1 + Y))
