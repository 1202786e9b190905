"""A null that is computed once: its reuse, its refusals and its file."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import expon
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import sk2st
from sk2st import EnergyTest, MMDTest, MultiTestAggregator, NPLMTest, StoredNull
from sk2st.calibration._fingerprints import digest_table
from tests.rates import assert_level

X = expon.ppf((np.arange(300) + 0.5) / 300)
Y = expon.ppf((np.arange(40) + 0.5) / 40)
# Written by release 0.1.0, and never to be regenerated: from_toys(EnergyTest(n_resamples=99,
# random_state=0), X, expon(), n_rows=40).
VERSION_1 = Path(__file__).parents[1] / "data" / "stored_null_v1.npz"


def store(test, **options):
    return StoredNull.from_toys(test, X, expon(), **{"n_rows": 40, **options})


@pytest.fixture(scope="module")
def null():
    return store(NPLMTest(1.0, n_resamples=99))


def test_version_1_still_opens():
    test = EnergyTest(calibration=StoredNull.load(VERSION_1))
    assert test.fit(X, 4 * Y).pvalue_ == 0.01
    assert test.fit(X, Y).pvalue_ == 1
    with np.load(VERSION_1) as archive:
        np.testing.assert_array_equal(test.null_distribution_, archive["values_0"][:, 0])


def test_a_saved_null_gives_the_same_results_for_any_seed(null, tmp_path):
    null.save(tmp_path / "null")
    first = NPLMTest(1.0, calibration=null).fit(X, 1.3 * Y)
    second = clone(NPLMTest(1, calibration=StoredNull.load(tmp_path / "null"), n_resamples=5))
    second.fit(X, 1.3 * Y)
    assert (first.statistic_, first.pvalue_) == (second.statistic_, second.pvalue_)
    assert "99 stored toys" in second.summary()


def test_level_on_ties():
    def tied(n, rng):
        return rng.poisson(0.7, n)

    reference = tied(200, np.random.default_rng(0))
    null = StoredNull.from_toys(NPLMTest(n_expected=20, random_state=0), reference, tied)
    test = NPLMTest(n_expected=20, calibration=null)
    assert_level(lambda rng, _: test.fit(reference, Y=tied(rng.poisson(20), rng)).pvalue_)


@pytest.mark.parametrize(
    "test",
    [
        MultiTestAggregator(NPLMTest(n_expected=40), {"bandwidth": np.array([0.5, 2])}),
        MultiTestAggregator([NPLMTest(n_expected=40), MMDTest(), EnergyTest()]),
        sk2st.make_pipeline(StandardScaler(), NPLMTest()),
        sk2st.ClassifierTest(LogisticRegression()),
    ],
    ids=["scan", "mixed scan", "pipeline", "classifier"],
)
def test_composite_tests(test, tmp_path):
    last = test[-1] if isinstance(test, sk2st.Pipeline) else test
    last.set_params(n_resamples=39)
    store(test).save(tmp_path / "null.npz")
    assert last.calibration == "permutation"
    last.set_params(calibration=StoredNull.load(tmp_path / "null.npz"), random_state=1)
    assert test.fit(X, Y + 3).pvalue_ <= 0.05
    assert "stored toys" in test.summary()


def test_the_tail_is_kept(tmp_path):
    reference = expon.rvs(size=10_000, random_state=0)
    test = NPLMTest(2.0, alpha=1e-5, n_expected=500, n_resamples=199, random_state=0)
    StoredNull.from_toys(test, reference, expon(), tail="chi2").save(tmp_path / "null.npz")
    test.set_params(calibration=StoredNull.load(tmp_path / "null.npz"))
    assert test.fit(reference, expon.rvs(size=750, random_state=1)).zscore_ > 5


@pytest.mark.parametrize(
    ("test", "reference", "data", "message"),
    [
        (NPLMTest(1.0), X, Y[1:], "data of 40 rows, but Y has 39"),
        (NPLMTest(1.0), X[1:], Y, r"shape \(300, 1\), but X has shape \(299, 1\)"),
        (NPLMTest(1.0), X + 1e-9, Y, "not the reference"),
        (NPLMTest(1.1), X, Y, "test.bandwidth was 1.0, and is 1.1"),
        (NPLMTest(1.0, alpha=0.1), X, Y, "test.alpha was the default, and is 0.1"),
        (MMDTest(bandwidth=1.0), X, Y, "test was NPLMTest, and is MMDTest"),
    ],
)
def test_other_settings_are_refused(null, test, reference, data, message):
    with pytest.raises(ValueError, match=message):
        test.set_params(calibration=null).fit(reference, data)


def test_another_grid_is_refused():
    scan = MultiTestAggregator(NPLMTest(), {"bandwidth": [1, 2]}, n_resamples=9)
    scan.set_params(calibration=store(scan), param_grid={"bandwidth": [1, 3]})
    with pytest.raises(ValueError, match=r"was \[1.0, 2.0\], and is \[1.0, 3.0\]"):
        scan.fit(X, Y)


def test_a_function_that_changed_under_its_name_is_refused():
    def pipeline(factor, **params):
        step = FunctionTransformer(lambda Z: factor * Z)
        return sk2st.make_pipeline(step, EnergyTest(n_resamples=19, random_state=0, **params))

    null = store(pipeline(1))
    assert pipeline(1, calibration=null).fit(X, Y).pvalue_ == 1
    with pytest.raises(ValueError, match="no longer gives the values"):
        pipeline(2, calibration=null).fit(X, Y)


@pytest.mark.parametrize(
    ("test", "options", "message"),
    [
        (EnergyTest(), {"n_rows": None}, "Pass n_rows"),
        (EnergyTest(), {"n_rows": 1}, "n_rows == 1"),
        (EnergyTest(n_resamples=0), {}, "n_resamples == 0"),
        (StandardScaler(), {}, "Expected a test"),
    ],
)
def test_bad_requests(test, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        store(test, **options)


def test_the_reference_is_known_by_its_values():
    values = np.array([[0, 1], [2, 0], [3, 4]])
    forms = values, values * 1.0, pd.DataFrame(values), pl.DataFrame(values)
    assert len({digest_table(form) for form in forms}) == 1
    assert digest_table(sparse.csr_array(values)) != digest_table(sparse.csr_array(values[::-1]))
    texts = [digest_table(frame({"a": ["x", None]})) for frame in (pd.DataFrame, pl.DataFrame)]
    assert texts[0] == texts[1] != digest_table(pd.DataFrame({"a": ["x", "y"]}))


@pytest.mark.parametrize("damage", ["empty", "cut", "text", "array", "pickle", "nan", "rows"])
def test_damaged_files_are_refused(tmp_path, damage):
    path, arrays = tmp_path / "null.npz", dict(np.load(VERSION_1))
    changes = {
        "pickle": {"values_0": arrays["values_0"].astype(object)},
        "nan": {"values_0": arrays["values_0"] * np.nan},
        "rows": {"pilot_0": arrays["pilot_0"] + 300},
    }
    contents = {"empty": b"", "cut": VERSION_1.read_bytes()[:900], "text": b"1,2,3"}
    with path.open("wb") as file:
        if damage in changes:
            np.savez(file, **arrays | changes[damage])
        elif damage in contents:
            file.write(contents[damage])
        else:
            np.save(file, X)
    with pytest.raises(ValueError, match="damaged or was not written by"):
        StoredNull.load(path)


def flipped(content):
    """Yield copies with one bit flipped, for each byte."""
    for position in range(len(content)):
        damaged = bytearray(content)
        damaged[position] ^= 1 << position % 8
        yield damaged


def test_any_flipped_bit_is_found(tmp_path):
    path = tmp_path / "null.npz"
    StoredNull.load(VERSION_1).save(path)
    for damaged in flipped(path.read_bytes()):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="is damaged"):
            StoredNull.load(path)


def test_without_a_digest_a_flipped_bit_is_found_or_changes_nothing(tmp_path):
    path, expected = tmp_path / "null.npz", StoredNull.load(VERSION_1).records[0]
    errors = set()
    for damaged in flipped(VERSION_1.read_bytes()):
        path.write_bytes(damaged)
        try:
            np.testing.assert_equal(vars(StoredNull.load(path).records[0]), vars(expected))
        except ValueError as error:
            errors.add(str(error))
    assert ["is damaged" in error for error in errors] == [True]


@pytest.mark.parametrize("failing", ["numpy.savez_compressed", "os.fsync"])
def test_a_failed_save_leaves_the_earlier_file(null, failing, tmp_path, monkeypatch):
    def fail(*args, **kwargs):
        raise OSError("No space left on device")

    path = tmp_path / "null.npz"
    path.write_bytes(VERSION_1.read_bytes())
    monkeypatch.setattr(failing, fail)
    with pytest.raises(OSError, match="No space"):
        null.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == VERSION_1.read_bytes()


def test_a_later_version_asks_for_an_upgrade(tmp_path):
    header = json.dumps({"format": "sk2st stored null", "version": 3})
    np.savez(tmp_path / "null.npz", header=np.array(header))
    with pytest.raises(ValueError, match=r"version 3.*Upgrade"):
        StoredNull.load(tmp_path / "null.npz")
