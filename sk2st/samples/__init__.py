"""Two samples, however they are given, read into one pooled record."""

from ._encoder import TableEncoder
from ._read import pool
from ._rows import Rows
from ._sample import Sample

__all__ = ["Rows", "Sample", "TableEncoder", "pool"]
