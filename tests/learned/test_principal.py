"""PrincipalDifferenceTest, against POT and against a search over all directions."""

import numpy as np
import ot
import pandas as pd
import pytest

from sk2st import PrincipalDifferenceTest
from sk2st.learned._directions import Coupling, best_direction
from tests.rates import assert_level, assert_power


def test_distances_and_gradients():
    rng = np.random.default_rng(0)
    x, y, coupling = rng.normal(size=(1, 14)), rng.normal(1, 2, (1, 9)), Coupling(14, 9)
    distance, on_x, on_y = coupling.gradients(x, y)
    assert distance**2 == pytest.approx(ot.wasserstein_1d(x[0], y[0], p=2))
    assert coupling.distances(x, y) == pytest.approx(distance)
    dx, dy = rng.normal(0, 1e-7, x.shape), rng.normal(0, 1e-7, y.shape)
    change = (coupling.distances(x + dx, y + dy) ** 2 - distance**2) / 2
    assert change == pytest.approx(np.vdot(on_x, dx) + np.vdot(on_y, dy), rel=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_the_best_angle(seed):
    rng = np.random.default_rng(seed)
    X, Y = rng.normal(size=(300, 2)), rng.exponential(size=(200, 2)) @ rng.normal(size=(2, 2))
    angles = np.linspace(0, np.pi, 720)
    found = best_direction(X, Y, 0, 30, rng)
    directions = np.vstack([found, np.column_stack([np.cos(angles), np.sin(angles)])])
    distances = Coupling(300, 200).distances(directions @ X.T, directions @ Y.T)
    assert distances[0] > 0.995 * distances.max()


def two_shifted_genes(rng, n_rows):
    X, Y = rng.normal(size=(2, n_rows, 30))
    Y[:, [3, 11]] += [0.8, -0.6]
    return [pd.DataFrame(A).add_prefix("gene") for A in (X, Y)]


def test_the_support_is_recovered():
    def is_wrong(rng, seed):
        test = PrincipalDifferenceTest(alpha=3, n_resamples=0, random_state=seed)
        return np.flatnonzero(test.fit(*two_shifted_genes(rng, 1000)).support_).tolist() != [3, 11]

    # None of 28 idle columns passes three standard errors with probability 0.93.
    assert_power(is_wrong, 0.93, trials=20)


def test_the_direction_is_estimated_and_named():
    X, Y = two_shifted_genes(np.random.default_rng(0), 4000)
    test = PrincipalDifferenceTest(random_state=0).fit(X, Y)
    np.testing.assert_allclose(test.direction_[[3, 11]], [0.8, -0.6], atol=0.1)
    np.testing.assert_allclose(test.project(X), X @ test.direction_)
    assert "of 30 columns, led by 'gene3'" in test.summary()
    assert PrincipalDifferenceTest(alpha=0, random_state=0).fit(X, Y).support_.all()


def test_a_flipped_correlation_names_the_pair():
    def pvalue(rng, seed):
        X, Y = rng.normal(size=(2, 300, 10))
        X[:, 1], Y[:, 1] = 0.6 * X[:, 1] + 0.8 * X[:, 0], 0.6 * Y[:, 1] - 0.8 * Y[:, 0]
        test = PrincipalDifferenceTest(random_state=seed).fit(X, Y)
        assert set(np.argsort(abs(test.direction_))[-2:]) == {0, 1}
        return test.pvalue_

    assert_power(pvalue, 0.95, trials=10)


def test_a_wide_table_against_its_copy_holds_the_level():
    def pvalue(rng, seed):
        X = rng.normal(size=(30, 60))
        test = PrincipalDifferenceTest(0, max_iter=3, n_resamples=19, random_state=seed)
        return test.fit(X, X).pvalue_

    assert_level(pvalue)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_a_common_unit_and_offset_change_nothing(scale):
    X, Y = np.random.default_rng(0).normal(size=(2, 100, 3))
    Y[:, 0] += 0.6
    plain, scaled = (
        PrincipalDifferenceTest(random_state=0).fit(k * (X + c), k * (Y + c))
        for k, c in [(1, 0), (scale, 1e3)]
    )
    np.testing.assert_allclose(scaled.direction_, plain.direction_, atol=1e-6)
    assert scaled.pvalue_ == plain.pvalue_


def test_constant_columns():
    X, Y = np.random.default_rng(0).normal(size=(2, 50, 3))
    X[:, 0] = Y[:, 0] = 0.1
    assert not PrincipalDifferenceTest(0, random_state=0).fit(X, Y).support_[0]
    Y[:, 0] = 1.1
    assert PrincipalDifferenceTest(random_state=0).fit(X, Y).pvalue_ == 0.001


@pytest.mark.parametrize("params", [{"alpha": -1}, {"test_size": 1}, {"max_iter": 0}])
def test_bad_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        PrincipalDifferenceTest(**params).fit(np.eye(4), np.eye(4))
