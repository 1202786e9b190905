"""One call from two tables to an answer in words."""

from ._compare import compare
from ._compare_many import compare_many
from ._ranking import Ranking
from ._report import Report

__all__ = ["Ranking", "Report", "compare", "compare_many"]
