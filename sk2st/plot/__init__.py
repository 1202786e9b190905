"""Displays in scikit-learn's style. They need the ``plot`` extra."""

from ._dendrogram import DendrogramDisplay
from ._discrepancy_image import DiscrepancyImageDisplay
from ._discrepancy_map import DiscrepancyMapDisplay
from ._evidence import EvidenceDisplay
from ._group_shares import GroupShareDisplay
from ._null import NullDistributionDisplay
from ._persistence import PersistenceDiagramDisplay
from ._power import PowerCurveDisplay
from ._profile import DiscrepancyProfileDisplay
from ._region_heatmap import RegionHeatmapDisplay
from ._scan import ScanDisplay
from ._spectrum import SpectrumDisplay

__all__ = [
    "DendrogramDisplay",
    "DiscrepancyImageDisplay",
    "DiscrepancyMapDisplay",
    "DiscrepancyProfileDisplay",
    "EvidenceDisplay",
    "GroupShareDisplay",
    "NullDistributionDisplay",
    "PersistenceDiagramDisplay",
    "PowerCurveDisplay",
    "RegionHeatmapDisplay",
    "ScanDisplay",
    "SpectrumDisplay",
]
