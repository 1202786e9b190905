"""A monitor that is fitted once, and then told of each batch."""

from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from .._parameters import check_positive
from .._random import draw_seed, stream
from .._text import as_lines, listed, quoted
from .._types import RandomStateLike
from ..report import Report
from ..samples._callers import find_callers
from ..samples._encoder import as_list
from ..samples._read import read_points
from ._explain import describe, report_on
from ._reader import Reader, number_periods, one_for_each
from ._reference import Reference
from ._watch import Alarm, Watch, by_column

# New rows join those that they are compared with, so bets on more of one batch would only lose.
_MOST_BET_ON = 4
# The lowest stake has no use for more rows of one batch.
_MAX_ROWS = 2**17
_MAX_RUN_LENGTH = 10**15


@dataclass(eq=False, repr=False)
class DriftMonitor(BaseEstimator):
    """A conformal change detector for a stream, with a bound on false alarms.

    Features like the default tests' are learned on one part of the reference and calibrated on
    the rest: each column's level, spread, shape, categories, new and missing values, and the
    columns' correlations and distances. A sum of e-values for each starts again whenever it has
    lost [1]_, so a late change is found as fast as an early one.

    If nothing changes, the chance of an alarm within t updates is at most t / ``run_length``,
    over fresh references of any size. That assumes only that the rows are exchangeable, or with
    ``groups`` the periods. An update takes time linear in its rows, and memory is bounded.

    Parameters
    ----------
    run_length : float, default=365
        Updates for each false alarm. Raise it for fewer; the delay grows as its logarithm.
    ignore : column or list of columns, optional
        Names, or positions in an array, to leave out. Batches need not have them.
    transformer : transformer, optional
        A step to put in front, such as PCA or a scikit-learn pipeline. A copy is fitted on the
        part of the reference that does not calibrate, and its outputs are watched.
    history_size : int, default=1000
        How many of the latest updates are kept for ``history_`` and `report`.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the division of the reference, and the order of a batch's rows.

    Attributes
    ----------
    alarm_ : bool
        Whether an alarm has been raised. It stays on until `reset`.
    columns_ : list
        The columns responsible, the strongest first; empty without an alarm.
    change_start_ : int or None
        The update at which the change most likely began, counting from 1.
    history_ : dict of columns
        For each kept ``update``: its ``period`` if there are groups, the ``evidence`` for any
        change, and that of each column under its name. Evidence of ``run_length`` is an alarm.
    n_updates_ : int
        The updates since `fit`.
    min_delay_ : int
        How many rows, or with ``groups`` periods, it takes at the least to raise the first
        alarm. A longer reference lowers it.
    notes_ : list of str
        What in the reference may be a problem. `summary` has them too.
    n_features_in_, feature_names_in_
        The reference's columns.

    See Also
    --------
    compare : For one look at two tables.
    SequentialTest : For a p-value that is valid whenever one stops.

    References
    ----------
    .. [1] Vovk, Nouretdinov and Gammerman (2024). Conformal e-testing. arXiv:2006.02329.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import DriftMonitor
    >>> rng = np.random.default_rng(0)
    >>> monitor = DriftMonitor(random_state=0).fit(rng.normal(size=(2000, 4)))
    >>> for day in range(1, 61):
    ...     batch = rng.normal([0, 0, 0.4 * (day >= 50), 0], size=(100, 4))
    ...     if monitor.update(batch).alarm_:
    ...         break
    >>> day, monitor.change_start_, monitor.columns_
    (50, 50, ['x2'])
    """

    run_length: float = 365
    _: KW_ONLY
    ignore: Any = None
    transformer: Any = None
    history_size: int = 1000
    random_state: RandomStateLike = None

    def fit(self, X: Any, y: Any = None, *, groups: Any = None) -> Self:
        """Learn what is normal from a reference, and begin to watch.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or dict of columns
            The reference, with columns of any units and types.
        y : None
            Ignored.
        groups : column or array-like, optional
            Each row's period, such as its day, or the column that holds it. Normal is then what
            the reference's periods do, and each update is one whole period.

        Returns
        -------
        self : DriftMonitor
            The fitted monitor.
        """
        self.__dict__.pop("_watch", None)
        self._check_call(y)
        rows = read_points(X, 1 if y is None else None)
        reader = Reader(rows, as_list(self.ignore), groups)
        table, named = reader.read(rows.table)
        if named is None and groups is not None:
            named = one_for_each(groups, len(rows))[: table.shape[0]]
        periods = None if named is None else number_periods(named)
        seed = draw_seed(self.random_state)
        reference = Reference(reader, table, periods, self.transformer, stream(seed, "reference"))
        self._reader, self._reference, self._seed = reader, reference, seed
        rows.record_columns(self)
        self.min_delay_ = reference.units.bets.least_units(reference.start.ledger, self.run_length)
        self.notes_, self._watch = reference.notes, reference.start
        return self

    def update(self, batch: Any) -> Self:
        """Take the next batch. If it is refused or interrupted, nothing changes.

        Parameters
        ----------
        batch : array-like, sparse matrix, data frame or dict of columns
            New rows with the reference's columns. Pass a single row as ``[row]``.

        Returns
        -------
        self : DriftMonitor
            The monitor; read its ``alarm_``.
        """
        watch, reference = self._state(), self._reference
        units, number = reference.units, watch.n_updates + 1
        table, labels = self._reader.read(batch)
        period = None if labels is None else self._new_period(labels)
        values, order = reference.features.values(self._reader.columns(table)), np.zeros(1, int)
        if table.shape[0] > 1:
            # A batch may be sorted, and only its rows in random order are exchangeable.
            order = stream(self._seed, "update", number).permutation(table.shape[0])[:_MAX_ROWS]
            values = values[:, order]
        pending, most = watch.pending.copy(), _MOST_BET_ON * int(watch.ledger.units[0, 0])
        ledger = units.bets.played(watch.ledger, units(values, pending), most, number)
        evidence = by_column(
            units.bets.evidence(ledger), units.catalogue.columns, len(self._reader.names)
        )
        if alarm := watch.alarm:
            alarm = alarm.widened(evidence, self.run_length)
        elif evidence[-1] >= self.run_length:
            alarm = Alarm(number, units.bets.start(ledger, number), evidence)
        history = watch.recording(period, evidence, self.history_size)
        batches = watch.keeping(table, order, self.history_size)
        self._watch = Watch(ledger, pending, number, history, alarm, batches)
        return self

    def reset(self) -> Self:
        """Clear the alarm and the evidence, and go on watching against the same reference.

        A change that lasts will alarm again. To accept it, `fit` on rows from after it.

        Returns
        -------
        self : DriftMonitor
            The monitor, with its history.
        """
        self._watch = self._state().restarted(self._reference.start)
        return self

    def report(self, **options: Any) -> Report:
        """Compare the reference with the rows since the change began, or else the latest.

        Parameters
        ----------
        **options
            Passed to `compare`.

        Returns
        -------
        Report
            What differs. After an alarm its p-values are too small, since the rows were chosen
            for their difference.
        """
        watch, options = self._state(), {"random_state": self._seed, **options}
        return report_on(watch, self._reference, self._reader, options)

    def summary(self) -> str:
        """Say in words whether there is an alarm, what is promised, and what is assumed.

        Returns
        -------
        str
            A few lines of text.
        """
        return as_lines(describe(self._state(), self._reference, self.columns_, self.run_length))

    def plot(self, ax: Any = None) -> Any:
        """Draw the evidence by update and column, with the alarm and the change's start.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib Axes
            Where it was drawn. This needs the ``plot`` extra.
        """
        from ._plot import draw_history

        return draw_history(self._state(), self._reader.names, self.run_length, ax)

    @property
    def alarm_(self) -> bool:
        """Whether an alarm has been raised since `fit` or `reset`."""
        return self._state().alarm is not None

    @property
    def columns_(self) -> list[Any]:
        """The columns responsible for the alarm, the strongest first."""
        alarm = self._state().alarm
        return [self._reader.names[j] for j in alarm.columns(self.run_length)] if alarm else []

    @property
    def change_start_(self) -> int | None:
        """The update at which the change most likely began."""
        alarm = self._state().alarm
        return alarm.start if alarm else None

    @property
    def n_updates_(self) -> int:
        """The number of updates since `fit`."""
        return self._state().n_updates

    @property
    def history_(self) -> dict[Any, Any]:
        """The evidence at each of the latest updates."""
        records, names = self._state().history, self._reader.names
        evidence = np.reshape([record.evidence for record in records], (-1, len(names) + 1))
        table: dict[Any, Any] = {"update": np.array([record.update for record in records], int)}
        if self._reference.periods is not None:
            table["period"] = [record.period for record in records]
        table["evidence"] = evidence[:, -1]
        for name, own in zip(names, evidence.T, strict=False):
            table[f"{name} (column)" if name in table else name] = own
        return table

    def _state(self) -> Watch:
        # The full check takes as long as a tenth of an update.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._watch

    def _check_call(self, y: Any) -> None:
        check_positive(self.run_length, "run_length")
        check_scalar(self.run_length, "run_length", Real, min_val=1, max_val=_MAX_RUN_LENGTH)
        check_scalar(self.history_size, "history_size", Integral, min_val=1)
        if isinstance(y, str) or len(getattr(y, "shape", ())) > 1:
            raise ValueError(
                "DriftMonitor is fitted on the reference alone. Pass new rows to update(batch), "
                "and name a column of periods with groups=."
            )
        if find_callers(self).pipelines:
            raise ValueError(
                "A pipeline would fit its steps on the rows that calibrate the monitor, which "
                "causes false alarms. Write DriftMonitor(transformer=step)."
            )

    def _new_period(self, labels: pd.Series) -> Hashable:
        """Return a batch's one period, unless that was the last update's too."""
        first, *others = labels.unique().tolist()
        if others:
            raise ValueError(
                f"An update is one period, but {quoted(labels.name)} holds "
                f"{listed([first, *others])}. Pass each on its own, as from batch.groupby(...)."
            )
        watch = self._watch
        if watch.batches and not pd.isna(first) and watch.history[-1].period == first:
            raise ValueError(
                f"The last update was the period {quoted(first)} too, and a period that counts "
                "twice is false evidence. Pass each period once, when it is complete."
            )
        return first

    def __sklearn_is_fitted__(self) -> bool:
        return "_watch" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags
