"""What a table itself shows of the dependence between its rows."""

from .._text import listed
from ..calibration._blocks import in_blocks
from ..portfolio._views import Views
from ..samples import Sample
from ._repeats import find_copies, merge_copies
from ._serial import serial_columns, sort_key


def find_dependence(sample: Sample, whole: Sample) -> tuple[Sample, list[str], bool]:
    """Arrange a sample so that dependent rows move together; say why, and if it is by time.

    ``whole`` also has the columns that are not compared, which can show what the order is.
    """
    notes = []
    if copies := find_copies(sample):
        owner, key = copies
        merged = merge_copies(sample, owner)
        x, y = sample.names
        shares = 1 - merged.n_x / sample.n_x, 1 - merged.n_y / sample.n_y
        notes.append(
            "Rows repeat within a sample far more than across the two: "
            f"{shares[0]:.1%} of {x} and {shares[1]:.1%} of {y} "
            f"are copies of other rows in {listed([column.name for column in key])}. Each set of "
            "copies keeps its weight, but counts as one observation, and as one row of a rule."
        )
        sample, whole = merged, whole.narrowed_to(merged)
    keys = [sort_key(whole.rows.columns, rows) for rows in whole.series()]
    if names := list(dict.fromkeys(key.name for key in keys if key)):
        notes.append(
            f"The rows are sorted by {listed(names)}, so their order is not taken for time."
        )
    if serial := serial_columns(sample, Views.of(sample.rows), [*map(bool, keys)]):
        sample = in_blocks(sample, "auto")
        size = len(sample) // len(sample.units()[1])
        notes.append(
            f"In {listed([sample.rows.columns[j].name for j in serial])}, rows resemble those "
            f"before them, so they were also tested in blocks of about {size:,}. If their order "
            'is not time, pass calibration="permutation"; but if a join multiplied them, pass '
            "its key as groups."
        )
    return sample, notes, bool(serial)
