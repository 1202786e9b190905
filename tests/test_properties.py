"""Invariances, on seeded inputs of random size, dimension, scale and coarseness."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sk2st
from tests.estimators import NEEDS_TORCH, TESTS, build

seeded = settings(derandomize=True, deadline=None, max_examples=15, database=None)


@st.composite
def two_samples(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_x, n_y, d = draw(st.integers(12, 50)), draw(st.integers(12, 50)), draw(st.integers(1, 4))
    # Multiples of a power of two, so that a shift rounds nothing.
    step = draw(st.sampled_from([1, 2**-2, 2**-20]))
    Z = np.round(rng.standard_t(4, size=(n_x + n_y, d)) / step) * step
    return Z[:n_x], Z[n_x:] + draw(st.sampled_from([0, 1, 64]))


def over(*names):
    return pytest.mark.parametrize("cls", [getattr(sk2st, f"{name}Test") for name in names])


# Those whose statistic involves no random choice.
DISTANCES = "KolmogorovSmirnov", "CramerVonMises", "AndersonDarling", "Wasserstein", "ChiSquare"
SYMMETRIC = *DISTANCES, "MMD", "Energy", "Frechet"


def statistic(cls, X, Y):
    return cls(n_resamples=0, random_state=0).fit(X, Y=Y).statistic_


def about(value):
    return pytest.approx(value, rel=1e-4, abs=1e-6)


@over(*SYMMETRIC, "Moran")
@seeded
@given(two_samples())
def test_order_and_origin_do_not_matter(cls, samples):
    X, Y = samples
    expected = about(statistic(cls, X, Y))
    assert statistic(cls, X[::-1], Y[::-1]) == expected
    assert statistic(cls, X[:, ::-1], Y[:, ::-1]) == expected
    assert statistic(cls, X + 1024, Y + 1024) == expected


@over(*SYMMETRIC)
@seeded
@given(two_samples())
def test_symmetry(cls, samples):
    assert statistic(cls, *samples) == about(statistic(cls, *samples[::-1]))


@pytest.mark.parametrize("cls", [cls for cls in TESTS if cls.__name__ not in NEEDS_TORCH])
@seeded
@given(two_samples())
def test_pvalue_is_in_range(cls, samples):
    test = build(cls).fit(samples[0], Y=samples[1])
    assert 0 < test.pvalue_ <= 1
    assert np.isfinite([test.zscore_, test.score()]).all()
