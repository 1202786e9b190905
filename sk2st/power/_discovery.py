"""How significant a signal would be in a search against one's own reference."""

import math
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_scalar

from .._estimators import last_step
from .._parallel import workers
from .._parameters import check_positive
from .._random import stream
from .._types import Array, RandomStateLike
from ..base._chain import procedure_of
from ..calibration import Toys
from ..calibration._reference import DataSet, Reference, read_reference
from ..calibration._sources import Size, Source, like, source_of
from ..calibration._tail import check_tail, conclude
from ..calibration._toys import ToyEvaluator, has_wider_tail
from ..samples import Rows, pool
from ._sources import draw_events, length, read_source
from ._thresholds import Threshold, search
from ._trials import Trials
from ._zscores import pvalue_to_zscore, zscore_to_pvalue

#: The quantiles at -1σ, the median and +1σ.
BAND = 0.1587, 0.5, 0.8413


class Significance(NamedTuple):
    """The Z-scores of simulated experiments, from `median_significance`.

    Attributes
    ----------
    median : float
        Their median.
    band : tuple of float
        The range of the central 68% of them.
    is_at_floor : bool
        Whether the median is only the largest Z that the toys can give, for want of a fitted tail.

    See Also
    --------
    required_events : How many events give a stated median.

    Examples
    --------
    >>> from sk2st.power import Significance
    >>> print(Significance(3.1, (2.2, 4.0), False))
    median Z = 3.10 (68% of experiments give 2.20 to 4.00)
    """

    median: float
    band: tuple[float, float]
    is_at_floor: bool

    def __str__(self) -> str:
        low, high = self.band
        sign = ">=" if self.is_at_floor else "="
        return (
            f"median Z {sign} {self.median:.2f} (68% of experiments give {low:.2f} to {high:.2f})"
        )


def median_significance(
    test: Any, X: Any, signal: Any, n_signal: float, **options: Any
) -> Significance:
    """Estimate the significance that a signal would have, on top of the background that X predicts.

    Each experiment is a toy with signal events added, and all are judged against one set of toys.

    Parameters
    ----------
    test : test, pipeline or MultiTestAggregator
        Its ``n_resamples`` is the number of toys. If its calibration is not `Toys`,
        ``Toys(tail="chi2")`` is used.
    X : array-like or data frame
        The reference.
    signal : callable, scipy distribution or table
        Where signal events come from, as ``data`` in `estimate_power`.
    n_signal : float
        Their Poisson mean.
    **options
        ``sample_weight`` for X; ``n_rows``, the size of the background unless the test has
        ``n_expected``; and ``n_trials``, ``random_state``, ``n_jobs`` and ``verbose`` as in
        `estimate_power`.

    Returns
    -------
    Significance
        The ``median`` of Z, and its 68% ``band``.

    See Also
    --------
    required_events : How many events give a median of 5σ.
    estimate_power : For two samples that are both drawn afresh.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.stats import norm
    >>> from sk2st import NPLMTest
    >>> from sk2st.power import median_significance
    >>> X = np.random.default_rng(0).exponential(size=4000)
    >>> test = NPLMTest(n_expected=400, n_resamples=499)
    >>> median_significance(test, X, norm(3, 0.15), 70, n_trials=20, random_state=0).median > 5
    True
    """
    pvalues, floors = _Injection(test, X, signal, **options)(check_positive(n_signal, "n_signal"))
    high, median, low = np.quantile(pvalues, BAND, method="nearest")
    zscores = pvalue_to_zscore(np.minimum([median, low, high], 1 - 1e-3)).tolist()
    return Significance(zscores[0], (zscores[1], zscores[2]), bool(median <= floors.min()))


