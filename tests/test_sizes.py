"""A size that the rows cannot meet is an error. Only defaults shrink."""

import numpy as np
import pytest

from sk2st import (
    ChiSquareTest,
    ClassifierTest,
    CrossEntropyTest,
    DiscrepancyLocalizer,
    NearestNeighborTest,
    NPLMTest,
    SlicedTest,
)

X = np.random.default_rng(0).normal(size=(60, 2))
Y = X[::-1] + 20


@pytest.mark.parametrize(
    ("test", "name", "most"),
    [
        (NearestNeighborTest(), "n_neighbors", 118),
        (DiscrepancyLocalizer(), "n_neighbors", 119),
        (DiscrepancyLocalizer(), "n_graph_neighbors", 119),
        (CrossEntropyTest(), "perplexity", 119),
        (CrossEntropyTest(np.vstack([X, Y]), method="umap"), "n_neighbors", 119),
        (ChiSquareTest(), "bins", 119),
        (SlicedTest(ChiSquareTest()), "test__bins", 119),
        (ClassifierTest(), "cv", 60),
    ],
    ids=lambda value: str(value)[:20],
)
def test_sizes_beyond_the_rows_are_refused(test, name, most):
    for size in most + 1, 500:
        with pytest.raises(ValueError, match=f"={size} is too large for 120 rows.* most {most}"):
            test.set_params(**{name: size}).fit(X, Y)
    assert np.isfinite(test.set_params(**{name: most}, n_resamples=9).fit(X, Y).statistic_)


def test_multiplexed_neighbours_must_fit_a_balanced_subset():
    with pytest.raises(ValueError, match="at most 19"):
        DiscrepancyLocalizer(20, balance="multiplex").fit(X, Y[:10])


def test_new_rows_are_checked_too():
    with pytest.raises(ValueError, match="too large for 20 rows"):
        NearestNeighborTest(30).fit(X, Y).score(X[:10], Y[:10])


@pytest.mark.parametrize("cls", [NearestNeighborTest, ChiSquareTest, DiscrepancyLocalizer])
def test_defaults_shrink_and_keep_power(cls):
    assert cls(random_state=0).fit(X[:4, :1], Y[:4, :1]).pvalue_ <= 6 / 70


@pytest.mark.parametrize("method", ["tsne", "umap"])
def test_the_default_neighbourhoods_of_an_embedding_shrink(method):
    test = CrossEntropyTest(method=method, random_state=0).fit(X[:3], Y[:3])
    assert np.isfinite(test.cross_entropy_).all()


def test_centres_are_an_upper_limit():
    assert NPLMTest(n_components=500, random_state=0).fit(X, Y).pvalue_ == 0.001
