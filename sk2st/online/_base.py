"""The life cycle of a test that takes its rows chunk by chunk."""

from dataclasses import dataclass, field, replace
from typing import Any, Self
from uuid import uuid4

from sklearn.utils.validation import check_is_fitted

from .._random import draw_seed
from .._types import RandomStateLike
from ..base._estimator import BaseTwoSampleEstimator, read_guarded
from ..base._results import forget
from ..base._summary import describe_sizes
from ..calibration import Result
from ..design._support import FEATURES, check_support
from ..samples._callers import Callers
from ..samples._sample import name_samples
from ._chunks import Chunk, read_chunk, read_whole
from ._repeats import Seen
from ._vectors import Vectors


@dataclass(frozen=True, eq=False)
class Stream:
    """All that a test holds of the rows that it has taken."""

    #: What the test makes of them.
    summary: Any
    columns: list[Any] | None
    n_x: int = 0
    n_y: int = 0
    seen: Seen = field(default_factory=Seen)
    #: A mark of each stream whose rows are held, so that no merge counts one twice.
    sources: frozenset[str] = frozenset()
    #: Whether they came from ``fit``, so that no more are expected.
    is_whole: bool = False
    #: Whether a look at them has spent the whole level.
    is_spent: bool = False


class BaseOnlineTest(BaseTwoSampleEstimator):
    """A test with ``partial_fit``. A chunk that is refused leaves the stream as it was."""

    random_state: RandomStateLike
    stream_: Stream
    _vectors: Vectors

    @property
    def n_x_(self) -> int:
        """The number of rows taken from X."""
        return self.stream_.n_x

    @property
    def n_y_(self) -> int:
        """The number of rows taken from Y."""
        return self.stream_.n_y

    def fit(self, X: Any, y: Any = None, *, Y: Any = None, **design: Any) -> Self:
        """Start a new stream with two whole samples.

        Parameters
        ----------
        X, y, Y : array-like
            Two samples, or pooled rows and labels, as in `BaseTwoSampleTest.fit`. Dask and
            memory-mapped arrays are accepted too.
        **design : None
            ``sample_weight``, ``groups`` and ``strata`` are not supported, and raise.

        Returns
        -------
        self : object
            The fitted test.
        """
        forget(self)
        chunk, callers = self._read_whole(X, y, Y, design)
        return self._take(chunk, callers, whole=True)

    def partial_fit(
        self, X: Any = None, y: Any = None, *, Y: Any = None, classes: Any = None, **design: Any
    ) -> Self:
        """Add a chunk of any size, of both samples or of one.

        Parameters
        ----------
        X, y, Y : array-like, optional
            As in `fit`. Write ``partial_fit(X)`` or ``partial_fit(Y=Y)`` for one sample. Rows
            that were passed before, such as a fixed reference, count once, or raise if they
            cannot be picked out. A vector is one column; pass a single row as ``[row]``.
        classes : array-like of two labels, optional
            Needed only if the first chunk's ``y`` has a single label.
        **design : None
            As in `fit`.

        Returns
        -------
        self : object
            The test, with the rows added.
        """
        self._refuse(design)
        if self.__sklearn_is_fitted__():
            chunk = self._typed(read_chunk(X, y, Y, self.classes_))
            vectors = self._vectors.checked([X, y, Y], chunk, self.n_features_in_)
            self._take(self._conform_chunk(chunk), self._callers, whole=False)
        else:
            forget(self)
            chunk = self._typed(read_chunk(X, y, Y, classes))
            vectors = Vectors().checked([X, y, Y], chunk, None)
            self._take(chunk, Callers(), whole=False)
        self._vectors = vectors
        return self

    def score(self, X: Any = None, y: Any = None, *, Y: Any = None, **design: Any) -> float:
        """Return the evidence in null standard deviations, which does not saturate as p does.

        Parameters
        ----------
        X, y, Y, **design : optional
            New samples, as in `fit`, to test with what was learned. Without them, the score is
            that of the stream so far.

        Returns
        -------
        float
            The score; 0 if all rows are equal.
        """
        if X is not None:
            check_is_fitted(self)
            chunk = self._conform_chunk(self._read_whole(X, y, Y, design)[0])
            return self._score_new(chunk.rounded_like(self._precedent))
        self._require("pvalue_")
        return self._score

    def _typed(self, chunk: Chunk) -> Chunk:
        """Return a chunk that reads its cells as this test needs; by default, finite numbers."""
        return chunk

    def _start(self, chunk: Chunk) -> Any:
        """Check the parameters, and return the summary of no rows like the chunk's."""
        raise NotImplementedError

    def _absorb(self, summary: Any, chunk: Chunk, whole: bool) -> Any:
        """Return a summary with a chunk added; ``whole`` if no other is expected."""
        raise NotImplementedError

    def _score_new(self, chunk: Chunk) -> float:
        raise NotImplementedError

    def _report(self) -> None:
        """Publish the result of the rows so far, or put it off."""
        raise NotImplementedError

    def _titled(self, result: Result) -> Result:
        return replace(result, title=describe_sizes(self._names, self.n_x_, self.n_y_))

    def _take(self, chunk: Chunk, callers: Callers, whole: bool) -> Self:
        if first := not self.__sklearn_is_fitted__():
            self._seed = draw_seed(self.random_state)
            self._callers = Callers(n_trials=callers.n_trials, doubt=callers.objection())
            stream = Stream(self._start(chunk), chunk.rows.names)
            self._precedent, self._vectors = chunk.head(), Vectors()
        else:
            stream = self.stream_
        if (chunk.sides[0] and not stream.n_x) or (chunk.sides[1] and not stream.n_y):
            chunk.check_columns(self._precedent, type(self).__name__)
        fresh, seen = chunk.rounded_like(self._precedent), stream.seen
        # Copies made by a resampling step do no harm, since it costs the p-value anyway.
        if not self._callers.doubt:
            fresh, seen = seen.sift(fresh)
        n_x, n_y = map(len, fresh.sides)
        self.stream_ = replace(
            stream,
            summary=self._absorb(stream.summary, fresh, whole),
            n_x=stream.n_x + n_x,
            n_y=stream.n_y + n_y,
            seen=seen,
            sources=stream.sources or frozenset([uuid4().hex]),
            is_whole=whole,
        )
        if first:
            self._note_input(chunk.rows, chunk.classes)
            self._names = name_samples(chunk.classes)
        if n_x or n_y:
            self._report()
        return self

    def _read_whole(self, X: Any, y: Any, Y: Any, design: dict[str, Any]) -> tuple[Chunk, Callers]:
        self._refuse(design)
        chunk, callers = read_guarded(self, read_whole, X, y, Y)
        return self._typed(chunk), callers

    def _conform_chunk(self, chunk: Chunk) -> Chunk:
        return chunk.conform(self._columns, self.n_features_in_, type(self).__name__)

    def _refuse(self, design: dict[str, Any]) -> None:
        if unknown := design.keys() - (FEATURES - {"n_expected"}):
            raise TypeError(f"{type(self).__name__} got an unexpected argument {unknown.pop()!r}.")
        check_support(type(self).__name__, [k for k, v in design.items() if v is not None], ())
