"""A test that may be read after every row."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral

import numpy as np
from sklearn.utils import Tags, check_scalar

from .._parameters import check_share
from .._types import RandomStateLike
from ..calibration import Result
from ._base import BaseOnlineTest
from ._chunks import Chunk
from ._experts import Memory
from ._martingale import Martingale

_MAX_MEMORY = 100_000
_NO_DATA = "No row of Y has come; pass them as partial_fit(Y=Y)."


@dataclass(eq=False, repr=False)
class SequentialTest(BaseOnlineTest):
    """A nearest-neighbour martingale test, whose p-value is valid whenever one stops.

    Experts with few and with many neighbours bet on each row's sample, knowing only earlier
    rows [1]_. The bets are fair under the null, so the chance that the wealth ever reaches 1/p is
    at most p. It sees any difference that neighbours reveal, but needs more rows than a test of
    fixed size, and more again if the difference begins late.

    It takes categories, dates and missing values, and puts the columns of such a table on one
    scale. A table of numbers alone keeps its units, so columns in small ones are missed.

    Pass a fixed reference once, and then ``partial_fit(Y=batch)``. When it has been used up, new
    rows are ranked against a reserved part of it and against earlier batches, which stays valid
    without end.

    Time is linear in the rows, and memory is that of the largest chunk plus a constant.

    Parameters
    ----------
    level : float, default=0.05
        The p-value at which ``stopping_time_`` is recorded.
    memory_size : int, default=2048
        The latest rows of each sample that the experts consult. More finds fainter
        differences, at a cost per row in proportion.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the order in which a chunk's rows are bet on.

    Attributes
    ----------
    pvalue_, log_pvalue_, zscore_ : float
        One over the greatest wealth so far, its logarithm, and Φ⁻¹(1 - p). It never rises.
    statistic_ : float
        The logarithm of the greatest wealth so far.
    stopping_time_ : int or None
        How many rows had been bet on when p first reached ``level``; None if it has not.
    stopping_batch_ : int or None
        The call in which that happened, counting from 1 the calls that brought rows of Y.
    evidence_ : dict of columns
        The path of the wealth at up to 4100 points: ``n_rows`` and ``log_wealth``.
    n_x_, n_y_ : int
        The rows taken from each sample.
    stream_ : object
        All that is held of them. Its contents are not public.
    pvalue_interval_, min_pvalue_, local_pvalue_, n_trials_, null_distribution_, result_
        As in `BaseTwoSampleTest`. Nothing is drawn, so the null distribution is empty.
    classes_, n_features_in_, feature_names_in_
        As in `BaseTwoSampleTest`.

    See Also
    --------
    DriftMonitor : Alarms that name the columns, with a bound on how often they are false.
    StreamingMMDTest : For one look at the end of a long stream.

    References
    ----------
    .. [1] Lhéritier and Cazals (2018). A sequential non-parametric multivariate two-sample test.
       IEEE Transactions on Information Theory 64, 3361.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import SequentialTest
    >>> rng = np.random.default_rng(0)
    >>> test = SequentialTest(random_state=0).partial_fit(rng.normal(size=(1000, 2)))
    >>> for day in range(1, 21):
    ...     batch = rng.normal(2.0 if day >= 15 else 0.0, size=(200, 2))
    ...     if test.partial_fit(Y=batch).pvalue_ <= 0.05:
    ...         break
    >>> test.stopping_batch_
    15
    """

    _: KW_ONLY
    level: float = 0.05
    memory_size: int = 2048
    random_state: RandomStateLike = None

    def _typed(self, chunk: Chunk) -> Chunk:
        return chunk.typed(
            self.stream_.summary.memory.cells if self.__sklearn_is_fitted__() else None
        )

    def _start(self, chunk: Chunk) -> Martingale:
        check_share(self.level, "level")
        check_scalar(self.memory_size, "memory_size", Integral, min_val=2, max_val=_MAX_MEMORY)
        none = chunk.sides[0].emptied().values()
        self._n_batches = 0
        self._alarm: int | None = None
        level = self.level / self._callers.n_trials
        return Martingale(
            Memory(none, none, self.memory_size, chunk.sides[0].cells), level, self._seed
        )

    def _absorb(self, summary: Martingale, chunk: Chunk, whole: bool) -> Martingale:
        x, y = (side.values() for side in chunk.sides)
        summary = summary.extended(x, y, whole)
        self._n_batches += bool(len(y))
        if summary.wealth.crossing is not None and self._alarm is None:
            self._alarm = self._n_batches
        return summary

    def _report(self) -> None:
        peak, trials = np.array([self.stream_.summary.wealth.peak]), self._callers.n_trials
        withheld = self._callers.doubt or (None if self._n_batches else _NO_DATA)
        if withheld:
            result = Result.uncalibrated(None, peak[None])
        else:
            draws = "a martingale, so it is valid whenever one stops"
            result = Result.from_law(None, peak[None], -peak, draws)
        self._publish(self._titled(replace(result, n_trials=trials, withheld=withheld)))

    def _describe(self, result: Result) -> None:
        if result.pvalue:
            wealth = self.stream_.summary.wealth
            self._score = _in_deviations(wealth.logs[-1])
            self.evidence_ = {"n_rows": wealth.rows, "log_wealth": wealth.logs}
            self.stopping_time_, self.stopping_batch_ = wealth.crossing, self._alarm

    def _score_new(self, chunk: Chunk) -> float:
        martingale = Martingale(self.stream_.summary.memory, self.level, self._seed)
        x, y = (side.values() for side in chunk.sides)
        return _in_deviations(martingale.extended(x, y, whole=True).wealth.logs[-1])

    def _details(self) -> list[str]:
        if self.stopping_time_ is None:
            rows = self.evidence_["n_rows"][-1]
            return [f"p has not reached {self.level:g} in bets on {rows:,} rows."]
        when = f"after bets on {self.stopping_time_:,} rows, in batch {self.stopping_batch_}"
        return [f"p reached {self.level:g} {when}."]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _in_deviations(log_wealth: float) -> float:
    """Return the z at which a normal likelihood ratio would equal the wealth."""
    return float(np.sign(log_wealth)) * math.sqrt(2 * abs(log_wealth))
