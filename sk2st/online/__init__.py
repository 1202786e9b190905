"""Tests for rows that arrive in chunks: too many for memory, or watched as they come."""

from ._sequential import SequentialTest
from ._streaming import StreamingMMDTest

__all__ = ["SequentialTest", "StreamingMMDTest"]
