"""Learned."""

__all__: list[str] = []
