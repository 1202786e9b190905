"""A null distribution that is simulated once and reused for new data."""

import os
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_scalar

from .._estimators import last_step
from .._parallel import workers
from .._random import draw_seed, stream
from ..samples import Rows, Sample
from ..samples._read import MIN_ROWS
from ._base import Calibration, Procedure
from ._fingerprints import describe_test, digest_table
from ._null_file import Record, read, write
from ._reference import Reference, read_reference
from ._result import Result
from ._sources import Size, source_of
from ._tail import check_tail, conclude
from ._toys import ToyEvaluator, Toys, describe_toys, has_wider_tail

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

    See Also
    --------
    Toys : For a single data set.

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

    supports = Toys.supports
    draws_rows = True

    def __init__(self, records: Sequence[Record], tail: str | None = None) -> None:
        self.records = records
        self.tail = tail

    @classmethod
    def from_toys(
        cls,
        test: Any,
        X: Any,
        sampler: Any = None,
        *,
        sample_weight: Any = None,
        n_rows: int | None = None,
        tail: str | None = None,
    ) -> Self:
        """Simulate a test's null distribution before any data is seen.

        Parameters
        ----------
        test : test, pipeline or MultiTestAggregator
            What to calibrate; it is not changed. Its ``n_resamples``, ``random_state`` and
            ``n_jobs`` apply.
        X : array-like, sparse matrix or data frame
            The reference.
        sampler : callable or scipy distribution, optional
            As in `Toys`. Without one, toys are held out of X.
        sample_weight : array-like, optional
            X's event weights. Later fits must be given the same.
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
        last = last_step(test := clone(test))
        if not (hasattr(test, "procedure") and hasattr(last, "procedure")):
            raise TypeError(f"Expected a test, or sk2st's pipeline that ends in one; got {test!r}.")
        count = check_scalar(last.n_resamples, "n_resamples", Integral, min_val=1)
        last.calibration, seed = Toys(sampler), draw_seed(last.random_state)
        sample = read_reference(X, sample_weight, seed)
        records = []
        with workers(last.n_jobs, last.verbose):
            for procedure, n_toys in test.procedure().apart(count):
                check_tail(tail, n_toys)
                size = Size(n_rows or 0, procedure.n_expected)
                records.append(_record(procedure, sample, sampler, size, n_toys, seed))
        return cls(records, tail)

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

    def run(self, procedure: Procedure, sample: Sample, n_resamples: int, seed: int) -> Result:
        """Rebuild the test as it was for the toys, and rank Y among them."""
        record = self._record_of(procedure)
        check_tail(self.tail, len(record.values))
        reference = Reference.of(sample)
        _check_samples(record, sample)
        pilot = reference.rows.take(record.pilot)
        evaluator = ToyEvaluator(procedure, reference, pilot, record.seed)
        test, observed = evaluator.observe(sample)
        probed = evaluator([reference.data_set(reference.rows.take(record.probe))])[0]
        slack = _DRIFT * record.values.std(axis=0) + 1e-9 * abs(record.probe_values)
        if probed.shape != slack.shape or (abs(probed - record.probe_values) > slack).any():
            raise ValueError(
                "The test no longer gives the values that it gave when the null was stored: a "
                "function or a frozen step in it has changed, a step has no random_state, or "
                f"this release or a library computes it differently. Restore the test, {_AGAIN}"
            )
        values = np.vstack([observed, record.values])
        draws = describe_toys(len(record.values), record.is_held_out, "stored ")
        return conclude(test, values, draws, self.tail, record.has_wider_tail)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"StoredNull(<{len(self.records[0].values)} toys>, tail={self.tail!r})"

    def __sklearn_clone__(self) -> Self:
        return type(self)(self.records, self.tail)

    def _record_of(self, procedure: Procedure) -> Record:
        own = describe_test(procedure.estimator)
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


def _record(
    procedure: Procedure, sample: Sample, sampler: Any, size: Size, n_toys: int, seed: int
) -> Record:
    """Run the toys of one test, or of the members of a scan that share them."""
    if not size.mean:
        raise ValueError(
            "The null depends on the size of the data. Pass n_rows, or use a test with n_expected."
        )
    reference = Reference.of(sample)
    source, rng = source_of(sampler, reference, size, seed), stream(seed, "pilot")
    # Rows of the reference, unlike a toy's, can be found again from their numbers alone.
    shape = 2, max(round(size.mean), MIN_ROWS)
    chances = None if reference.weights is None else reference.masses
    pilot, probe = rng.choice(sample.n_x, shape, p=chances)
    evaluator = ToyEvaluator(procedure, reference, reference.rows.take(pilot), seed)
    _, probed = evaluator.observe(evaluator.beside(reference.rows.take(probe)))
    return Record(
        describe_test(procedure.estimator),
        [sample.n_x, sample.rows.n_features],
        digest_table(_as_given(sample).table),
        None if size.n_expected else size.n_rows,
        seed,
        evaluator.null(source, n_toys),
        pilot,
        probe,
        probed[0],
        _digest_weights(sample),
        sampler is None,
        has_wider_tail(procedure, reference, sampler),
    )


def _as_given(sample: Sample) -> Rows:
    """Return the reference as it was before any of its values was made to agree with Y's."""
    given = sample.reading.reference
    return sample.rows.take(sample.series()[0]) if given is None else Rows(given)


def _digest_weights(sample: Sample) -> str | None:
    if sample.weights is None:
        return None
    return digest_table(sample.weights[sample.series()[0], None])


def _check_samples(record: Record, sample: Sample) -> None:
    reference, n_rows = _as_given(sample), sample.n_y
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
    if _digest_weights(sample) != record.weights_digest:
        raise ValueError(
            "X's weights are not those that the null was stored for. Pass the same "
            f"sample_weight, {_AGAIN}"
        )
    if record.n_rows not in (None, n_rows):
        raise ValueError(
            f"The null was stored for data of {record.n_rows:,} rows, but Y has {n_rows:,}. "
            f"Pass that many rows, {_AGAIN}"
        )
