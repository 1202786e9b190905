"""What `compare_many` found."""

from os import PathLike
from typing import Any

import numpy as np
from scipy.special import stdtr

from .._text import listed
from .._types import Array
from ._document import Part, Table, as_html, as_json, as_page, as_text, records

_BASELINE = "(real against real)"
_TWO_TESTS = (
    "The p-value is that of the ranking's statistic. Findings come from compare, which sees more, "
    "so a candidate with a finding differs whatever its p-value."
)


class Ranking(dict[str, Any]):
    """The result of `compare_many`: a dict of columns, closest candidate first.

    The columns are ``name``, ``statistic``, the ends ``low`` and ``high`` of its approximate 95%
    interval, ``local_pvalue``, ``adjusted_pvalue`` (also under ``pvalue``), which pays for the
    number of candidates, the share of rows that are ``copied`` from the reference, and the first
    ``finding`` of `compare`.

    Attributes
    ----------
    baseline : dict
        The ``statistic``, ``low``, ``high`` and ``local_pvalue`` of one half of the reference
        against the other, which is what a perfect candidate would get.
    notes : list of str
        Warnings about copies.

    See Also
    --------
    compare_many : Makes a ranking.

    Examples
    --------
    >>> import numpy as np
    >>> from sk2st import compare_many
    >>> X, A, B = np.random.default_rng(0).normal(size=(3, 300))
    >>> ranking = compare_many(X, {"far": A + 3, "near": B + 1}, random_state=0)
    >>> ranking["name"], ranking.pvalue_closer("near", "far") < 0.001
    (['near', 'far'], True)
    """

    def __init__(
        self, columns: dict[str, Any], baseline: dict[str, float], notes: list[str], halves: Array
    ) -> None:
        super().__init__(columns)
        self.baseline, self.notes, self._halves = baseline, notes, halves

    def pvalue_closer(self, first: Any, second: Any) -> float:
        """Test whether one candidate is closer to the reference than another.

        Parameters
        ----------
        first, second : names of candidates
            The null hypothesis is that the first is no closer. Choose them before you see the
            ranking, or double the p-value.

        Returns
        -------
        float
            An approximate one-sided p-value, which allows for the reference that both share.
        """
        if unknown := [name for name in (first, second) if name not in self["name"]]:
            raise ValueError(f"{listed(unknown)} is not among {listed(self['name'], 12)}.")
        a, b = self["name"].index(first), self["name"].index(second)
        gaps, gap = self._halves[a] - self._halves[b], self["statistic"][a] - self["statistic"][b]
        return float(stdtr(len(gaps) - 1, gap / (gaps.std(ddof=1) + 1e-300)))

    def to_dict(self) -> list[dict[str, Any]]:
        """Return the ranking as strict JSON types.

        Returns
        -------
        list of dict
            One for each candidate.
        """
        return as_json(records(self))

    def plot(self, ax: Any = None) -> Any:
        """Draw each candidate's statistic and interval, below those of the baseline.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib Axes
            The axes. This needs the ``plot`` extra.
        """
        from ._figure import draw_ranking

        rows = [
            (row["name"], row["statistic"], row["low"], row["high"], row["is_no_choice"])
            for row in self._rows()
        ]
        return draw_ranking(rows, ax)

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """Write the ranking as one page, as `Report.to_html` does.

        Parameters
        ----------
        path : str or path, optional
            Where to save it.

        Returns
        -------
        str
            The page.
        """
        return as_page(self._parts(), path)

    def __repr__(self) -> str:
        return as_text(self._parts())

    def _repr_html_(self) -> str:
        return as_html(self._parts())

    def _rows(self) -> list[dict[str, Any]]:
        """Return the baseline and the candidates as they are shown."""
        unranked = {"name": _BASELINE, "adjusted_pvalue": np.nan, "finding": "", "copied": 0}
        rows = [self.baseline | unranked | {"is_no_choice": True}]
        for row in records(self):
            mark = " (copies)" if row["copied"] else ""
            rows.append(row | {"name": f"{row['name']}{mark}", "is_no_choice": bool(mark)})
        return rows

    def _parts(self) -> list[Part]:
        cells = "{name}", "{statistic:.3g}", "{low:.2g} to {high:.2g}", "{adjusted_pvalue:.3g}"
        rows = [[*(cell.format(**row) for cell in cells), row["finding"]] for row in self._rows()]
        rows[0][3] = ""
        header = "candidate", "statistic", "95% interval", "adjusted p", "first finding"
        table = Table("Closest to the reference first", header, rows, len(rows))
        pairs = zip(self["finding"], self["adjusted_pvalue"], strict=True)
        is_missed = any(finding and pvalue > 0.05 for finding, pvalue in pairs)
        return [table, *([_TWO_TESTS] if is_missed else []), *self.notes]
