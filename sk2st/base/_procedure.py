"""The procedure of a single test: learn, and bind."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._random import stream
from .._types import Array
from ..calibration import PreparedTest, Procedure, Result, Statistic
from ..calibration._base import Against
from ..calibration._strata import evenly_mixed
from ..samples import Rows, Sample
from ..samples._rows import NotFiniteError


@dataclass(frozen=True, eq=False)
class Single(Procedure):
    """Two functions, and the facts that say how they may be used."""

    estimator: Any
    #: From the rows to learn from and a seed to the state.
    learn: Callable[[Sample, int], Any]
    bind: Callable[[Any, Sample], Statistic]
    on_result: Callable[[Result], None]
    #: The share of rows that is tested, if the others are learned from with their labels.
    test_size: float | None = None
    learns_from_labels: bool = False
    n_expected: float | None = None
    n_nuisances: int = 0
    #: A quicker way than binding to each data set in turn.
    against_reference: Callable[[Any, Rows], Against] | None = None

    @property
    def labellings(self) -> Hashable:
        key = self.test_size, self.n_expected
        return (*key, self.n_nuisances) if self.n_nuisances else key

    def learn_only(self, sample: Sample, seed: int) -> PreparedTest:
        train = sample = replace(sample, n_expected=self.n_expected)
        if self.test_size is not None:
            train, sample = sample.split(self.test_size, stream(seed, "split"))
            train = evenly_mixed(train)
        with naming_bad_cells(train):
            return PreparedTest(_Unbound(), sample, self.learn(train, seed))

    def prepare(self, sample: Sample, seed: int) -> PreparedTest:
        test = self.learn_only(sample, seed)
        with naming_bad_cells(test.sample):
            statistic = self.bind(test.state, test.sample)
        if not isinstance(statistic, Statistic):
            raise TypeError(f"_bind must return a sk2st.Statistic; got {statistic!r}.")
        if self.n_expected is not None:
            statistic = statistic.expecting(self.n_expected / sample.n_x)
        return self.checked(replace(test, statistic=statistic))

    def checked(self, test: PreparedTest) -> PreparedTest:
        """Give a prepared test its name, and refuse a design that it does not support."""
        test = replace(test, name=type(self.estimator).__name__)
        test.require(test.sample.features)
        return test

    def fixed(self, state: Any) -> "Single":
        known = partial(_known, state)
        facts = None, False, self.n_expected, self.n_nuisances, self.against_reference
        return Single(self.estimator, known, self.bind, self.on_result, *facts)

    def adopt(self, result: Result) -> None:
        self.on_result(result)

    def against(self, state: Any, reference: Rows) -> Against:
        return (self.against_reference or super().against)(state, reference)


class _Unbound(Statistic):
    def __call__(self, labels: Array) -> Array:
        raise NotImplementedError


@contextmanager
def naming_bad_cells(sample: Sample) -> Iterator[None]:
    """Say in which sample a NaN is, which its rows do not know."""
    try:
        yield
    except NotFiniteError as error:
        if sample.rows is error.rows:
            raise error.within("XY"[sample.labels[error.row]]) from None
        raise


def learn_blind(
    learn: Callable[[Rows, np.random.Generator], Any], sample: Sample, seed: int
) -> Any:
    """Call a ``_learn``, which must not see the labels."""
    return learn(sample.rows, stream(seed, "learn"))


def learn_labelled(train: Callable[..., Any], sample: Sample, seed: int) -> Any:
    """Call a ``_train``."""
    return train(sample, stream(seed, "learn"))


def bind_blind(bind: Callable[[Any, Rows], Statistic], state: Any, sample: Sample) -> Statistic:
    """Call a ``_bind``, which must not see the labels."""
    return bind(state, sample.rows)


def _known(state: Any, sample: Sample, seed: int) -> Any:
    return state
