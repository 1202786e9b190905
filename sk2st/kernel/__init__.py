"""Tests that compare the mean embeddings of two samples under a kernel."""

from ._energy import EnergyTest
from ._fisher import KernelFisherTest
from ._mmd import MMDTest

__all__ = ["EnergyTest", "KernelFisherTest", "MMDTest"]
