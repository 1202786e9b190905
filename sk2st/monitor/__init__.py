"""Watching a stream for a change from a fixed reference."""

from ._monitor import DriftMonitor

__all__ = ["DriftMonitor"]
