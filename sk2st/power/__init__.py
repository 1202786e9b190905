"""What a test can find, by simulation: level, power, sample sizes and least deformations."""

from ._deformations import DEFORMATIONS, deform
from ._rates import PowerCurve, RejectionRate, estimate_power, type_one_error
from ._sensitivity import SensitivityTable, sensitivity_table
from ._thresholds import Threshold, least_deformation, required_rows
from ._zscores import pvalue_to_zscore, zscore_to_pvalue

__all__ = [
    "DEFORMATIONS",
    "PowerCurve",
    "RejectionRate",
    "SensitivityTable",
    "Threshold",
    "deform",
    "estimate_power",
    "least_deformation",
    "pvalue_to_zscore",
    "required_rows",
    "sensitivity_table",
    "type_one_error",
    "zscore_to_pvalue",
]
