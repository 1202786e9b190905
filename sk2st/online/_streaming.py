"""An MMD test in one pass and bounded memory."""

import warnings
from collections.abc import Sequence
from copy import copy
from functools import partial
from numbers import Integral
from typing import Any, Self
from uuid import uuid4

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from .._parallel import workers
from .._parameters import check_option, check_positive
from .._types import Array, RandomStateLike
from ..base import BaseTwoSampleTest
from ..base._estimator import resamples_for
from ..base._summary import describe_pvalue
from ..calibration import Statistic
from ..calibration._combine import standardize
from ..calibration._names import as_calibration
from ..calibration._outcome import Outcome
from ..calibration._permutation import permute
from ..samples import Rows
from ._base import BaseOnlineTest
from ._basis import Basis
from ._chunks import Chunk
from ._repeats import Seen
from ._sketch import Sketch

_MAX_FEATURES = 8192
_MAX_TRIALS_RESOLVED = 100
# What is computed on reading, and forgotten when rows are added.
_DESCRIPTIONS = {"bandwidths_", "landmarks_", "unit_size_"}
_RESULTS = {
    "statistic_", "pvalue_", "log_pvalue_", "zscore_", "pvalue_interval_", "min_pvalue_",
    "local_pvalue_", "n_trials_", "null_distribution_", "results_", "bandwidth_",
}  # fmt: skip


