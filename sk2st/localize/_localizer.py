"""Where two samples differ."""

from copy import copy
from typing import Any, NamedTuple, Self, cast

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._parallel import workers
from .._parameters import check_option
from .._types import Array, RandomStateLike
from ..base._estimator import BaseTwoSampleEstimator, resamples_for
from ..calibration import Permutation
from ..calibration._base import Bound, Procedure
from ..calibration._names import as_calibration
from ..calibration._outcome import Outcome
from ..calibration._permutation import permute
from ..geometry._neighbors import Metric
from ..samples import Sample, pool
from ._evidence import Noise, PatchEvidence
from ._regions import Regions
from ._selection import Judge
from ._settings import read_fraction, read_plan, read_thresholds
from ._summary import summarize
from ._survey import Survey

_NOT_CALIBRATED = "n_resamples=0 gives no p-values; raise it to get them."


class _Prepared(NamedTuple):
    """A bound statistic, in the role of the test that a calibration prepares."""

    bound: Bound

    def _prepare(self, sample: Sample, seed: int) -> Bound:
        return self.bound


class _PooledOutput:
    """Shortcuts that cover the rows of both samples.

    Were they the estimator's own, ``set_output`` would give their result the index of X alone.
    """

    def fit_transform(self: Any, X: Any, y: Any = None, *, Y: Any = None, **design: Any) -> Any:
        """Fit as `fit` does, and return δ̂ of the pooled rows as one column."""
        is_pooled = self.fit(X, y, Y=Y, **design)._survey.sample.classes is not None
        return self.transform(X if is_pooled else pool(X, y if Y is None else Y)[0])

    def fit_predict(self: Any, X: Any, y: Any = None, *, Y: Any = None, **design: Any) -> Array:
        """Fit as `fit` does, and return the region of each pooled row, or -1."""
        return self.fit(X, y, Y=Y, **design).labels_.copy()


