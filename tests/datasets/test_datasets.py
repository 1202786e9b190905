"""The generators, and what the localizer finds in each."""

import numpy as np
import pytest

from sk2st import DiscrepancyLocalizer, datasets

GENERATORS = ["make_crenels", "make_digit_mixtures", "make_ellipses", "make_gaussian_mixtures"]


@pytest.mark.parametrize("name", GENERATORS)
def test_a_seed_fixes_the_samples(name):
    first, again, other = (getattr(datasets, name)(random_state=seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_mixtures_give_two_regions_or_four():
    low = DiscrepancyLocalizer(40, min_discrepancy=0.25, min_persistence=0.95, n_resamples=0)
    low.set_params(random_state=0).fit(*datasets.make_gaussian_mixtures(random_state=0))
    high = low.with_thresholds(min_discrepancy=0.6, min_persistence=0.4)
    assert sorted(low.regions_["direction"]) == [-1, 1]
    assert sorted(high.regions_["direction"]) == [-1, -1, 1, 1]


def test_crenels_give_their_ranges_of_angles():
    X, Y, angles = datasets.make_crenels(return_angles=True, random_state=0)
    where = DiscrepancyLocalizer(60, n_resamples=99, random_state=0).fit(X, Y)
    middles = sorted(np.median(angles[rows]) for rows in where.regions_["rows"][:2])
    np.testing.assert_allclose(middles, [45, 125], atol=2)


def test_no_digit_is_dealt_twice():
    X, Y = datasets.make_digit_mixtures(random_state=0)
    assert len(np.unique(np.vstack([X, Y]), axis=0)) == 510
    with pytest.raises(ValueError, match="but there are 174"):
        datasets.make_digit_mixtures({8: (100, 100)})


def test_blocks_hold_every_channel_under_a_pixel():
    image = np.arange(60).reshape(4, 5, 3)
    blocks = datasets.image_blocks(image)
    assert blocks.shape == (12, 12)
    assert sorted(blocks[6]) == sorted(image[1:3, 2:4].ravel())
    with pytest.raises(ValueError, match="image must be"):
        datasets.image_blocks(np.arange(5))
