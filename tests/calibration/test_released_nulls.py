"""Nulls that release 0.1.0 saved give the p-values that they gave then.

The files are never to be regenerated. Each is ``StoredNull.from_toys(test, X, normal)`` with 199
toys, and ``results.json`` has what that release gave with it on the rows of ``samples.npz``.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

import sk2st

FOLDER = Path(__file__).parents[1] / "data" / "nulls_0.1.0"


def scaled(test):
    return sk2st.make_pipeline(StandardScaler(), test)


TESTS = {
    "mmd": sk2st.MMDTest(),
    "nplm": sk2st.NPLMTest(n_expected=80),
    "ks": sk2st.KolmogorovSmirnovTest(),
    "scan": sk2st.MultiTestAggregator(sk2st.MMDTest(), {"bandwidth": [0.3, 1.0, 3.0]}),
    "mixed_scan": sk2st.MultiTestAggregator([sk2st.NPLMTest(n_expected=80), sk2st.EnergyTest()]),
    "pipeline": scaled(sk2st.MMDTest()),
    "mixed_scan_in_pipeline": scaled(
        sk2st.MultiTestAggregator([sk2st.PrincipalDifferenceTest(), sk2st.EnergyTest()])
    ),
    "grouped_scan": sk2st.MultiTestAggregator(
        [
            sk2st.NPLMTest(n_expected=80),
            sk2st.EnergyTest(),
            sk2st.MMDTest(),
            scaled(sk2st.PrincipalDifferenceTest()),
        ]
    ),
}


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize("name", TESTS)
def test_released_nulls_give_their_pvalues(name, form):
    test = clone(TESTS[name])
    last = test[-1] if isinstance(test, sk2st.Pipeline) else test
    last.set_params(calibration=sk2st.StoredNull.load(FOLDER / f"{name}.npz"))
    expected = json.loads((FOLDER / "results.json").read_text())[name]
    with np.load(FOLDER / "samples.npz") as samples:
        for data, pvalue in expected.items():
            assert test.fit(form(samples["X"]), form(samples[data])).pvalue_ == pvalue


def test_a_null_whose_statistic_has_changed_opens_and_says_to_draw_it_again():
    null = sk2st.StoredNull.load(FOLDER / "portfolio.npz")
    assert len(null.records[0].values) == 199
    with np.load(FOLDER / "samples.npz") as samples:
        data = next(iter(json.loads((FOLDER / "results.json").read_text())["portfolio"]))
        with pytest.raises(ValueError, match=r"this release.*compute a new null"):
            sk2st.MultiTestAggregator(calibration=null).fit(samples["X"], samples[data])
