"""Several tests as one, with the trial factor paid."""

from ._aggregator import MultiTestAggregator
from ._defaults import default_tests

__all__ = ["MultiTestAggregator", "default_tests"]