class StreamingMMDTest(BaseOnlineTest):
    """A Gaussian-kernel MMD test at several bandwidths, for more rows than fit in memory.

    Each row's Nyström features are added to one of a few hundred random units of its sample.
    Units of equal size are then permuted, which is exact, and costs nothing per row. It sees
    what `MMDTest` sees, and misses structure finer than its landmarks can resolve.

    Time is linear in the rows and memory is constant, apart from a few megabytes for each
    doubling of one sample's lead beyond 16 to 1.

    The p-value is for one look, at the end. Reading it again after more rows warns, and the
    k-th look is multiplied by k². To monitor a stream, use `SequentialTest`.

    Parameters
    ----------
    bandwidth : "auto", float or list of float, default="auto"
        The values of σ, combined by their least p-value with the trial factor paid. "auto" is
        1/9, 1/3, 1 and 3 times the median distance.
    n_components : int, default=128
        The number of landmarks. They are drawn from the first chunk, or from the first 8192
        rows if that is smaller.
    calibration : {"permutation", "splitting"}, default="permutation"
        Splitting reaches far smaller p-values, with no further pass over the rows.
    n_resamples, random_state, verbose
        As in `BaseTwoSampleTest`, which also lists the results.
    n_jobs : int or None, default=None
        The number of threads. Dask arrays use Dask's own scheduler instead.

    Attributes
    ----------
    results_ : dict of columns
        For each ``bandwidth``: the biased MMD² as ``statistic``, its ``local_pvalue``, and the
        step-down ``adjusted_pvalue``.
    bandwidth_ : float
        The most significant σ. ``statistic_`` and ``null_distribution_`` are those at this σ.
    bandwidths_, landmarks_ : ndarray
        The values of σ and the landmarks.
    n_x_, n_y_ : int
        The rows taken from each sample.
    unit_size_ : int
        The rows in each unit that is permuted.
    n_looks_ : int
        The number of different lengths of the stream at which results were read.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import StreamingMMDTest
    >>> rng = np.random.default_rng(0)
    >>> test = StreamingMMDTest(random_state=0)
    >>> for _ in range(10):
    ...     X, Y = rng.normal(size=(2, 5000, 3))
    ...     test = test.partial_fit(X, Y + 0.03)
    >>> test.n_y_, test.pvalue_
    (50000, 0.001)
    """

    def __init__(
        self,
        bandwidth: str | float | Sequence[float] = "auto",
        *,
        n_components: int = 128,
        calibration: str = "permutation",
        n_resamples: int = 999,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.bandwidth = bandwidth
        self.n_components = n_components
        self.calibration = calibration
        self.n_resamples = n_resamples
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def spawn(self) -> Self:
        """Return a test with this one's landmarks and no rows, to fill elsewhere and `merge`.

        If fewer than 8192 rows have arrived, they all go to choose the landmarks and are not
        tested.

        Returns
        -------
        StreamingMMDTest
            The empty test. It can be pickled and sent to any number of workers.
        """
        check_is_fitted(self)
        if self._sketch.basis is None:
            self._advance(self._sketch.with_basis())
            self.n_x_ = self.n_y_ = 0
        child = copy(self)
        child._advance(self._sketch.emptied())
        child._sources, child._seen = frozenset(), Seen()
        child.n_x_ = child.n_y_ = child.n_looks_ = 0
        return child

    def merge(self, *others: "StreamingMMDTest") -> Self:
        """Add the rows that other tests have taken, leaving those tests as they are.

        Parameters
        ----------
        *others : StreamingMMDTest
            Tests on other rows, made by `spawn`.

        Returns
        -------
        self : object
            The test on all the rows.
        """
        check_is_fitted(self)
        for other in others:
            check_is_fitted(other)
            if self._sources & other._sources or self._seen.overlaps(other._seen):
                raise ValueError(
                    "These tests hold some of the same rows, and counting them twice would give "
                    "a wrong p-value. Give each row to one test, make the tests by spawn() rather "
                    "than by copying, and merge each once."
                )
            shared = "_columns", "n_features_in_", "_names"
            if any(getattr(self, name) != getattr(other, name) for name in shared):
                raise ValueError("These tests differ in columns or labels. Make them by spawn().")
            with workers(self.n_jobs, self.verbose):
                self._advance(self._sketch.merged(other._sketch))
            self._sources |= other._sources
            self._seen = self._seen.joined(other._seen)
            self.n_x_ += other.n_x_
            self.n_y_ += other.n_y_
        return self

    def _start(self) -> None:
        check_option(self.calibration, "calibration", ["permutation", "splitting"])
        check_scalar(self.n_resamples, "n_resamples", Integral, min_val=0)
        count = check_scalar(self.n_components, "n_components", Integral, min_val=1)
        bandwidths = None
        if not (isinstance(self.bandwidth, str) and self.bandwidth == "auto"):
            listed = np.ravel(self.bandwidth).tolist() or [self.bandwidth]
            bandwidths = [
                check_positive(b, "bandwidth", 'a list of them or "auto"') for b in listed
            ]
        if count * len(bandwidths or Basis.MEDIAN_MULTIPLES) > _MAX_FEATURES:
            raise ValueError(
                f"n_components times the number of bandwidths may be at most {_MAX_FEATURES}, "
                "to bound the memory. Lower n_components, or pass fewer values of bandwidth."
            )
        learn = partial(Basis, bandwidths=bandwidths, count=count)
        self._sketch = Sketch(learn, count, self._seed)
        #: Marks of the streams whose rows are held, so that no merge counts one twice.
        self._sources: frozenset[str] = frozenset()
        self.n_looks_ = 0

    def _absorb(self, chunk: Chunk, whole: bool) -> None:
        with workers(self.n_jobs, self.verbose):
            sketch = self._sketch.extended(chunk.sides)
        if sketch is not self._sketch:
            self._advance(sketch)
        self._sources = self._sources or frozenset([uuid4().hex])

    def _advance(self, sketch: Sketch) -> None:
        self._sketch, self._withheld = sketch, None
        for name in _RESULTS | _DESCRIPTIONS:
            self.__dict__.pop(name, None)

    def _missing_result(self, name: str) -> Any:
        if self.__sklearn_is_fitted__():
            if name in _DESCRIPTIONS:
                self._settle()
            elif name in _RESULTS and not self._withheld:
                self._look()
        return vars(self)[name] if name in vars(self) else super()._missing_result(name)

    def _settle(self) -> Sketch:
        sketch = self._sketch.settled()
        assert sketch.basis is not None
        self.bandwidths_, self.landmarks_ = sketch.basis.bandwidths, sketch.basis.landmarks
        self.unit_size_ = sketch.unit_size
        return sketch

    def _look(self) -> None:
        if not (self.n_x_ and self.n_y_):
            self._withheld = "Both samples need rows first; pass the other one to partial_fit."
            return
        with workers(self.n_jobs, self.verbose):
            bound = self._settle().bound()
            if self._objection or not self.n_resamples:
                self._withheld = self._objection or "n_resamples=0 gives the statistic alone."
                self.statistic_ = float(bound.observed().max())
                return
            trials = self._callers.n_trials * (self.n_looks_ + 1) ** 2
            count = resamples_for(self.n_resamples, min(trials, _MAX_TRIALS_RESOLVED))
            calibration, test = as_calibration(self.calibration), _Given(bound.statistic)
            outcome = calibration.run(test, bound.sample, count, self._seed)
        self.n_looks_ += 1
        self._describe(outcome, trials)
        if self.n_looks_ > 1:
            warnings.warn(
                "The result of this stream was read before, so its p-value is multiplied by the "
                "square of the number of looks. To monitor a stream, use SequentialTest.",
                stacklevel=4,
            )

    def _describe(self, outcome: Outcome, n_trials: int) -> None:
        assert outcome.pvalue is not None
        self._note_pvalue(outcome.pvalue, n_trials)
        self._method, self._score = outcome.method, outcome.score()
        local, adjusted = outcome.column_pvalues()
        best = np.lexsort((-standardize(outcome.values, outcome.values)[0], local))[0]
        self.bandwidth_ = float(self.bandwidths_[best])
        self.statistic_ = float(outcome.values[0, best])
        self.null_distribution_: Array = outcome.values[1:, best]
        self.results_ = {
            "bandwidth": self.bandwidths_,
            "statistic": outcome.values[0],
            "local_pvalue": local,
            "adjusted_pvalue": adjusted,
        }

    def _score_new(self, chunk: Chunk) -> float:
        with workers(self.n_jobs, self.verbose):
            sketch = self._sketch.with_basis().emptied().extended(chunk.sides)
            return permute(sketch.settled().bound(), self.n_resamples or 999, self._seed).score()

    def _details(self) -> list[str]:
        method = self._method + f", in units of {self.unit_size_:,} rows" * (self.unit_size_ > 1)
        return [
            f"statistic = {self.statistic_:.6g} at bandwidth {self.bandwidth_:.3g}, the most "
            f"significant of {len(self.bandwidths_)}",
            *describe_pvalue(self._pvalue, method, self.local_pvalue_, self.n_trials_),
            f"This is look {self.n_looks_}. To look again and again, use SequentialTest.",
        ]


class _Given(BaseTwoSampleTest):
    """A statistic that is already bound, in the form that a calibration takes."""

    def __init__(self, statistic: Statistic) -> None:
        super().__init__()
        self.statistic = statistic

    def _bind(self, state: None, rows: Rows) -> Statistic:
        return self.statistic
