import numpy as np
import pytest

from sk2st import EnergyTest, FrechetTest, KolmogorovSmirnovTest, compare
from sk2st.samples._depths import level_groups
from sk2st.samples._read import read_sample
from tests.donors import uneven
from tests.rates import assert_level


def depths_after(of_x, of_y, paired=False):
    ids = [
        np.repeat(np.arange(len(own)) + 100 * k * (not paired), own)
        for k, own in enumerate((of_x, of_y))
    ]
    sample = level_groups(
        read_sample(np.zeros(sum(of_x)), Y=np.ones(sum(of_y)), groups=ids, seed=0)
    )
    return [
        np.unique(sample.groups[sample.labels == k], return_counts=True)[1].tolist() for k in (0, 1)
    ]


def test_depths_are_capped_and_matched():
    assert depths_after([5, 5, 5], [5, 5]) == [[5, 5, 5], [5, 5]]
    assert depths_after([30] * 20, [21] * 4) == [[21] * 20, [21] * 4]
    assert depths_after([4, 9, 200], [9, 3, 9]) == [[3, 9, 9], [9, 3, 9]]
    assert depths_after([4, 9, 200], [9, 3, 9], paired=True) == [[4, 3, 9], [4, 3, 9]]


@pytest.mark.parametrize(
    "design",
    [
        ((20, 30), (4, 21), 0, False),
        ((20, 60), (4, 15), 0.4, False),
        ((20, 60), (4, 15), 0.4, True),
    ],
)
def test_uneven_designs_hold_the_level(design):
    def pvalue(rng, seed):
        X, Y, groups = uneven(rng, *design)
        return (
            KolmogorovSmirnovTest(n_resamples=39, random_state=seed)
            .fit(X, Y=Y, groups=groups)
            .pvalue_
        )

    assert_level(pvalue)


def test_the_order_of_thinned_rows_does_not_give_their_sample_away():
    ids = np.arange(4000) // 200, 100 + np.arange(400) // 20
    labels = level_groups(read_sample(np.zeros(4000), Y=np.ones(400), groups=ids, seed=0)).labels
    # Four standard errors of Y's share of the first half.
    assert abs(labels[:400].mean() - 0.5) < 0.071


@pytest.mark.parametrize("cls", [EnergyTest, FrechetTest])
def test_a_deep_group_counts_once(cls):
    rng = np.random.default_rng(0)
    donor = np.repeat(np.arange(16), [50] * 15 + [1000])
    Z = rng.normal((donor >= 8) & (donor < 15), 1)[:, None] + rng.normal(0, 0.1, (16, 1))[donor]
    test = cls(random_state=0).fit(Z, donor >= 8, groups=donor)
    assert test.pvalue_ < 0.02
    assert "800 of 1,750 rows were tested" in test.summary()


def test_a_marker_is_named_among_few_pairs():
    rng, donor = np.random.default_rng(0), np.arange(800) // 100
    usual = rng.normal(0, 0.3, (8, 24))
    X, Y = (rng.normal(rng.normal(usual, 0.15)[donor]) for _ in "XY")
    Y[:, 5] += 5
    assert compare(X, Y, groups=(donor, donor), random_state=0).differing_columns == ["x5"]
