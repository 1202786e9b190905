"""The compiled loops run without a writable cache, and give the same results uncompiled."""

import json

import numpy as np
from scipy import sparse

import sk2st
from tests.processes import run

READ_ONLY = """
import errno, os, sys, tempfile

def refuse(*args, **kwargs):
    raise OSError(errno.EROFS, os.strerror(errno.EROFS))

# This is how numba tries a directory. Permissions would not stop a test that runs as root.
tempfile.TemporaryFile = refuse

import sk2st
from sk2st._compiled import import_compiled

sys.path.append(os.environ["LIBRARY"])
library = import_compiled("cached")
assert sk2st.__all__ and library.double(library.halve(3)) == 3
print(sk2st.KolmogorovSmirnovTest().fit([0, 1, 2, 3], [4, 5, 6, 7]).statistic_)
"""
# It stands in for pynndescent, which takes long to compile.
CACHED = """
import numba

@numba.njit(cache=True)
def double(x):
    return 2 * x

@numba.vectorize(cache=True)
def halve(x):
    return x / 2
"""


def results():
    """Return numbers that pass through every compiled function."""
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(2, 30, 2)) + np.array([0, 1])[:, None, None]
    tied, wide = (X.round(), Y.round()), (np.tile(X, 6), np.tile(Y, 6))
    weights = {"sample_weight": rng.uniform(0.9, 1.1, 120)}
    fits = [
        (sk2st.MMDTest("laplacian"), (X, Y), {}),
        (sk2st.EnergyTest(), (np.vstack([X, -X]), np.vstack([Y, -Y])), weights),
        (sk2st.NPLMTest(n_expected=30), (X, Y), {}),
        (sk2st.KolmogorovSmirnovTest(), tied, {}),
        (sk2st.MoranTest(), tied, {}),
        (sk2st.ChiSquareTest(), tied, {}),
        (sk2st.NearestNeighborTest(), tied, {}),
        (sk2st.NearestNeighborTest(), wide, {}),
        (sk2st.NearestNeighborTest(metric="chebyshev"), map(sparse.csr_array, wide), {}),
        (sk2st.MultiTestAggregator(), (X, Y), {}),
        (sk2st.DiscrepancyLocalizer(), (X, Y), {}),
        (sk2st.DiscrepancyLocalizer(), tied, {}),
        (sk2st.StreamingMMDTest(), (X, Y), {}),
    ]
    for test, samples, options in fits:
        test.set_params(n_resamples=39, random_state=0).fit(*samples, **options)
    return [[test.pvalue_, test.statistic_, *test.null_distribution_] for test, _, _ in fits]


def test_no_directory_is_writable(tmp_path):
    (tmp_path / "cached.py").write_text(CACHED)
    assert run(READ_ONLY, LIBRARY=str(tmp_path)) == "1.0\n"


def test_disabling_the_compiler_changes_no_result():
    code = f"import json, runpy; print(json.dumps(runpy.run_path({__file__!r})['results']()))"
    plain = run(code, NUMBA_DISABLE_JIT="1", PYTHONWARNINGS="error::RuntimeWarning")
    for found, expected in zip(json.loads(plain), results(), strict=True):
        assert found[0] == expected[0]
        np.testing.assert_allclose(found, expected, atol=1e-3 * np.std(expected[1:]))
