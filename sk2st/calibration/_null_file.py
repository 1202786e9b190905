"""What is kept of a run of toys, and its file: a NumPy archive of plain arrays."""

import json
import os
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._types import Array

FORMAT = "sk2st stored null"
VERSION = 1

_ARRAYS = ("values", "pilot", "probe", "probe_values")


@dataclass(frozen=True, eq=False)
class Record:
    """The toys of one test, or of several that share them, against one reference."""

    #: The test's class and parameters.
    test: dict[str, str]
    reference_shape: list[int]
    reference_digest: str
    #: The rows of each toy; None if that number is Poisson.
    n_rows: int | None
    seed: int
    #: The statistic on each toy, as (toys, width).
    values: Array
    #: The rows of the reference that stand in for Y while the test learns.
    pilot: Array
    #: Other rows of it, and the statistic on them, which a rebuilt test must reproduce.
    probe: Array
    probe_values: Array


def write(path: str | os.PathLike[str], records: Sequence[Record], tail: str | None) -> None:
    """Write records under exactly this name."""
    entries = [{k: v for k, v in vars(record).items() if k not in _ARRAYS} for record in records]
    header = {"format": FORMAT, "version": VERSION, "tail": tail, "records": entries}
    arrays = {f"{k}_{i}": getattr(record, k) for i, record in enumerate(records) for k in _ARRAYS}
    with open(path, "wb") as file:
        np.savez_compressed(file, header=np.array(json.dumps(header)), **arrays)


def read(path: str | os.PathLike[str]) -> tuple[list[Record], str | None]:
    """Return the records in a file, and its choice of tail. Nothing in it is executed."""
    with open(path, "rb") as file:
        try:
            archive = np.load(file, allow_pickle=False)
            header = json.loads(archive["header"].item())
            if header["format"] != FORMAT:
                raise ValueError(f"its format is {header['format']!r}")
            if header["version"] == VERSION:
                records = [
                    _checked(Record(**entry, **{k: archive[f"{k}_{i}"] for k in _ARRAYS}))
                    for i, entry in enumerate(header["records"])
                ]
                return records, header["tail"]
        except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(
                f"{os.fspath(path)!r} is damaged or was not written by StoredNull.save. "
                "Compute it again with StoredNull.from_toys."
            ) from error
    raise ValueError(
        f"{os.fspath(path)!r} has format version {header['version']}, and this release reads "
        f"version {VERSION}. Upgrade sk2st."
    )


def _checked(record: Record) -> Record:
    values, rows = record.values, np.concatenate([record.pilot, record.probe])
    if not (values.ndim == 2 and len(values) and np.isfinite(values).all()):
        raise ValueError("the toys' values are not a finite matrix")
    if record.probe_values.shape != values.shape[1:]:
        raise ValueError("the probe and the toys differ in width")
    if rows.dtype.kind != "i" or rows.min() < 0 or rows.max() >= record.reference_shape[0]:
        raise ValueError("the pilot or the probe names rows outside the reference")
    return record
