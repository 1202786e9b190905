"""Fits in which only the labels change. Every use of the engine's private names is here.

A fit shuffles its rows, and may hold some out, at random but in a way that depends on the labels.
Under the null, the labels of the tested rows are uniform *given* that order and that split. So an
exact statement conditions on both, which is what these context managers do.
"""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from sk2st import Sample, pipeline
from sk2st.base import _test
from sk2st.calibration._result import Result
from sk2st.samples._read import read_sample


@contextmanager
def rows_in_input_order():
    """Make the shuffle leave every row where it was given."""

    def unshuffled(*args, **kwargs):
        sample = read_sample(*args, **kwargs)
        return sample.take(np.argsort(sample.order))

    with (
        patch.object(_test, "read_sample", unshuffled),
        patch.object(pipeline, "read_sample", unshuffled),
    ):
        yield


@contextmanager
def split_at(*cuts):
    """Make a split train on the rows before the last cut that they reach, and test the others."""

    def split(sample, test_size, rng):
        trains = sample.order < max(cut for cut in cuts if cut <= sample.order.max())
        return sample.take(np.flatnonzero(trains)), sample.take(np.flatnonzero(~trains))

    with patch.object(Sample, "split", split):
        yield


def shuffle(y, seed):
    """Return the order in which a fit puts rows with labels ``y``."""
    return read_sample(np.zeros((len(y), 1)), y, seed=seed).order


def bound_values(estimator, Z, y, labellings, **design):
    """Fit to labels ``y``, and return the values of the calibrated statistic on other labellings.

    ``labellings`` has a row for each labelling and a column for each row of Z.
    """
    with patch.object(Result, "ranked", wraps=Result.ranked) as ranked:
        estimator.fit(Z, y, **design)
    bound = ranked.call_args_list[0].args[0]
    return bound.of_labels(np.ascontiguousarray(labellings.T[bound.sample.order], np.uint8))


def without_tie_tolerance(cls):
    """Return a faulty copy of a test's class, whose statistic declares no rounding error."""

    class Intolerant(cls):
        def _bind(self, state, rows):
            statistic = super()._bind(state, rows)
            statistic.tolerance = 0.0
            return statistic

    return Intolerant
