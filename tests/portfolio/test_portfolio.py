"""MultiTestAggregator() without arguments."""

import numpy as np
import pytest
from sklearn.base import clone

from sk2st import MMDTest, MultiTestAggregator, Rows, StructureTest, default_tests
from sk2st.samples._read import read_sample
from tests import problems
from tests.problems import mixed_table
from tests.rates import assert_level, assert_power


def default(X, Y, seed=0, **design):
    return MultiTestAggregator(n_resamples=99, random_state=seed).fit(X, Y=Y, **design)


def test_none_stands_for_the_default_tests():
    X, Y = np.random.default_rng(0).normal(size=(2, 80, 3))
    listed = MultiTestAggregator(default_tests(), n_resamples=99, random_state=0).fit(X, Y)
    np.testing.assert_array_equal(listed.null_distribution_, default(X, Y).null_distribution_)


def test_a_member_can_be_dropped_or_added():
    X, Y = np.random.default_rng(0).normal(size=(2, 100, 3))
    # No default test sees a relation between the digits of two columns.
    Y[:, 1] += (np.floor(1e4 * Y[:, 0]) + np.floor(1e4 * Y[:, 1])) % 2 * 1e-4

    def parity(A, B):
        a, b = (np.floor(1e4 * rows[:, :2]).sum(axis=1) % 2 for rows in (A, B))
        return np.outer(a, b)

    tests = [member for member in default_tests() if member[0] != "clusters"]
    scan = MultiTestAggregator([*tests, ("mine", MMDTest(parity))], random_state=0).fit(X, Y)
    assert "clusters" not in scan.results_["name"]
    assert scan.results_["name"][scan.best_index_] == "mine"
    assert scan.pvalue_ <= 0.01 < 0.05 < default(X, Y).pvalue_


def test_members_share_what_they_learn_and_keep_it_for_new_rows():
    X, Y, new = np.random.default_rng(0).normal(size=(3, 100, 3))
    scan = MultiTestAggregator().procedure().prepare(read_sample(X, Y=Y, seed=0), 0)
    layouts = [state[0] if isinstance(state, tuple) else state for _, state in scan.state]
    assert len(set(map(id, layouts))) == 1
    procedure = StructureTest().procedure()
    fitted = procedure.prepare(read_sample(X, Y=Y, seed=0), 0)
    again = procedure.fixed(fitted.state).prepare(read_sample(X, Y=new, seed=0), 0)
    assert again.statistic.functions is fitted.statistic.functions
    assert not any(isinstance(value, Rows) for value in vars(fitted.state[0]).values())


@pytest.mark.parametrize("sizes", [(60, 60), (150, 15), (900, 300)])
def test_level_on_a_mixed_table(sizes):
    assert_level(
        lambda rng, seed: default(*(mixed_table(rng, n) for n in sizes), seed).pvalue_, level=0.2
    )


@pytest.mark.parametrize("repeated", [False, True])
def test_level_on_many_columns(repeated):
    def pvalue(rng, seed):
        X, Y = rng.normal(size=(2, 30, 1 if repeated else 40)) * np.ones(40)
        return default(X, Y, seed).pvalue_

    assert_level(pvalue, level=0.2)


def wiggles(rng, n):
    X, Y = rng.random((2, n))
    return X, Y + 0.02 * np.sin(6 * np.pi * Y)


def weaker_neighbours(rng, n):
    X, Y = rng.normal(size=(2, n // 10, 201))
    return X[:, 1:] + 0.6 * X[:, :-1], (Y[:, 1:] + 0.5 * Y[:, :-1]) * (1.36 / 1.25) ** 0.5


def common_scale(rng, n):
    X, Y = rng.normal(size=(2, n // 10, 200))
    return X, 1.04 * Y


def other_vocabulary(rng, n):
    return (np.char.add("w", (2 * rng.integers(n // 5, size=n) + k).astype(str)) for k in (0, 1))


@pytest.mark.parametrize(
    ("problem", "name"),
    [
        (problems.shift_in_three_skewed_columns, "shift"),
        (other_vocabulary, "shift"),
        (problems.spreads_up_and_down, "spread"),
        (common_scale, "spread"),
        (problems.two_modes, "shape"),
        (wiggles, "shape"),
        (problems.outliers, "tails"),
        (problems.curved_dependence, "dependence"),
        (weaker_neighbours, "dependence"),
        (problems.three_way_interaction, "structure"),
        (problems.cluster_at_the_edge, "clusters"),
        (lambda rng, n: problems.four_gaussians(n, 1.3)(rng), "mixture"),
        (problems.resonance_in_one_column, "rules"),
    ],
)
def test_each_member_sees_its_kind(problem, name):
    test = clone(dict(default_tests())[name]).set_params(n_resamples=99)

    def pvalue(rng, seed):
        X, Y = problem(rng, 1000)
        return test.set_params(random_state=seed).fit(X, Y=Y).pvalue_

    assert_power(pvalue, 0.9, trials=12)


def test_units_change_nothing():
    X, Y = np.random.default_rng(0).normal(size=(2, 200, 3))
    Y[:, 2] += 0.6
    units, offsets = np.array([1e5, 1e20, 1e-20]), np.array([1e9, 0, 0])
    plain, moved = default(X, Y), default(X * units + offsets, Y * units + offsets)
    assert plain.pvalue_ == moved.pvalue_ == 0.01
    # Rules, which come last, also look for round numbers.
    scores = (test.results_["score"][:-1] for test in (moved, plain))
    np.testing.assert_allclose(*scores, rtol=1e-3, atol=1e-3)


def test_a_column_that_is_constant_in_each_sample():
    X, Y = np.random.default_rng(0).normal(size=(2, 50, 3))
    X[:, 0] = Y[:, 0] = 0
    assert default(X, Y).pvalue_ == default(X[:, 1:], Y[:, 1:]).pvalue_
    Y[:, 0] = 1
    assert default(X, Y).pvalue_ == 0.01


def test_three_against_three():
    assert default([1.0, 2, 3], [4.0, 5, 6]).pvalue_ == pytest.approx(0.1)
