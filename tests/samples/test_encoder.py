import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial.distance import pdist

from sk2st import TableEncoder

N = 60
RNG = np.random.default_rng(0)
NUMBER = RNG.normal(size=N)
GONE = np.arange(N) % 7 == 0


def holes(values):
    return [None if gone else value for value, gone in zip(values, GONE, strict=True)]


CELLS = {
    "number": holes(NUMBER.tolist()),
    "count": holes(RNG.integers(9, size=N).tolist()),
    "flag": holes((NUMBER > 0).tolist()),
    "kind": holes(RNG.choice([*"abc"], N).tolist()),
    "when": holes([datetime.datetime(2024, 1, 1 + i % 28, i % 24) for i in range(N)]),
    "day": holes([datetime.date(2024, 1, 1 + i % 28) for i in range(N)]),
    "wait": holes([datetime.timedelta(seconds=i % 9) for i in range(N)]),
    "row": list(range(N)),
    "user": [f"u{i}" for i in range(N)],
    "unix": (1.7e9 + 1e5 * RNG.random(N)).tolist(),
    "same": [3.0] * N,
    "void": [None] * N,
}
KINDS = "number number boolean category date date duration identifier identifier timestamp"


@pytest.mark.parametrize(
    "table", [pl.DataFrame(CELLS), pd.DataFrame(CELLS), pd.DataFrame(CELLS).convert_dtypes()]
)
def test_every_library_and_dtype_reads_alike(table):
    encoder = TableEncoder().fit(table)
    assert encoder.columns_["kind"] == [*KINDS.split(), "constant", "empty"]
    assert encoder.columns_["n_missing"] == [9] * 7 + [0] * 4 + [N]
    expected = TableEncoder().fit_transform(pl.DataFrame(CELLS))
    np.testing.assert_allclose(encoder.transform(table[list(CELLS)[::-1]]), expected)


@pytest.mark.parametrize("values", [NUMBER, np.round(NUMBER), np.arange(N) < 2])
def test_unequal_values_are_one_apart_on_average(values):
    gaps = pdist(TableEncoder().fit_transform(values[:, None]))
    assert gaps[gaps > 0].mean() == pytest.approx(1)


@pytest.mark.parametrize(("scale", "offset"), [(1e-20, 0), (1e20, 0), (1, 1e9)])
def test_units_change_nothing(scale, offset):
    plain, moved = (
        TableEncoder().fit_transform(v[:, None]) for v in (NUMBER, NUMBER * scale + offset)
    )
    np.testing.assert_allclose(moved, plain, atol=1e-6)


def test_wild_outliers_keep_their_order_and_spare_the_bulk():
    values = np.r_[NUMBER, -np.inf, 1e3, 1e9, np.inf]
    encoded = np.asarray(TableEncoder().fit_transform(values[:, None]))[:, 0]
    np.testing.assert_array_equal(np.argsort(encoded), np.argsort(values))
    assert encoded[:N].std() > 0.3


def test_many_categories_stay_distinct():
    table = np.repeat([f"c{i}" for i in range(100)], 3)[:, None]
    encoded = TableEncoder(max_categories=5).fit_transform(table)
    assert (encoded.shape[1], len(np.unique(encoded, axis=0))) == (7, 100)


@pytest.mark.parametrize(
    "cells",
    [
        [str(i / 7) for i in range(N)],
        [f"2024-03-01T10:{i:02}:00+02:00" for i in range(N)],
        [datetime.time(10, i) for i in range(N)],
        [datetime.datetime(2024, 3, 1, 10, i, tzinfo=datetime.UTC) for i in range(N)],
    ],
)
def test_ordered_values_held_as_objects_keep_their_order(cells):
    expected = TableEncoder().fit_transform(np.r_[np.arange(N), np.nan][:, None])
    table = pd.DataFrame({"v": [*cells, "?" if isinstance(cells[0], str) else None]}, dtype=object)
    np.testing.assert_allclose(TableEncoder().fit_transform(table), expected, atol=1e-9)


def test_ignore():
    table = pd.DataFrame(CELLS)[["row", "same"]]
    assert TableEncoder("row").fit(table).get_feature_names_out().tolist() == ["same"]
    with pytest.raises(ValueError, match=r"ignore names \['rwo'\]"):
        TableEncoder(["rwo"]).fit(table)


def test_too_large_a_table_is_refused():
    encoder = TableEncoder().fit(np.eye(100))
    with pytest.raises(ValueError, match="the limit is 4 GB"):
        encoder.transform(np.broadcast_to(0.0, (10**7, 100)))
