"""Reading two samples, in every form that users hold them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from sk2st import EnergyTest, pool
from sk2st.samples._read import read_sample

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, 20, 3))
LABELS = np.arange(20) % 2


def fit(*args, **kwargs):
    return EnergyTest(random_state=0, n_resamples=99).fit(*args, **kwargs)


def frame(values, library=pd, columns="abc"):
    return library.DataFrame(dict(zip(columns, values.T, strict=True)))


@pytest.mark.parametrize(
    "forms",
    [
        (X.tolist(), Y.tolist()),
        (np.asfortranarray(X), Y.astype(object)),
        (sparse.csr_matrix(X), sparse.csc_array(Y)),
        (sparse.csr_array(X), Y),
        (frame(X), Y),
        (X, frame(Y, pl)),
        (frame(X, pl), frame(Y, pl).select("c", "a", "b")),
        (frame(X), frame(Y, pl).select("c", "a", "b")),
        (frame(X, pl), frame(Y)[[*"cab"]]),
        (frame(X).astype("Float64"), frame(Y).set_index(np.arange(20) % 3)),
        (pd.DataFrame(X), pd.DataFrame(Y)[[2, 0, 1]]),
    ],
)
def test_containers_change_nothing(forms):
    np.testing.assert_array_equal(fit(*forms).null_distribution_, fit(X, Y).null_distribution_)


@pytest.mark.parametrize("vector", [np.asarray, list, pd.Series, pl.Series])
def test_two_vectors_are_two_samples(vector):
    assert fit(vector(X[:, 0]), vector(Y[:, 0])).statistic_ == fit(X[:, :1], Y[:, :1]).statistic_


def test_interleaved_labels_give_the_result_of_two_samples():
    labelled = fit(X, np.array(["sim", "data"])[LABELS])
    np.testing.assert_array_equal(
        labelled.null_distribution_, fit(X[1::2], X[::2]).null_distribution_
    )
    assert "class 'sim' (10 rows) against the reference class 'data'" in labelled.summary()


@pytest.mark.parametrize("wrap", [np.asarray, frame, lambda values: frame(values, pl)])
def test_float32_beside_float64_keeps_ties(wrap):
    values = np.round(X, 1)
    Z, _ = pool(wrap(values), wrap(values.astype(np.float32)))
    np.testing.assert_array_equal(np.asarray(Z)[:20], np.asarray(Z)[20:])


@pytest.mark.parametrize(
    "pair",
    [
        lambda v: (pd.DataFrame({"v": v}, dtype="float32"), pd.DataFrame({"v": v}, dtype=object)),
        lambda v: (pd.DataFrame({"v": v}, dtype="float16"), pd.DataFrame({"v": v})),
        lambda v: (
            pd.Series(v, dtype="Float32", name="a"),
            pd.DataFrame({"v": v}, dtype="category"),
        ),
        lambda v: (pl.Series(v).cast(pl.Float32), pl.Series(v).cast(pl.Decimal(5, 1))),
        lambda v: (v.astype(object), v.astype(np.float32)),
    ],
)
def test_any_coarser_float_keeps_ties(pair):
    Z = np.asarray(pool(*pair(np.arange(1, 8) / 10))[0], dtype=float)
    np.testing.assert_array_equal(Z[:7], Z[7:])


def test_categories_are_matched_by_value():
    first = pd.DataFrame({"c": pd.Categorical([*"aab"], categories=[*"ab"])})
    second = pd.DataFrame({"c": pd.Categorical([*"cab"], categories=[*"cba"])})
    assert pool(first, second)[0]["c"].tolist() == [*"aabcab"]
    codes = (pd.Series(values, dtype="category") for values in ([1, 2], [2, 9]))
    assert pool(*codes)[0].dtypes.tolist() == ["category"]
    first = pl.DataFrame({"c": pl.Series([*"aab"], dtype=pl.Enum([*"ab"]))})
    second = pl.DataFrame({"c": pl.Series([*"cab"], dtype=pl.Enum([*"cba"]))})
    assert pool(first, second)[0]["c"].to_list() == [*"aabcab"]


def with_cell(values, cell):
    values = values.copy()
    values[4, 1] = cell
    return values


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((X, with_cell(Y, np.nan)), "Y contains NaN in column 1"),
        ((frame(with_cell(X, np.inf)), frame(Y)), "X contains inf in column 'b'"),
        ((X, sparse.csr_array(with_cell(Y, np.nan))), "Y contains NaN in column 1"),
        ((X, np.ma.masked_greater(Y, 1)), "Y contains NaN"),
        ((X, Y[:, :2]), "X has 3 columns and Y has 2"),
        ((frame(X), frame(Y, columns="abd")), r"lacks \['c'\] and also has \['d'\]"),
        ((frame(X), frame(Y).assign(b="text")), "Column 'b' holds float in X.*but str in Y"),
        ((frame(X).assign(b="text"),) * 2, "Column 'b' holds text.*TableEncoder"),
        ((X[:1], Y), "X has 1 sample.*at least 2"),
        ((X, np.zeros(20)), "only one class"),
        ((X, np.arange(20) % 3), "y has 3 values"),
        ((X, np.where(LABELS, 1, np.nan)), "y contains NaN"),
        ((X[:, :1], Y[:15, 0]), r"fit\(X, Y=Y\)"),
        ((X,), r"fit\(X, Y\)"),
        ((X[:, 0], LABELS), "could be labels or a second sample"),
        ((X, LABELS[:, None]), "could be labels or a second sample"),
        ((X[:, :2], np.eye(2)[LABELS]), "could be labels or a second sample"),
        ((X[..., None], Y[..., None]), "Reshape"),
    ],
)
def test_bad_input_names_its_cause(args, message):
    with pytest.raises(ValueError, match=message):
        fit(*args)


def test_keyword_settles_what_is_ambiguous():
    assert fit(np.zeros(20), Y=np.ones(20)).pvalue_ == 0.01


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"groups": np.arange(20)}, "each of the 40 pooled rows, or a pair"),
        ({"strata": (np.arange(20), np.arange(19))}, "or a pair"),
        ({"groups": np.r_[np.nan, np.arange(39)]}, "groups contains NaN"),
        ({"strata": np.arange(40) // 20}, "No stratum holds rows of both"),
        ({"groups": np.arange(40) // 4, "strata": np.arange(40) % 2}, "spans several strata"),
        (
            {"groups": np.r_[np.arange(20) // 10, 2:22], "sample_weight": np.linspace(1, 2, 40)},
            "10 rows in X but 1 in Y",
        ),
        ({"sample_weight": np.r_[np.inf, np.ones(39)]}, "NaN or inf"),
        ({"sample_weight": (None, -np.ones(20))}, "weights of Y sum to zero or less"),
    ],
)
def test_bad_designs(design, message):
    with pytest.raises(ValueError, match=message):
        fit(X, Y, **design)


def test_new_rows_are_matched_by_name():
    test = fit(frame(X), frame(Y))
    assert test.score(frame(X)[[*"cab"]], frame(Y)[[*"bca"]]) == test.score()
    with pytest.raises(ValueError, match="lacks"):
        test.witness(frame(X)[[*"ab"]])


@pytest.mark.parametrize("paired", [False, True])
def test_split_keeps_groups_and_pairs_whole(paired):
    ids = np.arange(40) // 2 % (10 if paired else 20)
    sample = read_sample(X, Y, seed=0, groups=ids)
    train, test = sample.split(0.4, np.random.default_rng(0))
    assert (train.n_x, train.n_y, test.n_x, test.n_y) == (12, 12, 8, 8)
    assert not set(ids[train.order]) & set(ids[test.order])
