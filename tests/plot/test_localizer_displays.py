"""What the localizer's displays draw."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import StandardScaler

from sk2st import DiscrepancyLocalizer, EnergyTest, make_pipeline, pool
from sk2st.datasets import image_blocks, make_ellipses
from sk2st.plot import (
    DiscrepancyImageDisplay,
    DiscrepancyMapDisplay,
    DiscrepancyProfileDisplay,
    PersistenceDiagramDisplay,
)

DISPLAYS = [DiscrepancyMapDisplay, DiscrepancyProfileDisplay, PersistenceDiagramDisplay]
X, Y = make_ellipses(300, random_state=0)


def localizer():
    return DiscrepancyLocalizer(n_resamples=39, random_state=0)


@pytest.fixture(scope="module")
def where():
    return localizer().fit(X, Y)


@pytest.fixture
def ax():
    return Figure().subplots()


def test_profile_bars_are_mass_contribution_and_balance(where, ax):
    display, regions = DiscrepancyProfileDisplay.from_estimator(where, ax=ax), where.regions_
    np.testing.assert_allclose([bar.get_width() for bar in display.bars_], regions["mass"])
    areas = [bar.get_width() * bar.get_height() for bar in display.bars_]
    np.testing.assert_allclose(areas, regions["contribution"])
    red, _, blue, _ = np.transpose([bar.get_facecolor() for bar in display.bars_])
    np.testing.assert_array_equal(np.sign(red - blue), regions["direction"])
    assert display.line_.get_ydata()[0] == where.js_divergence_


def test_diagram_shows_every_peak_and_both_thresholds(where, ax):
    chosen = where.with_thresholds(min_discrepancy=0.3, min_persistence=0.2)
    display = PersistenceDiagramDisplay.from_estimator(chosen, ax=ax)
    assert sorted(display.scatter_.get_offsets().tolist()) == sorted(display.diagram.tolist())
    assert display.discrepancy_line_.get_xdata()[0] == 0.3
    np.testing.assert_allclose(np.subtract(*display.persistence_line_.get_data()), 0.2)


def test_map_keeps_colours_with_their_points(where, ax):
    own = np.column_stack([np.arange(600), np.zeros(600)])
    scatter = DiscrepancyMapDisplay.from_estimator(where, own, ax=ax).scatter_
    rows = scatter.get_offsets()[:, 0].astype(int)
    np.testing.assert_array_equal(scatter.get_array(), where.signed_discrepancy_[rows])
    built_in = DiscrepancyMapDisplay.from_estimator(where, ax=ax, color="region")
    np.testing.assert_array_equal(built_in.coordinates, pool(X, Y)[0])
    assert len(np.unique(built_in.scatter_.get_facecolors(), axis=0)) == 4 + 1
    with pytest.raises(ValueError, match="600 pooled rows"):
        DiscrepancyMapDisplay.from_estimator(where, X, ax=ax)


@pytest.mark.parametrize(
    "samples",
    [
        (X[:, 0], Y[:, 0]),
        (np.ones((9, 3)), np.ones((9, 3))),
        (sparse.csr_matrix(np.tile(X, 2)), sparse.csr_matrix(np.tile(Y, 2))),
    ],
    ids=["one column", "constant", "sparse"],
)
def test_map_projects_any_rows(samples, ax):
    where = localizer().fit(*samples)
    coordinates = DiscrepancyMapDisplay.from_estimator(where, ax=ax).coordinates
    assert coordinates.shape == (len(where.labels_), 2)
    assert np.isfinite(coordinates).all()


def test_image_turns_red_where_it_changed(ax):
    first, second = np.random.default_rng(0).random((2, 20, 30, 3))
    second[5:12, 20:28, 0] += 5
    where = localizer().fit(image_blocks(first), image_blocks(second))
    shown = DiscrepancyImageDisplay.from_estimator(where, second, ax=ax).overlay_.get_array()
    np.testing.assert_array_equal(shown.ravel(), where.discrepancy_[19 * 29 :])
    assert shown[5:11, 20:27].min() == 1
    with pytest.raises(ValueError, match="not a square block"):
        DiscrepancyImageDisplay.from_estimator(where, second[..., 0], ax=ax)


@pytest.mark.parametrize("display", DISPLAYS)
def test_no_region_and_users_text_are_drawn(display, ax):
    Z, y = pool(X, X)
    frame, labels = pd.DataFrame(Z, columns=["$a_$", "$^$"]), np.array(["$_$", "$x^$"])[y]
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), localizer())
    assert display.from_estimator(pipeline.fit(frame, labels), ax=ax).ax_ is ax
    ax.figure.draw_without_rendering()


@pytest.mark.parametrize("display", DISPLAYS)
def test_only_a_fitted_localizer_is_drawn(display, ax):
    with pytest.raises(NotFittedError):
        display.from_estimator(localizer(), ax=ax)
    with pytest.raises(TypeError, match="must be a fitted DiscrepancyLocalizer"):
        display.from_estimator(EnergyTest(n_resamples=0).fit(X, Y), ax=ax)
