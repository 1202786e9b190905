"""Smooth differences of any form."""

from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from .._types import Array
from ..calibration import Statistic
from ..geometry._nystrom import choose_landmarks
from ..samples import Rows
from ._base import TableTest
from ._evidence import Evidence
from ._sums import Batch
from ._views import SUBSET, Layout, Views, principal_axes

_N_LANDMARKS, _N_FUNCTIONS, _RIDGE_RANK = 192, 96, 20
# Smaller similarities would give denormal products, which are slow.
_LEAST_EXPONENT = np.float32(-60)


class StructureTest(TableTest):
    """A spectral test along the leading eigenfunctions of a Gaussian kernel.

    Its statistics are a kernel Fisher discriminant [1]_, for coarse differences, and a scan over
    bands of consecutive eigenfunctions, for differences at one finer scale. It misses what
    happens in a few of many columns. It takes any table as it is, in time linear in the rows.

    Parameters
    ----------
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    See Also
    --------
    KernelFisherTest : The discriminant alone, at a bandwidth of your choice.
    default_tests : The portfolio that it belongs to.

    References
    ----------
    .. [1] Harchaoui, Bach and Moulines (2007). Testing for homogeneity with kernel Fisher
       discriminant analysis. NIPS.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import StructureTest
    >>> X, Y = np.random.default_rng(0).uniform(-1, 1, (2, 200, 3))
    >>> Y[:, 2] = abs(Y[:, 2]) * np.sign(Y[:, 0] * Y[:, 1])
    >>> StructureTest(random_state=0).fit(X, Y).pvalue_
    0.001
    """

    def _learn(self, rows: Rows, rng: np.random.Generator) -> Any:
        return rows.shared(Layout), Eigenfunctions(Views.of(rows).values)

    def _bind(self, state: Any, rows: Rows) -> Statistic:
        layout, functions = state
        return Structure(Views.of(rows, layout).values, functions)


class Eigenfunctions:
    """A kernel's leading eigenfunctions, from the similarities to some landmarks."""

    def __init__(self, values: Array) -> None:
        self.centre = np.median(values[:SUBSET], axis=0)
        landmarks = choose_landmarks(values, _N_LANDMARKS) - self.centre
        rate = 0.5 / _bandwidth(cdist(values[-128:] - self.centre, landmarks, "sqeuclidean")) ** 2
        # One product with (x, |x|², 1) gives the kernel's exponent.
        terms = [2 * landmarks.T, -np.ones(len(landmarks)), -np.square(landmarks).sum(axis=1)]
        self.terms = (rate * np.vstack(terms)).astype(np.float32)
        head = self._exponents(values[:SUBSET])
        # A landmark's similarity to itself would be an outlier among its similarities to others.
        self.caps = np.partition(head, -2, axis=0)[-2].clip(_LEAST_EXPONENT, 0)
        head = np.exp(head.clip(_LEAST_EXPONENT, self.caps), dtype=np.float64)
        variances, axes = principal_axes(head - head.mean(axis=0), _N_FUNCTIONS)
        # The similarities' variances are the squares of the kernel's eigenvalues.
        self.eigenvalues = np.sqrt(np.maximum(variances, 1e-8 * variances[0] + 1e-12))
        self.axes = (axes / self.eigenvalues).astype(np.float32)

    def __call__(self, values: Array) -> Array:
        """Return their values at some rows."""
        exponents = self._exponents(values)
        np.minimum(np.maximum(exponents, _LEAST_EXPONENT, out=exponents), self.caps, out=exponents)
        return np.exp(exponents, out=exponents) @ self.axes

    def _exponents(self, values: Array) -> Array:
        offsets = values - self.centre
        norms = np.einsum("ij,ij->i", offsets, offsets)[:, None]
        return np.concatenate([offsets, norms, norms**0], axis=1) @ self.terms


class Structure(Evidence):
    """Sums of χ² over eigenfunctions."""

    name = "structure"

    def __init__(self, values: Array, functions: Eigenfunctions) -> None:
        super().__init__(len(values))
        self.numbers, self.functions, eigenvalues = values, functions, functions.eigenvalues
        ridge = eigenvalues[:_RIDGE_RANK][-1]
        self.filter = eigenvalues / (eigenvalues + ridge) / len(eigenvalues)

    def read(self, batch: Batch) -> dict[str, Array]:
        chi2 = batch.dense(self._features)
        return {"coarse": chi2 @ self.filter, "one scale": _scan_bands(chi2)}

    def _features(self, rows: slice) -> Array:
        return self.functions(self.numbers[rows])


def _scan_bands(chi2: Array) -> Array:
    """Return the log Bayes factor for a difference shared by a band of consecutive features."""
    count = chi2.shape[1]
    totals, by_width = np.cumsum([np.zeros(len(chi2)), *chi2.T], axis=0), []
    for width in {min(width, count) for width in (2, 8, 16, 32)}:
        starts = np.arange(0, count - width + 1, max(width // 4, 1))
        # Each feature's mean is drawn with this variance, for a barely detectable total.
        signal = 20 / width
        ratios = signal / (1 + signal) * (totals[starts + width] - totals[starts])
        by_width.append(logsumexp((ratios - width * np.log1p(signal)) / 2, 0, 1 / len(starts)))
    return logsumexp(by_width, axis=0)


def _bandwidth(squared: Array) -> float:
    """Return the σ at which unequal rows have a mean similarity of a tenth."""
    squared = squared[squared > 1e-9]

    def excess(log_sigma: float) -> float:
        return np.exp(np.maximum(-0.5 * squared * np.exp(-2 * log_sigma), -60)).mean() - 0.1

    return np.exp(brentq(excess, -15, 30, xtol=0.01)) if len(squared) else 1.0
