"""The state of a watched stream. An update builds a new one, so a failed update changes nothing."""

from bisect import bisect_left
from collections.abc import Hashable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from .._compiled import compiled
from .._types import Array, Table
from ..samples._tables import take_rows
from ._bets import Ledger
from ._features import NO_COLUMN


def room(table: Table) -> int:
    """Return how many rows to keep for a report, of the reference and of the stream."""
    return min(max(2**22 // table.shape[1], 5000), 50_000)


class Record(NamedTuple):
    """One update in the history."""

    update: int
    period: Hashable
    #: The evidence of each column, and last the greatest of any bet.
    evidence: Array


class Batch(NamedTuple):
    """Some rows of one update."""

    update: int
    table: Table
    #: How many rows were kept of the earlier updates.
    n_before: int


class Alarm(NamedTuple):
    """When it was raised, the update at which the change began, and the evidence behind it."""

    update: int
    start: int
    evidence: Array

    def widened(self, evidence: Array, threshold: float) -> "Alarm":
        """Return the alarm with the columns that have reached the threshold since."""
        crossed = np.where(evidence >= threshold, evidence, 0)
        return self._replace(evidence=np.maximum(self.evidence, crossed))

    def columns(self, threshold: float) -> list[int]:
        """Return the columns within a factor of four of the threshold or the strongest."""
        own = self.evidence[:-1]
        order = np.argsort(-own, kind="stable")
        return order[own[order] >= min(own.max(), threshold) / 4].tolist()


class Watch(NamedTuple):
    """All that updates change."""

    ledger: Ledger
    #: Sums over the rows of units that are not yet complete.
    pending: Array
    n_updates: int = 0
    history: tuple[Record, ...] = ()
    alarm: Alarm | None = None
    batches: tuple[Batch, ...] = ()

    def restarted(self, first: "Watch") -> "Watch":
        """Return the first state again, with the history so far."""
        return Watch(first.ledger.at(self.n_updates), first.pending, self.n_updates, self.history)

    def recording(self, period: Hashable, evidence: Array, size: int) -> tuple[Record, ...]:
        """Return the history with the next update added, less the oldest if it is full."""
        kept = self.history[max(len(self.history) + 1 - size, 0) :]
        # Unpacking would copy the tuple once more.
        return kept + (Record(self.n_updates + 1, period, evidence),)  # noqa: RUF005

    def keeping(self, table: Table, order: Array, history_size: int) -> tuple[Batch, ...]:
        """Return the batches with a copy of the next one's first rows, less the oldest if full."""
        most = room(table)
        table = take_rows(table, order[: most // 10])
        last = self.batches[-1] if self.batches else None
        n_before = last.n_before + last.table.shape[0] if last else 0
        oldest = n_before + table.shape[0] - most
        first = bisect_left(self.batches, oldest, key=attrgetter("n_before"))
        first = max(first, len(self.batches) + 1 - history_size)
        return self.batches[first:] + (Batch(self.n_updates + 1, table, n_before),)  # noqa: RUF005


@compiled()
def by_column(evidence: Array, columns: Array, n_columns: int) -> Array:
    """Return the greatest evidence of each column's features, and last that of all.

    A change in one column moves its pairs too, so a pair counts only if it beats both its columns.
    """
    own = np.zeros(n_columns + 1)
    for f, value in enumerate(evidence):
        if columns[1, f] == NO_COLUMN:
            own[columns[0, f]] = max(own[columns[0, f]], value)
    both = own.copy()
    for f, value in enumerate(evidence):
        first, second = columns[0, f], columns[1, f]
        if second != NO_COLUMN and value > max(own[first], own[second]):
            both[first], both[second] = max(both[first], value), max(both[second], value)
    both[-1] = evidence.max()
    return both
