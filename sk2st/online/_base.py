"""The life cycle of a test that takes its rows chunk by chunk."""

from dataclasses import replace
from typing import Any, Self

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


class BaseOnlineTest(BaseTwoSampleEstimator):
    """A test with ``partial_fit``. A chunk that is refused leaves the stream as it was."""

    random_state: RandomStateLike
    _vectors: Vectors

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
            that are recognised as passed before, such as a fixed reference, count once. A vector
            is one column; pass a single row as ``[row]``.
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
        if is_first := not self.__sklearn_is_fitted__():
            forget(self)
            chunk, callers, vectors = read_chunk(X, y, Y, classes), Callers(), Vectors()
        else:
            chunk = self._conform_chunk(read_chunk(X, y, Y, self.classes_))
            callers, vectors = self._callers, self._vectors
        vectors = vectors.checked([X, y, Y], chunk, is_first)
        self._take(chunk, callers, whole=False)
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

    def _start(self) -> None:
        """Check the parameters, and set up an empty stream."""
        raise NotImplementedError

    def _absorb(self, chunk: Chunk, whole: bool) -> None:
        """Add a chunk; ``whole`` if no other is expected."""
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
            self._seed, self._seen = draw_seed(self.random_state), Seen()
            self._callers = Callers(n_trials=callers.n_trials, doubt=callers.objection())
            self._start()
            self._precedent, self._vectors = chunk.head(), Vectors()
        fresh, seen = self._seen.sift(chunk.rounded_like(self._precedent))
        self._absorb(fresh, whole)
        if first:
            self._note_input(chunk.rows, chunk.classes)
            self._names, self.n_x_, self.n_y_ = name_samples(chunk.classes), 0, 0
        self._seen = seen
        self.n_x_ += len(fresh.sides[0])
        self.n_y_ += len(fresh.sides[1])
        if first or any(map(len, fresh.sides)):
            self._report()
        return self

    def _read_whole(self, X: Any, y: Any, Y: Any, design: dict[str, Any]) -> tuple[Chunk, Callers]:
        self._refuse(design)
        return read_guarded(self, read_whole, X, y, Y)

    def _conform_chunk(self, chunk: Chunk) -> Chunk:
        return chunk.conform(self._columns, self.n_features_in_, type(self).__name__)

    def _refuse(self, design: dict[str, Any]) -> None:
        if unknown := design.keys() - (FEATURES - {"n_expected"}):
            raise TypeError(f"{type(self).__name__} got an unexpected argument {unknown.pop()!r}.")
        check_support(type(self).__name__, [k for k, v in design.items() if v is not None], ())
