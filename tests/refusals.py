"""Every test with every calibration on a true null, and the combinations that are refused."""

import numpy as np

from sk2st import Splitting, Toys
from tests.compatibility import listed
from tests.estimators import TESTS, build

#: Sizes, and whether values are tied.
NULLS = {"continuous": (100, 100, False), "tied": (100, 100, True), "unbalanced": (200, 30, False)}
CALIBRATIONS = ["permutation", "asymptotic", "bootstrap", "splitting", "toys"]

WITHOUT_A_LAW = [cls.__name__ for cls in TESTS if not listed(cls.__name__, "asymptotic")]
#: The message of each expected refusal, by test, calibration and null.
REFUSALS = {
    **{
        (name, "asymptotic", null): "does not support calibration"
        for name in WITHOUT_A_LAW
        for null in NULLS
    },
    ("ChiSquareTest", "asymptotic", "tied"): "expected in every bin",
    ("ChiSquareTest", "asymptotic", "unbalanced"): "expected in every bin",
    ("NearestNeighborTest", "asymptotic", "tied"): "does not hold under ties",
    ("NearestNeighborTest", "asymptotic", "unbalanced"): "at least 100 rows",
}


def null_pvalue(cls, calibration, null, rng, seed, **params):
    """Return the p-value on one draw of the null, or None if it is refused as listed."""
    n_x, n_y, tied = NULLS[null]

    def draw(n, rng):
        Z = rng.normal(size=(n, 2))
        return np.where(Z > 0.3, np.round(Z), 0) if tied else Z

    with_options = {"toys": Toys(draw), "splitting": Splitting(64, n_sweeps=4)}
    params |= {"calibration": with_options.get(calibration, calibration), "random_state": seed}
    try:
        return build(cls, **params).fit(draw(n_x, rng), Y=draw(n_y, rng)).pvalue_
    except ValueError as error:
        expected = REFUSALS.get((cls.__name__, calibration, null))
        if expected and expected in str(error):
            return None
        raise
