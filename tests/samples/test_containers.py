"""Every container that people hold a table in gives the result of a plain one."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import sk2st

RNG = np.random.default_rng(0)
NUMBERS = [pd.DataFrame(RNG.normal(shift, [1, 9], (40, 2)), columns=[*"ab"]) for shift in (0, 0.5)]
MIXED = [table.assign(c=RNG.choice(["u", "v", "w"], 40)) for table in NUMBERS]


def score(X, Y, cls=sk2st.MultiTestAggregator, **design):
    return cls(random_state=0).fit(X, Y, **design).score()


def with_string_views(table):
    arrow = pa.table(table)
    return arrow.cast(
        pa.schema([(f.name, pa.string_view() if f.name == "c" else f.type) for f in arrow.schema])
    )


FORMS = {
    "record array": lambda table: table.to_records(index=False),
    "big-endian records": lambda table: (r := table.to_records(index=False)).astype(
        r.dtype.newbyteorder(">")
    ),
    "list of dicts": lambda table: table.to_dict("records"),
    "dict of lists": lambda table: table.to_dict("list"),
    "dict of dicts": pd.DataFrame.to_dict,
    "dict of arrays": lambda table: {name: cells.to_numpy() for name, cells in table.items()},
    "Dask frame": lambda table: dd.from_pandas(table, npartitions=3),
    "lazy polars": lambda table: pl.from_pandas(table).lazy(),
    "Arrow": pa.table,
    "Arrow views": with_string_views,
    "Arrow in pandas": lambda table: with_string_views(table).to_pandas(types_mapper=pd.ArrowDtype),
    "sparse columns": lambda table: table.astype({"a": pd.SparseDtype(float, 0)}),
    "xarray": xr.Dataset.from_dataframe,
    "numbers as text": lambda table: table.astype(str),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_named_columns_are_matched_by_name(form):
    for (X, Y), cls in (MIXED, sk2st.MultiTestAggregator), (NUMBERS, sk2st.EnergyTest):
        expected, reversed_y = score(X, Y, cls), form(Y[Y.columns[::-1]])
        assert score(form(X), reversed_y, cls) == score(X, reversed_y, cls) == expected
    assert sk2st.compare(form(MIXED[0]), form(MIXED[1].assign(b=500 + MIXED[1].b))).differs


@pytest.mark.parametrize("cls", [sk2st.SequentialTest, sk2st.StreamingMMDTest])
@pytest.mark.parametrize(
    "name", ["record array", "list of dicts", "lazy polars", "numbers as text"]
)
def test_streams_share_the_reader(cls, name):
    X, Y = NUMBERS
    assert score(FORMS[name](X), FORMS[name](Y[["b", "a"]]), cls) == score(X, Y, cls)


@pytest.mark.parametrize("cls", [sk2st.EnergyTest, sk2st.StreamingMMDTest])
def test_xarray_is_an_array(cls):
    X, Y = (table.to_numpy() for table in NUMBERS)
    assert score(xr.DataArray(X), xr.DataArray(Y), cls) == score(X, Y, cls)


@pytest.mark.parametrize("dtype", [np.dtypes.StringDType(), "S1", "U1", object])
def test_any_string_dtype(dtype):
    X, Y = (table.c.tolist() for table in MIXED)
    assert score(np.array(X, dtype), np.array(Y, dtype), sk2st.ChiSquareTest) == score(
        X, Y, sk2st.ChiSquareTest
    )


@pytest.mark.parametrize("wrap", [lambda masked: masked, da.from_array])
@pytest.mark.parametrize("kind", ["float", "M8[D]", "U2"])
def test_masks_are_honoured(wrap, kind):
    X, Y = np.random.default_rng(0).integers(10, 19, size=(2, 80))
    hidden = np.arange(80) % 3 == 0
    masked = [
        np.ma.array(np.where(hidden, fill, v).astype(kind), mask=hidden)
        for v, fill in [(X, 0), (Y, 99)]
    ]
    plain = [pd.Series(v.astype(kind)).mask(hidden) for v in (X, Y)]
    assert score(*map(wrap, masked)) == score(*plain)


@pytest.mark.parametrize("cls", [sk2st.EnergyTest, sk2st.StreamingMMDTest])
def test_masked_cells_are_not_numbers(cls):
    X, Y = (table.to_numpy() for table in NUMBERS)
    with pytest.raises(ValueError, match="Y contains NaN"):
        score(X, da.from_array(np.ma.masked_greater(Y, 1)), cls)


@pytest.mark.parametrize("name", ["sample_weight", "groups", "strata"])
def test_masked_design_is_refused(name):
    with pytest.raises(ValueError, match=f"{name} contains NaN"):
        score(*NUMBERS, sk2st.EnergyTest, **{name: np.ma.masked_equal(np.arange(80) % 7 + 1, 3)})
