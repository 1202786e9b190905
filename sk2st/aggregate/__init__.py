"""Several tests as one, with the trial factor paid."""

from ._aggregator import MultiTestAggregator

__all__ = ["MultiTestAggregator"]
