"""Kernel tests and NPLM on a torch device: ``python -m tests.benchmarks.device DEVICE [SHARE]``.

SHARE scales the rows, as in ``cpu 0.01``. Each test is first checked against numpy. The exact
ones are timed beside a plain tiled product, and the energy test beside pted if it is installed.
"""

import os

os.environ["SCIPY_ARRAY_API"] = "1"

import sys
import time
from functools import partial
from importlib.util import find_spec

import numpy as np
import sklearn
import torch

from sk2st import EnergyTest, MMDTest, NPLMTest
from tests.benchmarks.timing import report

DRAWS, TILE, CHECKED_ROWS = 999, 4096, 5000


def seconds(work):
    """Return the wall time of the second of two calls. Each ends by reading its result."""
    work()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def normal(n_rows, n_columns, device):
    rows = np.random.default_rng(0).standard_normal((2, n_rows, n_columns), np.float32)
    return torch.as_tensor(rows, device=device)


def check(test, X, Y):
    X, Y = X[:CHECKED_ROWS], Y[:CHECKED_ROWS]
    fits = [sklearn.clone(test).fit(*rows) for rows in ((X, Y), (X.cpu().numpy(), Y.cpu().numpy()))]
    found, expected = (np.append(fit.statistic_, fit.null_distribution_) for fit in fits)
    error = abs(found - expected).max() / expected.std()
    print(f"  p = {fits[0].pvalue_}, numpy's {fits[1].pvalue_}; values within {error:.1g} sd")


def tiled_product(X, Y, kernel):
    """Return wᵀKw for random w, in sk2st's precision: float64 distances, float32 products."""
    Z = torch.cat([X, Y]).double()
    signs = torch.rand(len(Z), DRAWS + 1, device=Z.device).round() - 0.5
    forms = torch.zeros(DRAWS + 1, dtype=Z.dtype, device=Z.device)
    tiles = list(zip(Z.split(TILE), signs.split(TILE), strict=True))
    for i, (A, left) in enumerate(tiles):
        for j, (B, right) in enumerate(tiles[i:]):
            product = kernel(torch.cdist(A, B).float()) @ right
            forms += (2 if j else 1) * (left * product).sum(dim=0)
    return forms.cpu()


def gaussian(distances, n_columns):
    return (distances.square() / (-4 * n_columns)).exp()


def beside_pted(title, ours, X, Y):
    from pted import pted

    try:
        peer = seconds(partial(pted, X, Y, permutations=DRAWS, batch_size=DRAWS))
    except torch.OutOfMemoryError:
        print(f"{title}: pted ran out of memory")
    else:
        report(f"{title}, against pted", ours, peer, 2)


def main(device, share=1.0):
    sklearn.set_config(array_api_dispatch=True)
    options = {"n_resamples": DRAWS, "random_state": 0}
    for n_rows in round(20_000 * share), round(100_000 * share):
        for n_columns in 10, 768:
            X, Y = normal(n_rows, n_columns, device)
            kernels = {EnergyTest: torch.neg, MMDTest: partial(gaussian, n_columns=n_columns)}
            for cls, kernel in kernels.items():
                test = cls(n_components=None, **options)
                title = f"{cls.__name__}, {n_rows:,} a side, {n_columns} columns"
                ours = seconds(partial(test.fit, X, Y))
                plain = seconds(partial(tiled_product, X, Y, kernel))
                report(f"{title}, against the tiled product", ours, plain, round(1 / 1.5, 2))
                if cls is EnergyTest and find_spec("pted"):
                    beside_pted(title, ours, X, Y)
                check(test, X, Y)
    linear = (MMDTest(n_components=512, **options), 10**6, 10), (NPLMTest(**options), 10**5, 5)
    for test, n_rows, n_columns in linear:
        X, Y = normal(round(n_rows * share), n_columns, device)
        print(f"{test}, {len(X):,} a side: {seconds(partial(test.fit, X, Y)):.3g} s")
        check(test, X, Y)


if __name__ == "__main__":
    main(sys.argv[1], *map(float, sys.argv[2:]))
