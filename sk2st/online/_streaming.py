"""An MMD test in one pass and bounded memory."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from .._memory import check_memory
from .._parallel import workers
from .._parameters import check_option, check_positive
from .._types import Array, RandomStateLike
from ..base._life_cycle import Settings
from ..calibration import Result
from ..calibration._combine import merge_ties, standardize
from ..calibration._permutation import permute
from ._base import BaseOnlineTest, Stream
from ._basis import Basis
from ._chunks import Chunk
from ._looks import SPENT, is_only_asked_for, look_factor
from ._sketch import Sketch

# What is computed on reading, and forgotten when rows are added.
_RESULTS = {
    "statistic_", "pvalue_", "log_pvalue_", "zscore_", "pvalue_interval_", "min_pvalue_",
    "local_pvalue_", "n_trials_", "null_distribution_", "results_", "bandwidth_", "result_",
}  # fmt: skip


@dataclass(eq=False, repr=False)
class StreamingMMDTest(BaseOnlineTest):
    """A Gaussian-kernel MMD test at several bandwidths, for more rows than fit in memory.

    Each row's Nyström features [1]_ are added to one of a few hundred random units of its sample.
    Units of equal size are then permuted, which is exact, and costs nothing per row. It sees what
    `MMDTest` sees, and misses structure finer than its landmarks can resolve.

    Time is linear in the rows and memory is constant, apart from a few megabytes for each
    doubling of one sample's lead beyond 16 to 1.

    It is made for one look, at the end. After `partial_fit` the first look spends four fifths of
    the level, and all later ones share the rest. To monitor a stream, use `SequentialTest`.

    Parameters
    ----------
    bandwidth : "auto", "median", float or list of float, default="auto"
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
    stream_ : object
        All that is held of them, which `merge` reads. Its contents are not public.
    unit_size_ : int
        The rows in each unit that is permuted.
    n_looks_ : int
        The number of different lengths of the stream at which results were read.

    See Also
    --------
    MMDTest : For rows that fit in memory, with other kernels, groups and weights.
    SequentialTest : For a look after every batch.

    References
    ----------
    .. [1] Chatalic, Letizia, Schreuder and Rosasco (2025). A scalable Nyström-based kernel
       two-sample test with permutations. arXiv:2502.13570.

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

    bandwidth: str | float | Sequence[float] = "auto"
    _: KW_ONLY
    n_components: int = 128
    calibration: str = "permutation"
    n_resamples: int = 999
    random_state: RandomStateLike = None
    n_jobs: int | None = None
    verbose: int = 0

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
        empty = Stream(self._sketch.emptied(), self.stream_.columns)
        if self._sketch.basis is None:
            self.stream_ = replace(self.stream_, summary=empty.summary, n_x=0, n_y=0)
            self._report()
        spawned = copy(self)
        spawned.stream_, spawned.n_looks_ = empty, 0
        # Merging nothing replaces the results that came with the copy.
        return spawned.merge()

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
        own = self.stream_
        for other in others:
            check_is_fitted(other)
            new = other.stream_
            if own.sources & new.sources or set(own.seen.chunks) & set(new.seen.chunks):
                raise ValueError(
                    "These tests hold some of the same rows, and counting them twice would give "
                    "a wrong p-value. Give each row to one test, make the tests by spawn() rather "
                    "than by copying, and merge each once."
                )
            is_alike = own.columns == new.columns and self.n_features_in_ == other.n_features_in_
            if not (is_alike and np.array_equal(self.classes_, other.classes_)):
                raise ValueError("These tests differ in columns or labels. Make them by spawn().")
            with workers(self.n_jobs, self.verbose):
                own = replace(
                    own,
                    summary=own.summary.merged(new.summary),
                    n_x=own.n_x + new.n_x,
                    n_y=own.n_y + new.n_y,
                    seen=replace(own.seen, chunks=new.seen.chunks + own.seen.chunks),
                    sources=own.sources | new.sources,
                    is_whole=False,
                )
        self.stream_ = own
        self._report()
        return self

    def _start(self, chunk: Chunk) -> Sketch:
        check_option(self.calibration, "calibration", ["permutation", "splitting"])
        check_scalar(self.n_resamples, "n_resamples", Integral, min_val=0)
        count = check_scalar(self.n_components, "n_components", Integral, min_val=1)
        bandwidths = None
        if not (isinstance(self.bandwidth, str) and self.bandwidth == "auto"):
            listed = np.array(self.bandwidth, object).ravel().tolist() or [self.bandwidth]
            accepted = '"median", a list of them or "auto"'
            bandwidths = [
                b if b == "median" else check_positive(b, "bandwidth", accepted) for b in listed
            ]
        # Each feature has a row of its kernel's matrices, and a sum in each of many units.
        check_memory(
            8 * count * len(bandwidths or Basis.MEDIAN_MULTIPLES) * (5 * count + 2**14),
            "StreamingMMDTest's features",
            "Lower n_components, or pass fewer values of bandwidth.",
        )
        self.n_looks_ = 0
        return Sketch(partial(Basis, bandwidths=bandwidths, count=count), count, self._seed)

    def _absorb(self, summary: Sketch, chunk: Chunk, whole: bool) -> Sketch:
        with workers(self.n_jobs, self.verbose):
            return summary.extended(chunk.sides)

    @property
    def _sketch(self) -> Sketch:
        return self.stream_.summary

    @property
    def bandwidths_(self) -> Array:
        """The values of σ."""
        return cast(Basis, self._sketch.settled.basis).bandwidths

    @property
    def landmarks_(self) -> Array:
        """The landmarks."""
        return cast(Basis, self._sketch.settled.basis).landmarks

    @property
    def unit_size_(self) -> int:
        """The rows in each unit that is permuted."""
        return self._sketch.settled.unit_size

    def _report(self) -> None:
        self._publish(Result.deferred(None, self._look))

    def _look(self) -> None:
        callers, result = self._callers, Result.uncalibrated(None, np.full((1, 1), np.nan))
        factor = 1 if self.stream_.is_whole else look_factor(self.n_looks_ + 1)
        settings, withheld = Settings.of(self, self._seed).planned(
            replace(callers, doubt=callers.doubt or (SPENT if self.stream_.is_spent else None))
        )
        if self.n_x_ and self.n_y_:
            # More draws keep the floor where it was.
            count = math.ceil((settings.n_resamples + 1) * min(factor, 10)) - 1
            with workers(self.n_jobs, self.verbose):
                test = self._sketch.settled.prepared()
                result = settings.calibration.calibrate(test, count, self._seed)
        else:
            withheld = "Both samples need rows first; pass the other one to partial_fit."
        if result.pvalue and self.unit_size_ > 1:
            result = replace(result, draws=f"{result.draws}, in units of {self.unit_size_:,} rows")
        paid = replace(result, n_trials=callers.n_trials * factor, withheld=withheld)
        self._publish(self._titled(paid))

    def _describe(self, result: Result) -> None:
        if result.pvalue is None:
            return
        self.n_looks_ += 1
        self.stream_ = replace(self.stream_, is_spent=self.stream_.is_whole)
        local, adjusted = result.column_pvalues()
        # On one-hot rows all bandwidths are equally good, and rounding must not choose one.
        merged, _ = merge_ties(result.values, result.values, result.test.statistic.tolerance)
        best = np.lexsort((-standardize(merged, merged)[0].round(6), local))[0]
        self.bandwidth_ = float(self.bandwidths_[best])
        self.statistic_ = float(result.values[0, best])
        self.null_distribution_ = result.values[1:, best]
        self.result_ = replace(self.result_, statistics=result.values[:, best])
        self.results_ = {
            "bandwidth": self.bandwidths_,
            "statistic": result.values[0],
            "local_pvalue": local,
            "adjusted_pvalue": adjusted,
        }

    def _score_new(self, chunk: Chunk) -> float:
        with workers(self.n_jobs, self.verbose):
            sketch = self._sketch.emptied().extended(chunk.sides)
            return permute(sketch.settled.prepared(), self.n_resamples or 999, self._seed).score()

    def _details(self) -> list[str]:
        return [
            f"The statistic is at bandwidth {self.bandwidth_:.3g}, the most significant of "
            f"{len(self.bandwidths_)}.",
            f"This is look {self.n_looks_}. To look again and again, use SequentialTest.",
        ]

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in _RESULTS:
                return object.__getattribute__(self, name)
            # Asking whether there is a result shows nothing, and so costs nothing.
            if self._pending and self.n_x_ and self.n_y_ and is_only_asked_for(name):
                return math.nan
            return super().__getattr__(name)
