"""The localizer beside scikit-learn's neighbour search and gudhi's Tomato.

python -m tests.benchmarks.localizer [ROWS]          5 columns; 100,000 rows by default
python -m tests.benchmarks.localizer --wide [ROWS]   50 columns, time and peak memory; a million
"""

import argparse
import resource
import time

import numpy as np
from gudhi.clustering.tomato import Tomato
from scipy.special import entr
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from sk2st import DiscrepancyLocalizer, pool
from tests.benchmarks.timing import report, seconds


def samples(n_rows, n_features):
    """Gaussians, with 2% of Y's rows in a blob of their own."""
    X, Y = np.random.default_rng(0).normal(size=(2, n_rows // 2, n_features))
    Y[: len(Y) // 50] = 1 + 0.5 * Y[: len(Y) // 50]
    return X, Y


def peer(X, Y):
    Z, y = pool(X, Y)
    nearest = NearestNeighbors(n_neighbors=46).fit(Z).kneighbors(Z, return_distance=False)
    share = y[nearest].mean(axis=1)
    heights = 1 - (entr(share) + entr(1 - share)) / np.log(2)
    tomato = Tomato(graph_type="manual", density_type="manual", merge_threshold=0.1)
    return np.where(heights >= 0.1, tomato.fit(nearest[:, 1:16], weights=heights).labels_, -1)


def beside_the_peer(n_rows):
    X, Y = samples(n_rows, 5)
    sizes = {"n_neighbors": 46, "n_graph_neighbors": 15, "random_state": 0}
    plain = DiscrepancyLocalizer(min_discrepancy=0.1, min_persistence=0.1, n_resamples=0, **sizes)
    tested = DiscrepancyLocalizer(**sizes)
    theirs = seconds(lambda: peer(X, Y))
    report("no permutations", seconds(lambda: plain.fit(X, Y)), theirs, 2)
    report("999 permutations", seconds(lambda: tested.fit(X, Y)), theirs, 2)


def wide(n_rows):
    X, Y = samples(n_rows, 50)
    with threadpool_limits(1):
        start = time.process_time()
        where = DiscrepancyLocalizer(random_state=0).fit(X, Y)
    elapsed, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(where.summary())
    print(f"{elapsed:.0f} CPU s with any compilation; peak {peak * 1024 / 1e9:.2f} GB (target 2)")
    thresholds = {"min_discrepancy": 0.1, "min_persistence": 0.2}
    print(f"Other thresholds: {seconds(lambda: where.with_thresholds(**thresholds)):.2f} s")
    # gudhi's union-find, on the sites' graph with the edges between opposite signs removed.
    local, ours = where._state, where.with_thresholds(**thresholds)._regions.of_site
    lists = [
        near[local.signed[near] * own > 0]
        for own, near in zip(local.signed, local.graph, strict=True)
    ]
    both = [{*near.tolist()} for near in lists]
    for site, near in enumerate(lists):
        for other in near:
            both[other].add(site)
    tomato = Tomato(graph_type="manual", density_type="manual", merge_threshold=0.2)
    theirs = tomato.fit([*map(list, both)], weights=abs(local.signed)).labels_
    is_high = abs(local.signed) >= 0.1
    is_same = (is_high == (ours >= 0)).all() and adjusted_rand_score(ours[is_high], theirs[is_high])
    print(f"Agreement with gudhi on {is_high.sum()} sites: {is_same:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("rows", type=int, nargs="?")
    parser.add_argument("--wide", action="store_true")
    arguments = parser.parse_args()
    if arguments.wide:
        wide(arguments.rows or 1_000_000)
    else:
        beside_the_peer(arguments.rows or 100_000)
