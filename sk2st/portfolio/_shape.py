"""Changes in the shape of single columns."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from .._types import Array
from ..calibration import Statistic
from ..samples import Rows
from ._base import TableTest
from ._evidence import Evidence, as_one_feature, likelihood
from ._sums import Batch
from ._views import Layout, Views

_N_POLYNOMIALS = 4
#: How many cosines are summed, in turn.
_ORDERS = np.array([3, 5, 8, 12, 20])


class ShapeTest(TableTest):
    """Neyman's smooth tests of each column's ranks.

    It looks for skew and kurtosis in many columns, and for wiggles in one, by nested sums of up
    to 20 cosines [1]_. It misses narrow bumps and dependence. It takes any table as it is, in
    time linear in the rows.

    Parameters
    ----------
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    See Also
    --------
    RuleTest : For narrow bumps.
    default_tests : The portfolio that it belongs to.

    References
    ----------
    .. [1] Neyman (1937). Smooth test for goodness of fit. Skandinavisk Aktuarietidskrift 20, 149.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import ShapeTest
    >>> X, Y = np.random.default_rng(0).random((2, 1000))
    >>> Y += 0.03 * np.sin(8 * np.pi * Y)
    >>> ShapeTest(random_state=0).fit(X, Y).pvalue_
    0.001
    """

    def _bind(self, state: Layout, rows: Rows) -> Statistic:
        return Shape(Views.of(rows, state))


class Shape(Evidence):
    """Sums of χ² over orthonormal functions of the rank."""

    name = "shape"

    def __init__(self, views: Views) -> None:
        super().__init__(len(views.values))
        self.smooth = Smooth(views)

    def read(self, batch: Batch) -> dict[str, Array]:
        moments, wiggles = np.zeros((2, batch.count))
        for _, polynomials, cosines in self.smooth(batch):
            moments += polynomials[..., 2:].sum(axis=(1, 2))
            wiggles += likelihood(cosines.reshape(batch.count, -1))
        return {"skew and kurtosis": moments / len(self.smooth.bins), "wiggles": np.log(wiggles)}


class Smooth:
    """Polynomials and cosines of each output's rank. Outputs with equal ties share them."""

    def __init__(self, views: Views) -> None:
        self.n_bins = 16 if len(views.values) < 400 else 32 if len(views.values) < 4000 else 64
        self.bins, alike = views.bins, defaultdict(list)
        for output, bins in enumerate(self.bins):
            counts = np.bincount(bins, minlength=256).reshape(self.n_bins, -1).sum(axis=1)
            alike[counts.tobytes()].append(output)
        self.sets = [(np.array(own), *_basis(np.frombuffer(k, int))) for k, own in alike.items()]

    def __call__(self, batch: Batch) -> Iterator[tuple[Array, Array, Array]]:
        """Yield some outputs, the χ² of their polynomials, and that of their nested cosines."""
        for outputs, basis, dof in self.sets:
            orders = np.arange(basis.shape[1])[:, None] - _N_POLYNOMIALS
            nested = ((orders >= 0) & (orders < dof)).astype(np.float32)
            for chunk in batch.chunks(len(outputs), self.n_bins):
                codes = self.bins[outputs[chunk]] // (256 // self.n_bins)
                chi2 = batch.bins(codes, self.n_bins, basis)
                totals = (chi2.reshape(-1, len(nested)) @ nested).reshape(*chi2.shape[:2], -1)
                yield outputs[chunk], chi2[..., :_N_POLYNOMIALS], as_one_feature(totals, dof)


def _basis(counts: Array) -> tuple[Array, Array]:
    """Return orthonormal functions of the bins, and how many cosines each nested sum has."""
    filled = np.flatnonzero(counts)
    shares = counts[filled] / counts.sum()
    middle, root = shares.cumsum() - shares / 2, np.sqrt(shares)[:, None]
    # Between the rank and the normal score.
    score = ndtri(middle) / 2 + 3**0.5 * (middle - 0.5)
    dof = np.minimum(_ORDERS, len(filled) - 1)
    families = (
        np.vander(score, _N_POLYNOMIALS + 1, increasing=True),
        np.cos(np.pi * np.outer(middle, np.arange(dof[-1] + 1))),
    )
    basis = np.zeros((len(counts), _N_POLYNOMIALS + dof[-1]))
    for first, family in zip((0, _N_POLYNOMIALS), families, strict=True):
        functions = np.linalg.qr(family * root)[0][:, 1:] / root
        basis[filled, first : first + functions.shape[1]] = functions
    return basis, dof.astype(np.float32)
