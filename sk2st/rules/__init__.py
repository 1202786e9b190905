"""A scan over rules in a table's own terms."""

from ._test import RuleTest

__all__ = ["RuleTest"]