class DiscrepancyLocalizer(
    _PooledOutput, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseTwoSampleEstimator
):
    """Find the regions in which two samples differ, after Cazals and Lhéritier.

    Each row gets a discrepancy δ̂ = 1 - H₂(p̂) between 0 and 1 bit, where p̂ is Y's share of its
    neighbours with the samples weighted alike. Connected rows of high δ̂, with the same sample
    in excess, are clustered by topological persistence. A region's p-value ranks its evidence
    among the strongest patch found anywhere in each permutation, so when nothing differs the
    chance of any region is at most ``level``. Where the samples do differ, a region's edge is
    an estimate.

    It sees differences that are concentrated in some part of the space. It misses faint, diffuse
    ones, and those in a few of many columns or in columns with small units: scale or reduce
    them with `make_pipeline`. Beyond the neighbour search, time and memory grow as rows × kₙ.

    Parameters
    ----------
    n_neighbors : int or "auto", default="auto"
        kₙ, the rows that δ̂ is estimated from, a row itself included. "auto" is the cube root
        of the pooled size, enlarged for unequal sizes. A number must be less than that size.
    n_graph_neighbors : int or "auto", default="auto"
        k, the distinct rows that each is joined to. "auto" is 15, or 30 for one column, and
        at most a quarter of them.
    min_discrepancy : float or "auto", default="auto"
        δ_max: rows with a lower δ̂ are in no region. "auto" is what one row in fifty reaches
        in each direction under permutation; it is lower for rows with many copies.
    min_persistence : float or "auto", default="auto"
        ρ: a peak that stands less than this above its saddle merges with its neighbour. "auto"
        is the most that the noise seen in permutations can move δ̂. It merges nothing across
        rows below δ_max, and parts significant populations that share no mutual neighbours.
    level : float or "auto", default="auto"
        Regions with a larger p-value are dropped. "auto" is 0.05, but keeps all regions if both
        thresholds are numbers, which is the published algorithm, or if ``n_resamples=0``.
    balance : {"reweight", "multiplex"}, default="reweight"
        How unequal sizes are evened out: by weighting the neighbour counts, or by the median
        over random balanced subsets, which searches again for every subset and permutation.
    n_repeats : int, default=11
        B, the number of those subsets.
    regressor : scikit-learn regressor or None, default=None
        Predicts the label in place of the neighbours, and is refitted for each permutation.
        It should smooth, as a tree with ``min_samples_leaf=30`` does.
    metric : str or callable, default="euclidean"
        As in `sklearn.metrics.pairwise_distances`.
    algorithm : {"auto", "exact", "pynndescent"}, default="auto"
        "auto" is exact up to 10 dense columns or 100,000 distinct rows. P-values are exact
        either way.
    calibration : "permutation", "splitting", Permutation or Splitting, default="permutation"
        Pass ``Permutation(block_size=...)`` for rows in time order. Splitting takes ``pvalue_``
        into the far tail; the regions' p-values stay those of the plain permutations.
    n_resamples, random_state, n_jobs, verbose
        As in `BaseTwoSampleTest`.

    Attributes
    ----------
    discrepancy_, signed_discrepancy_ : ndarray of shape (n_x + n_y,)
        δ̂ of the pooled rows in input order; and the same, negated where X is in excess.
    labels_ : ndarray of shape (n_x + n_y,)
        Each row's region, or -1.
    regions_ : dict of columns
        By falling contribution: ``label``, ``n_x``, ``n_y``, ``direction`` (1 where Y is in
        excess, -1 where X is), ``mass``, ``contribution``, ``persistence``, ``pvalue``,
        ``rows`` (pooled positions), and the ``columns`` that set it apart, with a
        ``description``. ``pvalue`` is absent if ``n_resamples=0``.
    js_divergence_, js_divergence_corrected_ : float
        The Jensen-Shannon divergence in bits, as the mean δ̄ of δ̂; and (δ̄ - b)/(1 - b), with b
        its mean under permutation. The latter can be slightly negative.
    persistence_diagram_ : ndarray of shape (n_peaks, 2)
        The δ̂ of each peak, and of the saddle at which it meets a higher one (0 if none).
    peak_rows_, peak_labels_ : ndarray of shape (n_peaks,)
        A pooled row at each peak, and its region or -1.
    statistic_, pvalue_, zscore_, null_distribution_
        The strongest patch's evidence and its test; see `BaseTwoSampleTest` for the rest.
    n_neighbors_, n_graph_neighbors_, min_discrepancy_, min_persistence_ : number
        The values used. An automatic δ_max is a typical row's, in the easier direction.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import DiscrepancyLocalizer
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 500, 2))
    >>> Y[:60, 0] += 20
    >>> where = DiscrepancyLocalizer(random_state=0).fit(X, Y)
    >>> where.regions_["n_y"], where.regions_["pvalue"], where.regions_["description"]
    (array([60]), array([0.001]), ['x0 high'])
    >>> where.predict([[20, 0], [0, 0]])
    array([ 0, -1])
    """

    _n_features_out = 1

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        n_graph_neighbors: int | str = "auto",
        min_discrepancy: float | str = "auto",
        min_persistence: float | str = "auto",
        level: float | str = "auto",
        balance: str = "reweight",
        n_repeats: int = 11,
        regressor: Any = None,
        metric: Metric = "euclidean",
        algorithm: str = "auto",
        calibration: str | Permutation = "permutation",
        n_resamples: int = 999,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_graph_neighbors = n_graph_neighbors
        self.min_discrepancy = min_discrepancy
        self.min_persistence = min_persistence
        self.level = level
        self.balance = balance
        self.n_repeats = n_repeats
        self.regressor = regressor
        self.metric = metric
        self.algorithm = algorithm
        self.calibration = calibration
        self.n_resamples = n_resamples
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        Y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        strata: Any = None,
    ) -> Self:
        """Estimate δ̂, and find and test the regions.

        Parameters
        ----------
        X, y, Y, sample_weight, groups, strata : array-like
            As in `BaseTwoSampleTest.fit`, except that unequal weights are refused.

        Returns
        -------
        self : object
            The fitted localizer.
        """
        design = {"sample_weight": sample_weight, "groups": groups, "strata": strata}
        sample, callers = self._read_fit(X, y, Y, **design)
        read_thresholds(self)
        self._survey, self._n_trials = self._take_survey(sample), callers.n_trials
        self._objection = callers.objection()
        self._note_input(sample)
        # In a fold of a search, usually only `score` is called, and on other rows.
        self._postponed = callers.in_fold
        if not self._postponed:
            self._delimit()
        return self

    def transform(self, X: Any) -> Array:
        """Return δ̂ at the rows of X, with shape (n, 1)."""
        return np.abs(self.signed_discrepancy(X))[:, None]

    def signed_discrepancy(self, X: Any) -> Array:
        """Return δ̂ at the rows of X with shape (n,), negated where the reference is in excess."""
        points = self._read_points(X).matrix
        with workers(self.n_jobs, self.verbose):
            return self._survey.locate(points)[0]

    def predict(self, X: Any) -> Array:
        """Return the region of each row of X, or -1.

        A new row joins the nearest region among its graph neighbours whose direction it shares
        and whose lowest δ̂ it reaches.
        """
        points = self._read_points(X).matrix
        self._require("regions_")
        with workers(self.n_jobs, self.verbose):
            return self._regions.assign(points)

    def score(
        self,
        X: Any = None,
        y: Any = None,
        *,
        Y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        strata: Any = None,
    ) -> float:
        """Return the strongest patch's evidence in null standard deviations.

        Parameters
        ----------
        X, y, Y, sample_weight, groups, strata : optional
            New samples, as in `fit`, to search with the same parameters. Without them, the
            score is that of the fitted samples.

        Returns
        -------
        float
            The score; 0 if all labellings tie.
        """
        if X is None:
            self._require("pvalue_")
            return self._score
        design = {"sample_weight": sample_weight, "groups": groups, "strata": strata}
        survey = self._take_survey(self._read_new(X, y, Y, **design))
        statistic = PatchEvidence(survey, Noise(survey), read_thresholds(self).discrepancy)
        with workers(self.n_jobs, self.verbose):
            bound = Bound(None, statistic, survey.sample)
            return permute(bound, self.n_resamples or 999, self._seed).score()

    def with_thresholds(self, **thresholds: float | str) -> Self:
        """Return a fitted copy with other thresholds, without a new neighbour search.

        P-values do not pay for thresholds that were chosen by looking at the result.

        Parameters
        ----------
        **thresholds : float or "auto"
            Any of ``min_discrepancy``, ``min_persistence`` and ``level``.

        Returns
        -------
        DiscrepancyLocalizer
            What a fit with these parameters would give.
        """
        check_is_fitted(self)
        for name in thresholds:
            check_option(name, "A threshold", ["min_discrepancy", "min_persistence", "level"])
        other = copy(self).set_params(**thresholds)
        other._forget()
        other._note_input(self._survey.sample)
        other._delimit()
        return other

    def agreement(self, max_discrepancy: float | str = "auto") -> dict[str, Any]:
        """Return the connected regions of low δ̂ that hold at least kₙ rows.

        They have no p-values: no difference was seen there, which does not prove that none exists.

        Parameters
        ----------
        max_discrepancy : float or "auto", default="auto"
            The δ̂ to stay under; "auto" is ``min_discrepancy_``.

        Returns
        -------
        dict of columns
            As ``regions_`` by falling mass, without direction, persistence and p-value.
        """
        self._require("min_discrepancy_")
        limit = read_fraction(max_discrepancy, "max_discrepancy")
        limit = self.min_discrepancy_ if limit is None else limit
        return Regions.of_agreement(self._survey, limit).table()

    def summary(self) -> str:
        """Return the divergence, the p-value and the main regions as text."""
        self._require("js_divergence_")
        return summarize(self)

    def _take_survey(self, sample: Sample) -> Survey:
        if sample.weights is not None:
            raise ValueError(
                "DiscrepancyLocalizer cannot honour sample_weight. Resample the rows, or read "
                "MMDTest's witness function, which can."
            )
        if not isinstance(self.calibration, Permutation):
            names = ["permutation", "splitting"]
            check_option(self.calibration, "calibration", names, "a Permutation or a Splitting")
        sample = as_calibration(self.calibration).arrange(sample)
        with workers(self.n_jobs, self.verbose):
            return Survey(sample, read_plan(self, self._seed), self._seed)

    def _calibrate(self, statistic: PatchEvidence, sample: Sample) -> Outcome:
        test = cast(Procedure, _Prepared(Bound(None, statistic, sample)))
        count = resamples_for(self.n_resamples, self._n_trials)
        with workers(self.n_jobs, self.verbose):
            return as_calibration(self.calibration).run(test, sample, count, self._seed)

    def _delimit(self) -> None:
        """Set every result that follows from the survey and the thresholds."""
        survey, self._postponed = self._survey, False
        height, persistence, level = read_thresholds(self)
        noise = Noise(survey)
        self._note_discrepancy(noise.bias)
        self.min_discrepancy_ = noise.min_discrepancy if height is None else height
        self.min_persistence_ = noise.min_persistence if persistence is None else persistence
        self._withheld = self._objection or (None if self.n_resamples else _NOT_CALIBRATED)
        if self._withheld and level is not None:
            return
        statistic = PatchEvidence(survey, noise, height)
        evidence = statistic.observed(survey, survey.prior)
        explicit = persistence is not None
        regions = Regions.of_discrepancy(survey, evidence != 0, self.min_persistence_, explicit)
        if self._withheld:
            return self._note_regions(regions, {})
        self._note_test(outcome := self._calibrate(statistic, survey.sample))
        judge = Judge(statistic, evidence, outcome.statistics, self._n_trials, self.pvalue_)
        select = judge.significant if explicit else judge.refined
        regions, pvalues = select(regions, 1 if level is None else level)
        self._note_regions(regions, {"pvalue": pvalues})

    def _note_discrepancy(self, bias: float) -> None:
        survey = self._survey
        self.n_neighbors_, self.n_graph_neighbors_ = survey.k, survey.graph.shape[1]
        self.signed_discrepancy_ = survey.per_row(survey.signed)
        self.discrepancy_ = np.abs(self.signed_discrepancy_)
        masses = survey.sample.in_input_order(survey.sample.masses) / 2
        self.js_divergence_ = plain = min(float(masses @ self.discrepancy_), 1.0)
        self.js_divergence_corrected_ = (plain - bias) / (1 - bias) if bias < 1 - 1e-9 else 0.0

    def _note_test(self, outcome: Outcome) -> None:
        assert outcome.pvalue is not None
        self._note_pvalue(outcome.pvalue, self._n_trials)
        self.statistic_ = float(outcome.statistics[0])
        self.null_distribution_ = outcome.statistics[1:]
        self._method, self._score = outcome.method, outcome.score()

    def _note_regions(self, regions: Regions, tested: dict[str, Array]) -> None:
        survey, self._regions = self._survey, regions
        self.labels_ = survey.per_row(regions.of_site)
        own = {"direction": regions.directions(), "persistence": regions.persistences()}
        self.regions_ = regions.table() | own | tested
        landscape, deaths = survey.landscape, survey.landscape.deaths()
        real = landscape.births > deaths
        self.persistence_diagram_ = np.column_stack([landscape.births, deaths])[real]
        self.peak_rows_ = survey.sample.order[survey.sites.first[landscape.peaks[real]]]
        self.peak_labels_ = self.labels_[self.peak_rows_]

    def _require(self, result: str) -> None:
        """Raise, with the reason, unless a fitted attribute is available."""
        check_is_fitted(self)
        getattr(self, result)

    def _missing_result(self, name: str) -> Any:
        if not (vars(self).get("_postponed") and self.__sklearn_is_fitted__()):
            return super()._missing_result(name)
        self._delimit()
        return getattr(self, name)
