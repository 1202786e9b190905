"""One call from two tables to an answer in words."""

from ._compare import compare
from ._ranking import Ranking, compare_many
from ._report import Report

__all__ = ["Ranking", "Report", "compare", "compare_many"]
