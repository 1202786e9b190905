"""Which neighbour search is quickest where.

python -m tests.benchmarks.neighbors trees [ROWS]       our k-d tree beside scipy's
python -m tests.benchmarks.neighbors crossover [ROWS]   what sets TREE_COLUMNS and EXACT_ROWS
"""

import sys
from functools import partial

import numpy as np
from scipy.spatial import KDTree
from sklearn.datasets import load_digits, load_sample_image, make_blobs, make_swiss_roll
from sklearn.decomposition import PCA

from sk2st import DiscrepancyLocalizer, NearestNeighborTest
from sk2st.datasets import image_blocks
from sk2st.geometry._exact_search import tree_search
from sk2st.geometry._neighbors import _Search, nearest_neighbors
from sk2st.samples._device import Device
from tests.benchmarks.timing import seconds


def once(work):
    return seconds(work, repeats=1)


def problems(n_rows):
    """Yield shuffled tables. The tree's settings were chosen on normal rows, as in the first."""
    rng, photograph = np.random.default_rng(0), load_sample_image("china.jpg")
    tables = {
        "normal": rng.normal(size=(n_rows, 5)),
        "clusters in the plane": make_blobs(n_rows, 2, centers=20, random_state=0)[0],
        "clusters": make_blobs(n_rows, 10, centers=20, random_state=0)[0],
        "Cauchy": rng.standard_cauchy((n_rows, 4)),
        "log-normal": rng.lognormal(sigma=1.5, size=(n_rows, 8)),
        "rank 3": rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, 10)),
        "Swiss roll": make_swiss_roll(n_rows, noise=0.1, random_state=0)[0],
        "Poisson counts": rng.poisson(5, (n_rows, 6)),
        "a photograph's colours": photograph.reshape(-1, 3),
        "its grey 3 x 3 blocks": image_blocks(photograph.mean(axis=2), 3),
        "digits' components": PCA(8, random_state=0).fit_transform(load_digits().data),
    }
    for name, table in tables.items():
        yield name, np.float64(rng.permutation(table)[:n_rows])


def scipy_search(values, k):
    tree = KDTree(values)
    # Queries are quicker in the tree's own order, which ours uses too.
    return tree.query(values[tree.indices], k + 1)


def trees(n_rows=100_000):
    """Print both searches' times, and how much longer a default fit would take with scipy's.

    Scipy's time leaves out sorting its results, and sharing equidistant rows between queries.
    """
    print(f"{'problem':24} distinct columns   k  ours (s)  scipy (s)  ratio  slower fit")
    for name, table in problems(n_rows):
        values = np.random.default_rng(0).permutation(np.unique(table, axis=0))
        for test in NearestNeighborTest(random_state=0), DiscrepancyLocalizer(random_state=0):
            fit = once(partial(test.fit, *np.array_split(table, 2)))
            k = test.n_neighbors_
            ours = once(partial(tree_search, values, values, None, k, True, True))
            theirs = once(partial(scipy_search, values, k))
            print(
                f"{name:24} {len(values):8} {values.shape[1]:7} {k:3} {ours:9.3f} {theirs:10.3f} "
                f"{theirs / ours:6.2f} {(theirs - ours) / fit:+6.0%} {type(test).__name__}",
                flush=True,
            )


def crossover(largest=160_000):
    rng, n_rows = np.random.default_rng(0), largest // 4
    print(f"{n_rows:,} rows\ncolumns  tree (s)  tiles (s)")
    for n_features in 5, 8, 10, 12:
        search = _Search(rng.normal(size=(n_rows, n_features)), None, "euclidean", Device())
        times = [once(partial(way, None, 30)) for way in (search._by_tree, search._by_tiles)]
        print("{:7} {:9.2f} {:10.2f}".format(n_features, *times))
    print("\n50 columns, k the cube root\n   rows  exact (s)  pynndescent (s)  recall")
    for n_rows in largest // 4, largest // 2, largest:
        data, k, found = rng.normal(size=(n_rows, 50)), round(n_rows ** (1 / 3)), {}

        def search(algorithm, data=data, k=k, found=found):
            found[algorithm] = nearest_neighbors(data, k, algorithm=algorithm)[0][:1000]

        times = [once(partial(search, algorithm)) for algorithm in ("exact", "pynndescent")]
        recall = np.mean([np.isin(a, b).mean() for a, b in zip(*found.values(), strict=True)])
        print("{:7} {:10.2f} {:16.2f} {:7.2f}".format(n_rows, *times, recall))


if __name__ == "__main__":
    benchmarks = {f.__name__: f for f in (trees, crossover)}
    if len(sys.argv) < 2 or sys.argv[1] not in benchmarks:
        sys.exit(__doc__)
    benchmarks[sys.argv[1]](*map(int, sys.argv[2:]))