def required_events(
    test: Any, X: Any, signal: Any, *, zscore: float = 5.0, power: float = 0.5, **options: Any
) -> Threshold:
    """Estimate how many signal events are needed for a discovery.

    Parameters
    ----------
    test, X, signal
        As in `median_significance`.
    zscore : float, default=5.0
        The significance to reach.
    power : float, default=0.5
        The share of experiments that are to reach it. 0.5 asks that of the median one.
    **options
        As in `median_significance`; ``n_trials`` is for each number of events.

    Returns
    -------
    Threshold
        The Poisson mean of the signal as ``value``; infinite if as many events as the
        background has are too few.

    See Also
    --------
    median_significance : For a given number of events.
    upper_limit : How many events the data can hold.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.stats import norm
    >>> from sk2st import NPLMTest
    >>> from sk2st.power import required_events
    >>> X = np.random.default_rng(0).exponential(size=4000)
    >>> test = NPLMTest(n_expected=400, n_resamples=499)
    >>> 30 < required_events(test, X, norm(3, 0.15), n_trials=20, random_state=0).value < 70
    True
    """
    level = float(zscore_to_pvalue(check_positive(zscore, "zscore")))
    injection = _Injection(test, X, signal, **options)
    background = injection.source.size.mean
    most = max(min(background, length(injection.signal) / 2), 1)
    return search(injection, power, level, math.sqrt(background), 0.5, most, float)


class _Injection:
    """Maps a mean number of signal events to the trials' p-values and floors, as (2, trials)."""

    def __init__(
        self,
        test: Any,
        X: Any,
        signal: Any,
        *,
        sample_weight: Any = None,
        n_rows: int | None = None,
        n_trials: int = 200,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.trials = Trials(n_trials, random_state, n_jobs, verbose)
        self.signal, seed = read_source(signal, "signal"), self.trials.seed
        procedure_of(test)
        last = last_step(test := clone(test))
        if not isinstance(toys := last.calibration, Toys):
            toys = last.calibration = Toys(tail="chi2")
        procedure = procedure_of(test)
        if not procedure.labellings or not (n_rows or procedure.n_expected):
            raise ValueError(
                "Experiments need a size: give the test an n_expected, or pass n_rows. In a scan, "
                "give every member the same n_expected, and the scan itself none."
            )
        count = check_scalar(last.n_resamples, "n_resamples", Integral, min_val=1)
        check_tail(toys.tail, count)
        reference = Reference.of(read_reference(X, sample_weight, seed))
        size = Size(n_rows or 0, procedure.n_expected)
        self.source = source_of(toys.sampler, reference, size, seed)
        pilot = self.source.draw(0).rows
        with workers(n_jobs, verbose):
            self.evaluator = ToyEvaluator(procedure, reference, pilot, seed)
            self.null = self.evaluator.null(self.source, count)
            prepared = self.evaluator.observe(self.evaluator.beside(pilot))[0]
        is_wider = has_wider_tail(procedure, reference, toys.sampler)
        self.conclude = partial(conclude, prepared, method="", tail=toys.tail, is_wider=is_wider)

    def __call__(self, n_signal: float) -> Array:
        source = _WithSignal(self.source, len(self.null), self.signal, n_signal)
        with workers(self.trials.n_jobs, self.trials.verbose):
            values = self.evaluator.null(source, self.trials.count)
        results = [self.conclude(np.vstack([own, self.null])) for own in values]
        return np.transpose(
            [(r.pvalue.value, r.pvalue.floor * (r.tail is None)) for r in results if r.pvalue]
        )


class _WithSignal(Source):
    """The toys after the first ``skipped``, each with a Poisson number of signal events."""

    def __init__(self, background: Source, skipped: int, signal: Any, n_signal: float) -> None:
        super().__init__(background.reference, background.size, background.seed)
        self.background, self.skipped, self.holds_out = background, skipped, background.holds_out
        self.signal, self.n_signal = signal, n_signal

    def draw(self, number: int) -> DataSet:
        toy, rng = self.background.draw(self.skipped + number), stream(self.seed, "signal", number)
        count = int(min(rng.poisson(self.n_signal), length(self.signal)))
        if not count:
            return toy
        events = like(toy.rows, draw_events(self.signal, count, rng), "The signal's rows")
        return toy._replace(rows=Rows(pool(toy.rows.table, events.table)[0], toy.rows.device))
