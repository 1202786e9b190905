"""Univariate."""

__all__: list[str] = []
