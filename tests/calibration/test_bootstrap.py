"""The bootstrap calibration."""

import numpy as np
import pytest

import sk2st
from sk2st.calibration._bootstrap import resample
from sk2st.samples._read import read_sample
from tests.rates import assert_power, assert_valid, labellings, null_samples
from tests.relabelling import rows_in_input_order


def pvalue_of(test, seed, X, Y):
    test.set_params(calibration="bootstrap", n_resamples=19, random_state=seed)
    return test.fit(X, Y=Y).pvalue_


@pytest.mark.parametrize(
    ("test", "kind"),
    [
        (sk2st.KolmogorovSmirnovTest(), "tied and unbalanced"),
        (sk2st.ChiSquareTest(bins="categories"), "tied"),
    ],
    ids=repr,
)
def test_it_is_valid_even_where_repeated_rows_narrow_the_null(test, kind):
    Z = null_samples(kind, np.random.default_rng(0))[0][:8]
    test.set_params(calibration="bootstrap", n_resamples=55, random_state=0)
    with rows_in_input_order():
        assert_valid([test.fit(Z, y).pvalue_ for y in labellings(8, 3)])


def test_power():
    def pvalue(rng, seed):
        X, Y = rng.normal(size=(2, 60, 2))
        return pvalue_of(sk2st.EnergyTest(), seed, X, Y + 0.7)

    assert_power(pvalue, 0.9, trials=20)


def test_the_null_is_that_of_independent_draws():
    X, Y = np.repeat([0.0, 1], [40, 10]), np.repeat([0.0, 1], [5, 45])
    test = sk2st.WassersteinTest(calibration="bootstrap", random_state=0).fit(X, Y=Y)
    assert "999 bootstrap resamples" in test.summary()
    # The distance is the gap between two binomial proportions.
    assert np.mean(test.null_distribution_**2) == pytest.approx(0.55 * 0.45 * 2 / 50, rel=0.15)
    # Permutations keep the number of ones, and with it the parity of the gap.
    assert set(np.round(50 * test.null_distribution_) % 2) == {0, 1}
    first = test.null_distribution_
    np.testing.assert_array_equal(test.set_params(n_jobs=2).fit(X, Y=Y).null_distribution_, first)


def test_the_summary_says_when_permutations_overrule():
    test = sk2st.ChiSquareTest(bins="categories", calibration="bootstrap", random_state=0)
    X, Y = np.random.default_rng(0).integers(400, size=(2, 200))
    assert "bootstrap resamples gave a smaller p" in test.fit(X, Y).summary()


def test_groups_are_drawn_whole_and_within_strata():
    sizes = np.tile([2, 3, 4], 4)
    groups = np.repeat(np.arange(12), sizes)
    Z = np.c_[groups, np.arange(len(groups))]
    sample = read_sample(Z, groups >= 6, seed=0, groups=groups, strata=groups % 2)
    drawn = resample(sample, np.random.default_rng(0))
    origins = []
    _, labels, strata = sample.units()
    for place in range(12):
        rows = drawn.rows.values[drawn.groups == place]
        origins.append(origin := int(rows[0, 0]))
        assert sorted(rows[:, 1]) == np.flatnonzero(groups == origin).tolist()
        assert origin % 2 == strata[place]
        assert (drawn.labels[drawn.groups == place] == labels[place]).all()
    assert len(set(origins)) < 12


def test_weights_are_relabelled():
    X, Y = np.random.default_rng(0).normal(size=(2, 200))
    test = sk2st.KolmogorovSmirnovTest(calibration="bootstrap", n_resamples=19)
    assert "relabellings" in test.fit(X, Y, sample_weight=(np.exp(X / 4), None)).summary()
