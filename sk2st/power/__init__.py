"""What a test can find, by simulation: power, sample sizes, significances and limits."""

from ._deformations import DEFORMATIONS, deform
from ._discovery import Significance, median_significance, required_events
from ._limit import UpperLimit, upper_limit
from ._rates import PowerCurve, RejectionRate, estimate_power, type_one_error
from ._sensitivity import SensitivityTable, sensitivity_table
from ._thresholds import Threshold, least_deformation, required_rows
from ._zscores import pvalue_to_zscore, zscore_to_pvalue

__all__ = [
    "DEFORMATIONS",
    "PowerCurve",
    "RejectionRate",
    "SensitivityTable",
    "Significance",
    "Threshold",
    "UpperLimit",
    "deform",
    "estimate_power",
    "least_deformation",
    "median_significance",
    "pvalue_to_zscore",
    "required_events",
    "required_rows",
    "sensitivity_table",
    "type_one_error",
    "upper_limit",
    "zscore_to_pvalue",
]
