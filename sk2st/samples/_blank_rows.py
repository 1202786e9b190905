"""The empty rows that a spreadsheet leaves at the end of a file."""

import numpy as np
from scipy import sparse

from .._types import Array, Table
from ._tables import SAVED_INDEX, as_pandas, take_rows


def trailing_blanks(table: Table, labels: Array | None = None) -> Array:
    """Mark the run of blank rows that ends a table of several columns, or each sample in it."""
    marked = np.zeros(table.shape[0], bool)
    if len(table.shape) == 1 or table.shape[1] < 2 or not len(marked) or sparse.issparse(table):
        return marked
    for rows in map(np.flatnonzero, [~marked] if labels is None else [1 - labels, labels]):
        if not _are_blank(take_rows(table, rows[-1:]))[0]:
            continue
        blank = _are_blank(take_rows(table, rows))
        run = int(np.argmin(blank[::-1]))
        # Where other rows are blank too, a short run is data.
        if run and blank[:-run].mean() ** run < 1e-3:
            marked[rows[-run:]] = True
    return marked


def _are_blank(table: Table) -> Array:
    """Tell which rows of a dense table hold nothing but white space and a saved index."""
    if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
        return np.asarray(np.isnan(table).all(axis=1))
    frame, blank = as_pandas(table), np.ones(table.shape[0], bool)
    for name, cells in frame.items():
        if SAVED_INDEX.fullmatch(str(name)):
            continue
        open_rows = np.flatnonzero(blank & cells.notna().to_numpy())
        blank[open_rows] = False
        if cells.dtype.kind in "OU":
            blank[open_rows] = [isinstance(v, str) and not v.strip() for v in cells.iloc[open_rows]]
        if not blank.any():
            break
    return blank
