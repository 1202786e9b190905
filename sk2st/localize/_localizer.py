"""Where two samples differ."""

from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self, cast

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._parallel import workers
from .._parameters import check_option
from .._text import as_lines
from .._types import Array
from ..base import BaseTwoSampleTest, _life_cycle
from ..base._life_cycle import Settings
from ..base._procedure import Single
from ..calibration import Procedure, Result, Statistic
from ..geometry._neighbors import Metric
from ..samples import Sample, pool
from ..samples._callers import Callers
from ._columns import EitherView, clumped_columns, search_in
from ._donors import DonorEvidence
from ._estimates import LocalEstimates
from ._evidence import PatchEvidence
from ._excess import excess_table
from ._fold_changes import count_groups, fold_table
from ._regions import Regions
from ._selection import Ranks, Selection, select_patches, select_populations
from ._settings import compares_groups, read_fraction, read_plan, read_thresholds
from ._summary import describe_excesses, describe_fold_changes, describe_regions


class _OfAllRows(Single):
    @property
    def keeps_rows(self) -> bool:
        return True


class _PooledOutput:
    """Shortcuts that cover the rows of both samples.

    Were they the estimator's own, ``set_output`` would give their result the index of X alone.
    """

    def fit_transform(self: Any, X: Any, y: Any = None, *, Y: Any = None, **design: Any) -> Any:
        """Fit as `fit` does, and return δ̂ of the pooled rows as one column."""
        is_pooled = self.fit(X, y, Y=Y, **design).sample_.classes is not None
        return self.transform(X if is_pooled else pool(X, y if Y is None else Y)[0])

    def fit_predict(self: Any, X: Any, y: Any = None, *, Y: Any = None, **design: Any) -> Array:
        """Fit as `fit` does, and return the region of each pooled row, or -1."""
        return self.fit(X, y, Y=Y, **design).labels_.copy()


