"""Where two samples differ: local discrepancy, clustered into regions with p-values."""

from ._forest import RandomProjectionForest
from ._localizer import DiscrepancyLocalizer

__all__ = ["DiscrepancyLocalizer", "RandomProjectionForest"]
