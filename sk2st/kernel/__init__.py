"""Tests that compare the mean embeddings of two samples under a kernel."""

from ._energy import EnergyTest
from ._mmd import MMDTest

__all__ = ["EnergyTest", "MMDTest"]
