"""Where the tree, tiles and pynndescent cross over, which sets TREE_COLUMNS and EXACT_ROWS.

python -m tests.benchmarks.neighbors [LARGEST_ROWS]
"""

import sys
from functools import partial

import numpy as np

from sk2st.geometry._neighbors import _Search, nearest_neighbors
from tests.benchmarks.timing import seconds


def once(work):
    return seconds(work, repeats=1)


def main(largest):
    rng, n_rows = np.random.default_rng(0), largest // 4
    print(f"{n_rows:,} rows\ncolumns  tree (s)  tiles (s)")
    for n_features in 5, 8, 10, 12:
        search = _Search(rng.normal(size=(n_rows, n_features)), None, "euclidean")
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
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 160_000)
