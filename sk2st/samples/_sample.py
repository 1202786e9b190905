"""The pooled record that every estimator works on."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._types import Array, Table
from ..design import Design
from ._rows import Rows


@dataclass(frozen=True, eq=False)
class Reading:
    """What the reader changed on the way from the user's tables to a `Sample`."""

    #: Sentences on what it did.
    notes: tuple[str, ...] = ()
    #: The input positions of the rows that are left, if blank ones were dropped.
    kept: Array | None = None
    #: X as it was given, if any value was rewritten.
    reference: Table | None = None
    #: What the user calls the two samples.
    names: tuple[str, str] | None = None
    #: The user's id for each code of a group, until the groups have been thinned.
    groups: Array | None = None


@dataclass(frozen=True, eq=False)
class _Pooled:
    """Makes the rows a sample's first field, before those of its design."""

    rows: Rows


@dataclass(frozen=True, eq=False)
class Sample(Design, _Pooled):
    """Two samples as one set of rows in random order, with their `Design`.

    The rows are shuffled once, so that a sort or a neighbour search cannot break ties by
    sample, and so that the first rows are a random subset.

    Attributes
    ----------
    rows : Rows
        The pooled rows.
    labels, weights, groups, strata, copies, n_expected
        As in `Design`.
    order : ndarray of int
        The position of each row in the pooled input.
    classes : ndarray or None
        The user's two labels, or None if two samples were given.
    reading : Reading
        What was done to the input.

    See Also
    --------
    Design : The labels and the null hypothesis, without rows.
    Rows : The rows, without labels.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import Rows, Sample
    >>> sample = Sample(Rows(np.eye(3)), np.uint8([1, 0, 0]), order=np.array([2, 0, 1]))
    >>> sample.n_x, sample.n_y, sample.in_input_order(sample.labels).tolist()
    (2, 1, [0, 0, 1])
    """

    order: Array
    classes: Array | None = None
    reading: Reading = field(default_factory=Reading, kw_only=True)

    @classmethod
    def unlabelled(cls, rows: Rows) -> "Sample":
        """Wrap rows for a procedure that does not look at labels."""
        return cls(rows, np.zeros(len(rows), np.uint8), np.arange(len(rows)))

    @property
    def names(self) -> tuple[str, str]:
        """What summaries call the reference and the data."""
        return self.reading.names or name_samples(self.classes)

    @property
    def positions(self) -> Array:
        """Each row's place among these rows in input order; indexing by it redoes the shuffle."""
        return np.argsort(np.argsort(self.order))

    def take(self, index: Array) -> "Sample":
        """Select rows by position."""
        by_row = "labels", "order", "weights", "groups", "strata", "copies"
        given = {name: getattr(self, name) for name in by_row}
        taken = {name: values[index] for name, values in given.items() if values is not None}
        return replace(self, rows=self.rows.take(index), **taken)

    def with_table(self, table: Table) -> "Sample":
        """Return the same sample in another representation, such as a transformer's output."""
        return replace(self, rows=self.rows.with_table(table))

    def narrowed_to(self, tested: "Sample") -> "Sample":
        """Return a selection from this sample, but with the columns as they are here."""
        if tested.order is self.order:
            return replace(tested, rows=self.rows)
        by_position = np.argsort(self.order)
        index = by_position[np.searchsorted(self.order, tested.order, sorter=by_position)]
        return replace(tested, rows=self.rows.take(index))

    def in_input_order(self, values: Array) -> Array:
        """Undo the shuffle on one value, or one row of values, for each row."""
        return values[np.argsort(self.order)]

    def input_positions(self, rows: Array) -> Array:
        """Return where some rows stood in the pooled input, blank rows included, in order."""
        positions, kept = np.sort(self.order[rows]), self.reading.kept
        return positions if kept is None else kept[positions]

    def as_arguments(self, pooled: bool = False) -> dict[str, Any]:
        """Return the rows in input order as arguments of ``fit``, labelled if they came so."""
        position = np.argsort(self.order)
        labels = self.labels[position].astype(int)
        if self.classes is None and not pooled:
            X, Y = (self.rows.take(position[labels == label]).table for label in (0, 1))
            return {"X": X, "Y": Y}
        y = labels if self.classes is None else self.classes[labels]
        return {"X": self.rows.take(position).table, "y": y}

    def series(self) -> list[Array]:
        """Return the rows of X and those of Y, each in input order."""
        rows = np.argsort(self.order)
        return [rows[self.labels[rows] == label] for label in (0, 1)]

    def split(self, test_size: float, rng: np.random.Generator) -> tuple["Sample", "Sample"]:
        """Split into rows to learn from and rows to test, keeping groups and pairs whole."""
        unit, label, stratum = self.units()
        stratum = np.unique(stratum, return_inverse=True)[1]
        cell = 2 * stratum + label
        sizes = np.bincount(cell)
        if self.strata is not None and (sizes == 1).any():
            # Strata too small to cut, such as pairs, go to one side whole.
            unit, cell = stratum[unit], np.zeros(stratum.max() + 1, np.intp)
            sizes = np.bincount(cell)
        shuffled = np.lexsort((rng.random(len(cell)), cell))
        rank = np.argsort(shuffled) - (np.cumsum(sizes) - sizes)[cell]
        tested = (rank < np.clip(np.round(test_size * sizes), 1, sizes - 1)[cell])[unit]
        train, test = self.take(np.flatnonzero(~tested)), self.take(np.flatnonzero(tested))
        if min(train.n_x, train.n_y, test.n_x, test.n_y) == 0:
            raise ValueError(
                "Holding rows out needs at least two rows, groups or pairs from each sample. "
                "Use a test that holds nothing out, such as MMDTest."
            )
        return train, test


def name_samples(classes: Array | None) -> tuple[str, str]:
    """Return what to call the reference and the data."""
    if classes is None:
        return "X", "Y"
    reference, data = classes.tolist()
    return f"class {reference!r}", f"class {data!r}"
