"""Persistence clustering against gudhi, and the localizer's statistic against scipy."""

import numpy as np
import pytest
from gudhi.clustering.tomato import Tomato
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score

from sk2st import DiscrepancyLocalizer
from sk2st.datasets import make_crenels, make_ellipses, make_gaussian_mixtures
from sk2st.geometry._neighbors import nearest_neighbors
from sk2st.localize._evidence import _heaviest_patches
from sk2st.localize._persistence import Landscape


def adjacency(graph, signs):
    """Return the undirected edges between sites of one sign."""
    i, j = np.repeat(np.arange(len(graph)), graph.shape[1]), graph.ravel()
    kept = signs[i] * signs[j] > 0
    edges = sparse.csr_array((np.ones(kept.sum()), (i[kept], j[kept])), (len(graph),) * 2)
    return edges + edges.T


def tomato(graph, signed, min_persistence):
    lists = adjacency(graph, signed).tolil().rows.tolist()
    model = Tomato(graph_type="manual", density_type="manual", merge_threshold=min_persistence)
    return model.fit(lists, weights=np.abs(signed))


def in_order(diagram):
    return diagram[np.lexsort(diagram.T)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("min_persistence", [0.0, 0.1, 0.4, 10.0])
def test_clusters_and_diagram_equal_gudhi(seed, min_persistence):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-4, 4, size=(1500, 2))
    signed = 0.5 + np.sin(2 * points).prod(axis=1) + 0.1 * rng.normal(size=1500)
    graph = nearest_neighbors(points, 8)[0]
    ours, theirs = Landscape(signed, graph), tomato(graph, signed, min_persistence)
    assert adjusted_rand_score(ours.clusters(min_persistence), theirs.labels_) == 1
    diagram = np.column_stack([ours.births, ours.deaths])
    np.testing.assert_allclose(in_order(diagram[diagram[:, 1] > 0]), in_order(theirs.diagram_))
    np.testing.assert_allclose(
        np.sort(diagram[diagram[:, 1] == 0, 0]), np.sort(theirs.max_weight_per_cc_)
    )


def test_explicit_thresholds_give_gudhis_regions():
    X, Y = make_gaussian_mixtures(1000, random_state=0)
    settings = {"min_discrepancy": 0.6, "min_persistence": 0.4, "n_resamples": 0}
    where = DiscrepancyLocalizer(30, n_graph_neighbors=10, random_state=0, **settings).fit(X, Y)
    graph = nearest_neighbors(np.vstack([X, Y]), 10)[0]
    theirs, high = tomato(graph, where.signed_discrepancy_, 0.4), where.discrepancy_ >= 0.6
    np.testing.assert_array_equal(where.labels_ >= 0, high)
    assert adjusted_rand_score(where.labels_[high], theirs.labels_[high]) == 1
    finite = where.persistence_diagram_[where.persistence_diagram_[:, 1] > 0]
    real = theirs.diagram_[theirs.diagram_[:, 0] > theirs.diagram_[:, 1]]
    np.testing.assert_allclose(in_order(finite), in_order(real))


def test_a_plateau_is_one_cluster_and_signs_never_join():
    path = np.array([[2], [2], [3], [4], [5], [6], [5]], np.int32)
    landscape = Landscape(np.array([0.5, 0.5, 0.5, -0.5, -0.9, 0, -0.2]), path)
    assert landscape.clusters(0).tolist() == [1, 1, 1, 0, 0, -1, 3]


def test_heaviest_patch_equals_connected_components():
    rng = np.random.default_rng(0)
    graph = nearest_neighbors(rng.normal(size=(400, 2)), 5)[0]
    evidence = np.float32(rng.normal(size=(20, 400)) * (rng.random((20, 400)) < 0.6))
    sides = np.stack([evidence.clip(None, 0), evidence.clip(0)], axis=1)
    expected = [
        [np.bincount(connected_components(adjacency(graph, row))[1], abs(row)).max() for row in two]
        for two in sides
    ]
    lists = sparse.csr_array(evidence)
    found = _heaviest_patches(lists.indptr, lists.indices, lists.data, graph)
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("make", [make_crenels, make_ellipses, make_gaussian_mixtures])
def test_the_diagram_has_one_persistent_peak_for_each_region(make):
    where = DiscrepancyLocalizer(n_resamples=99, random_state=0).fit(*make(random_state=1))
    births, deaths = where.persistence_diagram_.T
    passes = (births >= where.min_discrepancy_) & (births - deaths >= where.min_persistence_)
    labels = np.sort(where.peak_labels_[passes & (where.peak_labels_ >= 0)])
    assert labels.tolist() == where.regions_["label"].tolist() != []
    np.testing.assert_array_equal(where.labels_[where.peak_rows_], where.peak_labels_)
