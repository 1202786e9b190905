"""Localize."""

__all__: list[str] = []
