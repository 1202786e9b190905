"""Multivariate."""

__all__: list[str] = []
