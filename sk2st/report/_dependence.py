"""What a table itself shows of the dependence between its rows."""

from dataclasses import dataclass, field

from .._text import listed
from ..aggregate._portfolio._views import Views
from ..calibration._blocks import in_blocks
from ..samples import Sample
from ._repeats import merge_copies
from ._serial import serial_columns, sort_key


@dataclass(frozen=True, eq=False)
class Dependence:
    """A sample arranged so that dependent rows move together, and the reasons."""

    sample: Sample
    notes: list[str] = field(default_factory=list)
    is_serial: bool = False


def find_dependence(sample: Sample, whole: Sample) -> Dependence:
    """Look for copied rows and for time order.

    ``whole`` also has the columns that are not compared, which can show what the order is.
    """
    notes, merged = [], merge_copies(sample)
    if merged is not None:
        notes.append(
            "Rows repeat within a sample far more than across the two: "
            f"{1 - merged.n_x / sample.n_x:.1%} of X and {1 - merged.n_y / sample.n_y:.1%} of Y "
            "are copies of other rows. Each set of copies keeps its weight, but counts as one "
            "observation."
        )
        sample, whole = merged, whole.narrowed_to(merged)
    keys = [sort_key(whole.rows.columns, rows) for rows in whole.series()]
    if names := list(dict.fromkeys(key.name for key in keys if key)):
        notes.append(
            f"The rows are sorted by {listed(names)}, so their order is not taken for time."
        )
    if serial := serial_columns(sample, sample.rows.shared(Views), [*map(bool, keys)]):
        sample = in_blocks(sample, "auto")
        size = len(sample) // len(sample.units()[1])
        notes.append(
            f"In {listed([sample.rows.columns[j].name for j in serial])}, rows resemble those "
            f"before them, so they were also tested in blocks of about {size:,}. If their order "
            'is not time, pass calibration="permutation".'
        )
    return Dependence(sample, notes, bool(serial))
