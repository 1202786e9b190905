"""Samples that mix their strata differently are compared within them."""

import numpy as np
import pytest
from scipy.linalg import sqrtm
from scipy.spatial.distance import cdist
from scipy.stats import chi2_contingency
from sklearn.linear_model import LogisticRegression

from sk2st import (
    BaseTwoSampleTest,
    ChiSquareTest,
    ClassifierTest,
    DiscrepancyLocalizer,
    FrechetTest,
    KolmogorovSmirnovTest,
    MoranTest,
    MultiTestAggregator,
    NearestNeighborTest,
    PrincipalDifferenceTest,
    SlicedTest,
    Statistic,
)
from tests.rates import assert_power

#: X has 30 and 10 rows in the two strata, and Y has 8 and 22.
LABELS, STRATA = np.repeat([0, 1], [40, 30]), np.repeat([0, 1, 0, 1], [30, 10, 8, 22])
RESIDUALS = LABELS - np.array([8 / 38, 22 / 32])[STRATA]


def statistic(test, Z):
    return test.set_params(n_resamples=0, random_state=0).fit(Z, LABELS, strata=STRATA).statistic_


@pytest.mark.parametrize(
    "test",
    [
        FrechetTest(),
        MoranTest(),
        NearestNeighborTest(),
        ChiSquareTest("neyman"),
        ChiSquareTest("saturated"),
        SlicedTest(MoranTest(), 3),
        ClassifierTest(),
        ClassifierTest(cv=3),
        ClassifierTest(LogisticRegression(), cv=None),
        ClassifierTest(statistic=KolmogorovSmirnovTest()),
        PrincipalDifferenceTest(),
        DiscrepancyLocalizer(),
        MultiTestAggregator([KolmogorovSmirnovTest(), FrechetTest()]),
    ],
    ids=repr,
)
def test_a_shift_against_the_difference_of_the_mixes_is_found(test):
    y = np.repeat([0, 1], 300)

    def pvalue(rng, seed):
        strata = rng.random(600) < 0.25 + 0.5 * y
        Z = rng.normal(2 * strata - y)[:, None]
        return test.set_params(n_resamples=19, random_state=seed).fit(Z, y, strata=strata).pvalue_

    assert_power(pvalue, 0.95, 10)


@pytest.mark.parametrize("n_features", [3, 26, 40])
def test_frechet_is_that_of_the_reweighted_samples(n_features):
    rng = np.random.default_rng(0)
    Z = rng.normal(STRATA[:, None], size=(70, 3))
    X, Y = ((Z[side == LABELS], abs(RESIDUALS[side == LABELS])) for side in (0, 1))
    A, B = (np.cov(rows.T, aweights=weights) for rows, weights in (X, Y))
    shift = np.average(X[0], 0, X[1]) - np.average(Y[0], 0, Y[1])
    expected = shift @ shift + np.trace(A + B - 2 * sqrtm(A @ B))
    rotation = np.linalg.qr(rng.normal(size=(n_features, 3)))[0]
    assert statistic(FrechetTest(), Z @ rotation.T) == pytest.approx(expected)


@pytest.mark.parametrize("tied", [False, True])
def test_neighbors_count_labels_less_their_stratum_mean(tied):
    Z = np.random.default_rng(0).normal(size=(70, 2))
    if tied:
        Z[35:] = Z[:35]
    nearest = np.argsort(cdist(Z, Z) + np.diag(np.full(70, np.inf)))[:, :5]
    y = (RESIDUALS + LABELS.mean())[:, None]
    expected = (y * y[nearest, 0] + (1 - y) * (1 - y[nearest, 0])).mean()
    assert statistic(NearestNeighborTest(5), Z) == pytest.approx(expected)


@pytest.mark.parametrize(("name", "power"), [("neyman", -2), ("saturated", 0)])
def test_counts_are_reweighted_and_scaled_to_the_effective_sizes(name, power):
    z, table = np.random.default_rng(0).integers(3, size=70), []
    for side in 0, 1:
        weights = abs(RESIDUALS) * (side == LABELS)
        table.append(np.bincount(z, weights) * weights.sum() / (weights**2).sum())
    expected = chi2_contingency(table, lambda_=power).statistic
    assert statistic(ChiSquareTest(name), z[:, None]) == pytest.approx(expected)


def test_moran_sweeps_each_stratum_in_steps_of_its_share_of_y():
    z = np.random.default_rng(0).normal(size=70)
    order, lengths = np.lexsort((z, STRATA)), (LABELS - RESIDUALS) / LABELS.mean()
    places = np.cumsum(lengths[order])[LABELS[order] == 1]
    expected = -np.log(np.diff([0, *places, 71]) / 71).sum()
    assert statistic(MoranTest(), z[:, None]) == pytest.approx(expected)


def test_the_localizer_measures_what_the_strata_do_not_explain():
    strata = np.repeat([0, 1, 0, 1], [800, 200, 200, 800])
    Z = np.random.default_rng(0).normal(size=(2000, 2)) + np.outer(strata, [20, 0])
    where = DiscrepancyLocalizer(n_resamples=99, random_state=0)
    assert abs(where.fit(Z[:1000], Z[1000:], strata=strata).js_divergence_corrected_) < 0.02
    # Still fewer than X's rows there, but more than the stratum's share.
    Z[1000:1200] /= 2
    where.fit(Z[:1000], Z[1000:], strata=strata)
    first = np.argmax(where.regions_["direction"] > 0)
    assert 0 < where.regions_["n_y"][first] < where.regions_["n_x"][first]
    assert where.signed_discrepancy([[0, 0]]) > 0


class MeanGap(Statistic):
    def __init__(self, z):
        self.z = z

    def __call__(self, labels):
        return abs((self.z - self.z.mean()) @ labels)[:, None]


class MeanTest(BaseTwoSampleTest):
    def _bind(self, state, rows):
        return MeanGap(rows.values[:, 0])


@pytest.mark.parametrize(
    ("n", "n_strata", "tilt", "refused"),
    [(400, 2, 0.4, True), (400, 2, 0, False), (400, 100, 0, False), (20_000, 2, 0.06, False)],
)
def test_a_statistic_that_cannot_reweight_refuses_unlike_mixes_alone(n, n_strata, tilt, refused):
    rng, y = np.random.default_rng(0), np.arange(n) % 2
    strata = np.where(rng.random(n) < tilt, y, rng.integers(n_strata, size=n))
    test, Z = MeanTest(n_resamples=19, random_state=0), rng.normal(y)[:, None]
    if refused:
        with pytest.raises(ValueError, match="mix the strata differently"):
            test.fit(Z, y, strata=strata)
    else:
        assert test.fit(Z, y, strata=strata).pvalue_ == 0.05
