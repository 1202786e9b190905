"""The New Physics Learning Machine: a likelihood-ratio test against a fitted alternative."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from .._memory import MAX_BYTES
from .._parameters import check_positive
from .._text import aligned
from .._types import Array, Table
from ..base import BaseTwoSampleTest
from ..base._procedure import Single
from ..calibration import Procedure, Result, Statistic
from ..calibration._cells import unweighted
from ..geometry._nystrom import choose_landmarks
from ..kernel._base import check_landmarks
from ..kernel._mmd import choose_bandwidth
from ..samples import Rows, Sample
from ._closure import check_closure
from ._nplm_basis import GaussianBasis
from ._nplm_profile import ProfiledBasis, simulations
from ._nplm_statistics import AgainstReference, Basis, LikelihoodRatio
from ._nuisances import Nuisance, ShapeNuisance, read_nuisances


@dataclass(eq=False, repr=False)
class NPLMTest(BaseTwoSampleTest):
    """The new physics learning machine (NPLM), a likelihood-ratio test with Gaussian kernels.

    The log density ratio f is fitted as a sum of Gaussians [1]_. Each labelling gets its own
    logistic fit, with the reference weighted by w to the expected count of the data. The
    statistic is t = 2 [Σ_Y f - w Σ_X (e^f - 1)] on the same rows, or the fit's penalised deviance
    where that is larger: t alone can turn negative when the samples differ grossly. With event
    weights, each row of X has its own w.

    It sees small excesses and deficits at the scale of the bandwidth, also in the tails, and
    is strongest with a reference much larger than the data. It misses structure much finer
    than the bandwidth, rows far from every centre, and columns in small units: scan bandwidths
    with `MultiTestAggregator`, and scale columns with `make_pipeline`.

    Time per draw and memory grow as rows × centres; wide kernels need only a few of the centres.

    Parameters
    ----------
    bandwidth : float, "median" or "auto", default="auto"
        σ in exp(-‖x - c‖²/2σ²). "auto" is the 90th percentile of the non-zero distances among
        up to 1000 pooled rows, drawn by their weights, and "median" is their median.
    n_components : int or "auto", default="auto"
        The most centres to draw from the distinct pooled rows. "auto" is the square root of
        the number of rows, between 25 and 1000.
    alpha : float, default=1e-6
        The mean loss is penalised by ``alpha``/2 times the squared kernel norm of f.
    n_expected : float or None, default=None
        The mean number of rows of Y under the null. If given, a change in that number counts
        as a difference. None compares shapes alone.
    nuisances : list of RateNuisance and ShapeNuisance, or None, default=None
        What is uncertain about X. They are fitted under both hypotheses, so t is what f gains
        beyond them. The default calibration is then ``Toys()``.
    calibration, n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`, which also lists the results.

    Attributes
    ----------
    bandwidth_ : float
        The σ that was used.
    n_components_ : int
        The number of features that were fitted, after dropping those that repeat others or
        that the penalty would silence.
    pulls_, pull_errors_ : ndarray of shape (n_nuisances,)
        Each nuisance as fitted under the null, and its standard error, in σ of its prior.

    See Also
    --------
    NeuralNPLMTest : A network in place of the Gaussians, with no bandwidth to choose.
    KernelFisherTest : Similar, with no fit for each labelling.
    Toys : The calibration to use when the null can be simulated.

    References
    ----------
    .. [1] Letizia et al. (2022). Learning new physics efficiently with nonparametric methods.
       European Physical Journal C 82, 879.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import NPLMTest
    >>> rng = np.random.default_rng(0)
    >>> X, Y = rng.exponential(size=5000), rng.exponential(size=500)
    >>> Y[:30] = rng.normal(4, 0.1, 30)
    >>> test = NPLMTest(bandwidth=0.7, n_resamples=99, random_state=0).fit(X, Y)
    >>> test.pvalue_
    0.01
    >>> test.log_ratio([1, 4]) > 1
    array([False,  True])
    """

    bandwidth: float | str = "auto"
    _: KW_ONLY
    n_components: int | str = "auto"
    alpha: float = 1e-6
    n_expected: float | None = None
    nuisances: Sequence[Nuisance] | None = None

    def log_ratio(self, X: Any) -> Array:
        """Evaluate the fitted log of Y's density over X's.

        Parameters
        ----------
        X : array-like of shape (n_points, n_features)
            Where to evaluate it.

        Returns
        -------
        ndarray of shape (n_points,)
            Positive where Y has an excess, and 0 far from all rows. With ``n_expected`` it
            includes the log of the observed count over the expected one. With ``nuisances``,
            X's density is the one at ``pulls_``.
        """
        points = self._read_points(X).values
        self._require("bandwidth_")
        return self._state.combine(points, self._coefficients)

    def procedure(self) -> Procedure:
        """Return the procedure, whose toys share the reference's features."""
        single = cast(Single, super().procedure())
        against = partial(AgainstReference, single.n_expected)
        nuisances = read_nuisances(self.nuisances, single.n_expected)
        learn, count = partial(self._learn_basis, nuisances), len(nuisances)
        own = replace(single, learn=learn, n_nuisances=count, against_reference=against)
        return _Profiled(**vars(own))

    def _learn_basis(self, nuisances: Sequence[Nuisance], sample: Sample, seed: int) -> Basis:
        rows, alpha = sample.rows, check_positive(self.alpha, "alpha")
        auto = min(max(math.ceil(math.sqrt(len(rows))), 25), 1000, MAX_BYTES // (4 * len(rows)))
        count = check_landmarks(self.n_components, len(rows)) or auto
        bandwidth = choose_bandwidth(self.bandwidth, unweighted(sample).rows.values, auto=0.9)
        # The basis may depend on Y's size only where every labelling has the same.
        n_data = sample.n_expected or (sample.n_y if sample.groups is None else len(sample) / 2)
        centres = choose_landmarks(rows.values, count)
        basis = GaussianBasis(sample, centres, bandwidth, n_data, alpha)
        if not nuisances:
            return basis
        profiled = ProfiledBasis(basis, sample, nuisances)
        for k, own in enumerate(nuisances):
            if isinstance(own, ShapeNuisance):
                check_closure(profiled, k, simulations(sample, own), n_data)
        return profiled

    def _bind(self, state: Basis, rows: Rows) -> Statistic:
        return LikelihoodRatio(state, rows)

    def _describe(self, result: Result) -> None:
        test: Any = result.test
        self.bandwidth_, self.n_components_ = test.state.bandwidth, len(test.state.spectrum)
        fits = test.statistic.fit_observed(test.sample)
        self._coefficients, self.pulls_, self.pull_errors_ = fits.coefficients[0], *np.empty((2, 0))
        if fits.pulls is not None:
            self.pulls_, self.pull_errors_ = fits.pulls[0], fits.pull_errors[0]

    def _details(self) -> list[str]:
        nuisances = read_nuisances(self.nuisances, self.n_expected)
        rows = [
            (repr(own), f"{pull:+.2f}", f"{error:.2f}")
            for own, pull, error in zip(nuisances, self.pulls_, self.pull_errors_, strict=True)
        ]
        return aligned([("nuisance", "pull", "error"), *rows]) if rows else []


class _Profiled(Single):
    """Its ``learn`` is given the nuisances, whose rows must follow X's through a pipeline."""

    def behind(self, steps: Callable[[Any], Table]) -> Single:
        learn = cast("partial[Basis]", self.learn)
        carried = [n.carried(steps) if isinstance(n, ShapeNuisance) else n for n in learn.args[0]]
        return replace(self, learn=partial(learn.func, carried))
