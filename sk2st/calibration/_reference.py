"""A fixed reference, and the data sets that are tested against it."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._types import Array
from ..samples import Rows, Sample
from ..samples._read import MIN_ROWS, read_sample
from ..samples._read_design import take_named
from ..samples._tables import as_columns, as_table, take_rows
from ._cells import surviving_shares
from ._weighted import require_unweighted_data


class DataSet(NamedTuple):
    """Y or a toy, with what the reference weighs beside it."""

    rows: Rows
    #: The weights of the reference's rows, none negative. None if they are equal.
    weights: Array | None = None
    #: A toy's number, from which it draws its own estimates of any nuisances. Y's is 0.
    number: int = 0
    #: Where its first rows stand in the reference, if they were held out of it.
    positions: Array | None = None

    def beside(self, reference: Rows, seed: int) -> Sample:
        """Return the shuffled sample of both, on the reference's device."""
        weights = self.weights
        if self.positions is not None and weights is not None:
            reference, weights = reference.take(np.flatnonzero(weights)), weights[weights > 0]
        given = None if weights is None else (weights, None)
        Y = self.rows.table
        sample = read_sample(reference.table, Y=Y, seed=seed, sample_weight=given, min_rows=1)
        return replace(sample, rows=replace(sample.rows, device=reference.device))


class Reference(NamedTuple):
    """X in input order, with its negative weights cancelled among similar rows."""

    rows: Rows
    weights: Array | None
    #: How much of each weight's magnitude is left.
    shares: Array

    @classmethod
    def of(cls, sample: Sample) -> Self:
        """Take it from a sample, in a way that does not depend on Y."""
        require_unweighted_data(sample, "toys")
        index = sample.series()[0]
        rows = sample.rows.take(index)
        if sample.weights is None:
            return cls(rows, None, np.ones(len(rows)))
        shares = surviving_shares(rows, sample.weights[index], sample.labels[index])
        return cls(rows, abs(sample.weights[index]) * shares, shares)

    @property
    def masses(self) -> Array:
        """Each row's share of the weight."""
        weights = np.ones(len(self.rows)) if self.weights is None else self.weights
        return weights / weights.sum()

    @property
    def effective_size(self) -> float:
        """The number of unweighted rows that would be as precise."""
        return 1 / np.square(self.masses / np.where(self.shares > 0, self.shares, 1)).sum()

    def data_set(self, rows: Rows, number: int = 0) -> DataSet:
        """Return rows that are tested against the whole reference."""
        return DataSet(rows, self.weights, number)


def read_reference(X: Any, sample_weight: Any, seed: int) -> Sample:
    """Read X and its weights before there is any data. Its first rows stand in for Y."""
    if isinstance(sample_weight, tuple) and len(sample_weight) == 2 and sample_weight[1] is None:
        sample_weight = sample_weight[0]
    (table,), given = take_named([as_columns(as_table(X, "X"))], {"sample_weight": sample_weight})
    Y = take_rows(table, np.arange(min(MIN_ROWS, table.shape[0])))
    weights = None if sample_weight is None else (given["sample_weight"], None)
    X = table if isinstance(sample_weight, str) else X
    return read_sample(X, Y=Y, seed=seed, sample_weight=weights)
