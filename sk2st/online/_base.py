"""The life cycle of a test that takes its rows chunk by chunk."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._random import draw_seed
from ..base._estimator import BaseTwoSampleEstimator
from ..samples import Sample
from ..samples._callers import Callers, find_callers
from ..samples._read import MIN_ROWS
from ._chunks import Chunk, read_chunk
from ._repeats import Seen
from ._vectors import Vectors


class BaseOnlineTest(BaseTwoSampleEstimator):
    """A test with ``partial_fit``. A chunk that is refused leaves the stream as it was."""

    _vectors: Vectors

    def fit(self, X: Any, y: Any = None, *, Y: Any = None, **design: Any) -> Self:
        """Start a new stream with two whole samples.

        Parameters
        ----------
        X, y, Y : array-like
            Two samples, or pooled rows and labels, as in `BaseTwoSampleTest.fit`. Dask and
            memory-mapped arrays are accepted too.
        **design : None
            ``sample_weight``, ``groups`` and ``strata`` cannot be honoured, and raise.

        Returns
        -------
        self : object
            The fitted test.
        """
        self._forget()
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
            self._forget()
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
        check_is_fitted(self)
        if X is not None:
            chunk = self._conform_chunk(self._read_whole(X, y, Y, design)[0])
            return self._score_new(chunk.rounded_like(self._precedent))
        _ = self.pvalue_
        return self._score

    def summary(self) -> str:
        """Return the result in words, with how the p-value was obtained.

        Returns
        -------
        str
            A few lines of text.
        """
        check_is_fitted(self)
        reference, data = self._names
        title = (
            f"{type(self).__name__}: {data} ({self.n_y_:,} rows) against the reference "
            f"{reference} ({self.n_x_:,} rows)"
        )
        lines = self._details() if hasattr(self, "pvalue_") else [f"No p-value. {self._withheld}"]
        return "\n".join([title, *lines])

    # What a test writes.

    _score: float

    def _start(self) -> None:
        """Check the parameters, and set up an empty stream."""
        raise NotImplementedError

    def _absorb(self, chunk: Chunk, whole: bool) -> None:
        """Add a chunk; ``whole`` if no other is expected."""
        raise NotImplementedError

    def _score_new(self, chunk: Chunk) -> float:
        raise NotImplementedError

    def _details(self) -> list[str]:
        raise NotImplementedError

    # The life cycle.

    def _take(self, chunk: Chunk, callers: Callers, whole: bool) -> Self:
        if first := not self.__sklearn_is_fitted__():
            if not chunk.rows.n_features:
                raise ValueError(
                    f"Found 0 feature(s) (shape={chunk.rows.table.shape}) while a minimum of 1 "
                    "is required."
                )
            self._seed, self._seen = draw_seed(self.random_state), Seen()
            self._callers = Callers(n_trials=callers.n_trials)
            self._objection = callers.objection()
            self._start()
            self._precedent, self._vectors = chunk.head(), Vectors()
        fresh, seen = self._seen.sift(chunk.rounded_like(self._precedent))
        self._absorb(fresh, whole)
        if first:
            columns = Sample(chunk.rows, np.empty(0), np.empty(0), chunk.classes)
            self._note_input(columns)
            self._names, self.n_x_, self.n_y_ = columns.names, 0, 0
        self._seen = seen
        self.n_x_ += len(fresh.sides[0])
        self.n_y_ += len(fresh.sides[1])
        return self

    def _read_whole(self, X: Any, y: Any, Y: Any, design: dict[str, Any]) -> tuple[Chunk, Callers]:
        self._refuse(design)
        if y is None and Y is None:
            raise ValueError(
                "fit requires y to be passed, but the target y is None. Write fit(X, Y) for two "
                "samples, or partial_fit(X) to give the reference first."
            )
        callers = find_callers(self)
        # Checked first: steps that changed X's columns would otherwise cause a misleading error.
        if Y is not None or len(getattr(y, "shape", ())) == 2:
            callers.check_two_samples()
        chunk = read_chunk(X, y, Y)
        if chunk.classes is None:
            callers.check_two_samples()
        for name, side in zip("XY", chunk.sides, strict=True):
            if len(side) < MIN_ROWS:
                raise ValueError(
                    f"{name} has {len(side)} sample(s), but fit needs at least {MIN_ROWS} rows "
                    "of each. partial_fit takes chunks of any size."
                )
        return chunk, callers

    def _conform_chunk(self, chunk: Chunk) -> Chunk:
        return chunk.conform(self._columns, self.n_features_in_, type(self).__name__)

    def _refuse(self, design: dict[str, Any]) -> None:
        for name, value in design.items():
            if name not in ("sample_weight", "groups", "strata"):
                raise TypeError(f"{type(self).__name__} got an unexpected argument {name!r}.")
            if value is not None:
                raise ValueError(
                    f"{type(self).__name__} cannot honour {name}: it needs independent rows of "
                    "equal weight. Use MMDTest, which is linear in the rows beyond 20,000."
                )