@dataclass(eq=False, repr=False)
class DiscrepancyLocalizer(
    _PooledOutput, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseTwoSampleTest
):
    """Discrepancy localization, which finds the regions in which two samples differ.

    Each row gets a discrepancy δ̂ = 1 - H₂(p̂) between 0 and 1 bit, where p̂ is Y's share of its
    neighbours with the samples weighted alike [1]_. Connected rows of high δ̂, with the same
    sample in excess, are clustered by topological persistence [2]_. A region's p-value ranks its
    evidence among the strongest patch found anywhere in each draw from the null, so when nothing
    differs the chance of any region is at most ``level``. Where the samples do differ, a region's
    edge is an estimate.

    It sees differences that are concentrated in some part of the space. It misses faint, diffuse
    ones, and those in columns with small units or, unless they are tight, in a few of many: scale
    or reduce them with `make_pipeline`. Beyond the neighbour search, time and memory grow as
    rows × kₙ.

    With ``groups``, such as donors, those are the replicates: a region is a cluster, or a part of
    one, whose share of a group's rows differs between the samples by a moderated t statistic.

    It is a test like any other, so it can be scanned by `MultiTestAggregator`. Behind
    `FitOnReference`, the results for each row cover the tested rows only.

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
        rows below δ_max, and splits significant populations that share no mutual neighbours.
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
        It should smooth, as a tree with ``min_samples_leaf=30`` does. A `RandomProjectionForest`
        needs no refits.
    metric : str or callable, default="euclidean"
        As in `sklearn.metrics.pairwise_distances`.
    algorithm : {"auto", "exact", "pynndescent"}, default="auto"
        "auto" is exact up to 10 dense columns or 100,000 distinct rows. Beyond, dense Euclidean
        rows are merged into about 5000 sites. P-values are exact either way.
    n_expected : float or None, default=None
        The mean number of rows of Y under the null. If given, X is scaled to it, so that a change
        of rate counts. None scales X to the size of Y.
    calibration : str or calibration object, default="permutation"
        Any but "asymptotic". "moderated" is parametric, for three to five groups a sample.
        Pass ``Permutation(block_size=...)`` for rows in time order. `Toys`
        and "bootstrap" search for neighbours again in every draw. "splitting" takes ``pvalue_``
        and the regions' p-values into the far tail.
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
        excess, -1 where X is), ``mass``, ``contribution``, ``persistence``, ``rows`` (pooled
        positions), the ``columns`` that set it apart, with a ``description``, its ``bounds``
        in the columns, Y's ``observed`` rows, those ``expected`` from X, their difference
        ``excess``, a 95% ``excess_interval`` that allows for the region's having been selected,
        and, unless ``n_resamples=0``, its ``adjusted_pvalue`` (also under ``pvalue``).
        With ``groups`` it also has a ``log2_fold_change``, its 95% ``fold_change_interval`` in
        the same units, and ``n_agreeing``, the groups that lie on their sample's side.
    counts_, groups_ : ndarray of shape (n_groups, n_regions), and dict of columns
        With ``groups``: each one's rows in each region; and its
        ``group``, ``sample`` and ``n_rows``.
    searched_columns_ : list of int
        The columns in which δ̂ was estimated: all, or the few in which the pooled rows clump.
    js_divergence_, js_divergence_corrected_ : float
        The Jensen-Shannon divergence in bits, as the mean δ̄ of δ̂; and (δ̄ - b)/(1 - b), with b
        its mean under permutation. The latter can be slightly negative.
    persistence_diagram_ : ndarray of shape (n_peaks, 2)
        The δ̂ of each peak, and of the saddle at which it meets a higher one (0 if none).
    peak_rows_, peak_labels_ : ndarray of shape (n_peaks,)
        A pooled row at each peak, and its region or -1.
    statistic_, pvalue_, zscore_, null_distribution_
        The strongest patch's evidence and its test; see `BaseTwoSampleTest` for the rest.
    sample_ : Sample
        The pooled rows, shuffled, with their labels.
    n_neighbors_, n_graph_neighbors_, min_discrepancy_, min_persistence_ : number
        The values used. An automatic δ_max is a typical row's, in the easier direction.

    See Also
    --------
    RuleTest : For a raw table, with regions as short rules.
    compare : Runs it within a whole report.

    References
    ----------
    .. [1] Cazals and Lhéritier (2015). Beyond two-sample-tests: localizing data discrepancies in
       high-dimensional spaces. Inria research report 8734.
    .. [2] Chazal, Guibas, Oudot and Skraba (2013). Persistence-based clustering in Riemannian
       manifolds. Journal of the ACM 60, 41.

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

    n_neighbors: int | str = "auto"
    _: KW_ONLY
    n_graph_neighbors: int | str = "auto"
    min_discrepancy: float | str = "auto"
    min_persistence: float | str = "auto"
    level: float | str = "auto"
    balance: str = "reweight"
    n_repeats: int = 11
    regressor: Any = None
    metric: Metric = "euclidean"
    algorithm: str = "auto"
    n_expected: float | None = None

    def procedure(self) -> Procedure:
        """Return the procedure, whose statistic is the strongest patch's evidence."""
        read_thresholds(self)
        own: dict[str, Any] = {"learn": self._estimate, "bind": self._evidence}
        return _OfAllRows(**vars(super().procedure()) | own)

    def transform(self, X: Any) -> Array:
        """Return δ̂ at the rows of X, with shape (n, 1)."""
        return np.abs(self.signed_discrepancy(X))[:, None]

    def signed_discrepancy(self, X: Any) -> Array:
        """Return δ̂ at the rows of X with shape (n,), negated where the reference is in excess."""
        points = self._read_points(X).matrix
        with workers(self.n_jobs, self.verbose):
            return self._state.locate(points)[0]

    def predict(self, X: Any) -> Array:
        """Return the region of each row of X, or -1.

        A new row joins the nearest region among its graph neighbours whose direction it shares
        and whose lowest δ̂ it reaches.
        """
        points = self._read_points(X).matrix
        self._require("regions_")
        with workers(self.n_jobs, self.verbose):
            return self._regions.assign(points)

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
        for name in thresholds:
            check_option(name, "A threshold", ["min_discrepancy", "min_persistence", "level"])
        self._require("sample_")
        other, local = copy(self).set_params(**thresholds), self._state
        doubt = self.result_.withheld if self.n_resamples else None
        callers = Callers(n_trials=self.result_.n_trials, doubt=doubt)
        fixed, settings = other.procedure().fixed(local), Settings.of(self, self._seed)
        _life_cycle.fit_arranged(fixed, self._tested, settings, callers)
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
        return Regions.of_agreement(self._state, limit).table()

    def summary(self) -> str:
        """Return the divergence, the p-value and the main regions as text."""
        lines = super().summary().split("\n")
        lines[1] = (
            f"Jensen-Shannon divergence = {max(0.0, self.js_divergence_corrected_):.3f} bits "
            f"({self.js_divergence_:.3f} before correcting its bias)"
        )
        if hasattr(self, "regions_"):
            lines += describe_regions(
                self.regions_, read_thresholds(self).level, self.sample_.names
            )
            if self.sample_.features & {"sample_weight", "n_expected"}:
                lines += describe_excesses(self.regions_)
            if "log2_fold_change" in self.regions_:
                lines += describe_fold_changes(self.regions_, len(self.counts_))
                if self.result_.kind == "enumeration" and self.min_pvalue_ > 0.05:
                    lines.append('For so few groups, see calibration="moderated".')
        return as_lines(lines)

    def _estimate(self, sample: Sample, seed: int) -> LocalEstimates:
        return LocalEstimates(sample, read_plan(self, seed, sample.rows.device), seed)

    def _evidence(self, local: LocalEstimates, sample: Sample) -> Statistic:
        # δ̂ belongs to its rows, so new ones are searched afresh.
        if sample.order is not local.sample.order:
            local = self._estimate(sample, local.seed)
        if compares_groups(self, sample):
            return DonorEvidence(local)
        whole, plan = PatchEvidence(local, read_thresholds(self).discrepancy), local.plan
        is_auto = read_thresholds(self)[:2] == (None, None) and self.n_resamples
        if not (
            is_auto and local.counts_dense_rows and (few := clumped_columns(local.sites.values))
        ):
            return whole
        plan = replace(plan, search=partial(search_in, few, plan.search), columns=few)
        return EitherView(
            whole, PatchEvidence(LocalEstimates(local.sample, plan, local.seed), None)
        )

    def _describe(self, result: Result) -> None:
        if result.pvalue and len(result.values) == 1:
            raise ValueError("Regions need draws from the null. Use the default calibration.")
        statistic = cast(PatchEvidence | DonorEvidence | EitherView, result.test.statistic)
        statistic = statistic.strongest() if isinstance(statistic, EitherView) else statistic
        local, thresholds = statistic.local, read_thresholds(self)
        noise, (height, persistence, level) = local.noise, thresholds
        self._state, self._tested, self.sample_ = local, result.test.sample, local.sample
        self._set_discrepancy(noise.bias)
        self.min_discrepancy_ = noise.min_discrepancy if height is None else height
        self.min_persistence_ = noise.min_persistence if persistence is None else persistence
        ranks = None
        if result.pvalue:
            maxima = statistic.tolerance, result.statistics
            ranks = Ranks(*maxima, result.n_trials, self.pvalue_, result.ladder)
        if isinstance(statistic, DonorEvidence):
            if ranks and level is not None:
                self._set_regions(select_populations(statistic, ranks, level))
        elif ranks or level is None:
            self._set_regions(select_patches(statistic, ranks, thresholds, self.min_persistence_))

    def _set_discrepancy(self, bias: float) -> None:
        local = self._state
        self.n_neighbors_, self.n_graph_neighbors_ = local.k, local.graph.shape[1]
        self.searched_columns_ = sorted(local.plan.columns or range(local.sites.values.shape[1]))
        self.signed_discrepancy_ = local.per_row(local.signed)
        self.discrepancy_ = np.abs(self.signed_discrepancy_)
        masses = local.sample.in_input_order(local.sample.masses) / 2
        self.js_divergence_ = plain = float(np.clip(masses @ self.discrepancy_, 0, 1))
        self.js_divergence_corrected_ = (plain - bias) / (1 - bias) if bias < 1 - 1e-9 else 0.0

    def _set_regions(self, selection: Selection) -> None:
        local, (regions, pvalues, cuts, is_marginal) = self._state, selection
        self._regions, tested = regions, excess_table(regions, is_marginal, cuts)
        if pvalues is not None:
            tested |= {"adjusted_pvalue": pvalues, "pvalue": pvalues}
        if local.sample.reading.groups is not None and local.sample.weights is None:
            self.counts_, self.groups_ = count_groups(regions)
            tested |= fold_table(regions, self.counts_, self.groups_["n_rows"], cuts)
        self.labels_ = local.per_row(regions.of_site)
        limit = None
        if read_thresholds(self).persistence is None:
            # The value that was in effect is one that every region's peak reaches.
            tops = regions.largest(abs(local.signed))
            self.min_persistence_ = limit = float(tops.min(initial=self.min_persistence_))
        peaks, self.persistence_diagram_ = regions.diagram(limit)
        self.peak_rows_ = local.sample.order[local.sites.first[peaks]]
        self.peak_labels_ = regions.of_site[peaks]
        lives = np.bincount(peaks, self.persistence_diagram_ @ [1, -1], len(local.sites))
        own = {"direction": regions.directions(), "persistence": regions.largest(lives)}
        self.regions_ = regions.table() | own | tested
