"""The displays of null distributions, power curves, scans and dendrograms."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.stats import chi2
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import sk2st
from sk2st.plot import (
    DendrogramDisplay,
    NullDistributionDisplay,
    PowerCurveDisplay,
    ScanDisplay,
    SpectrumDisplay,
)
from sk2st.power import RejectionRate

# As mathematics this would fail to draw.
TEXT = r"_$\cost$"
X, Y = np.random.default_rng(0).normal(size=(2, 40, 2))


@pytest.fixture(autouse=True)
def _close():
    yield
    plt.close("all")


def test_null_distribution():
    pipeline = sk2st.make_pipeline(StandardScaler(), sk2st.EnergyTest(n_resamples=99)).fit(X, Y + 2)
    display = NullDistributionDisplay.from_estimator(pipeline, name=TEXT)
    display.figure_.draw_without_rendering()
    assert sum(bar.get_height() for bar in display.bars_) == 99
    assert display.line_.get_xdata()[0] == pipeline[-1].statistic_ < display.ax_.get_xlim()[1]


def test_the_fitted_law_is_drawn_on_the_scale_of_the_bars():
    rows, toys = np.random.default_rng(0).exponential(size=1100), sk2st.Toys(tail="chi2")
    test = sk2st.NPLMTest(calibration=toys, n_resamples=199, random_state=0)
    display = NullDistributionDisplay.from_estimator(test.fit(rows[:1000], rows[1000:]), log=True)
    (dof, scale), (values, counts) = display.law, display.curve_.get_data()
    assert dof * scale == pytest.approx(test.null_distribution_.mean())
    expected = 199 * display.bars_[0].get_width() * chi2.pdf(values[50] / scale, dof) / scale
    assert counts[50] == pytest.approx(expected)


def test_a_scan_marks_whole_sigmas():
    results = {"name": ["a", "b"], "local_pvalue": [1e-7, 0.1], "adjusted_pvalue": [2e-7, 0.1]}
    display = ScanDisplay(results, pvalue=2e-7).plot()
    lines = [line.get_xdata()[0] for line in display.sigmas_]
    np.testing.assert_allclose(sk2st.power.pvalue_to_zscore(lines), [1, 2, 3, 4, 5])


def test_spectrum_of_signed_weights():
    weights, frames = np.array([3, -1, 2, 4]), ({TEXT: [0.5, 0.5, 1.5, 1.5]}, {TEXT: [1.5] * 4})
    options = {"sample_weight": (weights, None), "n_expected": 16, "column": TEXT}
    display = SpectrumDisplay.from_samples(*frames, bins=[0, 1, 2], **options)
    display.figure_.draw_without_rendering()
    np.testing.assert_allclose(display.expected, [4, 12])
    np.testing.assert_allclose(display.errors, 2 * np.sqrt([10, 20]))
    np.testing.assert_allclose(display.ratios_.lines[0].get_ydata().astype(float), [0, 1 / 3])
    # Garwood's 68% interval for a count of 4.
    bar = display.points_.lines[2][0].get_segments()[1][:, 1]
    np.testing.assert_allclose(bar, [2.086, 7.163], atol=1e-3)
    with pytest.raises(ValueError, match="column must be"):
        SpectrumDisplay.from_samples(*frames, column="mass")


def test_spectrum_marks_a_localizers_regions():
    where = sk2st.DiscrepancyLocalizer(n_resamples=39, random_state=0).fit(X, Y + 9)
    display = SpectrumDisplay.from_estimator(where, column=1)
    assert display.regions == [bounds[1] for bounds in where.regions_["bounds"]] != []


def test_a_null_that_ties():
    test = sk2st.EnergyTest(n_resamples=19).fit(np.ones((9, 2)), Y=np.ones((9, 2)))
    assert max(bar.get_height() for bar in NullDistributionDisplay.from_estimator(test).bars_) == 19


def test_no_null_to_show():
    test = sk2st.KolmogorovSmirnovTest(calibration="asymptotic")
    with pytest.raises(NotFittedError):
        NullDistributionDisplay.from_estimator(test)
    with pytest.raises(ValueError, match="no null draws"):
        NullDistributionDisplay.from_estimator(test.fit(X, Y))


def test_power_curves_share_axes():
    rate = RejectionRate(np.array([0.01, 0.1, 0.3, 0.9]), min_pvalue=0.01)
    first = PowerCurveDisplay.from_rates({TEXT: rate})
    PowerCurveDisplay.from_rates({"other": rate}, ax=first.ax_).figure_.draw_without_rendering()
    assert first.lines_[0].get_ydata()[[0, -1]].tolist() == [0.75, 0.25]
    assert [text.get_text() for text in first.ax_.get_legend().texts] == ["chance", TEXT, "other"]


def test_scan():
    grid = {"bandwidth": [3, 0.1, 1]}
    scan = sk2st.MultiTestAggregator([(TEXT, sk2st.MMDTest())], grid, n_resamples=99).fit(X, 2 * Y)
    listed = ScanDisplay.from_estimator(scan)
    listed.figure_.draw_without_rendering()
    np.testing.assert_array_equal(listed.adjusted_.get_xdata(), scan.results_["adjusted_pvalue"])
    against = ScanDisplay.from_estimator(scan, param="bandwidth")
    expected = [[0.1, 1, 3], scan.results_["local_pvalue"][[1, 2, 0]]]
    np.testing.assert_array_equal(against.local_.get_data(), expected)
    assert against.line_.get_ydata()[0] == scan.pvalue_
    with pytest.raises(ValueError, match=r"the grid has \['bandwidth'\]"):
        ScanDisplay.from_estimator(scan, param="sigma")


def test_dendrogram():
    test = sk2st.CrossEntropyTest(FunctionTransformer(), perplexity=5, random_state=0)
    table = sk2st.cross_entropy_table({"x": X, TEXT: X / 9 + 9, "y": Y}, test)
    display = DendrogramDisplay.from_table(table)
    display.figure_.draw_without_rendering()
    assert display.leaves_ == [TEXT, "x", "y"]
    assert max(max(line.get_xdata()) for line in display.ax_.lines) == table.distances.max()
