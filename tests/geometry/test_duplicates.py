"""Equal rows and the sums over them, against comparing every pair."""

import numpy as np
import pytest
from scipy import sparse

from sk2st.geometry._duplicates import Sites, among_nearest, distinct_rows
from sk2st.geometry._nystrom import choose_landmarks
from sk2st.geometry._sparse import dense

each_form = pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array]
)


@pytest.fixture
def rows():
    """Mostly zeros of either sign, so that the last distinct rows come late."""
    return (0.3 * np.random.default_rng(0).normal(size=(500, 3))).round()


def first_equal(rows):
    return (rows[:, None] == rows).all(axis=2).argmax(axis=1)


@each_form
def test_distinct_rows_come_in_order(rows, form):
    first, codes = distinct_rows(form(rows))
    np.testing.assert_array_equal(first, np.unique(first_equal(rows)))
    np.testing.assert_array_equal(first[codes], first_equal(rows))


@each_form
@pytest.mark.parametrize("count", [1, 8, 100])
def test_landmarks_are_the_first_distinct_rows(rows, form, count):
    expected = rows[np.unique(first_equal(rows))[:count]]
    np.testing.assert_array_equal(dense(choose_landmarks(form(rows), count)), expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_sites_sum_their_rows(rows, dtype):
    labels = np.random.default_rng(1).uniform(0.8, 2, (len(rows), 5)).astype(dtype)
    sites = Sites(rows)
    np.testing.assert_allclose(
        sites.count(labels), (first_equal(rows) == sites.first[:, None]) * 1.0 @ labels
    )


def test_the_nearest_copies_fill_the_places():
    copies = np.array([[2, 3, 4], [9, 1, 1], [1, 1, 1]])
    assert among_nearest(copies, 4).tolist() == [[2, 2, 0], [4, 0, 0], [1, 1, 1]]
