"""How both online tests read their chunks."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline as stock_pipeline
from sklearn.preprocessing import StandardScaler

from sk2st import SequentialTest, StreamingMMDTest, TableEncoder, make_pipeline, pool


@pytest.fixture(params=[SequentialTest, StreamingMMDTest])
def new(request):
    return lambda: request.param(random_state=0)


@pytest.fixture
def samples():
    X, Y = np.random.default_rng(0).normal(size=(2, 120, 2))
    return X, Y + 2


def test_single_rows(new, samples):
    pairs, labelled = new(), new()
    for x, y in zip(*samples, strict=True):
        pairs.partial_fit([x], [y])
        labelled.partial_fit([y], ["new"], classes=["base", "new"]).partial_fit([x], ["base"])
    for test in (pairs, labelled):
        assert (test.n_x_, test.n_y_) == (120, 120)
        assert test.pvalue_ <= 0.001
    assert "class 'new' (120 rows) against the reference class 'base'" in labelled.summary()


def test_every_way_to_pass_one_sample(new, samples):
    X, Y = samples
    tests = [
        new().partial_fit(X).partial_fit(Y=Y),
        new().partial_fit(X, Y[:0]).partial_fit(X[:0], Y),
        new().partial_fit(X, []).partial_fit(None, Y),
        new().partial_fit(X, np.zeros(120), classes=[0, 1]).partial_fit(Y, np.ones(120)),
    ]
    assert len({test.score() for test in tests}) == 1
    assert new().partial_fit(Y=Y).partial_fit(X).pvalue_ <= 0.001


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_later_frames_are_matched_by_name(new, samples, frame):
    X, Y = (frame({"a": sample[:, 0], "b": 3 * sample[:, 1]}) for sample in samples)
    test = new().partial_fit(X)
    with pytest.raises(ValueError, match=r"lacks \['b'\]"):
        test.partial_fit(Y=Y[["a"]])
    expected = new().partial_fit(X.to_numpy()).partial_fit(Y=Y.to_numpy())
    assert test.partial_fit(Y=Y[["b", "a"]]).score() == expected.score()


def test_a_refused_chunk_or_a_pickle_leaves_the_stream_as_it_was(new, samples):
    X, Y = samples
    test, bad = new().partial_fit(X[:60], Y[:60]), np.random.default_rng(0).normal(size=(9000, 2))
    bad[-1, 1] = np.nan
    bad = pd.DataFrame(bad).astype({1: "M8[s]"}) if isinstance(test, SequentialTest) else bad
    with pytest.raises(ValueError, match=r"Y contains NaN in column 1|1 was read as numbers"):
        test.partial_fit(X[60:], bad)
    with pytest.raises(ValueError, match="labels other than"):
        test.partial_fit(X[60:], np.arange(60))
    test = pickle.loads(pickle.dumps(test)).partial_fit(X[60:], Y[60:])
    assert test.score() == new().partial_fit(X[:60], Y[:60]).partial_fit(X[60:], Y[60:]).score()


def test_a_reused_buffer_is_not_kept(new, samples):
    X, Y = samples
    buffer = X.copy()
    test = new().partial_fit(buffer)
    buffer[:] = Y
    assert test.partial_fit(Y=buffer).score() == new().partial_fit(X).partial_fit(Y=Y).score()


def test_chunks_that_come_again_count_once(new):
    rng, test = np.random.default_rng(0), new()
    references = rng.integers(5, size=(2, 200, 2))
    for day in range(5):
        test.partial_fit(references[day % 2], batch := rng.integers(5, size=(50, 2)))
    with pytest.warns(UserWarning, match="passed before"):
        test.partial_fit(Y=batch)
    assert (test.n_x_, test.n_y_) == (400, 250)


@pytest.mark.parametrize(
    "draw",
    [lambda rng: rng.random(60) < 0.01, lambda rng: np.sort(rng.random(60) < 0.5)],
    ids=["rare", "sorted"],
)
def test_chunks_that_are_equal_by_chance_all_count(new, draw):
    rng, test = np.random.default_rng(0), new()
    for _ in range(30):
        test.partial_fit(draw(rng), Y=draw(rng))
    # A different chunk ends any run that still waits.
    assert (test.partial_fit(np.ones((1, 1))).n_x_, test.n_y_) == (1801, 1800)


def test_samples_that_share_none_of_their_tied_rows_differ(new):
    rng, test = np.random.default_rng(0), new()
    old_items, new_items = rng.normal(size=(2, 100, 8))
    test.partial_fit(rng.choice(old_items, 2000))
    for _ in range(10):
        test.partial_fit(Y=rng.choice(new_items, 100))
    assert test.n_y_ == 1000
    assert test.pvalue_ <= 0.002


@pytest.mark.parametrize("by", [0, 1])
def test_discrete_chunks_that_are_sorted_by_a_column_all_count(new, by):
    rng, test = np.random.default_rng(0), new()
    for _ in range(10):
        # The first 20 levels are the same in every chunk, and the rest vary in number.
        level = np.r_[np.arange(20), np.sort(rng.integers(20, 25, 300))]
        test.partial_fit(Y=np.roll(np.c_[level, level % 2], by, axis=1))
    assert test.n_y_ == 3200


@pytest.mark.parametrize(
    "change",
    [lambda Y: np.maximum(Y, 0), lambda Y: Y.round(1) / np.pi, lambda Y: 0 * Y],
    ids=["spike", "rounded", "stuck"],
)
@pytest.mark.parametrize("width", [1, 3])
def test_ties_that_appear_in_one_sample_are_a_difference(new, change, width):
    X, *batches = np.random.default_rng(0).normal(size=(4, 400, width))
    test = new().partial_fit(X)
    for batch in batches:
        test.partial_fit(Y=change(batch))
    assert test.n_y_ == 1200
    assert test.pvalue_ <= 0.002


def test_detailed_rows_that_both_samples_have_all_count(new):
    rng, test = np.random.default_rng(0), new()
    items = rng.normal(size=(500, 8))
    test.partial_fit(rng.choice(items, 2000))
    for _ in range(10):
        test.partial_fit(Y=rng.choice(items, 100))
    assert (test.n_x_, test.n_y_) == (2000, 1000)


def test_continuous_rows_that_come_again_count_once(new):
    rng, test = np.random.default_rng(0), new()
    X, Y = rng.normal(size=(2, 200, 2))
    draws = [rng.permutation(200)[:80] for _ in range(3)]
    test.partial_fit(X[draws[0]], Y[:100])
    for start, draw in zip((50, 100), draws[1:], strict=True):
        with pytest.warns(UserWarning, match="passed before"):
            test.partial_fit(X[draw], Y[start : start + 100])
    assert (test.n_x_, test.n_y_) == (len(np.unique(draws)), 200)


def test_a_sliding_window_of_tied_rows_raises(new):
    X, Y = np.random.default_rng(0).normal(size=(2, 200, 2)).round()
    test = new().partial_fit(X, Y[:100])
    with pytest.raises(ValueError, match="only the new rows"):
        test.partial_fit(Y=Y[50:150])


def test_one_value_in_two_precisions(new):
    assert new().fit(np.full((99, 3), 0.1), np.full((90, 3), 0.1, np.float32)).pvalue_ == 1


def test_a_growing_table_is_refused(new):
    rows = np.random.default_rng(0).normal(size=(6000, 2))
    with pytest.raises(ValueError, match="only the new rows"):
        new().partial_fit(rows[:5000]).partial_fit(rows)


@pytest.mark.parametrize("name", ["sample_weight", "groups", "strata"])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_designs_are_refused(new, samples, name, method):
    with pytest.raises(ValueError, match=f"does not support {name}"):
        getattr(new(), method)(*samples, **{name: np.arange(240)})


def test_what_could_be_labels_or_a_sample_is_refused(new):
    with pytest.raises(ValueError, match="labels or a second sample"):
        new().partial_fit(np.arange(10.0), np.arange(10) % 2)


def test_composition(new, samples):
    Z, y = pool(*samples)
    assert make_pipeline(StandardScaler(), new()).fit(*samples).pvalue_ <= 0.001
    with pytest.raises(ValueError, match=r"sk2st\.make_pipeline"):
        stock_pipeline(StandardScaler(), new()).fit(*samples)
    selected = stock_pipeline(SelectKBest(k=1), new()).fit(Z[::2], y[::2])
    with pytest.raises(AttributeError, match="was shown the labels"):
        _ = selected[-1].pvalue_
    assert selected.score(Z[1::2], y[1::2]) > 3
    best = GridSearchCV(new(), {"random_state": [0, 1, 2]}, cv=2).fit(Z, y).best_estimator_
    assert best.pvalue_ == pytest.approx(3 * best.local_pvalue_, rel=1e-9, abs=0)


@pytest.mark.parametrize("cls", [SequentialTest, StreamingMMDTest])
@pytest.mark.parametrize(("n_rows", "digits"), [(300, 1), (6000, 12)])
def test_a_subsampled_reference_raises_where_it_cannot_be_sifted(cls, n_rows, digits):
    rng = np.random.default_rng(0)
    X, Y, later = rng.normal(size=(3, n_rows, 3)).round(digits)
    X[1], size = X[0], n_rows * 5 // 6
    test = cls(random_state=0).partial_fit(X[:size], Y)
    with pytest.raises(ValueError, match="Pass each row once"):
        test.partial_fit(rng.permutation(X)[:size], later)


@pytest.mark.parametrize(("size", "n_calls"), [(30, 20), (1, 300)])
def test_small_subsamples_of_a_reference_count_once(new, size, n_calls):
    rng, test = np.random.default_rng(0), new()
    X = rng.normal(size=(100, 2))
    for _ in range(n_calls):
        test.partial_fit(rng.permutation(X)[:size], rng.normal(size=(size, 2)))
    # Until there are 50 rows, a repeat may be chance.
    assert test.n_x_ <= 100 + 10 * (size == 1)


def test_no_pvalue_before_any_row_of_the_data():
    X, Y = np.random.default_rng(0).normal(size=(2, 100, 2))
    with pytest.raises(ValueError, match="Y="):
        _ = SequentialTest().partial_fit(X).partial_fit(Y + 5).pvalue_


@pytest.mark.parametrize("share", [0.0, 0.02])
def test_a_coarse_reference_that_comes_with_every_batch_counts_once(new, share):
    rng, test = np.random.default_rng(0), new()
    first, second = (np.arange(100) < 100 * ones for ones in (share, 0.03))
    for _ in range(60):
        test.partial_fit(first, Y=rng.random(100) < 0.02)
    assert (test.n_x_, test.n_y_) == (100, 6000)
    if share:
        for _ in range(10):
            test.partial_fit(second, Y=rng.random(100) < 0.02)
        assert test.n_x_ == 200


@pytest.mark.parametrize("width", [2, 10, 40, 768])
def test_single_rows_as_vectors_are_refused(new, width):
    rng, test = np.random.default_rng(0), new()
    means = 3 * rng.normal(size=width)

    def feed():
        for _ in range(150):
            test.partial_fit(rng.normal(means), rng.normal(means[::-1]))

    with pytest.raises(ValueError, match=r"partial_fit\(\[x\], \[y\]\)"):
        feed()


@pytest.mark.parametrize("form", [lambda row: row, pd.Series.to_dict, pd.Series.to_numpy])
def test_a_bare_row_is_told_how_to_be_passed(new, samples, form):
    X, Y = (pd.DataFrame(sample, columns=["a", "b"]) for sample in samples)
    test = new().partial_fit(X)
    with pytest.raises(ValueError, match=r"partial_fit\(Y=\[row.to_dict\(\)\]\)"):
        test.partial_fit(Y=form(Y.iloc[0]))
    assert test.partial_fit(Y=[Y.iloc[0].to_dict()]).partial_fit(Y=Y.iloc[[1]]).n_y_ == 2


def test_text_is_encoded_by_an_encoder_fitted_on_other_rows(new):
    rng = np.random.default_rng(0)
    other, X, Y = (
        pd.DataFrame({"size": rng.normal(size=150), "kind": rng.choice([*kinds], 150)})
        for kinds in ("abc", "abc", "a")
    )
    with pytest.raises(ValueError, match=r"'kind' of X .* encoder.transform\(chunk\)"):
        StreamingMMDTest().partial_fit(X)
    encoder = TableEncoder().fit(other)
    test = new().partial_fit(encoder.transform(X))
    assert test.partial_fit(Y=encoder.transform(Y)).pvalue_ <= 0.001


@pytest.mark.parametrize(("name", "start", "step"), [("Unnamed: 0", 0, 1), ("time", 1.7e9, 60)])
def test_a_row_counter_or_a_clock_is_refused(new, samples, name, start, step):
    Z = pd.DataFrame(np.vstack(samples)).assign(**{name: start + step * np.arange(240)})
    with pytest.raises(ValueError, match=f"Column '{name}'"):
        new().partial_fit(Z[:120]).partial_fit(Y=Z[120:])
    with pytest.raises(ValueError, match=f"Column '{name}'"):
        new().fit(Z[:120], Z[120:])


def test_long_vectors_are_batches_of_one_column(new):
    rng, test = np.random.default_rng(0), new()
    for _ in range(100):
        test.partial_fit(rng.normal(size=40), np.sort(rng.normal(size=40)))
    assert (test.n_x_, test.n_y_) == (4000, 4000)


@pytest.mark.parametrize("respell", [lambda k: np.float32(k / 10), lambda k: k * 0.1])
def test_later_chunks_take_the_rounding_of_the_first(new, respell):
    X, Y = 20201 + np.random.default_rng(0).integers(9, size=(2, 600, 2))
    clean = new().partial_fit(X / 10).partial_fit(Y=Y / 10)
    assert new().partial_fit(X / 10).partial_fit(Y=respell(Y)).score() == clean.score()
    assert new().partial_fit(X / 10).partial_fit(Y=respell(Y + 3)).pvalue_ <= 0.001
