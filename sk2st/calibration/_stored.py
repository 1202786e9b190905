"""A null distribution that is simulated once and reused for new data."""

import os
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_scalar

from .._random import stream
from ..samples import Rows, Sample
from ..samples._read import MIN_ROWS
from ..samples._tables import as_columns, as_table, take_rows
from ._base import Calibration, Procedure
from ._coins import Rate
from ._fingerprints import describe_test, digest_table
from ._null_file import Record, read, write
from ._outcome import Outcome
from ._tail import check_tail, conclude
from ._toys import Judge, Source, pooled, separate, toy_size

# How far a rebuilt statistic may drift, in null standard deviations: room for another
# machine's rounding, and too little to move a p-value visibly.
_DRIFT = 0.02
_AGAIN = "or compute a new null with StoredNull.from_toys."


class StoredNull(Calibration):
    """Toys that are computed once, and then calibrate any number of data sets.

    Make one with `from_toys` or `load`, and pass it as ``calibration`` to the same test. It
    refuses another reference, another size of Y, other parameters, and a test that no longer
    gives the values that it gave. ``n_resamples`` and ``random_state`` then have no effect.

    Parameters
    ----------
    records : sequence
        The toys' values and what they were computed for, as made by `from_toys`.
    tail : "chi2" or None, default=None
        As in `Toys`.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.stats import expon
    >>> from sk2st import NPLMTest, StoredNull
    >>> rng = np.random.default_rng(0)
    >>> X = rng.exponential(size=2000)
    >>> test = NPLMTest(n_expected=100, n_resamples=199, random_state=0)
    >>> null = StoredNull.from_toys(test, X, expon())
    >>> test.set_params(calibration=null).fit(X, rng.exponential(size=180)).pvalue_
    0.005
    """

    draws_rows = True

    def __init__(self, records: Sequence[Record], tail: str | None = None) -> None:
        self.records = records
        self.tail = tail

    @classmethod
    def from_toys(
        cls, test: Any, X: Any, sampler: Any, *, n_rows: int | None = None, tail: str | None = None
    ) -> Self:
        """Simulate a test's null distribution before any data is seen.

        Parameters
        ----------
        test : test, pipeline or MultiTestAggregator
            What to calibrate; it is not changed. Its ``n_resamples``, ``random_state`` and
            ``n_jobs`` apply.
        X : array-like, sparse matrix or data frame
            The reference.
        sampler : callable or scipy distribution
            As in `Toys`.
        n_rows : int, optional
            The size of the data sets to come. Not needed by a test with ``n_expected``.
        tail : "chi2" or None, default=None
            As in `Toys`.

        Returns
        -------
        StoredNull
            The calibration.
        """
        if n_rows is not None:
            n_rows = int(check_scalar(n_rows, "n_rows", Integral, min_val=MIN_ROWS))
        recorder, last = _Recorder(sampler, n_rows, tail), (test := clone(test))
        while hasattr(last, "steps"):
            last = last.steps[-1][1]
        if not hasattr(last, "calibration"):
            raise TypeError(f"Expected a test, or a pipeline that ends in one; got {test!r}.")
        check_scalar(last.n_resamples, "n_resamples", Integral, min_val=1)
        last.calibration = recorder
        table = as_columns(as_table(X, "X"))
        # The recorder ignores Y, so any rows will do.
        test.fit(X, Y=take_rows(table, np.arange(min(MIN_ROWS, table.shape[0]))))
        return cls(recorder.records, tail)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the null as plain arrays. The file holds no rows of the reference.

        Parameters
        ----------
        path : str or path
            The file, which by convention ends in ".npz".
        """
        write(path, self.records, self.tail)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a null that this or an earlier release saved. Nothing is unpickled.

        Parameters
        ----------
        path : str or path
            The file.

        Returns
        -------
        StoredNull
            The calibration.
        """
        return cls(*read(path))

    def run(self, test: Procedure, sample: Sample, n_resamples: int, seed: int) -> Outcome:
        """Rebuild the test as it was for the toys, and rank Y among them."""
        reference, data = separate(sample)
        record = self._record_of(test)
        check_tail(self.tail, len(record.values))
        _check_samples(record, _as_given(sample), len(data))
        judge = Judge(test, reference, reference.take(record.pilot), record.seed)
        bound, observed = judge.observe(sample)
        probed = judge([reference.take(record.probe)])[0]
        slack = _DRIFT * record.values.std(axis=0) + 1e-9 * abs(record.probe_values)
        if probed.shape != slack.shape or (abs(probed - record.probe_values) > slack).any():
            raise ValueError(
                "The test no longer gives the values that it gave when the null was stored: a "
                "function or a frozen step in it has changed, a step has no random_state, or "
                f"a library computes it differently. Restore the test, {_AGAIN}"
            )
        values = np.vstack([observed, record.values])
        return conclude(bound, values, f"{len(record.values)} stored toys", self.tail)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"StoredNull(<{len(self.records[0].values)} toys>, tail={self.tail!r})"

    def __sklearn_clone__(self) -> Self:
        return type(self)(self.records, self.tail)

    def _record_of(self, test: Procedure) -> Record:
        own = describe_test(test)
        record = min(self.records, key=lambda record: len(own.items() ^ record.test.items()))
        differing = sorted({key for key, _ in own.items() ^ record.test.items()})
        if differing:
            key = differing[0]
            raise ValueError(
                f"The null was stored for other parameters: {key} was "
                f"{record.test.get(key, 'the default')}, and is {own.get(key, 'the default')}. "
                f"Use the same parameters, {_AGAIN}"
            )
        return record


