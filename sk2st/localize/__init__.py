"""Where two samples differ: local discrepancy, clustered into regions with p-values."""

from ._localizer import DiscrepancyLocalizer

__all__ = ["DiscrepancyLocalizer"]
