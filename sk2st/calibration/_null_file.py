"""What is kept of a run of toys, and its file: a NumPy archive of plain arrays."""

import hashlib
import json
import os
import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .._types import Array

FORMAT = "sk2st stored null"
VERSION = 2

_ARRAYS = ("values", "pilot", "probe", "probe_values")
_DIGEST_LENGTH = 64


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
    #: These are new in version 2. The digest is None if the reference is not weighted.
    weights_digest: str | None = None
    is_held_out: bool = False
    has_wider_tail: bool = False


def write(path: str | os.PathLike[str], records: Sequence[Record], tail: str | None) -> None:
    """Write records under exactly this name. If that fails, an earlier file stays as it was."""
    entries = [{k: v for k, v in vars(record).items() if k not in _ARRAYS} for record in records]
    header = {"format": FORMAT, "version": VERSION, "tail": tail, "records": entries}
    arrays = {f"{k}_{i}": getattr(record, k) for i, record in enumerate(records) for k in _ARRAYS}
    buffer = BytesIO()
    np.savez_compressed(buffer, header=np.array(json.dumps(header)), **arrays)
    # A zip's own checksums miss its headers, so its comment is a digest of all that precedes it.
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.comment = bytes(_DIGEST_LENGTH)
    content = buffer.getvalue()[:-_DIGEST_LENGTH]
    _replace(Path(path).resolve(), content + _digest(content))


def read(path: str | os.PathLike[str]) -> tuple[list[Record], str | None]:
    """Return the records in a file, and its choice of tail. Nothing in it is executed."""
    content = Path(path).read_bytes()
    try:
        _check_bytes(content)
        archive = np.load(BytesIO(content), allow_pickle=False)
        header = json.loads(archive["header"].item())
        if header["format"] != FORMAT:
            raise ValueError(f"its format is {header['format']!r}")
        if header["version"] in (1, VERSION):
            records = [
                _checked(Record(**_migrated(entry), **{k: archive[f"{k}_{i}"] for k in _ARRAYS}))
                for i, entry in enumerate(header["records"])
            ]
            return records, header["tail"]
    # The bytes are in memory, so whatever zipfile, zlib or numpy raises is about them.
    except Exception as error:
        raise ValueError(
            f"{os.fspath(path)!r} is damaged or was not written by StoredNull.save. "
            "Compute it again with StoredNull.from_toys."
        ) from error
    raise ValueError(
        f"{os.fspath(path)!r} has format version {header['version']}, and this release reads "
        f"up to version {VERSION}. Upgrade sk2st."
    )


def _replace(path: Path, content: bytes) -> None:
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _check_bytes(content: bytes) -> None:
    # An archive without a comment ends in that comment's length, which is zero.
    if content.endswith(bytes(2)):
        intact = zipfile.ZipFile(BytesIO(content)).testzip() is None
    else:
        intact = content[-_DIGEST_LENGTH:] == _digest(content[:-_DIGEST_LENGTH])
    if not intact:
        raise ValueError("a checksum does not match")


def _migrated(entry: dict[str, Any]) -> dict[str, Any]:
    """Describe a pipeline as itself, where release 0.1.0 described a wrapper around it."""
    if entry["test"]["test"] != "Chain":
        return entry
    inner = {key: value for key, value in entry["test"].items() if key != "test"}
    return entry | {"test": {k.replace("test.pipeline", "test", 1): v for k, v in inner.items()}}


def _checked(record: Record) -> Record:
    values, rows = record.values, np.concatenate([record.pilot, record.probe])
    if not (values.ndim == 2 and len(values) and np.isfinite(values).all()):
        raise ValueError("the toys' values are not a finite matrix")
    if record.probe_values.shape != values.shape[1:]:
        raise ValueError("the probe and the toys differ in width")
    if rows.dtype.kind != "i" or rows.min() < 0 or rows.max() >= record.reference_shape[0]:
        raise ValueError("the pilot or the probe names rows outside the reference")
    return record
