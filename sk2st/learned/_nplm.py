"""NPLM."""

__all__: list[str] = []