class _Recorder(Calibration):
    """Runs toys and keeps their values, once for each group of a scan that shares them."""

    draws_rows = True

    def __init__(self, sampler: Any, n_rows: int | None, tail: str | None) -> None:
        self.sampler, self.n_rows, self.tail = sampler, n_rows, tail
        self.records: list[Record] = []

    def run(self, test: Procedure, sample: Sample, n_resamples: int, seed: int) -> Outcome:
        check_tail(self.tail, n_resamples)
        reference, size = separate(sample)[0], toy_size(test, self.n_rows or 0)
        if not size:
            raise ValueError(
                "The null depends on the size of the data. Pass n_rows, or use a test with "
                "n_expected."
            )
        n_rows = None if isinstance(size, Rate) else size
        source = Source(self.sampler, reference, size, seed)
        # Rows of the reference, unlike a toy's, can be found again from their numbers alone.
        shape = 2, max(round(source.mean_size), MIN_ROWS)
        pilot, probe = stream(seed, "pilot").integers(len(reference), size=shape)
        judge = Judge(test, reference, reference.take(pilot), seed)
        stand_in = pooled(reference, reference.take(probe), seed)
        bound, probed = judge.observe(stand_in)
        record = Record(
            describe_test(test),
            [len(reference), reference.n_features],
            digest_table(_as_given(sample).table),
            n_rows,
            seed,
            judge.null(source, n_resamples),
            pilot,
            probe,
            probed[0],
        )
        self.records.append(record)
        return conclude(bound, np.vstack([probed, record.values]), "toys", None)

    def __sklearn_clone__(self) -> Self:
        return self


def _as_given(sample: Sample) -> Rows:
    """Return the reference as it was before any of its values was made to agree with Y's."""
    given = sample.reading.reference
    return separate(sample)[0] if given is None else Rows(given)


def _check_samples(record: Record, reference: Rows, n_rows: int) -> None:
    shape = [len(reference), reference.n_features]
    if shape != record.reference_shape:
        raise ValueError(
            f"The null was stored for a reference of shape {tuple(record.reference_shape)}, but "
            f"X has shape {tuple(shape)}. Pass the same reference, {_AGAIN}"
        )
    if digest_table(reference.table) != record.reference_digest:
        raise ValueError(
            "X is not the reference that the null was stored for. Pass the same rows in the "
            f"same order, {_AGAIN}"
        )
    if record.n_rows not in (None, n_rows):
        raise ValueError(
            f"The null was stored for data of {record.n_rows:,} rows, but Y has {n_rows:,}. "
            f"Pass that many rows, {_AGAIN}"
        )
