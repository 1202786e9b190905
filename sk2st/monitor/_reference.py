"""What is learned from the reference, each thing on a part of its own."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._text import listed, quoted
from .._types import Array, Table
from ..portfolio._views import SUBSET, ranked
from ..samples._tables import take_rows
from ._features import Features
from ._reader import Reader, find_clocks, take_cells
from ._units import PeriodUnits, RowUnits, Units
from ._watch import Watch, room

#: The fewest rows, or periods, that can be divided.
MIN_UNITS = 6
# More rows than this times features would cost time, and show no change worth an alarm.
_MAX_CALIBRATING_CELLS = 2**26


class Parts(NamedTuple):
    """The rows that give the features, and those of each period that scales or calibrates them."""

    training: Array
    scaling: list[Array]
    calibrating: list[Array]


class Reference:
    """Features learned on some units, and the ledger that the others give them.

    No unit that calibrates is learned from, so those and new ones are exchangeable.
    """

    def __init__(
        self, reader: Reader, table: Table, periods: Array | None, transformer: Any, rng: Any
    ) -> None:
        order = rng.permutation(table.shape[0])
        self.n_rows, self.n_periods = len(order), 0 if periods is None else int(periods.max()) + 1
        kept = np.sort(order[: room(table)])
        #: Rows for a report, and their periods.
        self.table = take_rows(table, kept)
        self.periods = None if periods is None else periods[kept]

        parts = _divide_rows(order) if periods is None else _divide_periods(order, periods, rng)
        columns = reader.learn(transformer, table, parts.training, rng).columns
        self.clocks = find_clocks(columns)
        only_gaps = {*self.clocks, *(j for j, c in enumerate(columns) if c.missing.all())}
        self.features = Features(take_cells(columns, parts.training[:SUBSET]), only_gaps)

        def values(rows: Array) -> Array:
            return self.features.values(take_cells(columns, rows))

        self._calibrate(parts, values)
        # The first rows as they came, or a sample of all the periods.
        some = np.arange(min(len(order), SUBSET)) if periods is None else kept
        serial = _serial_columns(self.features, values(some), self.periods)
        self.notes = [
            *_describe_clocks([f"{quoted(reader.names[j])} ({v})" for j, v in self.clocks.items()]),
            *_describe_serial([reader.names[j] for j in serial], periods is not None),
        ]

    def _calibrate(self, parts: Parts, values: Callable[[Array], Array]) -> None:
        """Set the units, and the state in which watching starts."""
        training, scaling, calibrating = parts
        if self.periods is None:
            most = max(_MAX_CALIBRATING_CELLS // len(self.features.catalogue.family), SUBSET)
            calibrating = [calibrating[0][:most]]
            self.units: Units = RowUnits(self.features, values(training), len(calibrating[0]))
        else:
            self.units = PeriodUnits(self.features, map(values, scaling))
        pending = self.units.nothing.copy()
        blocks = (block for rows in calibrating for block in self.units(values(rows), pending))
        self.start = Watch(self.units.bets.calibrated(blocks), pending)


def _divide_rows(order: Array) -> Parts:
    if len(order) < MIN_UNITS:
        raise ValueError(
            f"The reference has {len(order)} sample(s), but a monitor needs at least {MIN_UNITS} "
            "rows, and some hundreds to be of use."
        )
    training, calibrating = np.split(order, [np.clip(len(order) // 5, 3, SUBSET)])
    return Parts(training, [], [calibrating])


def _divide_periods(order: Array, periods: Array, rng: np.random.Generator) -> Parts:
    count = periods.max() + 1
    if count < MIN_UNITS:
        raise ValueError(
            f"The reference has {count} periods, but at least {MIN_UNITS} are needed to learn how "
            "periods differ, and some dozens to be of use. Use more periods, or shorter ones."
        )
    place = rng.permutation(count)[periods[order]]
    rows = np.split(order[np.argsort(place, kind="stable")], np.bincount(place).cumsum()[:-1])
    first = max(count // 8, 1)
    second = first + max(count // 4, 2)
    return Parts(order[place < first], rows[first:second], rows[second:])


def _serial_columns(features: Features, values: Array, periods: Array | None) -> list[int]:
    """Return the columns in which a row, or a period's mean, clearly follows the one before."""
    family, _, _, (sources, _) = features.catalogue
    chosen = np.flatnonzero(family == "shift")
    series = np.concatenate([block[:, chosen] for block in features(values)]).T
    if periods is not None:
        series = pd.DataFrame(series.T).groupby(periods).mean().to_numpy().T
    scores = np.reshape([ranked(own)[0] for own in series], series.shape)
    lagged = scores[:, 1:] * scores[:, :-1]
    zscores = lagged.sum(axis=1) / np.maximum(np.linalg.norm(lagged, axis=1), len(scores.T) ** 0.5)
    return np.unique(sources[chosen[zscores > -ndtri(0.01 / max(len(chosen), 1))]]).tolist()


def _describe_clocks(clocks: list[str]) -> Iterator[str]:
    if clocks:
        yield (
            f"Only the missing values are watched of {', '.join(clocks)}, since such columns move "
            "on by nature. To watch a time, turn it into an age or an hour."
        )


def _describe_serial(names: list[Any], has_periods: bool) -> Iterator[str]:
    if names and has_periods:
        yield (
            f"The reference's periods resemble their neighbours in {listed(names)}. A spell or a "
            "season that lasts will be reported as a change."
        )
    elif names:
        yield (
            f"The reference's rows resemble their neighbours in {listed(names)}. Unless it was "
            "only sorted, expect false alarms: name its periods with groups=."
        )
