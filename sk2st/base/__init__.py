"""The life cycle that all estimators share, and the base class for a test of your own."""

from ._test import BaseTwoSampleTest

__all__ = ["BaseTwoSampleTest"]
